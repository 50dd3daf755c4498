"""The engine and its accounts as clients see them. Hold the engine's lock for each function."""

from collections import Counter

from desktopsync.core.errors import ServiceOff
from desktopsync.core.history import LoggedChange
from desktopsync.core.status import (
    AccountState,
    AccountStatus,
    Overview,
    ServiceStatus,
    Stats,
    Verification,
)
from desktopsync.core.tasks import State
from desktopsync.engine.account import LiveAccount, SourceRecord
from desktopsync.engine.state import EngineState
from desktopsync.text.history import worded


def overview(state: EngineState) -> Overview:
    totals = state.totals
    states = Counter(task.status.state for task in state.tasks.values())
    return Overview(
        paused=totals.paused,
        auto_sync=state.settings().sync.auto,
        scheduling=state.scheduling,
        config_error=state.config_error,
        domain_faults=state.domain_faults(),
        held_for_metered=state.hold.active,
        app=state.settings().app,
        alerts=state.alerts,
        stats=Stats(
            syncs=totals.succeeded + totals.failed + totals.cancelled,
            succeeded=totals.succeeded,
            failed=totals.failed,
            items_synced=totals.items_synced,
            items_failed=totals.items_failed,
            downloaded_bytes=totals.downloaded_bytes,
            busy_s=totals.busy_s,
            accounts=len(state.accounts),
            active_tasks=states[State.RUNNING],
            queued_tasks=len(state.tasks) - states[State.RUNNING],
        ),
    )


def account_status(state: EngineState, account: LiveAccount) -> AccountStatus:
    config = account.config
    now = state.clock.now()
    records = [account.record.sources[service] for service in config.services]
    working = [r for r in records if not (r.error and r.error.is_a(ServiceOff))]
    times = [record.synced_at for record in working if record.synced_at is not None]
    synced_at = min(times) if times and len(times) == len(working) else None
    error = next((record.error for record in working or records if record.error), None)
    states = {task.state for task in state.tasks_of(account) if not task.dormant}
    every = account.record.sources.values()  # a service that is off still has its files
    oldest = [r.holdings.oldest_at for r in every if r.holdings.oldest_at is not None]
    began = [r.log.began_at for r in records if r.log.began_at is not None]
    meters = [] if config.is_archive else [*account.meters.values()]
    sending = [account.record.sources[s] for s in config.services if config.sending(s)]
    if not config.enabled:
        shown = AccountState.DISABLED
    elif account.record.not_connected:
        shown = AccountState.NOT_CONNECTED
        error = account.record.not_connected
    elif error and State.RUNNING not in states:
        shown = AccountState.ERROR
    elif config.is_archive:
        shown = AccountState.ARCHIVE
    elif states - {State.PAUSED}:
        shown = AccountState.SYNCING
    else:
        shown = AccountState.INITIALIZING if synced_at is None else AccountState.IDLE
    return AccountStatus(
        name=account.name,
        kind=str(config.__struct_config__.tag),
        address=config.user,
        folder=str(account.path),
        status=shown,
        archive=config.is_archive,
        paused=account.paused,
        synced_at=synced_at,
        next_sync_at=account.next_sync_at(now) if state.syncs_by_itself(account) else None,
        items=sum(record.items for record in records),
        not_copied=sum(record.not_copied for record in records),
        dismissed=sum(len(record.dismissed_problems) for record in records),
        two_way=tuple(filter(config.sending, config.services)),
        unpublished=sum(record.unpublished for record in sending),
        first_unpublished=tuple(path for record in sending for path in record.first_unpublished),
        conflicts_waiting=sum(record.conflicts_waiting for record in records),
        conflicts_settled=sum(record.conflicts_settled for record in records),
        verified=_summed([record.verified for record in working]),
        lost=sum(record.lost for record in records),
        total_synced=sum(record.total_synced for record in records),
        total_failed=sum(record.total_failed for record in records),
        error=error,
        services=tuple(_service(s, account, now) for s in config.services),
        removed_bytes=sum(r.removed_bytes for r in every),
        to_review=_to_review(account, now),
        only_copies=sum(_only_copies(account, r) for r in every),
        size=sum(r.holdings.size for r in every),
        free_bytes=None if account.record.not_connected else account.record.free_bytes,
        since=min(oldest, default=None),
        log_since=min(began, default=None),
        recently_deleted=sum(r.log.recently_deleted(now) for r in every),
        log_size=sum(r.log_size for r in every),
        budgets=tuple(use for meter in meters for use in meter.budgets()),
        pace=min((meter.pace for meter in meters), default=1.0),
        login_ends_at=None if config.is_archive else config.login_ends_at,
        in_testing=config.in_testing,
    )


def _to_review(account: LiveAccount, now: float) -> tuple[LoggedChange, ...]:
    changes = [
        LoggedChange(
            id=review.id,
            at=review.at,
            account=account.name,
            service=service,
            kind=review.kind,
            count=review.count,
            needs_review=True,
        )
        for service, record in account.record.sources.items()
        for review in record.reviews
    ]
    return tuple(worded(change, now) for change in sorted(changes, key=lambda c: -c.at))


def _only_copies(account: LiveAccount, record: SourceRecord) -> int:
    """Those of a closed account were last counted while the server still had its items."""
    return max(record.holdings.only_copies, record.items if account.config.is_archive else 0)


def _service(name: str, account: LiveAccount, now: float) -> ServiceStatus:
    record = account.record.sources[name]
    return ServiceStatus(
        name,
        record.items,
        record.synced_at,
        record.error,
        record.not_copied,
        dismissed=len(record.dismissed_problems),
        checkpoint_at=max(filter(None, (record.synced_at, record.progress_at)), default=None),
        failures=record.failures if record.error else 0,
        only_copies=_only_copies(account, record),
        archive=account.config.is_archive,
        recently_deleted=record.log.recently_deleted(now),
    )


def _summed(each: list[Verification | None]) -> Verification | None:
    """None unless every source has one."""
    if not (done := list(filter(None, each))) or len(done) < len(each):
        return None
    return Verification(
        at=min(v.at for v in done),
        intact=sum(v.intact for v in done),
        faults=sum(v.faults for v in done),
        repairing=any(v.repairing for v in done),
        lost=sum(v.lost for v in done),
        unconfirmed=sum(v.unconfirmed for v in done),
        unlisted=sum(v.unlisted for v in done),
        unrecorded=sum(v.unrecorded for v in done),
        dismissed=sum(v.dismissed for v in done),
    )
