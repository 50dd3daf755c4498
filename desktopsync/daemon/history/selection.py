"""Saves all that a search finds in a copy, for a restore that is narrowed to it."""

import hashlib
import tempfile
from collections.abc import Collection
from pathlib import Path

import msgspec

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.daemon.indexer import Indexer
from desktopsync.daemon.searching import searched
from desktopsync.engine.engine import Engine
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import PRIVATE
from desktopsync.search.database import IndexedAccount
from desktopsync.search.index import Index
from desktopsync.search.library import Library
from desktopsync.search.walk import top_of


class Selections:
    def __init__(self, engine: Engine, indexer: Indexer) -> None:
        self._engine = engine
        self._indexer = indexer

    def save(self, query: str, copy: Path, identity: str, target: Path) -> tuple[str, set[str]]:
        """The file, which lies in the `target` copy, and the top directories that have hits."""
        if not (paths := sorted(self._search(query, copy, identity))):
            raise BadInput(
                msg("The search {query!r} finds nothing in {copy}.", query=query[:200], copy=copy),
                remedy=msg("Try it as a search first."),
            )
        content = msgspec.json.Encoder().encode_lines(paths)
        file = target / PRIVATE / f"selection-{hashlib.sha256(content).hexdigest()[:16]}.jsonl"
        reports = self._engine.reports
        tasks = *reports.queue(), *reports.history()
        self._write(file, content, {task.errand.selection for task in tasks if task.errand})
        return str(file), set(map(top_of, paths))

    def _search(self, query: str, copy: Path, identity: str) -> list[str]:
        """A copy that is no account's is indexed for this search alone."""
        query += " "  # the space ends its last word: it is no prefix
        for account in searched(self._engine.dependencies.settings()):
            if account.root.resolve() == copy:
                self._indexer.index()
                return Library(Index(self._indexer.directory), [account]).places(query)
        with tempfile.TemporaryDirectory(dir=self._indexer.directory) as directory:
            account = IndexedAccount("copy", copy.name, copy, identity)
            (index := Index(Path(directory))).catch_up([account])
            return Library(index, [account]).places(query)

    def _write(self, file: Path, content: bytes, in_use: Collection[str]) -> None:
        temporary = file.with_suffix(".tmp")
        try:
            for old in file.parent.glob("selection-*"):
                if str(old) not in in_use:
                    old.unlink()
            self._engine.dependencies.disk.replace(str(file), str(temporary), [content])
        except OSError as error:
            raise disk_error(error, file.parent) from error
