"""The plan of a restore: each item that is wanted, and what became of it. It is kept on disk."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

import apsw
import msgspec
from msgspec import Struct

from desktopsync.core.messages import msg, pack, unpack
from desktopsync.state.db import open_database
from desktopsync.state.restore_past import RestorePast, Wanted

_OPEN = "FROM parcels INDEXED BY unsettled WHERE NOT held AND verdict IS NULL"
_UNLIKE = pack(msg("The account has it, but in a changed form."))
_ITEM = "SELECT path, wanted, id, place, attempts, partner, sent, corrected"
_NO_PRINTS = "", "", "", None, None
_PAIR = """
    UPDATE parcels SET verdict = ?, detail = ?, partner = pairs.partner FROM (
        SELECT row, count(*) OVER pair AS sides, max(iif(held, path, NULL)) OVER pair AS partner
        FROM (
            SELECT rowid AS row, held, path, {0} AS key,
                row_number() OVER (PARTITION BY held, {0} ORDER BY path) AS number
            FROM parcels WHERE verdict IS NULL AND partner IS NULL AND {0} != ''
        ) WINDOW pair AS (PARTITION BY key, number)
    ) AS pairs WHERE parcels.rowid = row AND sides = 2
"""


def key_of(*parts: object) -> str:
    """32 hex digits, as a Create needs."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class Stage(IntEnum):
    LOG, REVERSING, MATCHING, ORIGIN, PAST, HELD, SENDING, CHECKING = range(8)


class Fingerprint(Struct, frozen=True):
    """Two items are one if print and place are equal, or else the print, the mark or the alias."""

    print: str = ""
    place: str = ""
    mark: str | None = None
    alias: str | None = None
    twins: int = 0
    """How many equal items that come before it are wanted too."""

    @property
    def id(self) -> str:
        """The same on any computer."""
        return key_of(self.print, self.place, *filter(None, [self.twins]))


class RestoreItem(Struct, frozen=True):
    key: str
    """Of its row, which sorts by its path."""
    wanted: Wanted
    id: str
    place: str
    attempts: int
    partner: tuple[int, str] | None
    """The account's item that it is, by its collection and id."""
    sent: tuple[str, ...]
    """The labels of the corrections that were made since a sync last showed it."""
    retried: bool
    """A sync has once shown it to need more."""

    @property
    def path(self) -> str:
        return self.wanted.path


class Uploaded(Struct, frozen=True, array_like=True):
    """A message that the service was seen to hold."""

    collection: int
    id: str
    tags: frozenset[str]
    digest: bytes
    arrived_at: float
    size: int


def partner_of(collection: int, id: str) -> str:
    return f"{collection} {id}"


_WANTED = msgspec.msgpack.Decoder(Wanted)
_UPLOADED = msgspec.msgpack.Decoder(Uploaded)


