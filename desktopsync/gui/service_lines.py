"""A card's line for each service, with its error and what mends it."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from desktopsync.core import words
from desktopsync.core.status import Fault, ServiceStatus, TaskStatus
from desktopsync.gui.condition import Look
from desktopsync.gui.widgets import Button, Glyph, Line, Notice, column, restyle, row
from desktopsync.ipc import services

Remedy = Callable[[Fault], tuple[str, Callable[[], None]]]
"""The label of the button for a fault, and what it does."""


class ServiceLine(QWidget):
    def __init__(self, service: str, remedy: Remedy) -> None:
        super().__init__()
        self.setAccessibleName(services.title(service))
        self._remedy = remedy
        self._look, self._items = Glyph("state-waiting", 14), Line(role="muted")
        self._state = Line(role="muted")
        self._state.setAlignment(Qt.AlignmentFlag.AlignRight)
        self._act: Callable[[], None] = lambda: None
        self._mend = Button("", self._run_remedy)
        self._fault = Notice(action=self._mend)
        title = Line(services.title(service))
        title.setFixedWidth(6 * self.fontMetrics().height())
        line = row(13, self._look, 21, title, self._items, self._state, gap=4)
        line.setStretchFactor(self._state, 1)
        self.setLayout(column(line, self._fault, gap=6))

    def refresh(
        self,
        service: ServiceStatus,
        task: TaskStatus | None,
        shown: Fault | None,
        not_sent: int,
        now: float,
    ) -> None:
        """`shown` is the fault that the card tells of itself."""
        state, is_off = services.state(service, now, not_sent), services.is_off(service.error)
        if service.error:
            look = Look.ATTENTION if is_off else Look.ERROR
        elif task:
            look = {"running": Look.SYNCING, "paused": Look.PAUSED}.get(task.state, Look.WAITING)
            state = words.progress(task, now)
        elif service.not_copied:
            look = Look.ATTENTION
        else:
            look = Look.WAITING if service.synced_at is None else Look.SYNCED
        self._look.set_icon(f"state-{look}")
        self._items.setText(words.count(service.items, "item"))
        self._state.setText(state)
        fault = None if service.error == shown else service.error
        self._fault.tell(fault)
        if fault:
            restyle(self._fault, "tone", "warning" if is_off else "error")
            label, self._act = self._remedy(fault)
            self._mend.relabel(label)

    def _run_remedy(self) -> None:
        self._act()
