"""The plan of a restore: each file to upload, and what became of it. It is kept on the disk."""

import hashlib
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path

import apsw
import msgspec
from msgspec import Struct

from desktopsync.core.messages import msg, pack, unpack
from desktopsync.state.db import open_database

_OPEN = "FROM parcels INDEXED BY unsettled WHERE NOT held AND verdict IS NULL"
_UNLIKE = pack(msg("The account has it by its id and time, but with other content."))
_PAIR = """
    UPDATE parcels SET verdict = ?, detail = ? WHERE rowid IN (
        SELECT row FROM (
            SELECT row, count(*) OVER (PARTITION BY key, number) AS sides FROM (
                SELECT rowid AS row, {0} AS key,
                    row_number() OVER (PARTITION BY held, {0} ORDER BY path) AS number
                FROM parcels WHERE verdict IS NULL AND {0} != ''
            )
        ) WHERE sides = 2
    )
"""


def key_of(*parts: object) -> str:
    """32 hex digits, as a Create needs."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class Stage(IntEnum):
    HELD, ORIGIN, SENDING = range(3)


class Fingerprint(Struct, frozen=True):
    """Two items are one if print and place are equal, or else the print, the mark or the alias."""

    print: str = ""
    place: str = ""
    mark: str | None = None
    alias: str | None = None

    @property
    def id(self) -> str:
        """The same on any computer."""
        return key_of(self.print, self.place)


class RestoreItem(Struct, frozen=True):
    path: str
    """In the copy that is restored. A folder's ends in a slash."""
    id: str
    place: str
    attempts: int


