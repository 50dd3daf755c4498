"""What is assumed of Gmail."""

import msgspec

from desktopsync.connectors.google.api import GoogleApi
from desktopsync.connectors.google.gmail.fast import FastRoute
from desktopsync.connectors.google.gmail.replies import GmailProfile, Listing, Summary
from desktopsync.core.fingerprint import print_of
from desktopsync.core.messages import msg
from desktopsync.core.model import Cursor, Entry, Fetched, Outcome
from desktopsync.core.probing import Assumption, NotChecked, Probe, Stage, Trial, Untrue, expect
from desktopsync.net.http import ReplyStream


class GmailProbe(Probe):
    omits = frozenset({"change-noticed"})

    def __init__(self, trial: Trial, api: GoogleApi, fast: FastRoute | None) -> None:
        super().__init__(trial)
        self._api, self._fast = api, fast

    def assumptions(self) -> list[Assumption]:
        fast = Assumption("fast", msg("The fast route gives the same bytes."), self._same_by_imap)
        return [
            *([fast] if self._fast else []),
            Assumption(
                "total", msg("The profile counts the listed messages."), self._total, needed=False
            ),
            Assumption(
                "size", msg("A message has the size that is stated."), self._size, needed=False
            ),
            Assumption(
                "search",
                msg("A search by Message-ID finds the message."),
                self._search,
                needed=False,
            ),
            Assumption("gzip", msg("Replies are compressed."), self._gzip, needed=False),
            Assumption(
                "search-new",
                msg("A search finds a new message at once."),
                self._search_new,
                Stage.MADE,
                needed=False,
            ),
        ]

    def skip_listing(self, cursor: Cursor) -> Cursor:
        return msgspec.json.encode(
            {"history_id": msgspec.json.decode(cursor)["history_id"]}
        ).decode()

    def _total(self) -> None:
        if not self.trial.whole:
            raise NotChecked(msg("The listing did not come to its end."))
        total = self._api.call("getProfile", GmailProfile, userId="me").messages_total
        expect(total == len(self.trial.entries))

    def _same_by_imap(self) -> None:
        def through_api(_: Entry) -> Outcome:
            raise Untrue(msg("The fast route did not give the message."))

        assert self._fast
        fetched = self.trial.sample[0]
        (again,) = self._fast.fetch([fetched.entry], self.trial.sink, through_api)
        expect(isinstance(again, Fetched) and again.body.digest == fetched.body.digest)

    def _gzip(self) -> None:
        """The daily budget counts bytes as they cross the wire."""

        def look(body: ReplyStream) -> None:
            encodings.append(body.headers.get("Content-Encoding"))
            self.trial.sink.stage(body)

        encodings: list[str | None] = []
        id = self.trial.sample[0].entry.id
        self._api.stream("messages.get", look, backlog=False, userId="me", id=id, format="raw")
        expect(encodings == ["gzip"])

    def _size(self) -> None:
        fetched, body = self.trial.sample
        asked = {"userId": "me", "id": fetched.entry.id, "format": "minimal"}
        expect(self._api.call("messages.get", Summary, **asked).size_estimate == len(body))

    def _search(self) -> None:
        fetched, body = self.trial.sample
        if not (message_id := print_of([body]).message_id):
            raise NotChecked(msg("The message that was tried has no Message-ID."))
        expect(fetched.entry.id in self._with_message_id(message_id.decode()))

    def _search_new(self) -> None:
        id = self.trial.item.id
        expect(id in self._with_message_id(f"{self.trial.mark}@desktopsync.invalid"))

    def _with_message_id(self, message_id: str) -> list[str]:
        asked = {"userId": "me", "q": f"rfc822msgid:{message_id}", "includeSpamTrash": True}
        return [each.id for each in self._api.call("messages.list", Listing, **asked).messages]
