"""What every errand shares: the copy, a place to resume from, and its report."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from itertools import islice

import msgspec

from desktopsync.core.source import Source
from desktopsync.core.status import Errand, Report
from desktopsync.engine.copy import Copy
from desktopsync.engine.formats import open_copy
from desktopsync.engine.sync import Done, Result
from desktopsync.engine.turn import Turn
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.db import DISK_TROUBLE
from desktopsync.state.ledger import Ledger

_FINDINGS_SHOWN, _FINDINGS_WITHOUT_A_FILE = 50, 1000


class Work(ABC):
    """Like a Pass, it holds nothing that must survive. That goes in the ledger."""

    def __init__(self, run: str, service: str, errand: Errand) -> None:
        """`run` is the same for as long as the task lasts, across restarts."""
        self.progressed = False
        self.run, self.service, self.errand = run, service, errand

    def run_slice(self, folder: AccountFolder, source: Source, turn: Turn) -> Result:
        try:
            with self._open(folder, turn) as copy:
                copy.recover()
                return self._slice(copy, source, copy.store.ledger(self.run))
        except (OSError, *DISK_TROUBLE) as error:
            raise disk_error(error, folder.root) from error

    def _open(self, folder: AccountFolder, turn: Turn) -> AbstractContextManager[Copy]:
        return open_copy(folder, self.service, turn)

    @abstractmethod
    def _slice(self, copy: Copy, source: Source, ledger: Ledger) -> Result:
        """Gives way when the turn says so, and ends with `_done`."""

    def _done(
        self, copy: Copy, ledger: Ledger, *, faults: int = 0, lost: int = 0, sync: bool = False
    ) -> Done:
        """With `sync`, a sync of the source follows."""
        path, shown = "", _FINDINGS_WITHOUT_A_FILE
        if not copy.read_only:
            path = str(copy.folder.private / f"{self.service}.{self.errand.kind}.jsonl")
            copy.write_file(path, (msgspec.json.encode(f) + b"\n" for f in ledger.findings()))
            shown = _FINDINGS_SHOWN
        first = list(islice(ledger.findings(), shown))
        report = Report(ledger.counts(), first, path, faults, lost, repairing=sync)
        ledger.close()
        return Done(report, sync)
