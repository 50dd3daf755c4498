"""Runs passes over one source with no orchestrator."""

import uuid

from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.core.accounts import Sending
from desktopsync.core.change_log import CHANGE_KINDS
from desktopsync.core.settings import Settings, Sync
from desktopsync.jobs.kinds import job_for
from desktopsync.mirror.change_log import ChangeLog
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.folder import AccountFolder
from desktopsync.sync.preview import rehearse
from desktopsync.sync.remote_scan import RemoteScan
from desktopsync.sync.results import Done, ItemsDue
from desktopsync.sync.sync_pass import SyncPass
from tests.engine.fake import held
from tests.support import FastClock


class Solo:
    """It is the Turn of its passes."""

    def __init__(self, root, service, disk=None, name="imap"):
        self.root, self.service, self.name = root, service, name
        self.clock, self.settings = FastClock(), Settings(sync=Sync(batch_size=3, settle_s=1e-6))
        self.folder = AccountFolder(root, "work", "user at example.com", disk or Disk())
        self.problems, self.items, self.yielding = [], None, False
        self.lost, self.review_above, self.reviews, self.holdings = 0, 50, [], None
        self.state = root / ".desktopsync" / f"{name}.db"
        self.account = ImapAccount(user="user", host="example.com")
        self.sending, self.answers, self.conflicts = None, {}, []
        self.folder.claim()

    def sync(self, collection=None, **refresh):
        work = SyncPass(self.name, collection)
        work.refresh(**refresh)
        for _ in range(1000):
            match work.run_slice(self.folder, self.service, self):
                case Done():
                    return self
                case ItemsDue(when):
                    self.clock.advance(when - self.clock.now())
        raise AssertionError("the pass never ends")

    def errand(self, errand, restarting=False):
        run = uuid.uuid4().hex
        work = job_for(run, self.name, errand)
        for _ in range(1000):
            if isinstance(result := work.run_slice(self.folder, self.service, self), Done):
                return result
            work = job_for(run, self.name, errand) if restarting else work
        raise AssertionError("the job never ends")

    def two_way(self, **sending):
        self.sending = Sending(**sending)
        return self

    def preview(self):
        return rehearse(self.folder, self.name, self.service, self, RemoteScan(None))

    def resolve(self, keep):
        (waiting,) = [conflict for conflict in self.conflicts if conflict.choices]
        self.answers = {waiting.id: keep}
        self.sync()
        self.answers = {}
        return self

    def mail(self):
        return held(self.root / "Mail")

    def removed(self):
        return held(self.root / "Removed" / "Mail")

    def assert_exact(self):
        assert self.mail() == self.service.truth()
        assert self.items == len(self.mail())
        assert not list((self.root / ".desktopsync" / "imap.tmp").iterdir())

    @property
    def choice(self):
        return self.account.choice(self.name)

    def check_halt(self):
        pass

    def should_yield(self):
        return self.yielding() if self.yielding else False

    def report(self, phase, *, items=None, removed_bytes=None, lost=None, **_):
        self.lost = self.lost if lost is None else lost
        self.removed_bytes = removed_bytes
        self.items = self.items if items is None else items

    dismissals = frozenset()

    def report_problems(self, count, listed):
        self.problems = [problem[:3] for problem in listed]

    def report_conflicts(self, conflicts):
        self.conflicts = conflicts

    def report_changes(self, reviews):
        self.reviews = reviews

    def report_holdings(self, holdings):
        self.holdings = holdings

    def logged(self, *kinds):
        lines = (line for _, _, line in ChangeLog(self.root, self.name).forwards())
        return [line for line in lines if line.kind in (kinds or CHANGE_KINDS)]
