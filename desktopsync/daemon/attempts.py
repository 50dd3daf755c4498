"""Sign-ins that have begun. Each can be cancelled up to the moment at which it is saved."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from desktopsync.core.errors import EngineGone, Interrupted, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.status import AccountStatus, SignIn

_KEPT_S = 3600


class Browser(Protocol):
    url: str
    if_blocked: tuple[str, ...]
    for_admin: tuple[str, ...]

    def cancel(self) -> None: ...


class Attempt:
    def __init__(self) -> None:
        self.begun_at = time.monotonic()
        self._lock = threading.Lock()
        self._stops: list[Callable[[], None]] = []
        self._ending: SyncError | None = None
        self._saved = False

    def check(self) -> None:
        if self._ending:
            raise self._ending

    def on_cancel(self, stop: Callable[[], None]) -> None:
        self._stops.append(stop)
        self.check()

    def cancel(self, why: SyncError) -> bool:
        """False if it came too late."""
        with self._lock:
            if self._saved:
                return False
            self._ending = self._ending or why
        for stop in self._stops:
            stop()
        return True

    @contextmanager
    def saving(self) -> Iterator[None]:
        with self._lock:
            self.check()
            yield
            self._saved = True

    def release(self) -> None:
        """Let go of what it worked with, which holds secrets."""
        self._stops = []


Finish = Callable[[Attempt, str | None], AccountStatus]
"""The work of a sign-in. It is given the typed password, if any."""


class Attempts:
    def __init__(self) -> None:
        self._all: dict[str, Attempt] = {}
        self._unfinished: dict[str, Finish] = {}
        self._closed = False

    def begin(self, finish: Finish, browser: Browser | None, password_for: str = "") -> SignIn:
        for id, old in self._all.copy().items():
            if time.monotonic() - old.begun_at > _KEPT_S:
                self._all.pop(id, None)
                self._unfinished.pop(id, None)
        id = secrets.token_hex(8)
        attempt = Attempt()
        if browser:
            attempt.on_cancel(browser.cancel)
        self._all[id] = attempt
        self._unfinished[id] = finish
        if self._closed:
            self.close()
        attempt.check()
        if browser:
            return SignIn(id, browser.url, "", browser.if_blocked, browser.for_admin)
        return SignIn(id, "", password_for)

    def finish_sign_in(self, id: str, password: str | None) -> AccountStatus:
        attempt = self._all.get(id)
        finish = self._unfinished.pop(id, None)
        if not (attempt and finish):  # another engine may have begun it
            raise EngineGone(msg("This sign-in is over."), remedy=msg("Start it again."))
        try:
            attempt.check()
            return finish(attempt, password)
        except SyncError:
            attempt.check()  # the failure may be the cancel's own doing
            raise
        finally:
            attempt.release()

    def cancel_sign_in(self, id: str) -> bool:
        attempt = self._all.get(id)
        return not attempt or attempt.cancel(Interrupted(msg("The sign-in was cancelled.")))

    def close(self) -> None:
        self._closed = True
        why = EngineGone(
            msg("The sync engine stopped during the sign-in."), remedy=msg("Start it again.")
        )
        for attempt in self._all.copy().values():
            attempt.cancel(why)
