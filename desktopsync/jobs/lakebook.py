"""Starts a Yuque account's copy from an exported book."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from desktopsync.core.codec import importer_of
from desktopsync.core.model import Exported
from desktopsync.core.source import Source
from desktopsync.core.tasks import Phase
from desktopsync.jobs.base import Job
from desktopsync.state.ledger import JobProgress
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.git.copy import BookCopy
from desktopsync.sync.layouts.git.imported import Imported
from desktopsync.sync.sync_pass import Result, Yielded


class ImportBook(Job):
    _rest: Iterator[Exported] | None = None

    def _slice(self, copy: Copy, source: Source, ledger: JobProgress) -> Result:
        assert isinstance(copy, BookCopy)
        importer = importer_of(self.service, source)
        assert importer
        done: int = ledger.position(int) or 0
        rest, self._rest = self._rest, None  # after an error it is read anew
        rest = rest or islice(importer.exported(self.errand.origin), done, None)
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
            copy.context.report(Phase.PROCESSING, done=1)
            copy.context.check_halt()
            if copy.context.should_yield():
                self._rest = rest
                return Yielded()
        return self._done(copy, ledger)
