"""A request to sync one source, from when it is queued until it is finished."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core import tracing
from desktopsync.core.status import TaskStatus
from desktopsync.core.tasks import MOVES, Look, State
from desktopsync.engine.account import AccountSetup, LiveAccount, SourceRecord
from desktopsync.sync.results import PassOptions

if TYPE_CHECKING:
    from desktopsync.jobs.base import Job
    from desktopsync.sync.sync_pass import SyncPass


class SavedTask(Struct, frozen=True):
    account_id: str
    status: TaskStatus
    paused: bool
    owed: PassOptions = PassOptions()
    failures: int = 0
    eager: bool = False
    wake_at: float = 0.0


class Task:
    def __init__(self, account: LiveAccount, status: TaskStatus) -> None:
        self.account = account
        self.status = status
        self.id = status.id
        self.service = status.service
        self.sync_pass: SyncPass | None = None
        self._job: Job | None = None
        self.trace = tracing.TaskTrace()
        self.paused = False
        """By itself, rather than with its account or with everything."""
        self.allowed_on_metered = False
        """The person asked for it on the present network, so it runs even if that is metered."""
        self.dormant = False
        """Left over from an earlier engine, and not for this short-lived one to run."""
        self.failures = 0
        """Requests that failed in a row, within this attempt."""
        self.wake_at = 0.0
        """When its wait ends."""
        self._inherited = PassOptions()
        self._setup: AccountSetup | None = None
        """The one that `work` has been done with."""
        self.want_refresh = self.want_full = self.want_retry = self.eager = False
        """What was asked for since the last slice began. `eager` opens the reserved slot."""
        self.want_look = self.look = Look.NEWS
        """The most that was asked for: since the pass last looked again, and in all."""

    @classmethod
    def restored(cls, account: LiveAccount, saved: SavedTask) -> "Task":
        task = cls(account, replace(saved.status, account=account.name))
        task.paused = saved.paused
        task.failures = saved.failures
        task.eager = saved.eager
        task.wake_at = saved.wake_at
        task._inherited = saved.owed
        task.look = Look.EXACT
        return task

    @property
    def work(self) -> "SyncPass | Job | None":
        return self.sync_pass or self._job

    def begin_slice(self) -> None:
        if self._setup is not self.account.setup:  # what the work remembers may no longer hold
            self._inherited = self._options_left()
            self.sync_pass = self._job = None
            self._setup = self.account.setup
        if self.want_refresh or self.want_full:
            if self.sync_pass:
                self.sync_pass.refresh(self.want_look, full=self.want_full, retry=self.want_retry)
            else:
                self._inherited = self._inherited.widened(
                    full=self.want_full, retry=self.want_retry
                )
            self.want_look = Look.NEWS
        self.want_refresh = self.want_full = self.want_retry = self.eager = False

    def load_work(self) -> "SyncPass | Job":
        """In the slice's thread, since the code is imported on first use."""
        if self.work:
            return self.work
        if errand := self.status.errand:
            from desktopsync.jobs.kinds import job_for

            self._job = job_for(f"{self.id} {self.status.queued_at}", self.service, errand)
            return self._job
        from desktopsync.sync.sync_pass import SyncPass

        sync_pass = SyncPass(self.service, self.status.collection, self.look)
        sync_pass.add_options(self._inherited)
        self.sync_pass = sync_pass  # only now, since other threads read its options
        return sync_pass

    def _options_left(self) -> PassOptions:
        return self.sync_pass.options_left if self.sync_pass else self._inherited

    @property
    def idle_only(self) -> bool:
        """A job that nobody asked for. It runs only while no other work waits."""
        return bool(self.status.errand and self.status.errand.background)

    @property
    def source_key(self) -> tuple[str, str]:
        return self.account.id, self.service

    @property
    def record(self) -> SourceRecord:
        return self.account.record.sources[self.service]

    @property
    def state(self) -> State:
        return self.status.state

    def update(self, **changes: Any) -> None:
        self.status = replace(self.status, **changes)

    def move(self, state: State, **changes: Any) -> None:
        if state not in MOVES[self.state]:
            raise ValueError(f"a task cannot go from {self.state} to {state}")
        cleared = {"phase": None, "waiting_for": None, "resume_at": None}
        if state.finished or state is State.PAUSED:
            cleared["finish_at"] = None
        self.update(**cleared | changes, state=state)
        self.trace.moved(self.status)

    def saved(self) -> SavedTask:
        options = self._options_left().widened(full=self.want_full, retry=self.want_retry)
        return SavedTask(
            self.account.id,
            self.status,
            self.paused,
            options,
            self.failures,
            self.eager,
            self.wake_at,
        )
