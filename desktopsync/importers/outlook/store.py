"""Imports a .pst or .ost file. An offset counts its folders, and then their items."""

import os
import re
from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import accumulate

from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.saved_mail import Skip
from desktopsync.importers.entries import Entry
from desktopsync.importers.outlook.calls import list_folders, read_items
from desktopsync.importers.outlook.pst_nodes import HEADER_SIZE, stated_size
from desktopsync.importers.outlook.results import CONTENTS
from desktopsync.importers.outlook.saved import Fetched, fetch, lost, saved
from desktopsync.importers.outlook.survey import Closable, Survey, survey_of
from desktopsync.importers.steps import DONE, Format, Items, Reading
from desktopsync.workers import WorkerLost, Workers

LARGEST_FILE = 200 * 10**9
MOST_ITEMS = 20_000_000
_SECONDS, _BYTES_OPENED_A_SECOND = 60, 50 * 10**6
_BATCH, _AHEAD, _WORKERS = 100, 6, 2


def claims(entry: Entry) -> bool:
    return entry.start.startswith(b"!BDN")


def read(entry: Entry, at: Reading) -> Items:
    survey = survey_of(entry)
    if at.content is Content.MAIL:
        yield from survey.lead(_read(entry, at, survey))
    else:
        yield from survey.wait()
        if survey.may_have(at.content):
            yield from _read(entry, at, survey)


def _read(entry: Entry, at: Reading, survey: Survey) -> Closable:
    if refusal := _refusal(entry):
        if at.content is Content.MAIL:
            yield DONE, 1, refusal
        return
    seconds = _SECONDS + entry.size / _BYTES_OPENED_A_SECOND
    with (
        entry.real_path(at.scratch) as path,
        ThreadPoolExecutor(_WORKERS, "outlook") as threads,
        closing(Workers(_WORKERS, seconds=seconds, idle_s=120, background=False)) as workers,
    ):
        try:
            store = _Store(workers, os.fsencode(path), at.content)
        except (WorkerLost, OSError) as error:
            if at.content is Content.MAIL:
                damaged = msg("This Outlook file is damaged.")
                cause = error.message if isinstance(error, WorkerLost) else damaged
                yield DONE, 1, _damaged(entry, cause)
            return
        if store.size <= MOST_ITEMS:
            yield from _found(entry, at, store, threads, survey)
        elif at.content is Content.MAIL:
            yield DONE, 1, _too_large(entry)


def _refusal(entry: Entry) -> Skip | None:
    if len(entry.start) < HEADER_SIZE or 0 < entry.size < stated_size(entry.start):
        return _damaged(entry, msg("This Outlook file is cut short."))
    return _too_large(entry) if entry.size > LARGEST_FILE else None


def _too_large(entry: Entry) -> Skip:
    limit = msg(
        "An Outlook file may have {size} GB and {items:,} items at most.",
        size=LARGEST_FILE // 10**9,
        items=MOST_ITEMS,
    )
    return Skip(saved_mail.TOO_LARGE, entry.where, limit)


def _damaged(entry: Entry, cause: str) -> Skip:
    remedy = msg("Close Outlook and copy it again, or repair a copy with Outlook's SCANPST.")
    return Skip(saved_mail.UNREADABLE, entry.where, cause + " " + remedy)


class _Store:
    def __init__(self, workers: Workers, path: bytes, wanted: Content) -> None:
        self._workers, self._path, self._wanted = workers, path, wanted
        self.folders = workers.call(list_folders, path)
        *self.starts, self.size = accumulate((f.count for f in self.folders), initial=0)

    def place(self, number: int) -> tuple[int, int]:
        """Its folder's index, and its own in there."""
        folder = bisect_right(self.starts, number) - 1
        return folder, number - self.starts[folder]

    def read(self, numbers: Sequence[int]) -> list[Fetched]:
        """The first of them, or more; none if the worker was lost over one of several."""
        places = list(map(self.place, numbers))
        ask = partial(self._workers.call, read_items, self._path, places)
        try:
            return fetch(partial(ask, self._wanted))
        except WorkerLost as error:
            return [lost(error, lambda: ask(None)[0])] if len(numbers) == 1 else []

    def items(self, numbers: Sequence[int], threads: ThreadPoolExecutor) -> Iterator[Fetched]:
        """The workers read ahead while the caller stores."""
        batches = (numbers[at : at + _BATCH] for at in range(0, len(numbers), _BATCH))
        ahead: deque[tuple[Sequence[int], Future[list[Fetched]]]] = deque()
        while True:
            while len(ahead) < _AHEAD and (batch := next(batches, None)):
                ahead.append((batch, threads.submit(self.read, batch)))
            if not ahead:
                return
            batch, future = ahead.popleft()
            if not (results := future.result()):
                for number in batch:
                    yield from self.read([number])
            elif rest := batch[len(results) :]:
                ahead.appendleft((rest, threads.submit(self.read, rest)))
            yield from results


def _found(
    entry: Entry, at: Reading, store: _Store, threads: ThreadPoolExecutor, survey: Survey
) -> Items:
    if at.content is Content.MAIL:
        for offset, folder in enumerate(store.folders, 1):
            if folder.problem and offset > at.offset:
                label = saved_mail.BOOKKEEPING if folder.is_hidden else saved_mail.UNREADABLE
                yield offset, 0, Skip(label, _where(entry, folder.path), folder.problem)
    first = len(store.folders)
    numbers = array("I", survey.to_open(at.content, max(0, at.offset - first), store.size))
    top = (re.sub(r"(?i)(?<=.)\.[po]st(\.gz)?$", "", entry.name),)
    for number, fetched in zip(numbers, store.items(numbers, threads), strict=True):
        item = fetched.item
        survey.note(number, item.content)
        found = None
        if item.content is at.content:
            folder_index, index = store.place(number)
            path = store.folders[folder_index].path
            where = f"{_where(entry, path)} #{index + 1} {' '.join(item.title[:80].split())}"
            found = saved(fetched, where.rstrip(), at.folder + (path or top))
        yield first + number + 1, (number + 1) / store.size, found


def _where(entry: Entry, path: tuple[str, ...]) -> str:
    return "/".join((entry.where, *path))


FORMAT = Format(claims, read, CONTENTS)
