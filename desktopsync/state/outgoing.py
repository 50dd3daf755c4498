"""Local changes: the items that may have one, and what is known of sending it."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator

import apsw

from desktopsync.state.earlier import Earlier
from desktopsync.state.rows import ITEM_COLUMNS, NEW, Hold, Item
from desktopsync.state.suspects import Suspects

_ROW = "WHERE collection = ?1 AND id = ?2"
_TOUCHED = "INDEXED BY touched WHERE touched"
_NO_ATTEMPTS = "attempts = 0, retry_at = 0, error = NULL"


class Outgoing:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self.earlier, self.suspects = Earlier(db), Suspects(db)

    def touched(self, size: int, due_at: float = float("inf")) -> Iterator[list[Item]]:
        query = f"SELECT {ITEM_COLUMNS} FROM items {_TOUCHED} AND (collection, id) > (?, ?)"
        query += " AND retry_at <= ? ORDER BY collection, id LIMIT ?"
        last = (-1, "")
        while items := [Item(*row) for row in self._db.execute(query, (*last, due_at, size))]:
            yield items
            last = items[-1].collection, items[-1].id

    def lost(self) -> Iterator[Item]:
        return self._touched("lost_at IS NOT NULL")

    def newcomers(self) -> list[Item]:
        return list(self._touched(f"collection = {NEW} AND name IS NOT NULL"))

    def waiting(self) -> Iterator[Item]:
        """For an answer to their conflict."""
        return self._touched(f"held = coalesce(version, '{Hold.DELETED.value}')")

    def target_directories(self) -> set[str]:
        """Where the new and the moved are."""
        query = f"SELECT DISTINCT directory FROM items {_TOUCHED} AND (moved OR collection = {NEW})"
        return {directory for (directory,) in self._db.execute(f"{query} AND lost_at IS NULL")}

    # What a scan finds

    def add(
        self, directory: str, name: str, stamp: str, digest: bytes, plain: bytes | None
    ) -> None:
        self._db.execute(
            "INSERT INTO items (collection, id, directory, name, place, stamp, digest, edited,"
            " touched) VALUES (?1, ?2, ?3, ?4, ?3 || '/' || ?4, ?5, ?6, ?7, 1)",
            (NEW, secrets.token_hex(16), directory, name, stamp, digest, plain),
        )

    def change(self, item: Item, **columns: object) -> None:
        """The person has done something new with it, so earlier refusals and answers are void."""
        void = {"attempts": 0, "retry_at": 0, "error": None, "approved": 0, "held": None}
        self.set([item], **void, touched=1, **columns)

    def lose(self, item: Item, now: float) -> None:
        self.change(item, name=None, lost_at=now, rank=max(item.rank, 1))

    def hand_over(self, newcomer: Item, item: Item, **columns: object) -> None:
        """A file that seemed new is this item's."""
        self._db.execute(
            f"UPDATE OR REPLACE bases SET collection = ?3, id = ?4 {_ROW}",
            (newcomer.collection, newcomer.id, item.collection, item.id),
        )
        self.drop([newcomer])
        found = {"directory": newcomer.directory, "name": newcomer.name, "stamp": newcomer.stamp}
        self.change(item, **found | {"lost_at": None} | columns)
        self._db.execute(
            "INSERT OR IGNORE INTO directories VALUES (?, NULL)", (newcomer.directory,)
        )

    def move_directories(self, renamed: dict[str, str]) -> None:
        """All at once, since one may take the name of another."""
        query = "UPDATE items INDEXED BY stored SET directory = ?2"
        query += " WHERE directory = ?1 AND name IS NOT NULL"
        self._db.executemany(query, [(old, f"/{new}") for old, new in renamed.items()])
        self._db.executemany(query, [(f"/{new}", new) for new in renamed.values()])
        known = [(new,) for new in renamed.values()]
        self._db.executemany("INSERT OR IGNORE INTO directories VALUES (?, NULL)", known)

    # What comes of it

    def set(self, items: Iterable[Item], **columns: object) -> None:
        values = ", ".join(f"{name} = ?{number}" for number, name in enumerate(columns, 3))
        rows = [(item.collection, item.id, *columns.values()) for item in items]
        with self._db:
            self._db.executemany(f"UPDATE items SET {values} {_ROW}", rows)

    def hold(self, items: Iterable[Item], hold: Hold | None) -> None:
        """None lets them go on."""
        with self._db:
            if hold is Hold.EDITED:
                for item in items:
                    self.set([item], held=item.version)
            else:
                self.set(items, held=hold and hold.value)

    def drop(self, items: Iterable[Item]) -> None:
        rows = [(item.collection, item.id) for item in items]
        with self._db:
            self._db.executemany(f"DELETE FROM items {_ROW}", rows)

    def mark_clean(self, items: list[Item]) -> None:
        """Nothing of theirs is to be sent. A lost file is wanted again."""
        with self._db:
            self.set(items, touched=0, moved=0, lost_at=None, approved=0, relabel=None, sent=None)
            self.reset_attempts(items)

    def reset_attempts(self, items: Iterable[Item]) -> None:
        self.set((item for item in items if item.attempts), attempts=0, retry_at=0, error=None)

    def intend(self, rows: list[tuple[Item, str]]) -> None:
        """Before sending: what the service may have from now on."""
        with self._db:
            query = f"UPDATE items SET sent = ?3 {_ROW}"
            self._db.executemany(query, [(i.collection, i.id, sent) for i, sent in rows])

    def retagged(self, rows: list[tuple[int, str, str, str, bool]]) -> None:
        """(collection, id, added, removed, whether it may have more to send)"""
        self._db.executemany(
            "UPDATE items SET tags = retag(tags, ?3, ?4), base_tags = retag(base_tags, ?3, ?4),"
            f" touched = ?5, relabel = NULL, sent = NULL, {_NO_ATTEMPTS} {_ROW}",
            rows,
        )

    def start_afresh(self, *, sending: bool) -> None:
        """The two-way settings have changed. Edits and flags are remembered, if not sent."""
        with self._db:
            self._db.execute(
                "UPDATE directories SET token = NULL;"
                f"UPDATE items INDEXED BY touched SET approved = 0,"
                f" held = iif(held = '{Hold.FOUND.value}', held, NULL),"
                f" {_NO_ATTEMPTS}"
                " WHERE touched"
            )
            if not sending:
                self._db.execute(
                    f"DELETE FROM items WHERE collection = {NEW}; DELETE FROM bases;"
                    "UPDATE items SET base_version = NULL WHERE moved AND place IS NULL;"
                    "UPDATE items SET directory = NULL WHERE parked AND name IS NULL;"
                    "UPDATE items SET moved = 0, lost_at = NULL, relabel = NULL WHERE touched;"
                    "UPDATE collections SET placed_by = NULL"
                )

    # What the guard against mass changes has let pass

    def note_harm(self, rows: list[tuple[Item, str]], now: float) -> None:
        query = "REPLACE INTO harm VALUES (?, ?, ?, ?)"
        self._db.executemany(query, [(i.collection, i.id, group, now) for i, group in rows])

    def recent_harm(self, since: float, besides: Iterable[Item]) -> Counter[str]:
        self._db.execute("DELETE FROM harm WHERE at < ?", (since,))
        skipped = {(item.collection, item.id) for item in besides}
        rows = self._db.execute("SELECT collection, id, part FROM harm")
        return Counter(part for *key, part in rows if tuple(key) not in skipped)

    def _touched(self, condition: str) -> Iterator[Item]:
        query = f"SELECT {ITEM_COLUMNS} FROM items {_TOUCHED} AND {condition}"
        return (Item(*row) for row in self._db.execute(query))
