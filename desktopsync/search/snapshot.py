"""The index at one moment, and the rows that are read from it."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import apsw
import msgspec

from desktopsync.core.errors import BadInput
from desktopsync.core.hits import Hit
from desktopsync.core.messages import msg, unpack
from desktopsync.search.database import IndexedAccount, IndexedText, unpacked
from desktopsync.search.labels import STARRED, UNREAD
from desktopsync.search.snippet import Snippets
from desktopsync.search.walk import is_removed

T = TypeVar("T")

_MOST_KEPT = 12
_AT_ONCE = 100
_ROWS = """
SELECT files.id, account, directories.path, name, size, labels, packed FROM json_each(?) AS asked
CROSS JOIN files ON files.id = asked.value
JOIN directories ON directories.id = directory JOIN contents ON contents.id = content
"""
_ID = """
SELECT files.id FROM files JOIN directories ON directories.id = directory
WHERE (account, path, name) = (?, ?, ?)
"""


class Row(NamedTuple):
    id: int
    account: IndexedAccount
    directory: str
    name: str
    size: int
    labels: str
    content: IndexedText

    @property
    def path(self) -> str:
        return os.path.normpath(f"{self.account.root}/{self.directory}/{self.name}")

    def hit(self, snippets: Snippets) -> Hit:
        content, keys = self.content, self.labels.split("\n")
        others = ", ".join(content.attachments), content.title, *content.people()
        snippet, marks = snippets.of(content.text, *others)
        return Hit(
            account=self.account.name,
            kind=content.kind,
            title=content.title,
            date=content.date,
            path=self.path,
            removed=is_removed(self.directory),
            who=content.sender,
            snippet=snippet,
            marks=marks,
            size=self.size,
            has_attachment=content.has_attachment,
            starred=STARRED in keys,
            unread=UNREAD in keys,
            problem=unpack(content.problem),
            subkind=content.subkind,
        )


class Recent:
    """The last few things that were worked out, for as long as the index stays the same."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._state: Hashable = None
        self._kept: dict[Hashable, Any] = {}

    def get(self, state: Hashable, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if state != self._state:
                self._state, self._kept = state, {}
            kept = self._kept
            value: T | None = kept.get(key)
        value = make() if value is None else value
        with self._lock:
            kept.pop(key, None)
            kept[key] = value
            if len(kept) > _MOST_KEPT:
                del kept[next(iter(kept))]
        return value


class Snapshot:
    """`db` is in a transaction."""

    def __init__(
        self, db: apsw.Connection, accounts: Sequence[IndexedAccount], recent: Recent
    ) -> None:
        self.db, self._recent = db, recent
        by_key = {account.key: account for account in accounts}
        rows = db.execute("SELECT id, key FROM accounts")
        self.accounts = {id: by_key.get(key) for id, key in rows}
        """None for one that the index still holds, but that is not to be searched."""
        self._state = db.execute("SELECT * FROM revision").get, tuple(self.accounts.items())

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        return self._recent.get(self._state, key, make)

    def numbers(self, sql: str, values: Sequence[str | int] = ()) -> list[int]:
        """The column `id`. As one value it comes several times faster than row by row."""
        found = self.db.execute(f"SELECT json_group_array(id) FROM ({sql})", values).get
        return msgspec.json.decode(found, type=list[int])

    def rows(self, ids: Sequence[int]) -> Iterator[Row]:
        for start in range(0, len(ids), _AT_ONCE):
            asked = str(list(ids[start : start + _AT_ONCE]))
            for id, owner, path, name, size, labels, packed in self.db.execute(_ROWS, (asked,)):
                if account := self.accounts[owner]:
                    yield Row(id, account, path, name, size, labels, unpacked(packed))

    def row_at(self, path: str) -> Row:
        for owner, account in self.accounts.items():
            if account and Path(path).is_relative_to(root := os.path.normpath(account.root)):
                place = Path(path).relative_to(root)
                for row in self.rows(
                    self.numbers(_ID, (owner, place.parent.as_posix(), place.name))
                ):
                    return row
        raise not_indexed(path)


def not_indexed(path: str) -> BadInput:
    return BadInput(
        msg("{path} is not in the search index.", path=path),
        remedy=msg("Search again: it may have moved."),
    )
