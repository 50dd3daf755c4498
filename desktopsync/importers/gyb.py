"""Got Your Back: YEAR/MONTH/DAY/ID.eml, with labels and times in msg-db.sqlite."""

import os
import re
import sqlite3
from contextlib import closing, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.messages import msg
from desktopsync.core.model import SEEN
from desktopsync.formats.mail.saved_mail import SavedMessage
from desktopsync.importers import archives, keywords, single
from desktopsync.importers.entries import Entry
from desktopsync.importers.steps import DONE, Format, Items, Reading
from desktopsync.workers import WorkerLost, Workers

_DATABASE = "msg-db.sqlite"
_DAY = re.compile(r"\d{4}/\d\d?/\d\d?")
_BY_ID = re.compile(r"([0-9a-f]{11,16})\.eml")


class Row(Struct, array_like=True, gc=False):
    arrived_at: float | None
    labels: list[str]
    flags: list[str] | None
    """Only the versions that used IMAP have them."""


def read_database(path: bytes) -> dict[str, Row] | None:
    """By the path of the message's file. None if it is damaged. Runs in a worker."""
    uri = Path(os.fsdecode(path)).absolute().as_uri() + "?immutable=1"  # leaves no journal
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            old = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'flags'").fetchone()
            rows = {
                number: (str(name).replace("\\", "/"), Row(_time(when), [], [] if old else None))
                for number, name, when in database.execute(
                    "SELECT message_num, message_filename, message_internaldate FROM messages"
                )
            }
            for number, label in database.execute("SELECT message_num, label FROM labels"):
                if number in rows and label:
                    rows[number][1].labels.append(str(label))
            for number, flag in database.execute("SELECT * FROM flags") if old else ():
                if number in rows and (flags := rows[number][1].flags) is not None:
                    flags.append(str(flag))
    except sqlite3.Error:
        return None
    return dict(rows.values())


def _time(text: object) -> float | None:
    """It is in the local time of the computer that made the backup."""
    with suppress(ValueError, OverflowError, OSError):
        return when if (when := datetime.fromisoformat(str(text)).timestamp()) > 2 * 86400 else None
    return None


def _rows(database: Entry, scratch: str | None) -> dict[str, Row] | None:
    with (
        suppress(WorkerLost, *archives.DAMAGE),
        closing(Workers(1)) as workers,
        database.real_path(scratch) as path,
    ):
        return workers.call(read_database, os.fsencode(path))
    return None


def _day(folder: Entry) -> tuple[str, Entry | None]:
    """Its path in the backup, or "" if it is in none, and the backup's database."""
    path = [folder, *islice(folder.above(), 2)][::-1]
    day = "/".join(one.name for one in path)
    return (day, path[0].sibling(_DATABASE)) if _DAY.fullmatch(day) else ("", None)


def _claims(entry: Entry) -> bool:
    if not (entry.name.endswith(".eml") and entry.parent):
        return entry.name == _DATABASE
    day, database = entry.parent.fact(_day)
    return bool(database or (day and _BY_ID.fullmatch(entry.name)))


def _read(entry: Entry, at: Reading) -> Items:
    if entry.name == _DATABASE:
        if entry.fact(_rows, at.scratch) is None:
            raise ValueError(msg("It is damaged, so the messages are imported without labels"))
        return
    found = single.read(entry, flags=frozenset({SEEN}))
    if isinstance(found, SavedMessage) and entry.parent:
        day, database = entry.parent.fact(_day)
        rows = database.fact(_rows, at.scratch) if database else None
        if rows and (row := rows.get(f"{day}/{entry.name}")):
            unread = ["UNREAD"] if row.flags is not None and SEEN not in row.flags else []
            found = keywords.added(keywords.from_gmail(found, row.labels + unread), row.flags or ())
            id = _BY_ID.fullmatch(entry.name)
            service_id = f"{int(id[1], 16):x}" if id else ""
            found = replace(found, arrived_at=row.arrived_at, service_id=service_id)
    yield DONE, 1, found


FORMAT = Format(_claims, _read)
