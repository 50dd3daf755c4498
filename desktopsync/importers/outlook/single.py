"""Imports a .msg file."""

import os
from collections.abc import Collection

from desktopsync.core.registry import Content
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.folder_roles import ARCHIVE
from desktopsync.importers.entries import Entry
from desktopsync.importers.outlook.calls import read_large_msg, read_msg
from desktopsync.importers.outlook.results import CONTENTS, LARGE, Converted
from desktopsync.importers.outlook.saved import Fetched, fetch, lost, saved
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
    if (fetched := _converted(entry, at.content, at.scratch)).item.content is at.content:
        usual = ARCHIVE if at.content is Content.MAIL else "Outlook"
        yield DONE, 1, saved(fetched, entry.where, at.folder or (usual,))


def holds(entry: Entry, scratch: str | None) -> Collection[Content]:
    if entry.parent and len(entry.parent.children) > _MOST_ASKED:
        return CONTENTS  # asking each would keep the person waiting
    return (_converted(entry, None, scratch).item.content,)


def _converted(entry: Entry, wanted: Content | None, scratch: str | None) -> Fetched:
    try:
        return _ask(entry, wanted, scratch)
    except WorkerLost as error:
        return lost(error, lambda: _ask(entry, None, scratch).item)


def _ask(entry: Entry, wanted: Content | None, scratch: str | None) -> Fetched:
    with entry.open() as file:
        if len(data := file.read(LARGE)) < LARGE:
            return Fetched(_workers.call(read_msg, data, wanted))
        size = max(entry.size, LARGE)
        while not entry.size and size <= _LARGEST and (data := file.read(LARGE)):
            size += len(data)  # a gzipped file does not state it
    if size > _LARGEST:
        detail = saved_mail.too_large("").detail
        return Fetched(Converted(Content.MAIL, skipped_as=saved_mail.TOO_LARGE, detail=detail))
    with entry.real_path(scratch) as path:
        arguments = read_large_msg, os.fsencode(path), wanted
        return fetch(lambda overflow: [_workers.call(*arguments, overflow)])[0]


FORMAT = Format(claims, read, CONTENTS, holds)
