"""What a server says of itself: its start and stop, reloads, and tasks that end or wait."""

import logging
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from desktopsync.config.profile import Profile
from desktopsync.core.status import Fault, TaskStatus
from desktopsync.core.tasks import State
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.reports import Reports

log = logging.getLogger(__name__)


@contextmanager
def running(profile: Profile) -> Iterator[None]:
    started = {"event": "start", "pid": os.getpid(), "config": profile.config_file}
    log.info("Started", extra={"fields": started})
    _tell_systemd(b"READY=1")
    yield
    _tell_systemd(b"STOPPING=1")


def log_stop() -> None:
    log.info("Stopped", extra={"fields": {"event": "stop"}})


def log_reload(config: LiveConfig) -> None:
    extra = {"fields": {"event": "reload", "accounts": len(config().accounts)}}
    if config.error:
        log.error("The last good settings stay in force. %s", config.error, extra=extra)
    elif faults := config.domain_faults():
        log.error("%s", " ".join(map(str, faults.values())), extra=extra)
    else:
        log.info("Reloaded the settings", extra=extra)


@contextmanager
def logging_tasks(reports: Reports) -> Iterator[None]:
    """Enter before the engine starts and leave after it stops, and no task is missed."""
    updates = reports.follow()
    leaving = threading.Event()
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
            reports.notify()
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


def _tell_systemd(state: bytes) -> None:
    """The protocol of sd_notify(3), in which @ stands for the abstract namespace."""
    if sys.platform == "linux" and (address := os.environ.get("NOTIFY_SOCKET")):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(state, "\0" + address[1:] if address[0] == "@" else address)
