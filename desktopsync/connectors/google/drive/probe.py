"""What is assumed of Drive."""

from functools import partial
from urllib.parse import quote

import msgspec

from desktopsync.connectors.google.api import GoogleApi
from desktopsync.connectors.google.drive.forms import MIME_TYPES, facts_of, key_header
from desktopsync.connectors.google.drive.replies import Links
from desktopsync.connectors.google.multipart import multipart
from desktopsync.connectors.google.probing import expect_refusal
from desktopsync.core.messages import msg
from desktopsync.core.model import Cursor, Entry
from desktopsync.core.probing import Assumption, NotChecked, Probe, Stage, Trial, expect
from desktopsync.net.http import ReplyStream


class DriveProbe(Probe):
    omits = frozenset({"change-noticed"})

    def __init__(self, trial: Trial, api: GoogleApi) -> None:
        super().__init__(trial)
        self._api = api
        self._first_etag = ""

    def assumptions(self) -> list[Assumption]:
        return [
            Assumption("range", msg("A download can be resumed."), self._range, needed=False),
            Assumption(
                "export-link", msg("A document's export link gives the file."), self._export_link
            ),
            Assumption("etag", msg("Version 2 of the API gives an etag."), self._etag, Stage.MADE),
            Assumption(
                "if-match",
                msg("A write with an outdated etag is refused."),
                self._if_match,
                Stage.CHANGED,
            ),
        ]

    def suits(self, entry: Entry) -> bool:
        facts = facts_of(entry)
        return entry.size > 1 and not (facts.export or facts.pointer or facts.locked)

    def skip_listing(self, cursor: Cursor) -> Cursor:
        return msgspec.json.encode(msgspec.json.decode(cursor) | {"listing": None}).decode()

    def _range(self) -> None:
        fetched, body = self.trial.sample
        last, parts = len(body) - 1, list[bytes]()
        asked = {"accept-encoding": "identity", "range": f"bytes={last}-"}
        self._api.stream(
            "files.get_media",
            parts.extend,
            backlog=False,
            headers=key_header(fetched.entry) | asked,
            fileId=fetched.entry.id,
            supportsAllDrives=True,
        )
        expect(b"".join(parts) == body[last:])

    def _export_link(self) -> None:
        """It is the way around the limit of 10 MB, and some have got a sign-in page from it."""
        documents = (e for e in self.trial.entries.values() if facts_of(e).export)
        if not (entry := next((e for e in documents if not facts_of(e).locked), None)):
            raise NotChecked(msg("There is no item to try it on."))
        headers, kinds = key_header(entry), list[str]()
        asked = {"fileId": entry.id, "fields": "exportLinks", "supportsAllDrives": True}
        links = self._api.call("files.get", Links, headers=headers, **asked).export_links
        expect(
            url := links.get(MIME_TYPES[facts_of(entry).export], ""), msg("The server gives none.")
        )

        def look(body: ReplyStream) -> None:
            kinds.append(body.headers.get("Content-Type", ""))
            self.trial.sink.stage(body)

        self._api.get(url, look, signed=True, call="files.export_media", headers=headers)
        expect(not kinds[0].lower().startswith("text/html"), msg("A web page came in its place."))

    def _etag(self) -> None:
        reply = self._api.request("files.get", "GET", f"/{self._path}?fields=etag", {})
        self._first_etag = self._api.decode("files.get", dict[str, str], reply.body).get("etag", "")
        expect(self._first_etag)

    def _if_match(self) -> None:
        path = f"/upload/{self._path}?uploadType=multipart"
        if not (self._first_etag and self.trial.edited):
            raise NotChecked(msg("The step before it failed."))
        headers, body = multipart({}, "text/plain", self.trial.mark.encode())
        headers = {**headers, "if-match": self._first_etag}
        expect_refusal(412, partial(self._api.request, "files.update", "PUT", path, headers, body))

    @property
    def _path(self) -> str:
        return f"drive/v2/files/{quote(self.trial.item.id, safe='')}"
