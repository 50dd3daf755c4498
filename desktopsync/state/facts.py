"""Small named values, as JSON."""

from typing import Any, TypeVar

import apsw

from desktopsync.core import messages

T = TypeVar("T")


class Facts:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def get(self, name: str, kind: type[T] | Any) -> T | None:
        found = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).get
        return messages.decode(found, kind) if found not in (None, b"null") else None

    def put(self, name: str, value: object) -> bool:
        """Returns whether it has changed."""
        encoded = messages.encode(value)
        was = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).get or b"null"
        if was != encoded:
            self._db.execute("REPLACE INTO facts VALUES (?, ?)", (name, encoded))
        return bool(was != encoded)
