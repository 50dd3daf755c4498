"""Starts a copy of pages from the service's own export, which its importer reads."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from desktopsync.core.codec import importer_of
from desktopsync.core.model import Exported
from desktopsync.core.source import Source
from desktopsync.core.tasks import Phase
from desktopsync.jobs.base import Job
from desktopsync.state.job_progress import JobProgress
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.git.copy import BookCopy
from desktopsync.sync.results import Result, Yielded


class ImportPages(Job):
    _rest: Iterator[Exported] | None = None

    def _slice(self, copy: Copy, source: Source, progress: JobProgress) -> Result:
        assert isinstance(copy, BookCopy)
        importer = importer_of(self.service, source)
        assert importer
        done: int = progress.position(int) or 0
        rest = self._rest  # after an error it is read anew
        self._rest = None
        rest = rest or islice(importer.exported(self.errand.origin), done, None)
        held = copy.store.articles.stored()
        imported = copy.layout.imported
        for page in rest:
            reason = page.skipped
            if not reason and (
                page.id in held or not imported.add(Path(self.errand.origin).stem, page)
            ):
                reason = "already in the copy"
            with copy.store.transaction():
                if page.skipped:
                    progress.note(f"skipped as {reason}", "/".join(page.titles))
                else:
                    progress.count(f"skipped as {reason}" if reason else "imported")
                progress.advance(done := done + 1)
            copy.context.report(Phase.PROCESSING, done=1)
            copy.context.check_halt()
            if copy.context.should_yield():
                self._rest = rest
                return Yielded()
        return self._done(copy, progress)
