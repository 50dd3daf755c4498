"""Holds work back while the network is metered."""

from collections.abc import Callable, Iterable

from desktopsync.core.settings import Settings
from desktopsync.engine.task import Task


class MeteredHold:
    """Hold the engine's lock for every method."""

    def __init__(self, settings: Callable[[], Settings]) -> None:
        self.metered = False
        """What the app says of the network."""
        self.overridden = False
        """The person wants to sync on it anyway."""
        self._settings = settings
        self._was_active = False

    @property
    def active(self) -> bool:
        return self.metered and not self.overridden and self._settings().network.hold_when_metered

    def holds(self, task: Task) -> bool:
        errand = task.status.errand
        on_disk = errand and errand.kind in ("verify", "import") and not errand.background
        return self.active and not (task.allowed_on_metered or on_disk)

    def enter_network(self, tasks: Iterable[Task]) -> None:
        """What the person allowed on the last network does not carry over."""
        self.overridden = False
        for task in tasks:
            task.allowed_on_metered = False

    def needs_applying(self) -> bool:
        """Whether it is active, or was at the last call."""
        was_active = self._was_active
        self._was_active = self.active
        return was_active or self.active
