"""Exports, in an engine or with none."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput, Interrupted
from desktopsync.core.exporting import Exported, ExportProgress, Format, is_one_file
from desktopsync.core.messages import msg
from desktopsync.daemon import searching
from desktopsync.daemon.reading import Reading
from desktopsync.export import run, target
from desktopsync.export.items import Found
from desktopsync.mirror.names import folded
from desktopsync.search.database import IndexedAccount
from desktopsync.search.index import IndexNotBuilt
from desktopsync.search.library import Library, request
from desktopsync.search.query import parse
from desktopsync.search.terms import Account, AllOf, AnyOf, Term
from desktopsync.search.walk import TOPS, top_of

if TYPE_CHECKING:
    from desktopsync.daemon.indexer import Indexer

T = TypeVar("T")

_TELL_EVERY_S = 0.1


class Exporting:
    """`desktopsync.ipc.exporting` says what it promises."""

    def __init__(self, indexer: "Indexer") -> None:
        self._indexer = indexer

    def export(
        self, query: str, format: Format, to: str, selection: str | None = None
    ) -> Iterator[ExportProgress | Exported]:
        """`selection` is a file of paths, each ended by NUL, as they may not fit in a request."""
        latest, cancelled = ExportProgress(), threading.Event()

        def progress(now: ExportProgress) -> None:
            nonlocal latest
            latest = now
            if cancelled.is_set():
                raise Interrupted(msg("The export was cancelled."))

        def catch_up() -> list[str]:
            indexed, most = _started(self._indexer.index), 0
            while wait([indexed], _TELL_EVERY_S).not_done:
                most = max(most, left := self._indexer.left)
                progress(ExportProgress(most - left, most, indexing=True))
            indexed.result()
            return self._indexer.search(query, 1).skipped

        paths = Path(selection).read_bytes().decode().split("\0")[:-1] if selection else None
        library = self._indexer.library()
        result = _started(lambda: _export(library, catch_up, query, paths, format, to, progress))
        try:
            while wait([result], _TELL_EVERY_S).not_done:
                yield latest
        except GeneratorExit:
            cancelled.set()
            wait([result])
            raise
        yield result.result()


def export_offline(
    profile: Profile, query: str, format: Format, to: str, progress: run.Progress
) -> Exported:
    library = searching.Library.of(profile)

    def catch_up() -> list[str]:
        return library.catch_up(lambda done, total: progress(ExportProgress(done, total, True)))

    return _export(library, catch_up, query, None, format, to, progress)


def _export(
    library: Library,
    catch_up: Callable[[], list[str]],
    query: str,
    paths: list[str] | None,
    format: Format,
    to: str,
    progress: run.Progress,
) -> Exported:
    """`catch_up` gives the accounts whose folders could not be read."""
    accounts = library.accounts
    target.check(Path(to), (each.root for each in accounts), one_file=is_one_file(format, to))
    skipped, notes = list[str](), list[str]()
    if paths is None:
        request(query, 1)  # a mistyped query is refused before the wait
        skipped = catch_up()
        try:
            notes = library.search(query, 1).notes
        except IndexNotBuilt:  # only the search met the damage
            skipped = catch_up()
            notes = library.search(query, 1).notes
    found = library.located(query) if paths is None else _places(accounts, paths)
    with closing(Reading(lambda: accounts)) as reading:
        result = run.export(found, format, Path(to), reading.show, progress)
    skipped = [name for name in skipped if _may_find(parse(query).term, name)]
    return replace(result, skipped=skipped, notes=notes)


def _may_find(term: Term | None, account: str) -> bool:
    """A disk that is away takes nothing from an export of another account."""
    match term:
        case Account(name):
            return folded(name) == folded(account)
        case AllOf(terms):
            return all(_may_find(each, account) for each in terms)
        case AnyOf(terms):
            return any(_may_find(each, account) for each in terms)
    return True


def _places(accounts: Sequence[IndexedAccount], paths: Iterable[str]) -> Iterator[Found]:
    """Raises BadInput for a path that is no item's."""

    @lru_cache(1024)
    def owner(directory: str) -> Found | None:
        real = Path(os.path.realpath(directory))
        for account in accounts:
            if real.is_relative_to(root := os.path.realpath(account.root)):
                inside = real.relative_to(root).as_posix()
                if top_of(inside) in TOPS:
                    return account, inside
        return None

    for path in paths:
        directory, _, name = path.rpartition(os.sep)
        if not (found := owner(directory)):
            raise BadInput(
                msg("{path} is not an item in an account's copy.", path=path),
                remedy=msg("Give a path that a search has found."),
            )
        yield found[0], f"{found[1]}/{name}"


def _started(work: Callable[[], T]) -> Future[T]:
    """In a thread that an ending engine waits for, so that what was written is cleared away."""
    future: Future[T] = Future()

    def do() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=do, name="export", daemon=False).start()
    return future
