"""Previews a sync, on a source that no slice uses meanwhile."""

from msgspec.structs import replace

from desktopsync.core.accounts import Choice, Sending
from desktopsync.core.change_log import Holdings, Review
from desktopsync.core.clock import Clock
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.core.settings import Settings
from desktopsync.core.source import Writable
from desktopsync.core.status import Conflict, Keep, Preview
from desktopsync.core.tasks import Phase
from desktopsync.engine.account import AccountSetup
from desktopsync.engine.dependencies import Dependencies
from desktopsync.mirror.disk import disk_error
from desktopsync.state.db import DISK_TROUBLE
from desktopsync.state.rows import ProblemRow
from desktopsync.sync.preview import rehearse
from desktopsync.sync.remote_scan import RemoteScan


class PreviewContext:
    """The `SyncContext` of a preview. It keeps no slot and reports to nobody."""

    def __init__(
        self, clock: Clock, settings: Settings, choice: Choice, sending: Sending | None
    ) -> None:
        self.clock, self.settings, self.choice, self.sending = clock, settings, choice, sending
        self.answers: dict[str, Keep] = {}
        self.dismissals = frozenset[str]()
        self.review_above = 0

    def check_halt(self) -> None:
        pass

    def should_yield(self) -> bool:
        return False

    def report(self, phase: Phase, **figures: float | None) -> None:
        pass

    def report_problems(self, count: int, listed: list[ProblemRow]) -> None:
        pass

    def report_conflicts(self, conflicts: list[Conflict]) -> None:
        pass

    def report_changes(self, reviews: list[Review]) -> None:
        pass

    def report_holdings(self, holdings: Holdings) -> None:
        pass


def preview(
    dependencies: Dependencies,
    account: AccountSetup,
    service: str,
    sending: Sending | None,
    full: bool,
    collection: str | None,
) -> Preview:
    context = PreviewContext(
        dependencies.clock, dependencies.settings(), account.config.choice(service), sending
    )
    folder = account.claimed_folder()
    source = account.source(service)
    remote_scan = RemoteScan(collection)
    if sending and not isinstance(source, Writable):
        raise BadInput(msg("{name} can only download.", name=account.name))
    remote_scan.expire(rewind=full)
    try:
        plan = rehearse(folder, service, source, context, remote_scan)
    except (OSError, *DISK_TROUBLE) as error:
        raise disk_error(error, folder.root) from error
    finally:
        account.meters[service].save()
    return replace(plan, account=account.name, service=service)
