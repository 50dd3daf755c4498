"""Reads many files in worker processes, and blames a fault on the one file that caused it."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

from desktopsync.search.extract.document import MOST_TEXT, Document, file_name
from desktopsync.search.extract.formats import MAIL_ALONE, extract
from desktopsync.workers.pool import MOST_MEMORY, MOST_SECONDS, Workers
from desktopsync.workers.process import WorkerLost

Job = tuple[bytes, str]
"""A path, in bytes because a file's name need not be valid text, and a kind."""

_BATCH = 64
_ANSWER_AFTER_S = 0.25


class Extractors:
    """Any thread may call."""

    def __init__(
        self,
        workers: int | None = None,
        *,
        seconds: float = MOST_SECONDS,
        memory: int = MOST_MEMORY,
        idle_s: float = 10,
    ) -> None:
        self._workers = Workers(workers, seconds=seconds, memory=memory, idle_s=idle_s)
        # A batch is given up on early, as its files then each get the whole time.
        self._brief_s = seconds / 6
        self._threads = ThreadPoolExecutor(self._workers.size, "extract")
        self._lock = threading.Lock()

    def map(self, jobs: Iterable[tuple[str, str]]) -> Iterator[Document]:
        """A document for each path and kind, in order.

        Raises Interrupted once the pool is closed, and SyncError if no worker will start.
        """
        left = ((os.fsencode(path), kind) for path, kind in jobs)
        ahead: deque[Future[list[Document]]] = deque()
        try:
            while batch := list(islice(left, _BATCH)):
                with self._lock:
                    self._workers.check_open()
                    ahead.append(self._threads.submit(self._read, batch))
                if len(ahead) > 2 * self._workers.size:
                    yield from ahead.popleft().result()
            while ahead:
                yield from ahead.popleft().result()
        finally:
            for future in ahead:
                future.cancel()

    def close(self) -> None:
        with self._lock:
            self._workers.close()
        self._threads.shutdown()

    def _read(self, batch: list[Job]) -> list[Document]:
        documents: list[Document] = []
        with suppress(WorkerLost):
            while len(jobs := batch[len(documents) :]) > 1:
                documents += self._workers.call(_read_some, jobs, seconds=self._brief_s)
        return documents + [self._read_one(*job) for job in batch[len(documents) :]]

    def _read_one(self, path: bytes, kind: str) -> Document:
        try:
            return self._workers.call(_read_some, [(path, kind)])[0]
        except WorkerLost as lost:
            document = Document(file_name(os.fsdecode(path)))
            if kind == "mail":  # the fault is most likely an attachment's
                with suppress(WorkerLost):
                    alone = [(path, MAIL_ALONE)]
                    [document] = self._workers.call(_read_some, alone, seconds=self._brief_s)
            document.problem = lost.message
            return document


def _read_some(jobs: list[Job]) -> list[Document]:
    """At least the first. Answering early shows the pool that slow work is no hang."""
    documents, size, until = [], 0, time.monotonic() + _ANSWER_AFTER_S
    for path, kind in jobs:
        documents.append(document := extract(os.fsdecode(path), kind))
        if (size := size + len(document.text)) > MOST_TEXT or time.monotonic() > until:
            break
    return documents
