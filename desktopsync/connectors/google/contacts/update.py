"""Edits and deletions, each made only to the version of the contact that we hold.

Google's etag also changes when the content does not, so none is stored. The contacts are read just
before, and the etag of that reading is the write's condition.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct

from desktopsync.connectors.google.api import Denied
from desktopsync.connectors.google.contacts.book import ContactBook, ContactLabels
from desktopsync.connectors.google.contacts.card import Card, Fields
from desktopsync.connectors.google.contacts.edit import changed_fields, completed, shown
from desktopsync.connectors.google.contacts.outgoing import UPDATABLE, cards_of, refusal, sendable
from desktopsync.connectors.google.contacts.person import MALFORMED, Contact, Record, group_of
from desktopsync.connectors.google.contacts.photos import Photo, download, is_trusted, seal_of
from desktopsync.core.change import Discard, Pushed, Receipt, Stale, Update, lost
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Failed, Gone


class _Edit(Struct, frozen=True):
    entry: Entry
    fields: Fields
    joined: frozenset[str]
    left: frozenset[str]
    new_photo: bool
    photo: Photo | None

    @property
    def mask(self) -> str:
        return ",".join([*self.fields, *(["memberships"] if self.joined | self.left else [])])


class Updater:
    """For one push."""

    def __init__(self, book: ContactBook, api_url: str | None) -> None:
        self._book, self._labels, self._api_url = book, ContactLabels(book), api_url
        self._live: dict[str, Record] = {}

    def update(self, changes: list[Update]) -> Iterator[Receipt]:
        edits = []
        for change in changes:
            try:
                edit = self._edit(change)
            except ItemRejected as error:
                yield Failed(change.id, error)
                continue
            if edit.mask or edit.new_photo:
                edits.append(edit)
            else:
                yield Pushed(change.id, entries=[change.entry])
        self._live = self._book.get([edit.entry.id for edit in edits])
        by_mask = defaultdict(list)  # a batch replaces the same fields of all its contacts
        for edit in edits:
            if obstacle := self._obstacle(edit.entry):
                yield obstacle
            else:
                by_mask[edit.mask].append(edit)
        for mask, alike in by_mask.items():
            done = {}
            if mask and len(alike) > 1:
                with suppress(Denied):  # one by one, Google says which it means
                    done = self._book.update_all({e.entry.id: self._person(e) for e in alike}, mask)
            yield from self._read_back([self._finish(e, done.get(e.entry.id)) for e in alike])

    def discard(self, changes: list[Discard]) -> Iterator[Receipt]:
        """The API has no conditional deletion, so this follows the reading at once."""
        self._live = self._book.get([change.id for change in changes])
        obstacles = {change.id: self._obstacle(change.entry) for change in changes}
        if ids := [id for id, obstacle in obstacles.items() if not obstacle]:
            try:
                self._book.delete(ids)
            except Denied as error:
                if len(changes) > 1:
                    for change in changes:
                        yield from self.discard([change])
                else:
                    yield self._refused(changes[0].entry, error)
                return
        yield from (obstacle or Pushed(id) for id, obstacle in obstacles.items())

    def _read_back(self, receipts: list[Receipt]) -> Iterator[Receipt]:
        """An edit is lost if Google still has the version that it said it had replaced."""
        said = {r.id: r.entries[0].version for r in receipts if isinstance(r, Pushed)}
        now = {id: self._labels.entry(p).version for id, p in self._book.get([*said]).items()}
        for receipt in receipts:
            id, before = receipt.id, self._labels.entry(self._live[receipt.id]).version
            is_lost = id in now and now[id] == before != said[id]
            yield Failed(id, Transient(lost().message)) if is_lost else receipt

    def _edit(self, change: Update) -> _Edit:
        assert change.entry.file
        (card,) = cards_of(change)
        contact = msgspec.json.decode(change.entry.file.facts, type=Contact)
        try:
            was = shown(contact)
            card = completed(card, was)
            changed = changed_fields(contact.record, card)
        except MALFORMED:
            raise ItemRejected(
                msg("Google sent this contact in a form that cannot be compared with the file."),
                remedy=msg("Open it in Google Contacts and save it again."),
            ) from None
        fields = sendable({field: changed[field] for field in changed if field in UPDATABLE})
        joined, left = card.categories - was.categories, was.categories - card.categories
        url = contact.record.get("photos", [{}])[0].get("url", "")
        # An older version is as we wrote it, so no program has dropped its photo.
        had_none = bool(change.original) and "photos" not in (card.exact or {"photos": []})
        new_photo = bool(url) if had_none else self._is_new_photo(card, url)
        return _Edit(change.entry, fields, joined, left, new_photo, card.photo)

    def _is_new_photo(self, card: Card, url: str) -> bool:
        if not card.photo:
            return bool(url and card.seal)
        if card.seal == seal_of(url, card.photo):
            return False
        with suppress(ItemRejected):
            if is_trusted(url, self._api_url):
                return download(self._book.api, url).data != card.photo.data
        return True

    def _obstacle(self, entry: Entry) -> Stale | Gone | None:
        if entry.id not in self._live:
            return Gone(entry.id)
        same = self._labels.entry(self._live[entry.id]).version == entry.version
        return None if same else Stale(entry.id)

    def _person(self, edit: _Edit) -> Record:
        live = self._live[edit.entry.id]
        person: Record = {**edit.fields, **_condition(live)}
        if edit.joined | edit.left:
            groups = filter(None, map(group_of, live.get("memberships", ())))
            kept = [id for id in groups if self._labels.name(id).strip() not in edit.left]
            person["memberships"] = self._labels.memberships(kept, edit.joined)
        return person

    def _finish(self, edit: _Edit, person: Record | None) -> Receipt:
        id = edit.entry.id
        try:
            if edit.mask and not person:
                person = self._book.update(id, self._person(edit), edit.mask)
        except Denied as error:
            return self._refused(edit.entry, error)
        try:
            if edit.new_photo:
                person = self._book.set_photo(person["resourceName"] if person else id, edit.photo)
        except Denied as error:
            message = msg("The contact's photo was not changed. {message}", message=error.message)
            return Failed(id, ItemRejected(message, remedy=msg("Use a JPEG or PNG picture.")))
        assert person
        return Pushed(id, entries=[self._labels.entry(person)])

    def _refused(self, entry: Entry, error: Denied) -> Receipt:
        """A stale etag and a wrong field are both HTTP 400. Another reading tells them apart."""
        if not (now := self._book.get([entry.id])):
            return Gone(entry.id)
        if _condition(now[entry.id]) != _condition(self._live[entry.id]):
            return Stale(entry.id)
        return Failed(entry.id, refusal(error))


def _condition(person: Record) -> Record:
    sources = person.get("metadata", {}).get("sources", ())
    stamps = [{key: s[key] for key in ("type", "id", "etag") if key in s} for s in sources]
    return {"etag": person.get("etag"), "metadata": {"sources": stamps}}
