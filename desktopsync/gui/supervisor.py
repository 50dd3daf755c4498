"""The engine's process, when this app has to start one."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from desktopsync.core.messages import term
from desktopsync.core.status import Fault
from desktopsync.text.language import tr

_FIRST_DELAY_S, _MAX_DELAY_S = 0.5, 60.0
_STOP_S = 15
_NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # Windows would open one
_MAX_MESSAGE_BYTES = 2_000


class Supervisor:
    """For one thread at a time."""

    def __init__(self, command: Sequence[str], config_file: Path) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._command = command
        self._config_file = config_file
        self._stderr: IO[bytes]
        self._fault: Fault | None = None
        self._delay_s = 0.0
        self._started_at = self._due_at = 0.0
        self._config_time: int | None = None

    def tend(self) -> Fault | None:
        """Call while no engine answers. Starts one when due, and says why the last one ended."""
        if fault := self._reap():
            self._back_off(fault)
        edited = self._config_time != self._read_config_time()
        if self.process is None and (edited or time.monotonic() >= self._due_at):
            self._start()
        return self._fault

    def answered(self) -> None:
        """Call while an engine answers. Ours may have ended because another was quicker."""
        self._reap()
        self._fault = None

    def stop(self) -> None:
        if self.process:
            self._untie()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(_STOP_S)
            self.process.kill()
            self.process.wait()
            self._reap()

    def _start(self) -> None:
        self._started_at, self._config_time = time.monotonic(), self._read_config_time()
        try:
            # A file, because a pipe that nobody reads would in time block the engine.
            self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
            self.process = subprocess.Popen(
                # It must not outlive the app: after a logout it would hold a dead session's bus.
                [*self._command, "--tied"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._stderr,
                creationflags=_NO_CONSOLE,
                # A desktop's OTEL_ variables are meant for other programs.
                env=os.environ | {"OTEL_SDK_DISABLED": "true"},
            )
        except OSError as error:
            message = tr(
                "The sync engine could not be started: {reason}.", reason=term(error.strerror)
            )
            self._back_off(Fault("EngineGone", message, tr("Install DesktopSync again.")))

    def _untie(self) -> None:
        if self.process and self.process.stdin:
            self.process.stdin.close()

    def _reap(self) -> Fault | None:
        if self.process is None or (status := self.process.poll()) is None:
            return None
        self._untie()
        self.process = None
        with self._stderr as stderr:
            stderr.seek(max(0, stderr.seek(0, 2) - _MAX_MESSAGE_BYTES))
            said = stderr.read().decode(errors="replace").strip()
        if status > 0 and said:
            return Fault("EngineGone", said)
        return Fault("EngineGone", tr("The sync engine stopped."), tr("It is being started again."))

    def _back_off(self, fault: Fault) -> None:
        now = time.monotonic()
        if now - self._started_at > _MAX_DELAY_S:
            self._delay_s = 0
        self._delay_s = min(_MAX_DELAY_S, max(_FIRST_DELAY_S, 2 * self._delay_s))
        self._fault, self._due_at = fault, now + self._delay_s

    def _read_config_time(self) -> int | None:
        try:
            return self._config_file.stat().st_mtime_ns
        except OSError:
            return None
