"""A worker's result as what an import stores."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import NamedTuple

from desktopsync.core.registry import Content
from desktopsync.formats.mail.saved_mail import INCOMPLETE, UNREADABLE, Remark, SavedMessage, Skip
from desktopsync.formats.mail.spool import CHUNK, Spool
from desktopsync.formats.saved_items import SavedContact, SavedEvent
from desktopsync.importers.outlook.results import Converted
from desktopsync.importers.steps import Found
from desktopsync.workers import WorkerLost


class Fetched(NamedTuple):
    item: Converted
    rest: Iterable[bytes] = ()


def fetch(ask: Callable[[bytes], list[Converted]]) -> list[Fetched]:
    """Gives `ask` a file for a large message, which the pipe would copy several times over."""
    with TemporaryDirectory(prefix="desktopsync-") as folder:
        *items, last = ask(os.fsencode(path := f"{folder}/rest"))
        rest: Iterable[bytes] = ()
        if last.overflows:
            with open(path, "rb") as file:
                rest = Spool(iter(partial(file.read, CHUNK), b""))
    return [*map(Fetched, items), Fetched(last, rest)]


def lost(error: WorkerLost, classify: Callable[[], Converted]) -> Fetched:
    """Its class is asked for alone, so that exactly one task of an import counts it."""
    content = Content.MAIL
    with suppress(WorkerLost):
        content = classify().content
    return Fetched(Converted(content, skipped_as=UNREADABLE, detail=error.message))


def saved(fetched: Fetched, where: str, folder: tuple[str, ...]) -> Found:
    item, rest = fetched
    if item.skipped_as:
        return Skip(item.skipped_as, where, item.detail)
    remark = Remark(INCOMPLETE, item.detail) if item.detail else None
    if item.content is Content.EVENTS:
        return SavedEvent(where, item.data, folder[-1], item.title, remark=remark)
    if item.content is Content.CONTACTS:
        return SavedContact(where, item.data, item.title, remark=remark)
    marks = item.flags, item.labels, item.arrived_at
    return SavedMessage(where, item.data, folder, *marks, rebuilt=True, remark=remark, rest=rest)
