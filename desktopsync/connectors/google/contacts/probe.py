"""What is assumed of Google Contacts."""

from functools import partial

import msgspec

from desktopsync.connectors.google.contacts.book import ContactBook
from desktopsync.connectors.google.contacts.person import SOURCES, Contact, Record
from desktopsync.connectors.google.contacts.photos import at_size, download, is_trusted
from desktopsync.connectors.google.probing import expect_refusal
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry
from desktopsync.core.probing import Assumption, NotChecked, Probe, Stage, Trial, expect


class ContactsProbe(Probe):
    omits = frozenset({"change-noticed", "same-bytes"})  # files are made from the listing
    lags = True

    def __init__(self, trial: Trial, book: ContactBook, api_url: str | None) -> None:
        super().__init__(trial)
        self._book, self._api_url = book, api_url
        self._first: Record = {}

    def assumptions(self) -> list[Assumption]:
        return [
            Assumption(
                "file-as", msg("The field fileAses may be asked for."), self._file_as, needed=False
            ),
            Assumption("photo", msg("With =s0, a photo comes at its full size."), self._photo),
            Assumption("etag", msg("A contact has an etag."), self._etag, Stage.MADE),
            Assumption(
                "if-match",
                msg("A write with an outdated etag is refused."),
                self._if_match,
                Stage.CHANGED,
            ),
            Assumption(
                "gone", msg("A deleted contact is no longer found."), self._gone, Stage.TRASHED
            ),
        ]

    def _file_as(self) -> None:
        asked = {"resourceName": "people/me", "personFields": "names,fileAses", "sources": SOURCES}
        self._book.api.do("people.connections.list", pageSize=1, **asked)

    def _photo(self) -> None:
        urls = map(_photo_url, self.trial.entries.values())
        if not (url := next((url for url in urls if is_trusted(url, self._api_url)), None)):
            raise NotChecked(msg("No contact has a photo."))
        expect(at_size(url, 0) != url, msg("Its address names no size."))
        thumbnail: list[bytes] = []
        self._book.api.get(url, thumbnail.extend, signed=False)
        full, small = len(download(self._book.api, url).data), sum(map(len, thumbnail))
        if full == small:
            raise NotChecked(msg("The photo that was tried is no larger than its thumbnail."))
        expect(full > small)

    def _etag(self) -> None:
        self._first = self._now()
        expect(any(each.get("etag") for each in self._first.get("metadata", {}).get("sources", ())))

    def _if_match(self) -> None:
        if self.trial.item and not (self._first and self.trial.edited):
            raise NotChecked(msg("The step before it failed."))
        expect_refusal(
            400, partial(self._book.update, self.trial.item.id, self._first, "biographies")
        )

    def _gone(self) -> None:
        expect(not self._now())

    def _now(self) -> Record:
        id = self.trial.item.id
        return self._book.get([id]).get(id, {})


def _photo_url(entry: Entry) -> str:
    record = msgspec.json.decode(entry.file.facts, type=Contact).record if entry.file else {}
    return str((record.get("photos") or [{}])[0].get("url", ""))