class RestorePlan:
    def __init__(self, path: Path, run: str) -> None:
        self._db = open_database(path, "restore")
        self.past = RestorePast(self._db)
        with self._db:
            if self._db.execute("SELECT run FROM progress").get != run:
                self.clear()
                self._db.execute("INSERT INTO progress VALUES (?, 0, -1, '')", (run,))

    def close(self) -> None:
        self._db.close(force=True)

    def clear(self) -> None:
        self._db.execute("DROP INDEX IF EXISTS twins; DROP INDEX IF EXISTS places")
        self._db.execute("DELETE FROM progress; DELETE FROM parcels; DELETE FROM hints")
        self.past.clear()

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

    def hold(self, partner: str, like: Fingerprint) -> None:
        """One of the account's items."""
        self._db.execute(
            "REPLACE INTO parcels (held, path, id, print, place, mark, alias)"
            " VALUES (1, ?, ?, ?, ?, ?, ?)",
            (partner, like.id, like.print, like.place, like.mark, like.alias),
        )

    def want(
        self,
        key: str,
        wanted: Wanted,
        like: Fingerprint | None = None,
        *,
        partner: str | None = None,
        verdict: str | None = None,
        detail: str = "",
    ) -> None:
        prints = (like.id, like.print, like.place, like.mark, like.alias) if like else _NO_PRINTS
        self._db.execute(
            "REPLACE INTO parcels"
            " (held, path, id, print, place, mark, alias, wanted, partner, verdict, detail)"
            " VALUES (0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (key, *prints, msgspec.msgpack.encode(wanted), partner, verdict, pack(detail)),
        )

    def any_to_pair(self) -> bool:
        return self._any(f"{_OPEN} AND partner IS NULL AND print != ''")

    def pair(self, twice: str, there: str, *, by_print: bool) -> None:
        """Give those verdicts. An item that the account has answers for one file only."""
        self._db.execute(
            "DELETE FROM parcels WHERE held"
            " AND path IN (SELECT partner FROM parcels WHERE NOT held)"
        )
        # Only now: their keys are hashes, so every batch would rewrite most of their pages.
        self._db.execute("CREATE INDEX twins ON parcels (id, path) WHERE NOT held")
        self._db.execute("CREATE INDEX places ON parcels (place) WHERE held")
        self._db.execute(
            "UPDATE parcels SET verdict = ? WHERE NOT held AND print != '' AND path >"
            " (SELECT min(path) FROM parcels AS twin INDEXED BY twins"
            "  WHERE NOT held AND twin.id = parcels.id)",
            (twice,),
        )
        keys = "iif(print = '', '', print || place)", *["print"] * by_print, "mark", "alias"
        for key in keys if self._any("FROM parcels WHERE held") else ():
            self._db.execute(_PAIR.format(key), (there, _UNLIKE if key == "alias" else ""))
        self._db.execute(
            "DELETE FROM doubts WHERE id IN"
            " (SELECT id FROM parcels WHERE NOT held AND verdict = ?)",
            (there,),
        )

    def unlike(self) -> list[RestoreItem]:
        """Those that only their alias has paired."""
        return self._items("FROM parcels WHERE NOT held AND detail = ?", _UNLIKE)

    def paired(self) -> list[RestoreItem]:
        return self._items("FROM parcels WHERE NOT held AND partner IS NOT NULL")

    def reopen(self, item: RestoreItem) -> None:
        """It is to be sent after all, after a look at what the account has of it."""
        self._set(item, "verdict = NULL, detail = '', partner = NULL")
        self.doubt([item.id])

    def reopen_to_correct(self, there: str) -> None:
        """Those that were paired, and have to be as wanted in more than that."""
        query = "SELECT path, wanted FROM parcels WHERE NOT held AND verdict = ? AND partner != ''"
        self._db.executemany(
            "UPDATE parcels SET verdict = NULL, detail = '' WHERE held = 0 AND path = ?",
            [
                (key,)
                for key, saved in self._db.execute(query, (there,))
                if _WANTED.decode(saved).corrects
            ],
        )

    def is_taken(self, place: str) -> bool:
        """By an item that is none of the files to restore."""
        clause = "FROM parcels INDEXED BY places WHERE held AND place = ? AND verdict IS NULL"
        return self._any(clause, place)

    def twins(self, item: RestoreItem) -> list[Wanted]:
        """All with its id, itself first."""
        clause = "FROM parcels INDEXED BY twins WHERE NOT held AND id = ? AND path != ?"
        others = self._items(f"{clause} ORDER BY path", item.id, item.key)
        return [each.wanted for each in (item, *others)]

    def is_open(self, path: str) -> bool:
        """Whether something that is wanted at this path has yet to be sent."""
        return self._any(f"{_OPEN} AND path BETWEEN ?1 AND ?1 || char(11)", path)

    # Sending

    def due(self, now: float, size: int, *, paired: bool) -> list[RestoreItem]:
        clause = f"{_OPEN} AND retry_at <= ? AND (partner IS NOT NULL) = ? ORDER BY path LIMIT ?"
        return self._items(clause, now, paired, size)

    def uploads_due(self, path: str, now: float) -> list[RestoreItem]:
        clause = "AND path BETWEEN ?1 AND ?1 || char(11) AND retry_at <= ?2 AND partner IS NULL"
        return self._items(f"{_OPEN} {clause}", path, now)

    def count_left(self) -> int:
        return int(self._db.execute(f"SELECT count(*) {_OPEN}").get)

    def next_retry(self) -> tuple[float, str] | None:
        query = f"SELECT retry_at, detail {_OPEN} ORDER BY retry_at LIMIT 1"
        found: tuple[float, str] | None = self._db.execute(query).get
        return (found[0], unpack(found[1])) if found else None

    def set_verdict(self, item: RestoreItem, verdict: str, detail: str = "") -> None:
        self._set(item, "verdict = ?, detail = ?, unchecked = NULL", verdict, pack(detail))

    def postpone(self, item: RestoreItem, attempts: int, retry_at: float, cause: str) -> None:
        self._set(item, "attempts = ?, retry_at = ?, detail = ?", attempts, retry_at, pack(cause))

    def note_correction(self, item: RestoreItem, label: str) -> None:
        self._set(item, "sent = ?, detail = ''", ",".join([*item.sent, label]))

    def end_corrections(self, item: RestoreItem, digest: bytes | None) -> None:
        """With its `digest`, it waits for a sync to show it."""
        self._set(item, "verdict = '', detail = '', unchecked = ?", digest)

    def note_upload(self, item: RestoreItem, uploaded: Uploaded) -> None:
        self._set(item, "made = ?", msgspec.msgpack.encode(uploaded))

    def uploaded(self, size: int) -> list[tuple[str, Uploaded]]:
        """Each with the key of its item."""
        query = "SELECT path, made FROM parcels INDEXED BY made WHERE made IS NOT NULL LIMIT ?"
        return [(key, _UPLOADED.decode(made)) for key, made in self._db.execute(query, (size,))]

    def forget_uploads(self, keys: Iterable[str]) -> None:
        query = "UPDATE parcels SET made = NULL WHERE held = 0 AND path = ?"
        with self._db:
            self._db.executemany(query, zip(keys))

    def doubt(self, ids: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("INSERT OR IGNORE INTO doubts VALUES (?)", ((i,) for i in ids))

    def trust(self, id: str) -> None:
        self._db.execute("DELETE FROM doubts WHERE id = ?", (id,))

    def is_doubted(self, id: str) -> bool:
        return self._any("FROM doubts WHERE id = ?", id)

    def has_doubts(self) -> bool:
        return self._any("FROM doubts")

    # Reading back

    def any_unchecked(self) -> bool:
        return self._any("FROM parcels INDEXED BY unchecked WHERE unchecked IS NOT NULL")

    def unchecked(self, digest: bytes) -> list[RestoreItem]:
        return self._items("FROM parcels INDEXED BY unchecked WHERE unchecked = ?", digest)

    def correct_again(self, item: RestoreItem, partner: str) -> None:
        """Unless another item turns out to be as wanted."""
        self._set(item, "verdict = NULL, partner = ?", partner)

    def end_check(self, verdict: str, detail: str) -> None:
        """For those that no item has answered for."""
        self._db.execute(
            "UPDATE parcels SET verdict = ?, detail = ?, unchecked = NULL"
            " WHERE unchecked IS NOT NULL AND verdict IS NOT NULL;"
            "UPDATE parcels SET corrected = sent || ',', sent = '', unchecked = NULL"
            " WHERE unchecked IS NOT NULL",
            (verdict, pack(detail)),
        )

    # The outcome

    def counts(self, there: str) -> Counter[str]:
        """Of the verdicts that have no detail, and of the corrections."""
        counts = Counter[str]()
        for verdict, labels, paired, number in self._db.execute(
            "SELECT verdict, corrected || sent, partner IS NOT NULL, count(*) FROM parcels"
            " WHERE NOT held AND detail = '' GROUP BY 1, 2, 3"
        ):
            named = {verdict, *labels.split(",")} - {""}
            counts.update(dict.fromkeys(named or [there] * paired, number))
        return counts

    def with_verdict(self, verdict: str) -> Iterator[Wanted]:
        query = "SELECT wanted FROM parcels WHERE NOT held AND verdict = ?"
        yield from (_WANTED.decode(wanted) for (wanted,) in self._db.execute(query, (verdict,)))

    def findings(self) -> Iterator[tuple[str, Wanted, str]]:
        query = "SELECT verdict, wanted, detail FROM parcels WHERE NOT held AND detail != ''"
        rows = self._db.execute(query)
        return ((verdict, _WANTED.decode(wanted), unpack(said)) for verdict, wanted, said in rows)

    def _items(self, clause: str, *values: str | float | bytes) -> list[RestoreItem]:
        return [_item(*row) for row in self._db.execute(f"{_ITEM} {clause}", values)]

    def _set(self, item: RestoreItem, columns: str, *values: str | float | bytes | None) -> None:
        query = f"UPDATE parcels SET {columns} WHERE held = 0 AND path = ?"
        self._db.execute(query, (*values, item.key))

    def _any(self, clause: str, *values: str) -> bool:
        return bool(self._db.execute(f"SELECT 1 {clause} LIMIT 1", values).get)


def _item(*row: Any) -> RestoreItem:
    key, wanted, id, place, attempts, partner, sent, corrected = row
    collection, _, held = (partner or "").partition(" ")
    paired = (int(collection), held) if partner else None
    labels = tuple(filter(None, sent.split(",")))
    return RestoreItem(
        key, _WANTED.decode(wanted), id, place, attempts, paired, labels, bool(corrected)
    )
