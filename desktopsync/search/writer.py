"""Every change to the index."""

from collections.abc import Iterable
from typing import Any

import apsw

from desktopsync.search.database import IDS_PER_SECOND, IndexedText, first_id, trait
from desktopsync.search.walk import FoundFile

_ADD = """
INSERT INTO contents (packed) VALUES (?);
INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, last_insert_rowid())
"""
_ADD_WORDS = "INSERT INTO words (rowid, text, title, sender, recipients) VALUES (?, ?, ?, ?, ?)"


class IndexRow:
    """A file, made ready to be written."""

    def __init__(
        self, account: int, directory: int, entry: FoundFile, labels: str, content: IndexedText
    ) -> None:
        self.date, self.labels, self.packed = content.date, labels, content.packed()
        self.file = directory, entry.name, entry.inode, entry.stamp, labels
        traits = [trait("account", account), trait("kind", content.kind)]
        traits += [trait("attachment")] * bool(content.attachments)
        text, *others = content.columns().values()
        self.columns = " ".join([text, *traits]), *others


class IndexWriter:
    def __init__(self, db: apsw.Connection) -> None:
        self.db = db
        db.pragma("synchronous", "NORMAL")  # a power cut may lose the last files, which come again
        db.pragma("cache_size", -32_000)
        db.pragma("wal_autocheckpoint", 4000)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    def account(self, key: str) -> tuple[int, str | None]:
        """Its id, and the stamp that its labels.jsonl had when it was last read."""
        sql = "SELECT id, labels_stamp FROM accounts WHERE key = ?"
        new = "INSERT INTO accounts (key) VALUES (?) RETURNING id, labels_stamp"
        ((id, stamp),) = self.rows(sql, key) or self.rows(new, key)
        return id, stamp

    def add_directory(self, account: int, path: str) -> int:
        self.rows("INSERT INTO directories (account, path) VALUES (?, ?)", account, path)
        return self.db.last_insert_rowid()

    def set_token(self, directory: int, token: str | None) -> None:
        self.rows("UPDATE directories SET token = ? WHERE id = ?", token, directory)

    def drop_directory(self, directory: int) -> None:
        self.drop(id for (id,) in self.rows("SELECT id FROM files WHERE directory = ?", directory))
        self.rows("DELETE FROM directories WHERE id = ?", directory)

    def drop_account(self, account: int) -> None:
        for (directory,) in self.rows("SELECT id FROM directories WHERE account = ?", account):
            self.drop_directory(directory)
        self.rows("DELETE FROM accounts WHERE id = ?", account)
        self.rows("INSERT INTO words (words) VALUES ('optimize')")  # until then its words stay

    def add(self, rows: list[IndexRow]) -> None:
        """FTS5 writes out all it has gathered when an id falls, so they go in by date."""
        with self.db:
            id, words = None, []
            for row in sorted(rows, key=lambda row: row.date):
                id = self._free_id(first_id(row.date), id)
                self.db.execute(_ADD, (row.packed, id, *row.file))
                self.db.executemany("INSERT INTO labels VALUES (?, ?)", _label_rows(id, row.labels))
                words.append((id, *row.columns))
            self.db.executemany(_ADD_WORDS, words)

    def move(self, id: int, directory: int, entry: FoundFile, labels: str) -> None:
        sql = "UPDATE files SET directory = ?, name = ?, inode = ? WHERE id = ?"
        self.rows(sql, directory, entry.name, entry.inode, id)
        self.relabel(id, labels)

    def relabel(self, id: int, labels: str) -> None:
        for (old,) in self.rows(
            "SELECT labels FROM files WHERE id = ? AND labels != ?", id, labels
        ):
            self.db.executemany(
                "DELETE FROM labels WHERE (label, id) = (?, ?)", _label_rows(id, old)
            )
            self.db.executemany("INSERT INTO labels VALUES (?, ?)", _label_rows(id, labels))
            self.rows("UPDATE files SET labels = ? WHERE id = ?", labels, id)

    def drop(self, ids: Iterable[int]) -> None:
        for id in sorted(ids):
            self.relabel(id, "")
            self.rows(
                "DELETE FROM contents WHERE id = (SELECT content FROM files WHERE id = ?)", id
            )
            self.rows("DELETE FROM files WHERE id = ?", id)
            self.rows("DELETE FROM words WHERE rowid = ?", id)

    def _free_id(self, first: int, least: int | None) -> int:
        """A second that is full runs over into the next."""
        id = first if least is None else max(first, least)
        while True:
            end = (id // IDS_PER_SECOND + 1) * IDS_PER_SECOND
            ((last,),) = self.rows("SELECT max(id) FROM files WHERE id >= ? AND id < ?", id, end)
            if (id := id if last is None else last + 1) < end:
                return id


def _label_rows(id: int, labels: str) -> list[tuple[str, int]]:
    return [(label, id) for label in labels.split("\n") if label]
