"""Imports a .msg file."""

from collections.abc import Collection

from desktopsync.core.registry import Content
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.folder_roles import ARCHIVE
from desktopsync.importers.entries import Entry
from desktopsync.importers.outlook.calls import read_msg
from desktopsync.importers.outlook.results import CONTENTS, Converted
from desktopsync.importers.outlook.saved import lost, saved
from desktopsync.importers.steps import DONE, Format, Items, Reading
from desktopsync.workers import WorkerLost, Workers

_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")
_PROPERTY = "__substg1.0_".encode("utf-16-le")
_LARGEST = saved_mail.LARGEST_MESSAGE
_MOST_ASKED = 100
_workers = Workers(2)
"""Shared, as starting one takes far longer than reading a file. They end when idle."""


def claims(entry: Entry) -> bool:
    named = entry.name.lower().endswith(".msg")
    return entry.start.startswith(_COMPOUND_FILE) and (named or _PROPERTY in entry.start)


def read(entry: Entry, at: Reading) -> Items:
    if (item := _converted(entry, at.content)).content is at.content:
        usual = ARCHIVE if at.content is Content.MAIL else "Outlook"
        yield DONE, 1, saved(item, entry.where, at.folder or (usual,))


def holds(entry: Entry, scratch: str | None) -> Collection[Content]:
    if entry.parent and len(entry.parent.children) > _MOST_ASKED:
        return CONTENTS  # asking each would keep the person waiting
    return (_converted(entry, None).content,)


def _converted(entry: Entry, wanted: Content | None) -> Converted:
    with entry.open() as file:
        data = b"" if entry.size > _LARGEST else file.read(_LARGEST + 1)
    if not 0 < len(data) <= _LARGEST:
        detail = saved_mail.too_large("").detail
        return Converted(Content.MAIL, skipped_as=saved_mail.TOO_LARGE, detail=detail)
    try:
        return _workers.call(read_msg, data, wanted)
    except WorkerLost as error:
        return lost(error, lambda: _workers.call(read_msg, data, None))


FORMAT = Format(claims, read, CONTENTS, holds)
