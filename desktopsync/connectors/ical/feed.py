"""One download of a feed, as a record for each UID.

A series' parts may lie anywhere in it, and its zones after them. So it is sorted in a temporary
database, which keeps memory flat and vanishes with this object.
"""

import hashlib
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter

import apsw

from desktopsync.connectors.ical.address import Address
from desktopsync.connectors.ical.codec import version_of
from desktopsync.connectors.ical.pieces import OUTSIDE, pieces
from desktopsync.core.codec import LARGEST_RECORD
from desktopsync.core.errors import DiskError
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, File
from desktopsync.formats import records
from desktopsync.formats.charsets import decoded
from desktopsync.formats.ical.components import unfolded
from desktopsync.formats.records import value_of

CUT_SHORT, TOO_LARGE = b"cut short", b"too large"
"""The `facts` of a record that cannot be stored."""
_ABOVE = re.compile(rb"(?im)^(VERSION|CALSCALE|X-WR-TIMEZONE|X-WR-CALNAME|NAME)[;:][^\r\n]{0,500}")
_ALARMS = re.compile(rb"(?ims)^BEGIN:VALARM.*?(^END:VALARM|\Z)")
_ITEM = re.compile(rb"(?i)\nBEGIN:(VEVENT|VTODO|VJOURNAL|VFREEBUSY)")
_BATCH_BYTES = 250_000
_LONGEST_TITLE = 300
_SAMPLE_SIZE = 20
_TABLES = """
    CREATE TABLE parts (uid, text);
    CREATE TABLE records (uid, mark, version, title, fault, content);
    CREATE TABLE ids (id PRIMARY KEY, record) WITHOUT ROWID;
"""
_INDEXES = """
    DROP TABLE parts;
    CREATE INDEX by_uid ON records (uid, version, fault);
    CREATE INDEX by_mark ON records (mark, version, fault);
    CREATE INDEX by_version ON records (version, uid);
"""
# Where records share a key, none can be told to be the one that had it before. A broken one yields.
_GIVE_IDS = """
    DELETE FROM ids;
    INSERT OR IGNORE INTO ids SELECT iif(EXISTS (
        SELECT 1 FROM records AS other WHERE other.{key} = own.{key}
        AND other.version != own.version AND (other.fault = x'' OR own.fault != x'')
    ), {key} || '-' || version, {key}), rowid FROM records AS own ORDER BY {key}, version
"""
_LISTED = "FROM ids CROSS JOIN records ON records.rowid = record"


