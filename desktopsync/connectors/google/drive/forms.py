"""The form that an item takes on disk: its own bytes, an export, or a pointer."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from desktopsync.connectors.google.drive.replies import Item, Time
from desktopsync.core.accounts import DriveOptions
from desktopsync.core.model import Entry

_GOOGLE = "application/vnd.google-apps."
_OFFICE = "application/vnd.openxmlformats-officedocument."
_OPEN = "application/vnd.oasis.opendocument."
_LATEST_S = 32_503_680_000  # the year 3000; Windows can name no later time
FOLDER = f"{_GOOGLE}folder"
POINTER = "[InternetShortcut]\r\nURL=https://drive.google.com/open?"
MIME_TYPES = {
    "docx": f"{_OFFICE}wordprocessingml.document",
    "xlsx": f"{_OFFICE}spreadsheetml.sheet",
    "pptx": f"{_OFFICE}presentationml.presentation",
    "odt": f"{_OPEN}text",
    "ods": f"{_OPEN}spreadsheet",
    "odp": f"{_OPEN}presentation",
    "pdf": "application/pdf",
    "md": "text/markdown",
    "rtf": "application/rtf",
    "txt": "text/plain",
    "epub": "application/epub+zip",
    "svg": "image/svg+xml",
    "png": "image/png",
    "json": f"{_GOOGLE}script+json",
}


class Facts(Struct, frozen=True, omit_defaults=True):
    """What `fetch` and `push` need to know."""

    modified_at: float = 0
    resource_key: str = ""
    locked: bool = False
    export: str = ""
    """The format's extension."""
    pointer: str = ""
    """The whole of its text."""
    may_not: tuple[str, ...] = ()
    """Any of edit, rename and delete."""


class ExportForm(Struct, frozen=True):
    title: str
    version: str
    size: int
    facts: Facts


def export_formats(options: DriveOptions) -> dict[str, str]:
    return {
        f"{_GOOGLE}document": options.docs,
        f"{_GOOGLE}spreadsheet": options.sheets,
        f"{_GOOGLE}presentation": options.slides,
        f"{_GOOGLE}drawing": options.drawings,
        f"{_GOOGLE}script": "json",
    }


def seconds(when: Time) -> float:
    """0 for a date that is none."""
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(when or "").timestamp()
    return 0


def stamp(when: float) -> str:
    when = min(max(when, 0), _LATEST_S)
    return datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds")


def facts_of(entry: Entry) -> Facts:
    return msgspec.json.decode((entry.file and entry.file.facts) or b"{}", type=Facts)


def key_header(entry: Entry) -> dict[str, str]:
    """Some files that were shared by link are found only with their key."""
    key = facts_of(entry).resource_key
    return {"x-goog-drive-resource-keys": f"{entry.id}/{key}"} if key else {}


def name_of(title: str, facts: Facts) -> str:
    """What Drive should call a file: without the extension that `form_of` adds."""
    added = "url" if facts.pointer else facts.export
    stem, _, extension = title.rpartition(".")
    return stem if stem and added and extension.lower() == added else title


def form_of(item: Item, formats: dict[str, str]) -> ExportForm:
    modified_at, export = seconds(item.modified_time), formats.get(item.mime_type, "")
    can = item.capabilities
    rights = {"edit": can.can_modify_content, "rename": can.can_rename, "delete": can.can_trash}
    may_not = tuple(right for right, held in rights.items() if not held)
    if item.mime_type == FOLDER:
        return ExportForm(item.name, "", 0, Facts(resource_key=item.resource_key, may_not=may_not))
    if item.mime_type.startswith(_GOOGLE) and not export and not item.md5_checksum:
        text = _pointer(item)
        version = f"md5:{hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()}"
        facts = Facts(modified_at, item.resource_key, pointer=text, may_not=may_not)
        return ExportForm(f"{item.name}.url", version, len(text), facts)
    facts = Facts(modified_at, item.resource_key, not can.can_download, export, may_not=may_not)
    changed = modified_at or item.modified_time or 0
    if export:
        # Documents have neither checksum nor revision id, and their `version` rises with a move.
        title = f"{item.name.removesuffix(f'.{export}')}.{export}"
        return ExportForm(title, f"{export}@{changed}", 0, facts)
    version = f"md5:{item.md5_checksum}" if item.md5_checksum else f"{item.size}@{changed}"
    return ExportForm(item.name, version, item.size if can.can_download else 0, facts)


def _pointer(item: Item) -> str:
    target = item.shortcut_details
    query = {
        "id": target.target_id or item.id,
        "resourcekey": target.target_resource_key if target.target_id else item.resource_key,
    }
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{POINTER}{given}\r\n"
