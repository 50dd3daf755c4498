"""Drive's downloads and exports."""

import re
from itertools import chain
from urllib.parse import urlencode

from desktopsync.demo.google.drive_store import GOOGLE, DriveStore, Item
from desktopsync.demo.google.errors import api_error, invalid
from desktopsync.demo.server import Refusal, Reply, Request

LINK_PATH, CONTENT_PATH = "/drive-export/link", "/drive-export/content"
_OFFICE = "application/vnd.openxmlformats-officedocument."
_OPEN = "application/vnd.oasis.opendocument."
_ZIP = b"PK\x03\x04"
_PDF = {"application/pdf": b"%PDF-1.4\n"}
EXPORTS = {
    f"{GOOGLE}document": {
        f"{_OFFICE}wordprocessingml.document": _ZIP,
        f"{_OPEN}text": _ZIP,
        "application/epub+zip": _ZIP,
        "application/rtf": b"{\\rtf1 ",
        "text/markdown": b"",
        "text/plain": b"",
        **_PDF,
    },
    f"{GOOGLE}spreadsheet": {
        f"{_OFFICE}spreadsheetml.sheet": _ZIP,
        f"{_OPEN}spreadsheet": _ZIP,
        **_PDF,
    },
    f"{GOOGLE}presentation": {
        f"{_OFFICE}presentationml.presentation": _ZIP,
        f"{_OPEN}presentation": _ZIP,
        **_PDF,
    },
    f"{GOOGLE}drawing": {"image/svg+xml": b"", "image/png": b"\x89PNG\r\n\x1a\n", **_PDF},
    f"{GOOGLE}script": {f"{GOOGLE}script+json": b""},
}
"""Per kind of document, its formats. An export is the format's signature, then the content."""


def forbidden(reason: str, message: str) -> Refusal:
    return Refusal(api_error(403, reason, message))


def export_links(item: Item, host: str) -> dict[str, str] | None:
    return {
        kind: f"http://{host}{LINK_PATH}?{urlencode({'id': item.id, 'mimeType': kind})}"
        for kind in EXPORTS.get(item.mime_type, ())
    } or None


def download(store: DriveStore, item: Item, request: Request, *, ranges: bool) -> Reply:
    if item.mime_type.startswith(GOOGLE):
        raise forbidden("fileNotDownloadable", "Only files with binary content can be downloaded.")
    if not item.can_download:
        raise forbidden("cannotDownloadFile", "This file cannot be downloaded by the user.")
    if item.abusive and not (item.owned and request.get("acknowledgeAbuse") == "true"):
        message = "This file has been identified as malware or spam and cannot be downloaded."
        raise forbidden("cannotDownloadAbusiveFile", message)
    if not item.abusive and request.get("acknowledgeAbuse") == "true":
        message = "The acknowledgeAbuse parameter is only applicable for abusive files."
        raise forbidden("invalidAbuseAcknowledgment", message)
    size = item.content.size
    status, start, end, headers = 200, 0, size, {"Content-Type": item.mime_type}
    if ranges and (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("range", ""))):
        status, start, end = 206, int(asked[1]), min(size, int(asked[2] or size) + 1)
        if start >= end:
            return api_error(416, "requestedRangeNotSatisfiable", "Request range not satisfiable")
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    store.downloads[item.id] += 1
    headers["Content-Length"] = str(end - start)
    return Reply(status, headers=headers, chunks=item.content.chunks(start, end))


def export(store: DriveStore, item: Item, request: Request, most_bytes: float) -> Reply:
    kind = request.get("mimeType")
    if item.mime_type not in EXPORTS:
        raise forbidden("fileNotExportable", "Export only supports Docs Editors files.")
    if (signature := EXPORTS[item.mime_type].get(kind)) is None:
        raise invalid("The requested conversion is not supported.")
    if not item.can_download:
        raise forbidden("cannotExportFile", "This file cannot be exported by the user.")
    if (size := len(signature) + item.content.size) > most_bytes:
        raise forbidden("exportSizeLimitExceeded", "This file is too large to be exported.")
    store.downloads[item.id] += 1
    headers = {"Content-Type": kind, "Content-Length": str(size)}
    return Reply(200, headers=headers, chunks=chain([signature], item.content.chunks()))
