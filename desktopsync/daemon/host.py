"""Picks the one engine of a profile. The engine's own code loads only where it is to run."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from desktopsync.auth.vault import Vault
from desktopsync.config.logs import logging_to
from desktopsync.config.profile import Profile
from desktopsync.core import memory
from desktopsync.core.clock import Clock
from desktopsync.core.errors import EngineGone, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.status import Overview
from desktopsync.ipc.client import Client

_ANSWER_WITHIN_S = 60
_AT_WORK_S = 0.05
"""Processor time in one second."""


class ProfileBusy(SyncError):
    """Another engine holds the profile's lock."""


class Host:
    """Runs the engine of `profile` for the length of a `with` block."""

    def __init__(
        self,
        profile: Profile,
        *,
        vault: Vault | None = None,
        clock: Clock | None = None,
        scheduling: bool = True,
        metrics_port: int | None = None,
        logs_tasks: bool = False,
    ) -> None:
        self._profile, self._vault, self._scheduling = profile, vault, scheduling
        self._clock, self._metrics_port = clock or Clock(), metrics_port
        self._logs_tasks = logs_tasks
        self._stopped, self._running = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        from desktopsync.daemon.live_config import LiveConfig
        from desktopsync.daemon.service import serve

        with ExitStack() as stack:
            stack.enter_context(_locked(self._profile))
            stack.enter_context(logging_to(self._profile, "engine"))
            self._config = LiveConfig(self._profile.config_file)
            self.engine = stack.enter_context(
                serve(
                    self._profile,
                    self._config,
                    self._vault,
                    self._clock,
                    self._scheduling,
                    self.stop,
                    self._metrics_port,
                    self._logs_tasks,
                )
            )
            self._stack = stack.pop_all()
        self._running.set()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.clear()
        self._stack.close()

    def wait(self, timeout_s: float = 3600) -> bool:
        """Whether it has been asked to stop."""
        return self._stopped.wait(timeout_s)

    def stop(self) -> None:
        self._stopped.set()

    def reload(self) -> None:
        """Read the settings again, even if their file looks unchanged. Waits for the start."""
        self._running.wait()
        self._config.reload()


@contextmanager
def connect(profile: Profile | None = None, *, templates: bool = False) -> Iterator[Client]:
    """A client of the running engine. If there is none, one runs until the block ends.

    Such an inline engine does only what it is asked. `templates` is as for `Client`.
    """
    client = Client(profile, templates=templates)
    deadline = time.monotonic() + _ANSWER_WITHIN_S
    with ExitStack() as stack:
        while not _overview(client):
            try:
                stack.enter_context(Host(client.profile, scheduling=False))
                break
            except ProfileBusy:  # it is just starting, or just stopping
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        yield client


def run_daemon(profile: Profile, *, tied: bool = False, metrics_port: int | None = None) -> None:
    """Run the engine until a signal or a client stops it. Waits for an inline engine to end.

    A `tied` one also stops at the end of its standard input, which comes however its parent dies.
    """
    from desktopsync.daemon import server_log, signals

    host = Host(profile, metrics_port=metrics_port, logs_tasks=not tied)
    signals.answer(host.stop, host.reload)
    if tied:
        if sys.platform != "win32":
            os.nice(10)  # or on few cores a first download makes the window stutter
        threading.Thread(target=_stop_with_input, args=(host,), name="tie", daemon=True).start()
    with ExitStack() as stack:
        stack.callback(signals.ignore)
        if _take_over(host, profile, stack):
            with server_log.running(profile):
                _wait_for_stop(host)
    server_log.log_stop()


def _take_over(host: Host, profile: Profile, stack: ExitStack) -> bool:
    """False if it is stopped before it gets the profile."""
    pause_s = 0.0
    while not host.wait(pause_s):
        try:
            stack.enter_context(host)
            return True
        except ProfileBusy:
            if (overview := _overview(Client(profile))) and overview.scheduling:
                raise
            pause_s = 0.25
    return False


def _wait_for_stop(host: Host) -> None:
    """Wait for the end, and give memory back once after each period of work."""
    used_s, worked = 0.0, False
    while not host.wait(1):  # a signal that another thread took does not end a wait
        if time.process_time() - used_s > _AT_WORK_S:
            worked = True
        elif worked:
            worked = False
            memory.give_back()
        used_s = time.process_time()


def _stop_with_input(host: Host) -> None:
    with suppress(OSError):
        while os.read(0, 4096):  # not sys.stdin, whose lock would be held at exit
            pass
    host.stop()


def _overview(client: Client) -> Overview | None:
    try:
        return client.overview()
    except EngineGone:
        return None


@contextmanager
def _locked(profile: Profile) -> Iterator[None]:
    from filelock import FileLock, Timeout

    from desktopsync.mirror.disk import disk_error

    lock = FileLock(profile.data_dir / "engine.lock", timeout=0, mode=0o600, thread_local=False)
    try:
        profile.create()
        lock.acquire()
    except Timeout:
        raise ProfileBusy(
            msg("DesktopSync is already running for this profile."),
            remedy=msg("Use that one, or quit it first."),
        ) from None
    except OSError as error:
        raise disk_error(error, profile.data_dir) from error
    try:
        yield
    finally:
        lock.release()
