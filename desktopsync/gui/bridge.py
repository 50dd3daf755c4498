"""The engine as Qt signals. No call into it runs on the GUI thread."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QDesktopServices

from desktopsync.config.profile import Profile
from desktopsync.core.errors import EngineGone, SyncError
from desktopsync.core.status import Conflict, Fault, Update
from desktopsync.gui.condition import condition
from desktopsync.gui.stale import LOOK_EVERY_S, Staleness
from desktopsync.gui.supervisor import Supervisor
from desktopsync.gui.view import EngineView
from desktopsync.ipc.client import Client
from desktopsync.text import services
from desktopsync.text.language import tr

T = TypeVar("T")

_LOOK_AGAIN_S = 0.2


def open_path(path: str) -> Fault | None:
    """In the program that the desktop has for it."""
    if QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
        return None
    message = tr("{path} could not be opened.", path=path)
    return Fault("SyncError", message, tr("Open it in your file manager."))


class Bridge(QObject):
    changed = Signal()
    """`view` has changed: after each update, when the engine goes away, and as time passes."""
    refused = Signal(object)
    """The Fault of a call that had no handler of its own."""
    library_wanted = Signal(str)
    """The account that a card or a dialog leads to."""
    _posted = Signal(object)

    def __init__(self, profile: Profile, engine_command: Sequence[str] | None) -> None:
        super().__init__()
        self.view = EngineView()
        self.supervisor = (
            Supervisor(engine_command, profile.config_file) if engine_command else None
        )
        self._client = Client(profile, templates=True)
        self._asking = False
        self._asked_at: object = None
        self._metered = False
        self._staleness = Staleness()
        self._ticker = QTimer(self)
        self._ticker.timeout.connect(self._announce)
        self._stopping = threading.Event()
        self._follower = threading.Thread(target=self._follow, name="follower", daemon=True)
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(self) -> None:
        self._follower.start()
        self._ticker.start(LOOK_EVERY_S * 1000)

    def stop(self) -> None:
        """Stop following, and stop the engine if this app started it. Waits for both."""
        self._ticker.stop()
        self._stopping.set()
        self._follower.join()
        if self.supervisor:
            self.supervisor.stop()

    def ask(
        self,
        call: Callable[[Client], T],
        done: Callable[[T], object] | None = None,
        failed: Callable[[Fault], object] | None = None,
    ) -> None:
        """Run `call` in a thread of its own, then `done` or `failed` on the GUI thread."""

        def work() -> None:
            try:
                result = call(self._client)
            except SyncError as error:
                self._post(partial(failed or self.refused.emit, Fault.of(error)))
            else:
                if done:
                    self._post(partial(done, result))

        threading.Thread(target=work, name="call", daemon=True).start()

    def set_metered(self, metered: bool) -> None:
        """For this engine, and for each that follows it."""
        self._metered = metered
        if self.view.connected:
            self.ask(lambda client: client.set_metered(self._metered), failed=lambda _: None)

    def _follow(self) -> None:
        while not self._stopping.is_set():
            try:
                with self._client.subscribe() as subscription:
                    first = True
                    while not self._stopping.is_set():
                        if update := subscription.next(0.5):
                            self._post(partial(self._apply, update, first))
                            first = False
                            if self.supervisor:
                                self.supervisor.answered()
            except EngineGone as error:
                fault = self.supervisor.tend() if self.supervisor else Fault.of(error)
                self._post(partial(self._lose, fault))
                self._stopping.wait(_LOOK_AGAIN_S)

    def _post(self, call: Callable[[], object]) -> None:
        if not self._stopping.is_set():
            self._posted.emit(call)

    def _deliver(self, call: Callable[[], object]) -> None:
        if not self._stopping.is_set():
            call()

    def _apply(self, update: Update, first: bool) -> None:
        if first:
            self.view, self._asked_at = EngineView(connected=True), None
            self.set_metered(self._metered)
        self.view.apply(update)
        self._follow_two_way()
        self._announce()

    def _announce(self) -> None:
        view, were_stale = self.view, self._staleness.names
        if view.connected:
            self._staleness.look(view, time.time())
            stale = self._staleness.names
            ending = {name for name, each in view.accounts.items() if each.login_ends_at}
            for name in (were_stale | stale | ending) & view.accounts.keys():
                account, task = view.accounts[name], view.conditions[name].task
                view.conditions[name] = condition(
                    account, task, view.overview.paused, stale=name in stale
                )
        self.changed.emit()

    def _follow_two_way(self) -> None:
        """An update only counts conflicts and problems, so ask when they may have changed."""
        accounts = self.view.accounts.values()
        conflicts = [(a.conflicts_waiting, a.conflicts_settled) for a in accounts]
        lacking = sum(account.not_copied for account in accounts if account.two_way)
        any_conflict = any(map(any, conflicts))
        if not (any_conflict or lacking):
            self.view.conflicts, self.view.unsent, self._asked_at = [], Counter(), None
            return

        def fetch(client: Client) -> tuple[list[Conflict], Counter[tuple[str, ...]]]:
            return client.conflicts(), services.unsent(client.problems() if lacking else [])

        def take(found: tuple[list[Conflict], Counter[tuple[str, ...]]]) -> None:
            self._asking, (self.view.conflicts, self.view.unsent) = False, found
            self._follow_two_way()
            self.changed.emit()

        def give_up(_: Fault) -> None:
            self._asking, self._asked_at = False, None

        stage = conflicts, lacking, self.view.history[:1]
        if not self._asking and stage != self._asked_at:
            self._asking, self._asked_at = True, stage
            self.ask(fetch, take, give_up)

    def _lose(self, fault: Fault | None) -> None:
        if self.view.connected or fault != self.view.engine_fault:
            self.view.disconnect(fault)
            self.changed.emit()
