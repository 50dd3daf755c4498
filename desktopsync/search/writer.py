"""Every change to the index."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import apsw
import msgspec

from desktopsync.search.database import IDS_PER_SECOND, IndexedText, first_id, unpacked
from desktopsync.search.people import address_of, sender_key
from desktopsync.search.walk import FoundFile
from desktopsync.search.words import LONGEST_LISTED, SHORTEST_LISTED, hashed_trait, trait

_MOST_REMEMBERED = 200_000
_UNLIST = "DELETE FROM lexicon WHERE NOT EXISTS (SELECT 1 FROM vocabulary WHERE term = word)"
_ADD_WORDS = f"""
INSERT INTO words (rowid, text, title, sender, recipients, cc, bcc, files)
SELECT {", ".join(f"CAST(value AS TEXT) ->> {column}" for column in range(8))} FROM carray(?)
"""
_LAST_IDS = f"""
SELECT json_group_array(
    (SELECT max(id) FROM files WHERE id >= value AND id < value + {IDS_PER_SECOND})
) FROM json_each(?)
"""


class IndexRow:
    """A file, made ready to be written."""

    def __init__(
        self, account: int, directory: int, entry: FoundFile, labels: str, content: IndexedText
    ) -> None:
        self.date, self.labels, self.packed = content.date, labels, content.packed()
        self.file = directory, entry.name, entry.inode, entry.stamp, labels
        self.facts = entry.size, sender_key(content.sender), content.kind == "mail"
        traits = [trait("account", account), trait("kind", content.kind)]
        traits += [trait("kind", content.subkind)] * bool(content.subkind)
        traits += [trait("attachment")] * content.has_attachment
        traits += [trait("problem")] * bool(content.problem)
        traits += [hashed_trait("from", address_of(content.sender))] * bool(content.sender)
        traits += [hashed_trait("id", content.message_id)] * bool(content.message_id)
        traits += [hashed_trait("ref", id) for id in content.references]
        self.traits = " ".join(traits).encode()
        self.texts = list(content.columns().values())


class IndexWriter:
    def __init__(self, db: apsw.Connection) -> None:
        self.db = db
        self._listed: set[bytes] = set()
        """Some of the words that the lexicon is known to have."""
        db.pragma("synchronous", "NORMAL")  # a power cut may lose the last files, which come again
        db.pragma("cache_size", -32_000)
        db.pragma("wal_autocheckpoint", 4000)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.db:
            before = self.db.total_changes()
            yield
            if self.db.total_changes() != before:
                self.rows("UPDATE revision SET number = random()")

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
        sql = """SELECT files.id FROM directories JOIN files ON directory = directories.id
            WHERE account = ?"""
        for (id,) in self.rows(f"{sql} ORDER BY 1", account):
            self._delete(id)
        self.rows("DELETE FROM directories WHERE account = ?", account)
        self.rows("DELETE FROM accounts WHERE id = ?", account)
        self.rows("INSERT INTO words (words) VALUES ('optimize')")  # until then its words stay
        self.rows(_UNLIST)

    def add(self, rows: list[IndexRow], words: set[bytes]) -> None:
        """FTS5 writes out all it has gathered when an id falls, so they go in by date."""
        if not (rows := sorted(rows, key=lambda row: row.date)):
            return
        with self.transaction():
            placed = list(zip(self._free_ids(rows), rows, strict=True))
            ((last,),) = self.rows("SELECT coalesce(max(id), 0) FROM contents")
            packed = apsw.carray(tuple(row.packed for row in rows))
            self.rows("INSERT INTO contents SELECT ? + rowid, value FROM carray(?)", last, packed)
            files = enumerate(placed, last + 1)
            self._insert("files", [(id, *row.file, n, *row.facts) for n, (id, row) in files])
            self._insert("labels", [x for id, row in placed for x in _label_rows(id, row.labels)])
            self._insert_words(placed)
            self._list_words(words)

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
        """Their words leave the lexicon too, unless another file has them."""
        had: set[bytes] = set()
        for id in sorted(ids):
            for packed in self._delete(id):
                had.update(b" ".join(unpacked(packed).columns().values()).split())
            if len(had) > _MOST_REMEMBERED:
                self._unlist(had)
        self._unlist(had)

    def _delete(self, id: int) -> list[bytes]:
        """Returns what was kept of its text."""
        self.relabel(id, "")
        sql = "DELETE FROM contents WHERE id = (SELECT content FROM files WHERE id = ?)"
        contents = self.rows(f"{sql} RETURNING packed", id)
        self.rows("DELETE FROM files WHERE id = ?", id)
        self.rows("DELETE FROM words WHERE rowid = ?", id)
        return [packed for (packed,) in contents]

    def _unlist(self, words: set[bytes]) -> None:
        if words:
            self.rows(f"{_UNLIST} AND word IN (SELECT value FROM json_each(?))", _listable(words))
            self._listed -= words
            words.clear()

    def _insert(self, table: str, rows: list[tuple[Any, ...]]) -> None:
        """In one step, as each step waits for the interpreter lock while other threads work."""
        if rows:
            columns = ", ".join(f"value ->> {column}" for column in range(len(rows[0])))
            sql = f"INSERT INTO {table} SELECT {columns} FROM jsonb_each(?)"
            self.rows(sql, msgspec.json.encode(rows).decode())

    def _insert_words(self, placed: list[tuple[int, IndexRow]]) -> None:
        """Likewise in one step. Words hold nothing that JSON escapes."""
        rows = (
            b'[%d,"%b %b","%b"]' % (id, row.texts[0], row.traits, b'","'.join(row.texts[1:]))
            for id, row in placed
        )
        self.rows(_ADD_WORDS, apsw.carray(tuple(rows)))

    def _list_words(self, words: set[bytes]) -> None:
        if len(self._listed) > _MOST_REMEMBERED:
            self._listed.clear()
        new = words - self._listed
        self.rows("INSERT OR IGNORE INTO lexicon SELECT value FROM json_each(?)", _listable(new))
        self._listed |= new

    def _free_ids(self, rows: list[IndexRow]) -> Iterator[int]:
        """A second that is full runs over into the next."""
        starts = [first_id(row.date) for row in rows]
        lasts = dict(zip(starts, self._last_ids(starts), strict=True))
        id = starts[0]
        for start in starts:
            id = max(id, start)
            while True:
                second = id - id % IDS_PER_SECOND
                if second not in lasts:
                    (lasts[second],) = self._last_ids([second])
                if (last := lasts[second]) is not None:
                    id = max(id, last + 1)
                if id < second + IDS_PER_SECOND:
                    break
            yield id
            id += 1

    def _last_ids(self, seconds: list[int]) -> list[int | None]:
        ((found,),) = self.rows(_LAST_IDS, str(seconds))
        return msgspec.json.decode(found, type=list[int | None])


def words_of(rows: Iterable[IndexRow]) -> set[bytes]:
    words: set[bytes] = set()
    for row in rows:
        words.update(b" ".join(row.texts).split())
    return words


def _listable(words: set[bytes]) -> str:
    """As JSON."""
    listed = sorted(w.decode() for w in words if SHORTEST_LISTED <= len(w) <= LONGEST_LISTED)
    return msgspec.json.encode(listed).decode()


def _label_rows(id: int, labels: str) -> list[tuple[str, int]]:
    return [(label, id) for label in labels.split("\n") if label]
