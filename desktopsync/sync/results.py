"""What the engine asks of a pass, and how a slice ends. It can be imported without the rest."""

from msgspec import Struct

from desktopsync.core.status import Report


class Done(Struct, frozen=True):
    """Everything was listed, and all but the reported problems are stored."""

    report: Report | None = None
    then_sync: bool = False
    """Like `report`, for jobs."""


class Yielded(Struct, frozen=True):
    pass


class ItemsDue(Struct, frozen=True):
    """Only items that have just failed are left, and they are due again at `when`."""

    when: float
    cause: str


Result = Done | Yielded | ItemsDue


class PassOptions(Struct, frozen=True):
    """What was asked of a pass, and is not done yet."""

    rewind: bool = False
    retry: bool = False
    thorough_scan: bool = False

    def widened(self, *, full: bool, retry: bool) -> "PassOptions":
        return PassOptions(
            self.rewind or full, self.retry or retry or full, self.thorough_scan or full
        )