class RestorePlan:
    def __init__(self, path: Path, run: str) -> None:
        self._db = open_database(path, "restore")
        with self._db:
            if self._db.execute("SELECT run FROM progress").get != run:
                self.clear()
                self._db.execute("INSERT INTO progress VALUES (?, 0, -1, '')", (run,))

    def close(self) -> None:
        self._db.close(force=True)

    def clear(self) -> None:
        self._db.execute("DROP INDEX IF EXISTS twins; DROP INDEX IF EXISTS places")
        self._db.execute("DELETE FROM progress; DELETE FROM parcels; DELETE FROM hints")

    def transaction(self) -> apsw.Connection:
        return self._db

    def position(self) -> tuple[Stage, tuple[int, str]]:
        stage, collection, id = self._db.execute("SELECT stage, collection, id FROM progress").get
        return Stage(stage), (collection, id)

    def advance(self, stage: Stage, after: tuple[int, str] = (-1, "")) -> None:
        query = "UPDATE progress SET stage = ?, collection = ?, id = ?"
        self._db.execute(query, (int(stage), *after))

    # Planning

    def keep_hints(self, hints: Iterable[tuple[str, list[str]]]) -> None:
        rows = ((key, msgspec.json.encode(value).decode()) for key, value in hints)
        self._db.executemany("REPLACE INTO hints VALUES (?, ?)", rows)

    def hint(self, key: str) -> list[str]:
        found = self._db.execute("SELECT value FROM hints WHERE key = ?", (key,)).get
        return msgspec.json.decode(found or "[]", type=list[str])

    def has_hints(self) -> bool:
        return self._any("FROM hints")

    def has(self, path: str) -> bool:
        return self._any("FROM parcels WHERE held = 0 AND path = ?", path)

    def add(self, path: str, fingerprint: Fingerprint, *, held: bool = False) -> None:
        self._db.execute(
            "REPLACE INTO parcels (held, path, id, print, place, mark, alias)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                held,
                path,
                fingerprint.id,
                fingerprint.print,
                fingerprint.place,
                fingerprint.mark,
                fingerprint.alias,
            ),
        )

    def pair(self, twice: str, there: str) -> None:
        """Give those verdicts. An item that the account has answers for one file only."""
        # Only now: their keys are hashes, so every batch would rewrite most of their pages.
        self._db.execute("CREATE INDEX twins ON parcels (id, path) WHERE NOT held")
        self._db.execute("CREATE INDEX places ON parcels (place) WHERE held")
        self._db.execute(
            "UPDATE parcels SET verdict = ? WHERE NOT held AND print != '' AND path >"
            " (SELECT min(path) FROM parcels AS twin INDEXED BY twins"
            "  WHERE NOT held AND twin.id = parcels.id)",
            (twice,),
        )
        for key in ("iif(print = '', '', id)", "print", "mark", "alias"):
            self._db.execute(_PAIR.format(key), (there, _UNLIKE if key == "alias" else ""))
        self._db.execute(
            "DELETE FROM doubts WHERE id IN"
            " (SELECT id FROM parcels WHERE NOT held AND verdict = ?)",
            (there,),
        )

    def unlike(self) -> list[tuple[RestoreItem, str]]:
        """Those that only their alias has paired, each with an item of the account that has it."""
        query = (
            "SELECT own.path, own.id, own.place, 0, other.path FROM parcels AS own"
            " JOIN parcels AS other USING (alias, detail)"
            " WHERE detail = ? AND NOT own.held AND other.held"
        )
        return [(RestoreItem(*row), other) for *row, other in self._db.execute(query, (_UNLIKE,))]

    def reopen(self, item: RestoreItem) -> None:
        """It is to be sent after all, after a look at what the account has of it."""
        query = "UPDATE parcels SET verdict = NULL, detail = '' WHERE held = 0 AND path = ?"
        self._db.execute(query, (item.path,))
        self.doubt([item.id])

    def is_taken(self, place: str) -> bool:
        """By an item that is none of the files to restore."""
        clause = "FROM parcels INDEXED BY places WHERE held AND place = ? AND verdict IS NULL"
        return self._any(clause, place)

    def twins(self, item: RestoreItem) -> list[str]:
        """The paths of all files with its id, its own first."""
        query = "SELECT path FROM parcels INDEXED BY twins WHERE NOT held AND id = ? ORDER BY path"
        return [path for (path,) in self._db.execute(query, (item.id,))]

    # Sending

    def due(self, now: float, size: int) -> list[RestoreItem]:
        query = f"SELECT path, id, place, attempts {_OPEN} AND retry_at <= ? ORDER BY path LIMIT ?"
        return [RestoreItem(*row) for row in self._db.execute(query, (now, size))]

    def count_left(self) -> int:
        return int(self._db.execute(f"SELECT count(*) {_OPEN}").get)

    def next_retry(self) -> tuple[float, str] | None:
        query = f"SELECT retry_at, detail {_OPEN} ORDER BY retry_at LIMIT 1"
        found: tuple[float, str] | None = self._db.execute(query).get
        return (found[0], unpack(found[1])) if found else None

    def set_verdict(self, path: str, verdict: str, detail: str = "") -> None:
        query = "UPDATE parcels SET verdict = ?, detail = ? WHERE held = 0 AND path = ?"
        self._db.execute(query, (verdict, pack(detail), path))

    def postpone(self, path: str, attempts: int, retry_at: float, cause: str) -> None:
        query = "UPDATE parcels SET attempts = ?, retry_at = ?, detail = ?"
        self._db.execute(
            f"{query} WHERE held = 0 AND path = ?", (attempts, retry_at, pack(cause), path)
        )

    def doubt(self, ids: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("INSERT OR IGNORE INTO doubts VALUES (?)", ((i,) for i in ids))

    def trust(self, id: str) -> None:
        self._db.execute("DELETE FROM doubts WHERE id = ?", (id,))

    def is_doubted(self, id: str) -> bool:
        return self._any("FROM doubts WHERE id = ?", id)

    def has_doubts(self) -> bool:
        return self._any("FROM doubts")

    # The outcome

    def counts(self) -> Iterator[tuple[str, int]]:
        """Of the verdicts that have no detail."""
        return self._db.execute(
            "SELECT verdict, count(*) FROM parcels"
            " WHERE NOT held AND verdict != '' AND detail = '' GROUP BY verdict"
        )

    def findings(self) -> Iterator[tuple[str, str, str]]:
        query = "SELECT verdict, path, detail FROM parcels WHERE NOT held AND detail != ''"
        return (
            (verdict, path, unpack(detail)) for verdict, path, detail in self._db.execute(query)
        )

    def _any(self, clause: str, *values: str) -> bool:
        return bool(self._db.execute(f"SELECT 1 {clause} LIMIT 1", values).get)
