"""One account's Google Contacts as a Source.

What reads or writes a card is imported late: most syncs touch none.
"""

from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from desktopsync.connectors.google.api import Denied, GoogleApi
from desktopsync.connectors.google.contacts.book import READ_SIZE, ContactBook
from desktopsync.connectors.google.contacts.changes import Changes
from desktopsync.connectors.google.contacts.person import MALFORMED, Contact
from desktopsync.connectors.google.contacts.photos import download, is_trusted, seal_of
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.change import Change, Create, Discard, Receipt, Update
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor, Entry, Failed, Fetched, Outcome, Page
from desktopsync.core.probing import Probe, Trial
from desktopsync.core.source import Sink, Source, Writable
from desktopsync.net.quota import Meter

E = TypeVar("E", ItemRejected, Transient)


class ContactsSource(Source, Writable):
    fetch_size = 25

    def __init__(
        self, name: str, account: GoogleAccount, secret: Callable[[], str], meter: Meter
    ) -> None:
        self._api = GoogleApi("Google Contacts", ("people", "v1"), name, account, secret, meter)
        self._book = ContactBook(self._api, meter.clock)
        self._changes = Changes(self._book, meter)
        self._api_url, self._meter = account.api_url, meter

    @property
    def concurrency(self) -> int:
        return self._meter.concurrency

    def collections(self) -> list[Collection]:
        return [Collection("people/me", (), extension=".vcf")]

    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        return self._changes.after(cursor)

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        for entry in entries:
            yield self._fetch(entry, sink)

    def push_size(self, change: Change) -> int:
        return 100 if isinstance(change, Create) else READ_SIZE

    def check(self, collection: Collection, change: Change) -> None:
        from desktopsync.connectors.google.contacts.outgoing import cards_of

        if not isinstance(change, Discard):
            cards_of(change)

    def push(self, collection: Collection, changes: list[Change]) -> Generator[Receipt, None, None]:
        unanswered = dict.fromkeys(change.id for change in changes)
        try:
            for receipt in self._push(changes):
                del unanswered[receipt.id]
                yield receipt
        except (Denied, ItemRejected) as error:  # such as a login that may only read
            rejection = ItemRejected(error.message, remedy=error.remedy)
            yield from (Failed(id, rejection) for id in unanswered)

    def probe(self, trial: Trial) -> Probe:
        from desktopsync.connectors.google.contacts.probe import ContactsProbe

        return ContactsProbe(trial, self._book, self._api_url)

    def close(self) -> None:
        self._api.close()

    def _push(self, changes: list[Change]) -> Iterator[Receipt]:
        from desktopsync.connectors.google.contacts.create import Creator
        from desktopsync.connectors.google.contacts.update import Updater

        updater = Updater(self._book, self._api_url)
        yield from Creator(self._book).push([c for c in changes if isinstance(c, Create)])
        yield from updater.update([c for c in changes if isinstance(c, Update)])
        yield from updater.discard([c for c in changes if isinstance(c, Discard)])

    def _fetch(self, entry: Entry, sink: Sink) -> Outcome:
        from desktopsync.connectors.google.contacts.vcard import render

        assert entry.file
        contact, photo, lacking = msgspec.json.decode(entry.file.facts, type=Contact), None, None
        try:
            first, *others = contact.record.get("photos") or [{}]
            if is_trusted(first.get("url", ""), self._api_url):
                self._meter.check(backlog=bool(entry.rank))
                # Whoever has the address can see the picture, so it stays out of the file.
                contact = replace(contact, record=contact.record | {"photos": others})
                try:
                    photo = download(self._api, first["url"])
                except Transient as error:
                    return Failed(entry.id, _about_the_photo(error))
                except ItemRejected as error:
                    lacking = _about_the_photo(error)
            card = render(contact, photo, seal_of(first["url"], photo) if photo else "")
        except MALFORMED:
            message = msg("Google sent this contact in a form that cannot be made into a vCard.")
            remedy = msg("Open it in Google Contacts and save it again.")
            return Failed(entry.id, ItemRejected(message, remedy=remedy))
        changed_at = contact.changed_at or self._meter.clock.now()
        return Fetched(entry, sink.stage([card]), changed_at, lacking)


def _about_the_photo(error: E) -> E:
    message = msg("The contact's photo could not be downloaded. {message}", message=error.message)
    remedy = error.remedy or msg("If this lasts, replace the photo in Google Contacts.")
    return type(error)(message, remedy=remedy)
