"""What a slice gets from the orchestrator."""

import random
from collections.abc import Mapping, Set
from typing import Protocol

from desktopsync.core.accounts import Choice, Sending
from desktopsync.core.change_log import Holdings, Review
from desktopsync.core.clock import Clock
from desktopsync.core.settings import Retry, Settings
from desktopsync.core.status import Conflict, Keep
from desktopsync.core.tasks import Phase
from desktopsync.state.rows import ProblemRow


class SyncContext(Protocol):
    @property
    def clock(self) -> Clock: ...

    @property
    def settings(self) -> Settings:
        """As they are now."""

    @property
    def choice(self) -> Choice:
        """What the account's settings take of this source."""

    @property
    def sending(self) -> Sending | None:
        """None if the source only downloads."""

    @property
    def answers(self) -> Mapping[str, Keep]:
        """What the person has said to waiting conflicts, by their ids."""

    @property
    def dismissals(self) -> Set[str]:
        """The marks of the problems that the person has dismissed."""

    @property
    def review_above(self) -> int:
        """More deletions and overwrites than this in an hour need review."""

    def check_halt(self) -> None:
        """Raises Interrupted once the task is paused or cancelled."""

    def should_yield(self) -> bool:
        """Whether other work waits for this slot. Once true, it stays so."""

    def report(
        self,
        phase: Phase,
        *,
        done: int = 0,
        downloaded_bytes: int = 0,
        left: int | None = None,
        items: int | None = None,
        not_before: float = 0,
        removed_bytes: int | None = None,
        lost: int | None = None,
    ) -> None:
        """`done` and the bytes are added up; the others replace the last figures.

        `not_before` goes with `left`: the daily budgets will not let it finish sooner.
        """

    def report_problems(self, count: int, listed: list[ProblemRow]) -> None:
        """All that the source has now. `listed` are the first, and all dismissed ones."""

    def report_conflicts(self, conflicts: list[Conflict]) -> None:
        """All that the source has now, waiting or resolved."""

    def report_changes(self, reviews: list[Review]) -> None:
        """All the source's changes that need review now."""

    def report_holdings(self, holdings: Holdings) -> None:
        """After a whole pass."""


def retry_delay_s(failures: int, retry: Retry) -> float:
    """How long to wait after this many failures in a row."""
    delay_s = min(retry.max_delay_s, retry.first_delay_s * 2.0 ** min(failures - 1, 60))
    return delay_s * random.uniform(1 - retry.jitter, 1 + retry.jitter)
