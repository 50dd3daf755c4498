"""Starts workers when there is work, holds them to the limits, and ends them when idle."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TypeVar, cast

from desktopsync.core import errors
from desktopsync.core.messages import msg
from desktopsync.workers.process import Process, WorkerLost, cannot_start, crashed
from desktopsync.workers.wire import Answer, Call, Failure, decode, encode, shapes

T = TypeVar("T")

MOST_SECONDS = 60.0
MOST_MEMORY = 1024 * 1024 * 1024
_MOST_WORKERS = 4
_TICK_S = 0.1


class Workers:
    """Any thread may call. `background` workers have low priority."""

    def __init__(
        self,
        size: int | None = None,
        *,
        seconds: float = MOST_SECONDS,
        memory: int = MOST_MEMORY,
        idle_s: float = 10,
        background: bool = True,
    ) -> None:
        self.size = size or min(os.cpu_count() or 1, _MOST_WORKERS)
        self._seconds, self._memory, self._idle_s = seconds, memory, idle_s
        self._background = background
        self._slots = threading.Semaphore(self.size)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._idle: list[Process] = []
        self._busy: set[Process] = set()
        self._watching = False

    def call(
        self, function: Callable[..., T], *arguments: object, seconds: float | None = None
    ) -> T:
        """Runs a module-level function, whose annotations say what passes to and from it.

        Its SyncError or OSError is raised here. Any other end of it is WorkerLost, or Interrupted
        once the pool is closed. Raises SyncError if no worker will start.
        """
        encoded = [encode(argument) for argument in arguments]
        call = Call(function.__module__, function.__name__, encoded, seconds or self._seconds)
        with self._slots:
            worker = self._take()
            try:
                answer = decode(worker.ask(call), Answer)
            except (EOFError, OSError):
                self.check_open()
                raise (WorkerLost(worker.fate) if worker.started else cannot_start()) from None
            finally:
                self._give_back(worker)
        if answer.failure:
            raise _error(answer.failure)
        return cast(T, decode(answer.result, shapes(function)[1]))

    def warm(self, function: Callable[..., object]) -> None:
        """Has a worker load the function's module, and does not wait for that."""

        def load() -> None:
            with suppress(errors.SyncError):  # the first real call reports it
                self.call(_load, function.__module__)

        threading.Thread(target=load, name="workers-warm", daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().end()

    def check_open(self) -> None:
        if self._closed.is_set():
            raise errors.Interrupted(msg("Reading files for the search was stopped."))

    def _take(self) -> Process:
        with self._lock:
            self.check_open()
            while self._idle and not self._idle[-1].alive():
                self._idle.pop().end()
            worker = self._idle.pop() if self._idle else Process(background=self._background)
            worker.seconds = worker.left_s = MOST_SECONDS  # to start in
            self._busy.add(worker)
            if not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, name="workers-watch", daemon=True).start()
            return worker

    def _give_back(self, worker: Process) -> None:
        with self._lock:
            self._busy.remove(worker)
            worker.left_s = self._idle_s
            if self._closed.is_set():
                worker.end()
            else:
                self._idle.append(worker)

    def _watch(self) -> None:
        """Time is counted in ticks, so that no file is blamed for the computer's sleep."""
        while not self._closed.wait(_TICK_S):
            with self._lock:
                for worker in self._busy:
                    worker.left_s -= _TICK_S
                    if worker.left_s < 0:
                        worker.kill(
                            msg(
                                "Reading it took more than {seconds:g} seconds.",
                                seconds=worker.seconds,
                            )
                        )
                    elif worker.memory() > self._memory:
                        worker.kill(
                            msg(
                                "Reading it took more than {size} MB of memory.",
                                size=self._memory >> 20,
                            )
                        )
                for worker in self._idle[:]:
                    worker.left_s -= _TICK_S
                    if worker.left_s < 0:
                        self._idle.remove(worker)
                        worker.end()
                if not self._busy and not self._idle:
                    self._watching = False
                    return


def _load(module: str) -> None:
    import_module(module)


def _error(failure: Failure) -> Exception:
    if failure.kind == "OSError":
        return OSError(failure.errno, failure.message)
    if failure.message:
        kind: type[errors.SyncError] = getattr(errors, failure.kind)
        return kind(failure.message, remedy=failure.remedy)
    error = WorkerLost(crashed())
    error.add_note(f"The worker raised {failure.kind}.")
    return error
