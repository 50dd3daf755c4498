"""What clients are told. `desktopsync.ipc.client` says what each method promises."""

from collections.abc import Iterator

from desktopsync.core.status import (
    AccountStatus,
    Conflict,
    Overview,
    Problem,
    TaskStatus,
    Update,
    queue_order,
)
from desktopsync.engine.board import Board


class Reports:
    def __init__(self, board: Board) -> None:
        self._board = board

    def overview(self) -> Overview:
        with self._board.lock:
            return self._board.overview()

    def accounts(self) -> list[AccountStatus]:
        with self._board.lock:
            return [self._board.status(account) for account in self._board.accounts.values()]

    def queue(self) -> list[TaskStatus]:
        with self._board.lock:
            tasks = [task.status for task in self._board.tasks.values()]
        return sorted(tasks, key=queue_order)

    def history(self) -> list[TaskStatus]:
        with self._board.lock:
            return list(self._board.history)

    def problems(self) -> list[Problem]:
        with self._board.lock:
            return self._board.problems()

    def conflicts(self) -> list[Conflict]:
        with self._board.lock:
            return self._board.conflicts()

    def follow(self) -> Iterator[Update | None]:
        return self._board.follow()
