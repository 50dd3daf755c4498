"""Fetches the bytes of a file, or the export of a document."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from msgspec.structs import replace

from desktopsync.connectors.google.api import Declined, Denied, GoogleApi, Refused, Unusable
from desktopsync.connectors.google.drive.forms import MIME_TYPES, facts_of, key_header
from desktopsync.connectors.google.drive.replies import Item, Links
from desktopsync.core.accounts import DriveOptions
from desktopsync.core.errors import ItemRejected, Mismatch, Transient, Unreachable
from desktopsync.core.messages import msg, sentences
from desktopsync.core.model import Entry, Failed, Fetched, Gone, Outcome, Staged
from desktopsync.core.source import Sink
from desktopsync.net.http import ReplyStream
from desktopsync.net.quota import Meter

_LARGEST_EXPORT = 10**10
_EXPORT_TIMEOUTS = 5  # a large Sheet is silent for a minute and a half, and longer by its link
_FLAGGED = "cannotDownloadAbusiveFile"
_SIGNATURES = {
    **dict.fromkeys(("docx", "xlsx", "pptx", "odt", "ods", "odp", "epub"), b"PK"),
    "pdf": b"%PDF",
    "png": b"\x89PNG",
    "rtf": b"{\\rtf",
}
_BY_HAND = msg("Download it from Drive in a browser, or choose another format for its kind.")
_REMEDIES = {
    _FLAGGED: msg(
        "If it is yours and you trust it, allow flagged files among Drive's options. Otherwise "
        "dismiss this problem."
    ),
    "downloadQuotaExceeded": msg("Google usually lifts that limit within a day."),
}


class _Differs(Transient):
    def __init__(self) -> None:
        super().__init__(
            msg("The file has changed since it was listed. Its new version will follow.")
        )


class Bodies:
    """Safe in any thread."""

    def __init__(self, api: GoogleApi, meter: Meter, options: DriveOptions) -> None:
        self.api, self.meter, self.options = api, meter, options
        self.exports = api.patient(_EXPORT_TIMEOUTS)
        self.unconfirmed: dict[tuple[str, str], bytes] = {}
        """By id and version, the digest of a download that did not have the listed checksum."""

    def fetch(self, entry: Entry, sink: Sink) -> Outcome:
        try:
            return _Transfer(self, entry, sink).run()
        except (ItemRejected, _Differs) as error:
            return Failed(entry.id, error)
        except (Refused, Declined) as error:
            if error.reason == "notFound":
                return Gone(entry.id)
            remedy = _REMEDIES.get(error.reason, "")
            return Failed(entry.id, ItemRejected(error.message, remedy=remedy))

    def close(self) -> None:
        self.exports.close()


class _Transfer:
    def __init__(self, bodies: Bodies, entry: Entry, sink: Sink) -> None:
        self._bodies, self._api, self._entry, self._sink = bodies, bodies.api, entry, sink
        self._acknowledges = False
        self._facts = facts_of(entry)
        self._backlog = entry.rank > 0
        self._headers = key_header(entry)
        self._staged: Staged

    def run(self) -> Fetched:
        if self._facts.pointer:
            self._staged = self._sink.stage([self._facts.pointer.encode()])
        elif self._facts.locked:
            raise ItemRejected(
                msg("The file's owner does not let this account download it."),
                remedy=msg("Ask them to allow downloads in its sharing settings."),
            )
        elif self._facts.export:
            self._export()
        else:
            self._download()
        return Fetched(self._entry, self._staged, self._facts.modified_at)

    def _download(self) -> None:
        """Some photos and videos never have the listed checksum. Two downloads must then agree."""
        unconfirmed, key = self._bodies.unconfirmed, (self._entry.id, self._entry.version)
        if key not in unconfirmed:
            try:
                self._receive(self._entry)
                return
            except Mismatch as error:
                unconfirmed[key] = error.digest
        try:
            self._check_unchanged()
            self._receive(replace(self._entry, version=f"sha256:{unconfirmed[key].hex()}"))
        except (Mismatch, _Differs):
            del unconfirmed[key]
            raise
        del unconfirmed[key]

    def _check_unchanged(self) -> None:
        """Two downloads of a newer version would agree as well."""
        with suppress(Unusable):  # if there is one, the log of changes still brings it
            now = self._api.call(
                "files.get",
                Item,
                headers=self._headers,
                fileId=self._entry.id,
                fields="id,mimeType,md5Checksum",
                supportsAllDrives=True,
            )
            if f"md5:{now.md5_checksum}" != self._entry.version:
                raise _Differs

    def _receive(self, expected: Entry) -> None:
        # Without a checksum nothing would show that two parts belong to one version.
        part = self._sink.resumable(expected) if self._entry.version.startswith("md5:") else None
        offset, stage = (part.offset, part.stage) if part else (0, self._sink.stage)
        headers = self._headers | {"accept-encoding": "identity"}  # lengths must be the file's
        if offset:
            headers["range"] = f"bytes={offset}-"

        def read(body: ReplyStream) -> None:
            self._staged = stage(self._rest(body, offset))

        try:
            self._api.stream(
                "files.get_media",
                read,
                backlog=self._backlog,
                headers=headers,
                fileId=self._entry.id,
                supportsAllDrives=True,
                acknowledgeAbuse=self._acknowledges or None,
            )
        except Declined as error:
            if error.reason == "requestedRangeNotSatisfiable":
                raise _Differs from error
            may_acknowledge = self._bodies.options.flagged_files and not self._acknowledges
            if error.reason != _FLAGGED or not may_acknowledge:
                raise
            self._acknowledges = True  # Drive refuses it for any other file
            self._receive(expected)

    def _rest(self, body: ReplyStream, offset: int) -> Iterator[bytes]:
        """The bytes from `offset` on, also from a server that ignores Range and sends them all."""
        size, at = self._entry.size, 0
        body.most_bytes += size
        if body.status == 206:
            if body.headers.get("Content-Range") != f"bytes {offset}-{size - 1}/{size}":
                raise _Differs
            at = offset
        elif body.headers.get("Content-Length", str(size)) != str(size):
            raise _Differs
        for chunk in body:
            start, at = at, at + len(chunk)
            if at > size:
                raise _Differs
            if at > offset:
                yield chunk[max(0, offset - start) :]

    def _export(self) -> None:
        mime_type = MIME_TYPES[self._facts.export]
        try:
            self._bodies.exports.stream(
                "files.export_media",
                self._take_export,
                backlog=self._backlog,
                headers=self._headers,
                fileId=self._entry.id,
                mimeType=mime_type,
            )
        except Declined as error:
            if error.reason != "exportSizeLimitExceeded":
                raise
            self._export_by_link(mime_type)
        except Transient as error:  # a large document may also end in silence, 500 or 503
            if isinstance(error, Unreachable) or self._bodies.meter.halt.is_set():
                raise
            with suppress(ItemRejected, Denied):
                return self._export_by_link(mime_type)
            raise

    def _export_by_link(self, mime_type: str) -> None:
        too_large = msg("The document is past Drive's limit of 10 MB for exports.")
        links = self._api.call(
            "files.get",
            Links,
            headers=self._headers,
            fileId=self._entry.id,
            fields="exportLinks",
            supportsAllDrives=True,
        )
        if not (link := links.export_links.get(mime_type)):
            raise ItemRejected(too_large, remedy=_BY_HAND)
        try:
            self._bodies.exports.get(
                link,
                self._take_export,
                signed=True,
                call="files.export_media",
                backlog=self._backlog,
                headers=self._headers,
            )
        except (Refused, Declined, ItemRejected) as error:
            raise ItemRejected(
                sentences(too_large, error.message),
                remedy=_BY_HAND,
            ) from error

    def _take_export(self, body: ReplyStream) -> None:
        """An export link may answer with a sign-in page, and call that a success."""
        body.most_bytes = _LARGEST_EXPORT
        export, head = self._facts.export, b""
        signature = _SIGNATURES.get(export, b"")
        while len(head) < len(signature) and (chunk := next(body, b"")):
            head += chunk
        is_page = body.headers.get("Content-Type", "").lower().startswith("text/html")
        if is_page or not head.startswith(signature):
            sent = msg("a web page") if is_page else msg("something else")
            raise ItemRejected(
                msg("Google sent {sent} in place of the .{export}.", sent=sent, export=export),
                remedy=_BY_HAND,
            )
        self._staged = self._sink.stage(chain([head], body))
