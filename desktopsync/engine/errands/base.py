"""What every errand shares: the copy, a place to resume from, and its report."""

from abc import ABC, abstractmethod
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

_FINDINGS_SHOWN = 50


class Work(ABC):
    """Like a Pass, it holds nothing that must survive. That goes in the ledger."""

    def __init__(self, run: str, service: str, errand: Errand) -> None:
        """`run` is the same for as long as the task lasts, across restarts."""
        self.progressed = False
        self.run, self.service, self.errand = run, service, errand

    def run_slice(self, folder: AccountFolder, source: Source, turn: Turn) -> Result:
        try:
            with open_copy(folder, self.service, turn) as copy:
                copy.recover()
                return self._slice(copy, source, copy.store.ledger(self.run))
        except (OSError, *DISK_TROUBLE) as error:
            raise disk_error(error, folder.root) from error

    @abstractmethod
    def _slice(self, copy: Copy, source: Source, ledger: Ledger) -> Result:
        """Gives way when the turn says so, and ends with `_done`."""

    def _done(self, copy: Copy, ledger: Ledger, *, faults: int = 0, sync: bool = False) -> Done:
        """With `sync`, a sync of the source follows."""
        path = copy.folder.private / f"{self.service}.{self.errand.kind}.jsonl"
        lines = (msgspec.json.encode(finding) + b"\n" for finding in ledger.findings())
        copy.write_file(str(path), lines)
        first = list(islice(ledger.findings(), _FINDINGS_SHOWN))
        report = Report(ledger.counts(), first, str(path), faults)
        ledger.close()
        return Done(report, sync)
