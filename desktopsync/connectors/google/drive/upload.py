"""Sends a file's bytes: a small one in one call, a large one in a session that can be resumed."""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from desktopsync.connectors.google.api import Denied, GoogleApi, Unusable
from desktopsync.connectors.google.multipart import multipart
from desktopsync.core.change import Body
from desktopsync.core.errors import Transient, UploadsSpent
from desktopsync.core.messages import msg
from desktopsync.net.http import Reply
from desktopsync.net.quota import Meter

LARGEST_IN_ONE_CALL = 5_000_000
_CHUNK = 8 * 2**20  # Drive wants a multiple of 256 KiB
_JSON = "application/json; charset=UTF-8"
_SESSION_ENDED = (404, 410)


class Target(Struct, frozen=True):
    """The call that takes the bytes."""

    call: str
    method: str
    path: str
    params: Mapping[str, str]
    metadata: Mapping[str, object]
    headers: Mapping[str, str] = {}
    mime_type: str = "application/octet-stream"
    """This one leaves it to Drive to tell the type, and converts nothing."""


class _Dropped(Transient):
    pass


class ResumableUpload:
    def __init__(self, api: GoogleApi, meter: Meter, target: Target, body: Body) -> None:
        self._api, self._meter, self._target, self._body = api, meter, target, body
        self._md5, self._hashed = hashlib.md5(usedforsecurity=False), 0

    def run(self, before_last: Callable[[], object] = lambda: None) -> bytes:
        """Returns Drive's reply. `before_last` may raise to keep a session from ending."""
        small = self._body.size <= LARGEST_IN_ONE_CALL
        return (self._whole() if small else self._in_chunks(before_last)).body

    def md5(self) -> str:
        """Of the body, once it has gone. What an earlier session took is read once more."""
        if self._body.note:
            self._body.note = ""  # the session is over, and reading no longer yields
        while self._hashed < self._body.size and self._read(self._hashed, _CHUNK):
            pass
        return self._md5.hexdigest()

    def _read(self, offset: int = 0, length: int = -1) -> bytes:
        chunk = self._body.read(offset, length)
        if offset <= self._hashed < offset + len(chunk):
            self._md5.update(memoryview(chunk)[self._hashed - offset :])
            self._hashed = offset + len(chunk)
        return chunk

    def _whole(self) -> Reply:
        headers, content = multipart(self._target.metadata, self._target.mime_type, self._read())
        reply = self._begin("multipart", headers, content)
        self._meter.sent(self._body.size)
        return reply

    def _in_chunks(self, before_last: Callable[[], object]) -> Reply:
        body, size = self._body, self._body.size
        reply = self._resume()
        if reply is None:
            self._open_session()
        at = _arrived(reply) if reply else 0
        while reply is None or reply.status == 308:
            if not (chunk := self._read(at, _CHUNK)):
                body.note = ""
                raise Unusable(msg("Drive did not end an upload that it has all of."))
            if (end := at + len(chunk)) == size:
                before_last()
            reply = self._put(f"{at}-{end - 1}", chunk)
            self._meter.sent(len(chunk))
            before, at = at, _arrived(reply)
            if reply.status == 308 and at <= before:
                raise Transient(msg("Drive kept nothing of the last part of an upload."))
        return reply

    def _resume(self) -> Reply | None:
        """What has become of an earlier session. None if there is none to go on with."""
        with suppress(Denied, _Dropped):
            return self._put("*", b"") if self._body.note else None
        return None

    def _open_session(self) -> None:
        headers = {
            "content-type": _JSON,
            "x-upload-content-type": self._target.mime_type,
            "x-upload-content-length": str(self._body.size),
        }
        reply = self._begin("resumable", headers, msgspec.json.encode(self._target.metadata))
        if not (session := reply.headers.get("Location")):
            raise Unusable(msg("Drive did not say where to send a file."))
        self._body.note = session

    def _begin(self, kind: str, headers: dict[str, str], content: bytes) -> Reply:
        # Not Throttled, which would stop the downloads too. Drive lets a begun upload end.
        most = getattr(self._meter.limits, "user_upload_bytes_per_day", None)
        if most and self._meter.sent() >= most:
            raise UploadsSpent(
                msg("Drive's daily limit for uploads is reached."),
                remedy=msg("The file is sent once the limit has lifted, within a day."),
            )
        to = self._target
        query = urlencode({"uploadType": kind, "supportsAllDrives": "true", **to.params})
        url = f"/upload/{to.path}?{query}"
        return self._api.request(to.call, to.method, url, {**headers, **to.headers}, content)

    def _put(self, span: str, chunk: bytes) -> Reply:
        headers = {"content-range": f"bytes {span}/{self._body.size}"}
        try:
            return self._api.request("upload", "PUT", self._body.note, headers, chunk)
        except Denied as error:
            self._body.note = ""
            if error.status in _SESSION_ENDED:
                raise _Dropped(msg("Drive has dropped an upload. It will begin again.")) from error
            raise


def _arrived(reply: Reply) -> int:
    match = re.fullmatch(r"bytes=0-(\d{1,15})", reply.headers.get("Range", ""))
    return int(match[1]) + 1 if match else 0
