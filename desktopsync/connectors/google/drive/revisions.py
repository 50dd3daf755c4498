"""Finds the versions of a file that an upload has covered without anyone having seen them.

An edit is conditional through version 2 of the API, which alone has such a condition. Drive may
test it only as a large upload begins, so the version is checked again before the last part, and
the file's history after it.
"""

from typing import Any

from desktopsync.connectors.google.api import GoogleApi, Unusable
from desktopsync.connectors.google.drive.forms import seconds
from desktopsync.connectors.google.drive.replies import Revision, RevisionList
from desktopsync.core.messages import msg

_MOST_PAGES = 100


def slipped_in(
    api: GoogleApi, id: str, headers: dict[str, str], *, seen: str, ours: str
) -> list[Revision]:
    """The revisions between these two. Drive lists the oldest first."""
    revisions: list[Revision] = []
    token = None
    for _ in range(_MOST_PAGES):
        page = api.call(
            "revisions.list",
            RevisionList,
            headers=headers,
            fileId=id,
            pageSize=1000,
            pageToken=token,
            fields="nextPageToken,revisions(id,md5Checksum,size,modifiedTime)",
        )
        revisions += page.revisions
        if not (token := page.next_page_token):
            break
    ids = [revision.id for revision in revisions]
    return revisions[ids.index(seen) + 1 : ids.index(ours)] if {seen, ours} <= {*ids} else []


class RevisionBody:
    """An old revision as the Body of an upload."""

    def __init__(self, api: GoogleApi, id: str, headers: dict[str, str], of: Revision) -> None:
        self._api, self._headers = api, headers
        self._names: dict[str, Any] = {"fileId": id, "revisionId": of.id}
        self.size, self.modified_at, self.note = of.size, seconds(of.modified_time), ""

    def pin(self) -> None:
        """Drive drops other old revisions within 30 days, and does not let them be downloaded."""
        keep = {"keepForever": True}
        self._api.do("revisions.update", headers=self._headers, body=keep, **self._names)

    def read(self, offset: int = 0, length: int = -1) -> bytes:
        end = self.size if length < 0 else min(self.size, offset + length)
        chunks: list[bytes] = []
        headers = self._headers | {"range": f"bytes={offset}-{end - 1}"}
        self._api.stream(
            "revisions.get_media", chunks.extend, backlog=False, headers=headers, **self._names
        )
        if sum(map(len, chunks)) != end - offset:
            raise Unusable(msg("Drive sent another part of a file than was asked for."))
        return b"".join(chunks)
