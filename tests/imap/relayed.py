"""An account that is synced through a relay, a pass at a time."""

from desktopsync.core.tasks import Look
from desktopsync.sync.results import Done
from desktopsync.sync.sync_pass import SyncPass
from tests.engine.solo import Solo
from tests.imap.helpers import files


class Account(Solo):
    def check(self):
        """As the schedule does."""
        result = SyncPass("imap", look=Look.ROUTINE).run_slice(self.folder, self.service, self)
        assert isinstance(result, Done)
        return self

    def stored(self, top="Mail"):
        return len(files(self.root / top))

    def causes(self):
        return " ".join(problem[2] for problem in self.problems)
