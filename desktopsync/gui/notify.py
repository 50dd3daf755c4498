"""Desktop notifications: one per cause, replaced in place and closed once it is mended."""

import html
import queue
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from desktopsync.core import words
from desktopsync.core.status import Conflict, Errand, TaskStatus
from desktopsync.gui.theme import icon_file
from desktopsync.gui.view import View
from desktopsync.ipc import errands, services, two_way

_TIMEOUT_S = 5
_ANSWER_TAKES_S = 60
_LONG_ERRAND_S = 20


class Notifier:
    def __init__(self, show_message: Callable[[str, str], None]) -> None:
        """`show_message` is the tray's, for systems other than Linux."""
        self._show_message = show_message
        self._told: dict[str, dict[str, str]] = {}
        self._named: dict[str, str] = {}
        """Whom each cause's notification speaks of."""
        self._conflicts: set[tuple[str, str, float | None]] = set()
        """Those that were told of. One that waits is the same whatever its id."""
        self._waited: dict[tuple[str, str], float] = {}
        self._errands: dict[tuple[str, Errand], float] = {}
        """When each that is under way was asked for. It has a task for each service."""
        self._bus = _Bus() if sys.platform == "linux" else None

    def follow(self, view: View) -> None:
        """Tell of each failure once, when it appears, spreads or is left to another account."""
        causes = _causes(view)
        for cause, name in list(self._named.items()):
            if name not in causes.get(cause, ()):
                del self._named[cause]
                if self._bus:
                    self._bus.outbox.put(partial(self._bus.close, cause))
        for cause, details in causes.items():
            told = self._told.get(cause, ()) if cause in self._named else ()
            if news := [name for name in details if name not in told]:
                self._named[cause] = news[0]
                self._show(cause, _title(cause, len(details)), details[news[0]], "error")
        self._told = causes
        self._follow_conflicts(view)
        if view.connected:
            self._follow_errands(view)

    def _follow_errands(self, view: View) -> None:
        running = {(t.account, t.errand): t.queued_at for t in view.queue.values() if t.errand}
        for key in self._errands.keys() - running.keys():
            alike = [task for task in view.history if (task.account, task.errand) == key]
            self._tell_of_errand([t for t in alike if (t.finished_at or 0) >= self._errands[key]])
        self._errands = {key: self._errands.get(key, at) for key, at in running.items()}

    def _tell_of_errand(self, tasks: list[TaskStatus]) -> None:
        long = any((t.finished_at or 0) - t.queued_at >= _LONG_ERRAND_S for t in tasks)
        if long and any(task.report or task.error for task in tasks):
            work, name, well = words.work(tasks[0]), tasks[0].account, errands.went_well(tasks)
            title = f"{work.capitalize()} {'finished' if well else 'needs a look'}"
            detail = f"{name}: {errands.outcome(tasks)} See History in the window."
            self._show(f"{work} {name}", title, detail, "synced" if well else "attention")

    def _follow_conflicts(self, view: View) -> None:
        counted = any(a.conflicts_waiting or a.conflicts_settled for a in view.accounts.values())
        if not view.connected or (counted and not view.conflicts):
            return  # they are not known yet
        told = self._conflicts
        now = {(c.account, c.path, c.settled_at): c for c in view.conflicts}
        self._waited |= {(name, path): time.time() for name, path, at in told if at is None}
        news = [c for key, c in now.items() if key not in told and not self._was_answered(c)]
        self._conflicts, waiting = set(now), sum(bool(c.choices) for c in view.conflicts)
        if asking := [conflict for conflict in news if conflict.choices]:
            title = two_way.waiting(waiting).removesuffix(".")
            self._show("waiting", title, _detail(asking[0]), "attention")
        elif self._bus and not waiting and any(at is None for _, _, at in told):
            self._bus.outbox.put(partial(self._bus.close, "waiting"))
        if settled := [conflict for conflict in news if not conflict.choices]:
            title = f"{words.count(len(settled), 'conflict')} settled"
            self._show("settled", title, _detail(settled[0]), "attention")

    def _was_answered(self, conflict: Conflict) -> bool:
        """If so, the person knows how it was settled."""
        waited_until = self._waited.get((conflict.account, conflict.path), 0)
        return 0 < (conflict.settled_at or 0) < waited_until + _ANSWER_TAKES_S

    def _show(self, cause: str, title: str, detail: str, look: str) -> None:
        if self._bus:
            self._bus.outbox.put(partial(self._bus.show, cause, title, detail, look))
        else:
            self._show_message(title, detail)


def _detail(conflict: Conflict) -> str:
    return f"{conflict.account}: {conflict.message} See Problems in the window."


def _causes(view: View) -> dict[str, dict[str, str]]:
    """For each cause, what it affects and what to say of each."""
    causes: defaultdict[str, dict[str, str]] = defaultdict(dict)
    if view.engine_fault:
        causes["engine"][view.engine_fault.message] = str(view.engine_fault)
    if fault := view.overview.config_error:
        causes["config" if services.is_mistake(fault) else "webhook"][""] = str(fault)
    for name, account in view.accounts.items():
        for title, refusal in services.unavailable(account):
            causes["services"][f"{name}\n{title}"] = f"{name}: {refusal}"
        if (fault := account.error) and not services.is_off(fault):
            causes[fault.kind][name] = f"{name}: {fault.message} {fault.remedy}".strip()
        if account.not_copied and (not account.two_way or (name,) in view.unsent):
            lacking = services.lacking(account.not_copied, view.unsent[name,])
            causes["items"][name] = f"{name}: {lacking}. See Problems in the window."
    return causes


def _title(cause: str, affected: int) -> str:
    return {
        "engine": "Syncing has stopped",
        "config": "The settings file has a mistake",
        "webhook": "Webhooks are not being received",
        "services": f"{words.count(affected, 'service')} cannot sync",
        "items": "Some items were not synced",
    }.get(cause, f"{words.count(affected, 'account')} cannot sync")


class _Bus:
    """Qt's own call is lost with no tray and is a balloon with XEmbed, so ask the desktop."""

    def __init__(self) -> None:
        self.outbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._ids: dict[str, int] = {}
        threading.Thread(target=self._run, name="notifier", daemon=True).start()

    def show(self, cause: str, title: str, detail: str, look: str) -> None:
        body = html.escape(detail.replace("\0", ""), quote=False)
        icon, replaces = str(icon_file(f"state-{look}")), self._ids.get(cause, 0)
        arguments: tuple[object, ...] = "DesktopSync", replaces, icon, title, body, [], {}, -1
        [self._ids[cause]] = _call("Notify", "susssasa{sv}i", arguments)

    def close(self, cause: str) -> None:
        if shown := self._ids.pop(cause, None):
            _call("CloseNotification", "u", (shown,))

    def _run(self) -> None:
        while True:
            job = self.outbox.get()
            from jeepney import DBusErrorResponse

            # No bus or no service: the icon and the window still show the failure.
            with suppress(OSError, KeyError, RuntimeError, ValueError, DBusErrorResponse):
                job()


def _call(method: str, signature: str, arguments: tuple[object, ...]) -> Any:
    from jeepney import DBusAddress, new_method_call
    from jeepney.io.blocking import open_dbus_connection
    from jeepney.wrappers import unwrap_msg

    name = "org.freedesktop.Notifications"
    service = DBusAddress("/org/freedesktop/Notifications", name, name)
    with open_dbus_connection() as bus:
        message = new_method_call(service, method, signature, arguments)
        return unwrap_msg(bus.send_and_get_reply(message, timeout=_TIMEOUT_S))
