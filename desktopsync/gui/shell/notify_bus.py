"""Notifications on Linux. Qt's own are lost with no tray, and are balloons with XEmbed."""

import html
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from jeepney import DBusAddress, DBusErrorResponse, MatchRule, Message, message_bus, new_method_call
from jeepney.io.common import RouterClosed
from jeepney.io.threading import DBusRouter, open_dbus_connection
from jeepney.wrappers import unwrap_msg

from desktopsync.config.profile import RESOURCES
from desktopsync.text.language import tr

_NAME = "org.freedesktop.Notifications"
_SERVICE = DBusAddress("/org/freedesktop/Notifications", _NAME, _NAME)
_TIMEOUT_S = 5


class Bus:
    def __init__(self, clicked: Callable[[str], object]) -> None:
        """`clicked` is given the cause, on a thread of this object."""
        self._clicked = clicked
        self._inbox: queue.Queue[Callable[[], None] | Message] = queue.Queue()
        self._ids: dict[str, int] = {}
        threading.Thread(target=self._run, name="notifier", daemon=True).start()

    def show(self, cause: str, title: str, detail: str, look: str) -> None:
        self._inbox.put(partial(self._show, cause, title, detail, look))

    def close(self, cause: str) -> None:
        self._inbox.put(partial(self._close, cause))

    def _show(self, cause: str, title: str, detail: str, look: str) -> None:
        body = html.escape(detail.replace("\0", ""), quote=False)
        icon, replaces = str(RESOURCES / "icons" / f"state-{look}.svg"), self._ids.get(cause, 0)
        actions, hints = ["default", tr("Show")], {"desktop-entry": ("s", "desktopsync")}
        arguments = "DesktopSync", replaces, icon, title, body, actions, hints, -1
        [self._ids[cause]] = self._call("Notify", "susssasa{sv}i", arguments)

    def _close(self, cause: str) -> None:
        if shown := self._ids.pop(cause, None):
            self._call("CloseNotification", "u", (shown,))

    def _run(self) -> None:
        # No bus or no service: the icon and the window still show the failure.
        absent = OSError, KeyError, RuntimeError, ValueError, DBusErrorResponse, RouterClosed
        while True:
            job = self._inbox.get()
            if isinstance(job, Message):
                for cause, shown in self._ids.items():
                    if job.body[:1] == (shown,):
                        self._clicked(cause)
            else:
                with suppress(*absent):
                    job()

    @cached_property
    def _router(self) -> DBusRouter:
        """It stays open: a click is reported only to the connection that sent the notification."""
        router = DBusRouter(open_dbus_connection())
        clicks = MatchRule(type="signal", interface=_NAME, member="ActionInvoked")
        router.filter(clicks, queue=self._inbox)
        router.send(message_bus.AddMatch(clicks))
        return router

    def _call(self, method: str, signature: str, arguments: tuple[object, ...]) -> Any:
        message = new_method_call(_SERVICE, method, signature, arguments)
        return unwrap_msg(self._router.send_and_get_reply(message, timeout=_TIMEOUT_S))
