"""A server's log of its tasks: each that ends, and each error that makes one wait."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from desktopsync.core.status import Fault, TaskStatus
from desktopsync.core.tasks import State
from desktopsync.engine.board import Board

log = logging.getLogger(__name__)


@contextmanager
def logging_tasks(board: Board) -> Iterator[None]:
    """Enter before the engine starts and leave after it stops, and no task is missed."""
    updates, leaving = board.follow(), threading.Event()
    next(updates)

    def follow() -> None:
        waiting: dict[int, Fault | None] = {}
        last = False
        while not last:
            last, update = leaving.is_set(), next(updates)
            for task in update.tasks if update else ():
                if task.state.finished:
                    waiting.pop(task.id, None)
                    log_task(task)
                elif task.state is State.WAITING and task.error != waiting.get(task.id):
                    waiting[task.id] = task.error
                    log_task(task)

    follower = threading.Thread(target=follow, name="task log", daemon=True)
    follower.start()
    try:
        yield
    finally:
        leaving.set()
        while follower.is_alive():
            board.dismiss_followers()
            follower.join(0.02)


def log_task(task: TaskStatus) -> None:
    fields = {
        "event": "task",
        "task": task.id,
        "account": task.account,
        "service": task.service,
        "mode": task.errand.kind if task.errand else task.mode,
        "state": task.state,
        "attempt": task.attempt,
        "items": task.done,
        "problems": task.failed,
        "bytes": task.downloaded_bytes,
        "duration_s": round(task.busy_s, 3),
    }
    about, extra = (task.account, task.service, task.state), {"fields": fields}
    if task.error and task.state in (State.FAILED, State.WAITING):
        level = logging.ERROR if task.state is State.FAILED else logging.WARNING
        log.log(level, "%s: %s %s: %s", *about, task.error, extra=extra)
    else:
        log.info("%s: %s %s", *about, extra=extra)
