from desktopsync.core.status import AccountState, AccountStatus, ServiceStatus, TaskStatus
from desktopsync.core.tasks import Mode, Priority

START = 1_800_000_000.0
HOUR_S = 3600


def account(name="work", *, checkpoint_at=START, error=None, failures=0, **more):
    source = ServiceStatus("gmail", error=error, checkpoint_at=checkpoint_at, failures=failures)
    usual = {"kind": "google", "address": "", "folder": "", "status": AccountState.IDLE}
    return AccountStatus(name=name, services=(source,), error=error, **usual | more)


def task(state, **more):
    usual = {"id": 1, "account": "work", "service": "gmail", "queued_at": START}
    return TaskStatus(mode=Mode.INCREMENTAL, priority=Priority.NORMAL, state=state, **usual | more)
