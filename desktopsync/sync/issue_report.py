"""What a pass derives from the state: its problems, its conflicts and the copy's derived file."""

from itertools import chain, islice

from desktopsync.core.messages import msg
from desktopsync.state.rows import ProblemRow
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.notices import as_conflict
from desktopsync.sync.remote_scan import RemoteScan

_MOST_LISTED = 1000
_DERIVED_EVERY_S = 300
_UNKNOWN = msg(
    "It is chosen for syncing, but the service has no such folder. Choose the folders again."
)


class IssueReport:
    """It lasts for a whole pass."""

    def __init__(self, remote_scan: RemoteScan) -> None:
        self._remote_scan = remote_scan
        self._unknown_folders: list[str] = []
        self._derived_at = 0.0

    def check_choice(self, copy: Copy) -> None:
        """Once everything is listed: find the chosen folders that the service does not have."""
        self._unknown_folders = copy.workspace.choice.unknown(copy.layout.folder_names)

    def publish(self, copy: Copy, *, final: bool) -> None:
        copy.workspace.changes.judge(copy.context.review_above)
        copy.context.report_changes(copy.store.changes.reviews())
        if self._remote_scan.collections or self._remote_scan.problems:
            self._report_problems(copy)
            self._report_conflicts(copy)
            self._write_derived(copy, final=final)

    def _report_problems(self, copy: Copy) -> None:
        problems = chain(
            (ProblemRow(name, "", _UNKNOWN) for name in self._unknown_folders),
            self._remote_scan.problems,
            copy.layout.problems(),
            copy.store.problems(copy.workspace.selected, copy.context.settings.retry.request_tries),
        )
        dismissals, listed = copy.context.dismissals, []
        count = others = 0
        for problem in problems:
            count += 1
            is_dismissed = bool(dismissals) and problem.mark in dismissals
            others += not is_dismissed
            if is_dismissed or others <= _MOST_LISTED:
                listed.append(problem)
        copy.context.report_problems(count, listed)

    def _report_conflicts(self, copy: Copy) -> None:
        questions = islice(copy.layout.questions(), _MOST_LISTED)
        resolved = (as_conflict(copy.workspace, notice) for notice in copy.store.notices.recent())
        copy.context.report_conflicts([*questions, *resolved])

    def _write_derived(self, copy: Copy, *, final: bool) -> None:
        """The file is rewritten whole, so a long download does that only now and then."""
        clock = copy.context.clock
        self._derived_at = self._derived_at or clock.now()
        if final or clock.now() - self._derived_at >= _DERIVED_EVERY_S:
            copy.layout.write_derived()
            self._derived_at = clock.now()
