"""How far a job has got, and what it has found."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import apsw

from desktopsync.core.messages import pack, unpack
from desktopsync.core.status import Finding
from desktopsync.state.facts import Facts

T = TypeVar("T")
_Pending = list[tuple[str, str, str]]


class JobProgress:
    """For one run. Write a batch's notes and its position in one transaction."""

    def __init__(self, db: apsw.Connection, facts: Facts, run: str) -> None:
        self._db = db
        self._facts = facts
        self._run = run

    def position(self, kind: type[T] | Any) -> T | None:
        """None at first."""
        return self._facts.get(f"position {self._run}", kind)

    def advance(self, position: object) -> None:
        self._facts.put(f"position {self._run}", position)

    def pending(self) -> list[Finding]:
        """What a batch was about to do, if it did not get to count it."""
        rows: _Pending = self._facts.get(f"pending {self._run}", _Pending) or []
        return [Finding(label, path, unpack(detail)) for label, path, detail in rows]

    def set_pending(self, findings: Iterable[Finding]) -> None:
        rows = [(one.label, one.path, one.detail and pack(one.detail)) for one in findings]
        self._facts.put(f"pending {self._run}", rows)

    def count(self, label: str, number: int = 1) -> None:
        """For what needs no naming."""
        self._db.execute(
            "INSERT INTO findings VALUES (?1, ?2, '', '', ?3, '')"
            " ON CONFLICT DO UPDATE SET number = number + ?3",
            (self._run, label, number),
        )

    def note(
        self, label: str, path: str, detail: str = "", title: str = "", number: int = 1
    ) -> None:
        """It is counted too, as that many items. The same note twice is one."""
        row = self._run, label, path or "?", pack(detail), number, title
        self._db.execute("INSERT OR IGNORE INTO findings VALUES (?, ?, ?, ?, ?, ?)", row)

    def forget(self, label: str) -> None:
        self._db.execute("DELETE FROM findings WHERE run = ? AND label = ?", (self._run, label))

    def counts(self) -> dict[str, int]:
        query = "SELECT label, sum(number) FROM findings WHERE run = ? GROUP BY label"
        return dict(self._db.execute(query, (self._run,)))

    def findings(self) -> Iterator[Finding]:
        query = "SELECT label, path, detail, title FROM findings WHERE run = ? AND path != ''"
        rows = self._db.execute(query, (self._run,))
        return (Finding(label, path, unpack(detail), title) for label, path, detail, title in rows)

    def close(self) -> None:
        with self._db:
            self._db.execute("DELETE FROM findings WHERE run = ?", (self._run,))
            for fact in "position", "pending":
                self._db.execute("DELETE FROM facts WHERE name = ?", (f"{fact} {self._run}",))
