"""What is assumed of Google Calendar."""

from functools import partial

import msgspec

from desktopsync.connectors.google.api import GoogleApi
from desktopsync.connectors.google.calendar.events import Events
from desktopsync.connectors.google.calendar.pieces import CalendarDefaults, Json
from desktopsync.connectors.google.probing import expect_refusal
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.core.probing import Assumption, NotChecked, Probe, Stage, Trial, expect


class CalendarProbe(Probe):
    omits = frozenset({"change-noticed", "same-bytes"})  # files are made from the listing

    def __init__(self, trial: Trial, api: GoogleApi, owner: str) -> None:
        super().__init__(trial)
        self._api, self._owner = api, owner.lower()
        self._first: Json = {}

    def assumptions(self) -> list[Assumption]:
        return [
            Assumption(
                "uid", msg("An imported event keeps its UID."), self._uid, Stage.MADE, needed=False
            ),
            Assumption(
                "if-match",
                msg("A write with an outdated etag is refused."),
                self._if_match,
                Stage.CHANGED,
            ),
            Assumption(
                "uid-deleted",
                msg("A deleted event is still found by its UID."),
                self._found_by_uid,
                Stage.TRASHED,
                needed=False,
            ),
        ]

    def ranked(self, collections: list[Collection]) -> list[Collection]:
        return sorted(collections, key=lambda calendar: calendar.id.lower() != self._owner)

    def check_writing(self) -> None:
        if self.trial.collection.id.lower() != self._owner:
            raise NotChecked(msg("The account has no calendar or book of its own."))

    @property
    def _events(self) -> Events:
        return Events(self._api, self.trial.collection.id, CalendarDefaults())

    def _uid(self) -> None:
        file = self.trial.item.file
        assert file
        self._first = msgspec.json.decode(file.facts)[0]
        expect(self._first.get("iCalUID", "").startswith(self.trial.mark))

    def _if_match(self) -> None:
        if self.trial.item and not self.trial.edited:
            raise NotChecked(msg("The step before it failed."))
        expect_refusal(412, partial(self._events.patch, self._first, {"location": "Nowhere"}))

    def _found_by_uid(self) -> None:
        id = self.trial.item.id
        expect(id in (event["id"] for event in self._events.with_uid(self._first["iCalUID"])))
