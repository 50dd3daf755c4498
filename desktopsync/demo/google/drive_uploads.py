"""The three ways in which Drive takes a file's bytes: alone, with metadata, or in a session."""

import re
import secrets
from collections.abc import Callable

from msgspec import Struct, field

from desktopsync.demo.google.api import multipart
from desktopsync.demo.google.errors import invalid, not_found
from desktopsync.demo.server import Reply, Request

Finish = Callable[[bytes | None], Reply]
"""Makes the change, with the content if there is any."""
_GRAIN = 256 * 1024


class _Session(Struct):
    finish: Finish
    data: bytearray = field(default_factory=bytearray)
    outcome: Reply | None = None


class Uploads:
    def __init__(self) -> None:
        self.sessions: dict[str, _Session] = {}
        self.received = 0
        """Bytes, over all sessions."""
        self.keeps_at_most: int | None = None
        """Of each chunk."""

    def begin(self, request: Request, prepare: Callable[[bytes], Finish]) -> Reply:
        """`prepare` takes the metadata, and may refuse it."""
        match request.get("uploadType") if request.path.startswith("/upload/") else None:
            case None:
                return prepare(request.body)(None)
            case "media":
                return prepare(b"")(request.body)
            case "multipart":
                metadata, _, content = multipart(request)
                return prepare(metadata)(content)
            case "resumable":
                id, host = secrets.token_urlsafe(), request.headers.get("host", "")
                self.sessions[id] = _Session(prepare(request.body))
                scheme = "https" if host.endswith(".googleapis.com") else "http"
                address = f"{scheme}://{host}{request.path}?uploadType=resumable&upload_id={id}"
                return Reply(200, headers={"Location": address})
        raise invalid("Invalid uploadType.")

    def go_on(self, request: Request) -> Reply:
        if not (session := self.sessions.get(request.get("upload_id"))):
            raise not_found()
        if session.outcome:
            return session.outcome
        span = request.headers.get("content-range", "")
        if not (match := re.fullmatch(r"bytes (?:\*|(\d+)-(\d+))/(\d+|\*)", span)):
            raise invalid("Failed to parse Content-Range header.")
        if match[1]:
            start, end = int(match[1]), int(match[2]) + 1
            fits = str(end) == match[3] or (end - start) % _GRAIN == 0
            if start > len(session.data) or end - start != len(request.body) or not fits:
                raise invalid("The chunk does not match its Content-Range.")
            session.data[start:] = request.body[: self.keeps_at_most]
            self.received += len(request.body)
        if str(size := len(session.data)) != match[3]:
            return Reply(308, headers={"Range": f"bytes=0-{size - 1}"} if size else {})
        session.outcome = session.finish(bytes(session.data))
        session.data.clear()
        return session.outcome
