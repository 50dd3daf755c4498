"""What every job shares: the copy, a place to resume from, and its report."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from itertools import islice

from desktopsync.core.source import Source
from desktopsync.core.status import Errand, Report
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.db import DISK_TROUBLE
from desktopsync.state.job_progress import JobProgress
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.opening import open_copy
from desktopsync.sync.results import Done, Result

_FINDINGS_SHOWN = 50
_FINDINGS_WITHOUT_A_FILE = 1000


class Job(ABC):
    """Like a SyncPass, it holds nothing that must survive. That goes in its JobProgress."""

    def __init__(self, run: str, service: str, errand: Errand) -> None:
        """`run` is the same for as long as the task lasts, across restarts."""
        self.progressed = False
        self.run = run
        self.service = service
        self.errand = errand

    def run_slice(self, folder: AccountFolder, source: Source, context: SyncContext) -> Result:
        try:
            with self._open(folder, context) as copy:
                copy.layout.recover()
                return self._slice(copy, source, copy.store.job_progress(self.run))
        except (OSError, *DISK_TROUBLE) as error:
            raise disk_error(error, folder.root) from error

    def _open(self, folder: AccountFolder, context: SyncContext) -> AbstractContextManager[Copy]:
        return open_copy(folder, self.service, context)

    @abstractmethod
    def _slice(self, copy: Copy, source: Source, progress: JobProgress) -> Result:
        """Yields when the context says so, and ends with `_done`."""

    def _done(
        self,
        copy: Copy,
        progress: JobProgress,
        *,
        faults: int = 0,
        lost: int = 0,
        sync: bool = False,
        forecast: str = "",
    ) -> Done:
        """With `sync`, a sync of the source follows."""
        path = ""
        shown = _FINDINGS_WITHOUT_A_FILE
        if not copy.workspace.read_only:
            path = str(copy.workspace.folder.private / f"{self.service}.{self.errand.kind}.jsonl")
            copy.workspace.staging.write_file(path, (f.line() for f in progress.findings()))
            shown = _FINDINGS_SHOWN
        first = list(islice(progress.findings(), shown))
        report = Report(progress.counts(), first, path, faults, lost, sync, forecast)
        progress.close()
        return Done(report, sync)