class Feed:
    """Safe in any thread."""

    def __init__(self, chunks: Iterable[bytes], address: Address) -> None:
        self._lock = threading.Lock()
        self._above: dict[bytes, bytes] = {}
        self._zones: dict[bytes, bytes] = {}
        with _temporary_space():
            self._db = apsw.Connection("")
            with self._db:
                self._db.execute(_TABLES)
                parts = self._parts(pieces(chunks, address.host))
                self._db.executemany("INSERT INTO parts VALUES (?, ?)", parts)
                self._db.execute("CREATE INDEX series ON parts (uid)")
                for record in self._records():
                    row = _row(record, address)
                    self._db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", row)
                self._db.execute(_INDEXES)
        above = address.removed_from(b"\n".join(self._above.values()))
        name = decoded(value_of(b"X-WR-CALNAME", above) or value_of(b"NAME", above) or b"")
        name = re.sub(r"\\(.)", lambda found: " " if found[1] in "nN" else found[1], name)
        name = "".join(filter(str.isprintable, " ".join(name.split())))[:100]
        self.name = name if name.strip("? ") else "Calendar"
        self.count: int = self._db.execute("SELECT count(*) FROM records").get
        self.gist = self._digest("SELECT version FROM records ORDER BY version")
        """Equal for two downloads that say the same."""
        self.sample: dict[str, str] = dict(
            self._db.execute(f"SELECT version, uid FROM records ORDER BY 1 LIMIT {_SAMPLE_SIZE}")
        )

    def has_new_uids(self, sample: dict[str, str]) -> bool:
        """Whether most events that are as they were in an earlier download have another UID."""
        query = "SELECT max(uid = ?2) FROM records WHERE version = ?1"
        with self._lock:
            kept = [self._db.execute(query, pair).get for pair in sample.items()]
        return kept.count(0) > kept.count(1)

    def give_ids(self, *, by_uid: bool) -> str:
        """By UID, or else by start and title. Returns a digest of the listing."""
        with self._lock, _temporary_space():
            self._db.execute(_GIVE_IDS.format(key="uid" if by_uid else "mark"))
            return self._digest(f"SELECT id || version {_LISTED} ORDER BY id")

    def entries(self, after: str, most: int) -> list[Entry]:
        """In the order of their ids."""
        query = f"SELECT id, version, title, fault {_LISTED} WHERE id > ? ORDER BY id LIMIT ?"
        with self._lock:
            return [_entry(*row) for row in self._db.execute(query, (after, most))]

    def content(self, entry: Entry) -> bytes | None:
        """Of that version, under its own UID if several have it."""
        query = "SELECT content FROM records INDEXED BY by_version WHERE version = ?1"
        with self._lock:
            found: bytes | None = (
                self._db.execute(f"{query} AND uid = ?2 LIMIT 1", (entry.version, entry.id)).get
                or self._db.execute(f"{query} LIMIT 1", (entry.version,)).get
            )
        return found

    def has(self, content: bytes) -> bool:
        """That event, in any version or under any UID."""
        query = "SELECT 1 FROM records WHERE {} = ? LIMIT 1"
        with self._lock:
            return bool(
                self._db.execute(query.format("uid"), (_keys(content)[0],)).get
                or self._db.execute(query.format("version"), (version_of(content),)).get
            )

    def _digest(self, query: str) -> str:
        digest = hashlib.sha256()
        for (text,) in self._db.execute(query):
            digest.update(text.encode())
        return digest.hexdigest()

    def _parts(self, found: Iterable[tuple[bytes, bytes]]) -> Iterator[tuple[bytes | None, bytes]]:
        for kind, text in found:
            if kind == OUTSIDE:
                for line in _ABOVE.finditer(_lines(text)):
                    self._above.setdefault(line[1].upper(), line[0])
            elif kind == b"VTIMEZONE":
                self._zones.setdefault(value_of(b"TZID", _lines(text)) or b"", text)
            else:
                uid = value_of(b"UID", _own_lines(text))
                yield uid or hashlib.sha256(text).digest(), text

    def _records(self) -> Iterator[records.Record]:
        head = b"\r\n".join([b"BEGIN:VCALENDAR", *self._above.values(), *self._zones.values()])
        batch, size = [head], 0
        rows = self._db.execute("SELECT uid, text FROM parts ORDER BY uid")
        for _, group in groupby(rows, itemgetter(0)):
            texts = [text for _, text in group]
            if len(texts) > 1:
                texts.sort(key=lambda text: _order(_own_lines(text)))
            batch += texts
            size += sum(map(len, texts))
            if size > max(_BATCH_BYTES, len(head)):  # or the zones would take most of the time
                yield from records.events_in(b"\r\n".join(batch))
                batch, size = [head], 0
        yield from records.events_in(b"\r\n".join(batch))


def _lines(text: bytes) -> bytes:
    return unfolded(text).replace(b"\r", b"\n")


def _own_lines(text: bytes) -> bytes:
    """An alarm may have a UID and a title too."""
    return _ALARMS.sub(b"", _lines(text))


def _order(lines: bytes) -> list[bytes]:
    return [value_of(name, lines) or b"" for name in (b"RECURRENCE-ID", b"DTSTART", b"SUMMARY")]


def _keys(content: bytes) -> tuple[str, str]:
    """Digests of its UID, and of its start and title, which also stand in for a missing UID."""
    item = _ITEM.search(content)
    lines = _own_lines(content[item.start() if item else 0 :])
    mark = b"\n".join(_order(lines)[1:])
    uid = value_of(b"UID", lines) or mark
    return hashlib.sha256(uid).hexdigest()[:24], hashlib.sha256(mark).hexdigest()[:24]


def _row(record: records.Record, address: Address) -> tuple[str, str, str, str, bytes, bytes]:
    content = address.removed_from(records.in_utf8(record.content))
    title = decoded(address.removed_from(record.title.encode()))[:_LONGEST_TITLE]
    fault = b""
    if len(content) > LARGEST_RECORD:
        fault = TOO_LARGE
    elif record.fault == msg("It is cut short."):
        fault = CUT_SHORT
    version = version_of(content) + "-" * bool(fault)
    return *_keys(content), version, title, fault, b"" if fault else content


def _entry(id: str, version: str, title: str, fault: bytes) -> Entry:
    # Events with one title are numbered by `created_at`, which must not depend on their UIDs.
    file = File(f"{title}.ics", created_at=int(version[:7], 16), facts=fault)
    return Entry(id, version=version, rank=1, file=file)


@contextmanager
def _temporary_space() -> Iterator[None]:
    try:
        yield
    except (apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
        raise DiskError(
            msg("The folder for temporary files has no room for the feed."),
            remedy=msg("Free some space."),
        ) from error
