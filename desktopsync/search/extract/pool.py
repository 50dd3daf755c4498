"""Worker processes that read files at low priority, so that no file can harm the engine."""

import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

from desktopsync.core.errors import Interrupted, SyncError
from desktopsync.core.messages import msg
from desktopsync.search.extract.document import MB, MOST_MEMORY, MOST_SECONDS, Document, file_name
from desktopsync.search.extract.formats import MAIL_ALONE
from desktopsync.search.extract.wire import Job, receive, send

_BATCH = 64
_MOST_WORKERS = 4
_TICK_S = 0.1
_NICENESS = 10


class _Lost(Exception):
    """A worker ended over its jobs. The text says how."""


class Extractors:
    """Workers start when there is work and end after `idle_s` without. Any thread may call."""

    def __init__(
        self,
        workers: int | None = None,
        *,
        seconds: float = MOST_SECONDS,
        memory: int = MOST_MEMORY,
        idle_s: float = 10,
    ) -> None:
        self._size = workers or min(os.cpu_count() or 1, _MOST_WORKERS)
        self._seconds, self._memory, self._idle_s = seconds, memory, idle_s
        self._threads = ThreadPoolExecutor(self._size, "extract")
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._watching = False

    def map(self, jobs: Iterable[tuple[str, str]]) -> Iterator[Document]:
        """A document for each path and kind, in order.

        Raises Interrupted once the pool is closed, and SyncError if no worker will start.
        """
        left = ((os.fsencode(path), kind) for path, kind in jobs)
        ahead: deque[Future[list[Document]]] = deque()
        try:
            while batch := list(islice(left, _BATCH)):
                with self._lock:
                    self._check_open()
                    ahead.append(self._threads.submit(self._read, batch))
                if len(ahead) > 2 * self._size:
                    yield from ahead.popleft().result()
            while ahead:
                yield from ahead.popleft().result()
        finally:
            for future in ahead:
                future.cancel()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for worker in self._busy:
                worker.kill()
        self._threads.shutdown()
        with self._lock:
            while self._idle:
                self._idle.pop().end()

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise Interrupted(msg("Reading files for the search was stopped."))

    def _read(self, batch: list[Job]) -> list[Document]:
        documents: list[Document] = []
        with suppress(_Lost):
            while len(jobs := batch[len(documents) :]) > 1:
                # A batch is given up on early, as its files then each get the whole time.
                documents += self._ask(jobs, self._seconds / 6)
        return documents + [self._read_one(*job) for job in batch[len(documents) :]]

    def _read_one(self, path: bytes, kind: str) -> Document:
        try:
            return self._ask([(path, kind)], self._seconds)[0]
        except _Lost as lost:
            document = Document(file_name(os.fsdecode(path)))
            if kind == "mail":  # the fault is most likely an attachment's
                with suppress(_Lost):
                    [document] = self._ask([(path, MAIL_ALONE)], self._seconds / 6)
            document.problem = str(lost)
            return document

    def _ask(self, jobs: list[Job], seconds: float) -> list[Document]:
        worker = self._take()
        try:
            return worker.ask(jobs, seconds)
        except (EOFError, OSError):
            self._check_open()
            raise (_Lost(worker.fate) if worker.started else _cannot_start()) from None
        finally:
            self._give_back(worker)

    def _take(self) -> "_Worker":
        with self._lock:
            self._check_open()
            while self._idle and not self._idle[-1].alive():
                self._idle.pop().end()
            worker = self._idle.pop() if self._idle else _Worker()
            worker.left_s = MOST_SECONDS  # to start in
            self._busy.add(worker)
            if not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, name="extract-watch", daemon=True).start()
            return worker

    def _give_back(self, worker: "_Worker") -> None:
        with self._lock:
            self._busy.remove(worker)
            worker.left_s = self._idle_s
            self._idle.append(worker)

    def _watch(self) -> None:
        """Time is counted in ticks, so that no file is blamed for the computer's sleep."""
        while not self._closed.wait(_TICK_S):
            with self._lock:
                for worker in self._busy:
                    worker.left_s -= _TICK_S
                    if worker.left_s < 0:
                        worker.kill(f"Reading it took more than {self._seconds:g} seconds.")
                    elif worker.memory() > self._memory:
                        worker.kill(f"Reading it took more than {self._memory // MB} MB of memory.")
                for worker in self._idle[:]:
                    worker.left_s -= _TICK_S
                    if worker.left_s < 0:
                        self._idle.remove(worker)
                        worker.end()
                if not self._busy and not self._idle:
                    self._watching = False
                    return


class _Worker:
    def __init__(self) -> None:
        self.started = False
        self.left_s = 0.0
        self.fate = "Reading it crashed the reader."
        self._usable = True
        # -P: a folder called desktopsync in the working directory is not this program.
        module = ["-P", "-m", "desktopsync.search.extract.worker"]
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.BELOW_NORMAL_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW
        try:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    *(["--extract-worker"] if getattr(sys, "frozen", False) else module),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                creationflags=flags,
                process_group=None if flags else 0,  # Ctrl+C is for the parent, and no file's fault
            )
        except OSError as error:
            raise _cannot_start() from error
        if sys.platform != "win32":
            with suppress(OSError):  # it is lower already
                os.setpriority(os.PRIO_PROCESS, self._process.pid, _NICENESS)

    def ask(self, jobs: list[Job], seconds: float) -> list[Document]:
        """The documents of the first few jobs."""
        asks, answers = self._process.stdin, self._process.stdout
        assert asks
        assert answers
        try:
            if not self.started:
                receive(answers, list[Document])
                self.started = True
            self.left_s = seconds
            send(asks, jobs)
            return receive(answers, list[Document])
        except BaseException:
            self._usable = False
            raise

    def alive(self) -> bool:
        return self._usable and self._process.poll() is None

    def memory(self) -> int:
        import psutil

        try:
            process = psutil.Process(self._process.pid)
            # In a virtual environment on Windows, Python is the child of a launcher.
            family = [process, *(process.children() if sys.platform == "win32" else ())]
            return sum(member.memory_info().rss for member in family)
        except psutil.Error:
            return 0

    def kill(self, fate: str = "") -> None:
        if self._usable:
            self._usable, self.fate = False, fate
        self._process.kill()

    def end(self) -> None:
        with suppress(OSError), self._process:
            self.kill()


def _cannot_start() -> SyncError:
    return SyncError(
        msg("The process that reads files for the search will not start."),
        remedy=msg("Start DesktopSync again. If that does not help, install it again."),
    )
