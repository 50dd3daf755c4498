"""What the engine does for an account with no server. Hold the engine's lock."""

from desktopsync.core.status import Errand
from desktopsync.core.tasks import Priority
from desktopsync.engine import verifications
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.issues import Issues
from desktopsync.engine.orchestrator import Orchestrator
from desktopsync.engine.state import EngineState


def follow_settings(account: LiveAccount, issues: Issues) -> None:
    """As it becomes an archive, what only a server could settle is dropped."""
    record = account.record
    if record.archive == account.config.is_archive:
        return
    record.archive = account.config.is_archive
    if record.archive:
        issues.erase(account)
        for source in record.sources.values():
            source.error = None
            source.answers = {}
            source.dismissed_problems = ()
            source.not_copied = source.conflicts_waiting = source.conflicts_settled = 0
    account.save()


def verify_if_due(account: LiveAccount, state: EngineState, orchestrator: Orchestrator) -> None:
    """In a live account it follows a sync."""
    if not state.works_by_itself(account) or state.tasks_of(account):
        return
    now, interval_s = state.clock.now(), state.settings().sync.verify_interval_s
    for service in account.config.services:
        record = account.record.sources[service]
        if record.first_synced_at is None:  # the first interval starts here
            record.first_synced_at = now
            account.save()
        if verifications.is_due(record, interval_s, account.offset, now):
            errand = Errand("verify", background=True)
            orchestrator.request(account, service, Priority.BACKGROUND, errand=errand)
