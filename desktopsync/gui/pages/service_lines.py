"""A card's tile for each service, and beneath them each one's error with what fixes it."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QWidget

from desktopsync.core.messages import count
from desktopsync.core.registry import Content, Provider, content_of
from desktopsync.core.status import Fault, ServiceStatus, TaskStatus
from desktopsync.gui.condition import Look
from desktopsync.gui.view import EngineView
from desktopsync.gui.widgets.basic import Button, ElidedLine, Glyph, Notice, column, restyle, row
from desktopsync.text import services, words
from desktopsync.text.language import shown, tr

Remedy = Callable[[Fault], tuple[str, Callable[[], None]]]
"""The label of the button for a fault, and what it does."""

_ICONS = {
    Content.MAIL: "mail",
    Content.EVENTS: "event",
    Content.CONTACTS: "contact",
    Content.FILES: "cloud",
    Content.PAGES: "book",
}


class ServiceTiles(QWidget):
    def __init__(self, provider: Provider, remedy: Remedy) -> None:
        super().__init__()
        self._tiles = {each.name: _Tile(each.name, remedy) for each in provider.services}
        tiles = row()
        for tile in self._tiles.values():
            tiles.addWidget(tile, 1)
        self.setLayout(column(tiles, *(tile.fault for tile in self._tiles.values())))

    def refresh(self, view: EngineView, account: str, now: float) -> None:
        status = view.accounts[account]
        itemized = {} if status.archive else {each.name: each for each in services.itemized(status)}
        tasks = {task.service: task for task in view.tasks_of(account)}
        self.setVisible(bool(itemized))
        for name, tile in self._tiles.items():
            service = itemized.get(name)
            tile.setVisible(service is not None)
            fault = service.error if service else None
            tile.tell(None if fault == view.conditions[account].fault else fault)
            if service:
                away = view.conditions[account].not_connected
                alarm = any(each.service == name for each in view.accounts[account].to_review)
                unsent = view.unsent[account, name]
                tile.refresh(service, tasks.get(name), unsent, now, away=away, alarm=alarm)


class _Tile(QFrame):
    def __init__(self, service: str, remedy: Remedy) -> None:
        super().__init__()
        self.setObjectName("tile")
        self.setAccessibleName(services.title(service))
        self._remedy = remedy
        self._look = Glyph("state-waiting", 14)
        self._state = ElidedLine(role="muted")
        self._act: Callable[[], None] = lambda: None
        self._button = Button("", self._run_remedy)
        self.fault = Notice(action=self._button)
        title = ElidedLine(services.title(service), "strong")
        head = row(Glyph(_ICONS[content_of(service)], 18, "accent_text"), title, self._look, gap=6)
        head.setStretchFactor(title, 1)
        self.setLayout(column(head, self._state, gap=4, margin=10))

    def refresh(
        self,
        service: ServiceStatus,
        task: TaskStatus | None,
        not_sent: int,
        now: float,
        *,
        away: bool,
        alarm: bool,
    ) -> None:
        state = services.state(service, now, not_sent)
        if service.error:
            look = Look.ATTENTION if services.is_off(service.error) else Look.ERROR
        elif away:
            look = Look.WAITING
        elif task:
            look = {"running": Look.SYNCING, "paused": Look.PAUSED}.get(task.state, Look.WAITING)
            state = words.progress(task, now)
        elif alarm:
            look, state = Look.ATTENTION, tr("Needs review")
        elif service.not_copied:
            look = Look.ATTENTION if service.open_problems else Look.SYNCED
            state = services.lacking(service.not_copied, not_sent, service.dismissed)
        else:
            look = Look.WAITING if service.synced_at is None else Look.SYNCED
        self._look.set_icon(f"state-{look}")
        is_whole = look is Look.SYNCED and not service.not_copied
        self._state.setText(shown(count(service.items, "item")) if is_whole else state)
        self.setToolTip(state)
        self.setAccessibleDescription(state)

    def tell(self, fault: Fault | None) -> None:
        self.fault.tell(fault)
        if fault:
            restyle(self.fault, "tone", "warning" if services.is_off(fault) else "error")
            label, self._act = self._remedy(fault)
            self._button.relabel(label)

    def _run_remedy(self) -> None:
        self._act()
