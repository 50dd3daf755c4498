"""Fetches bodies on several threads, while one thread commits them in batches."""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain, takewhile

from desktopsync.core import tracing
from desktopsync.core.errors import Interrupted, ItemRejected, Transient, Unavailable
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Failed, Fetched, Gone, Outcome
from desktopsync.core.source import Source
from desktopsync.core.tasks import Phase
from desktopsync.state.rows import Item, Remaining
from desktopsync.sync.layouts.copy import Copy


class Download:
    """The downloads of one slice."""

    def __init__(self, source: Source, copy: Copy) -> None:
        self.rejected = False
        self._source = source
        self._copy = copy
        self._context = copy.context
        copy.workspace.staging.stopping = lambda: self._stopping
        self._arrived: deque[tuple[Item, Outcome]] = deque()
        self._wake = threading.Event()
        self._stopping = False
        self._new_failures_in_a_row = 0
        self._error: BaseException | None = None
        self._items = self._fetched = self._fetched_bytes = 0
        self._remaining = Remaining(0, 0, 0)

    def run(self, keys: list[int], *, until: float, backlog: bool = True) -> bool:
        """Fetch what is due in these collections. Returns False if nothing was.

        After `until`, or when other work waits, no more is begun.
        """
        store = self._copy.store
        now = self._context.clock.now()
        store.no_mail.sample(keys, now)
        work = store.wanted(keys, now, self._source.fetch_size)
        work = work if backlog else takewhile(lambda items: not items[0].rank, work)
        if not (first := next(work, None)):
            return False
        self._remaining = store.remaining(keys, now)
        self._items = self._items or store.local.count()
        self._copy.layout.check_space(self._remaining)
        self._report([])
        self._stopping = False
        concurrency = self._source.concurrency
        with tracing.thread_pool(concurrency, "fetch") as pool:
            try:
                self._dispatch(pool, concurrency, chain([first], work), until)
            except BaseException:
                self._stopping = True
                self._source.close()
                raise
        store.no_mail.judge(self._copy.workspace.collections)
        self._context.check_halt()
        if self._error:
            raise self._error
        return True

    def _dispatch(
        self, pool: ThreadPoolExecutor, concurrency: int, work: Iterator[list[Item]], until: float
    ) -> None:
        context = self._context
        clock = self._context.clock
        files = self._copy.store.files
        running: list[Future[None]] = []
        committed_at = clock.now()
        draining_since = None
        while True:
            settings = context.settings.sync
            # With one list waiting per thread, none idles while a batch is committed.
            width = (
                2 * concurrency
                if self._source.concurrency >= concurrency
                else self._source.concurrency
            )
            while draining_since is None and len(running) < width and (items := next(work, None)):
                entries = [
                    i.entry(files.file(i.collection, i.id) if i.place else None) for i in items
                ]
                running.append(pool.submit(self._fetch, items, entries))
                running[-1].add_done_callback(lambda _: self._wake.set())
            due_s = committed_at + settings.checkpoint_s - clock.now()
            if not running or len(self._arrived) >= settings.batch_size or due_s <= 0:
                self._checkpoint()
                committed_at = clock.now()
                if not running:
                    return
            else:
                clock.wait(self._wake, min(due_s, settings.checkpoint_s))
            self._wake.clear()
            running = [future for future in running if not future.done()]
            if draining_since is None:
                if self._error or clock.now() >= until or context.should_yield():
                    draining_since = clock.now()
                    running = [future for future in running if not future.cancel()]
            else:  # cutting a thread short costs it its connection, so it gets time to finish
                grace_s = settings.slice_s if context.should_yield() else settings.poll_s
                self._stopping = clock.now() - draining_since >= grace_s

    def _fetch(self, items: list[Item], entries: list[Entry]) -> None:
        """Runs on a worker thread."""
        waiting = {item.id: item for item in items}
        collection = self._copy.workspace.collections[items[0].collection]
        batch_size = self._context.settings.sync.batch_size
        try:
            self._context.check_halt()
            if self._stopping or isinstance(self._error, Unavailable):
                return
            with (
                tracing.span("fetch").items(waiting),
                closing(
                    self._source.fetch(collection, entries, self._copy.workspace.staging)
                ) as outcomes,
            ):
                for outcome in outcomes:
                    id = outcome.entry.id if isinstance(outcome, Fetched) else outcome.id
                    self._arrive(waiting.pop(id), outcome)
                    if len(self._arrived) >= batch_size and not self._wake.is_set():
                        self._wake.set()
                    self._context.check_halt()
                    if self._stopping and waiting:
                        return
            for item in waiting.values():
                self._arrive(item, Failed(item.id, ItemRejected(msg("The server sent nothing."))))
        except BaseException as error:
            self._blame(error, waiting)

    def _blame(self, error: BaseException, waiting: dict[str, Item]) -> None:
        try:
            self._context.check_halt()  # a halt disconnects, which is no item's fault
            if isinstance(error, Interrupted) and self._stopping:
                return
            if isinstance(error, Unavailable) or not isinstance(error, Transient | ItemRejected):
                raise error
            suspects = list(waiting.values())
            for item in suspects[:1] if isinstance(error, Transient) else suspects:
                self._arrive(item, Failed(item.id, error))
        except BaseException as fatal:
            self._error = self._error or fatal

    def _arrive(self, item: Item, outcome: Outcome) -> None:
        self._arrived.append((item, outcome))
        if not isinstance(outcome, Failed):
            self._new_failures_in_a_row = 0
        elif isinstance(outcome.error, Transient) and not item.attempts:
            self._new_failures_in_a_row += 1
            if self._new_failures_in_a_row >= self._context.settings.retry.request_tries:
                self._error = self._error or outcome.error  # it is the service, not the items

    def _checkpoint(self) -> None:
        batch = [self._arrived.popleft() for _ in range(len(self._arrived))]
        if not batch:
            return
        self._context.report(Phase.CHECKPOINTING)
        store = self._copy.store
        fetched = [(item, outcome) for item, outcome in batch if isinstance(outcome, Fetched)]
        self._items += self._copy.layout.receive(fetched)
        with store.transaction():
            for item, outcome in batch:
                if isinstance(outcome, Gone):
                    store.remote.remove(item.collection, [item.id])
                elif isinstance(outcome, Failed):
                    self.rejected |= isinstance(outcome.error, ItemRejected)
                    self._copy.workspace.postpone(item, outcome.error)
                elif outcome.lacking:
                    self.rejected = True
                    self._copy.workspace.postpone(item, outcome.lacking)
        self._remaining = self._remaining.without([item for item, _ in batch])
        self._report([outcome.body.size for _, outcome in fetched])

    def _report(self, sizes: list[int]) -> None:
        self._fetched += len(sizes)
        self._fetched_bytes += sum(sizes)
        left = self._remaining
        usual_size = self._fetched_bytes // max(1, self._fetched)
        not_before = self._source.earliest_finish(left.size + left.unsized * usual_size)
        self._context.report(
            Phase.FETCHING,
            done=len(sizes),
            downloaded_bytes=sum(sizes),
            left=left.items,
            items=self._items,
            not_before=not_before,
        )
