"""Starts a Yuque account's copy from an exported book."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from desktopsync.core.model import Exported
from desktopsync.core.source import Importing, Source
from desktopsync.core.tasks import Phase
from desktopsync.engine.books.copy import BookCopy
from desktopsync.engine.books.imported import Imported
from desktopsync.engine.copy import Copy
from desktopsync.engine.errands.base import Work
from desktopsync.engine.sync import GaveWay, Result
from desktopsync.state.ledger import Ledger


class ImportBook(Work):
    _rest: Iterator[Exported] | None = None

    def _slice(self, copy: Copy, source: Source, ledger: Ledger) -> Result:
        assert isinstance(copy, BookCopy)
        assert isinstance(source, Importing)
        done: int = ledger.position(int) or 0
        rest, self._rest = self._rest, None  # after an error it is read anew
        rest = rest or islice(source.exported(self.errand.origin), done, None)
        held, imported = copy.store.articles.stored(), Imported(copy)
        for page in rest:
            reason = page.skipped
            if not reason and (
                page.id in held or not imported.add(Path(self.errand.origin).stem, page)
            ):
                reason = "already in the copy"
            with copy.store.transaction():
                if page.skipped:
                    ledger.note(f"skipped as {reason}", "/".join(page.titles))
                else:
                    ledger.count(f"skipped as {reason}" if reason else "imported")
                ledger.advance(done := done + 1)
            copy.turn.report(Phase.PROCESSING, done=1)
            copy.turn.check_halt()
            if copy.turn.should_give_way():
                self._rest = rest
                return GaveWay()
        return self._done(copy, ledger)
