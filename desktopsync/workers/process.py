"""One worker process, as the pool sees it."""

import os
import subprocess
import sys
from contextlib import suppress

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.workers.wire import Call, receive, send

_NICENESS = 10


class WorkerLost(SyncError):
    """A call took too long or too much memory, or crashed. The message says which."""


class Process:
    def __init__(self, *, background: bool) -> None:
        self.started = False
        self.seconds = self.left_s = 0.0
        self.fate: str = crashed()
        self._usable = True
        # -P: a folder called desktopsync in the working directory is not this program.
        module = ["-P", "-m", "desktopsync.workers.worker"]
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW
            flags |= subprocess.BELOW_NORMAL_PRIORITY_CLASS if background else 0
        try:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    *(["--extract-worker"] if getattr(sys, "frozen", False) else module),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                creationflags=flags,
                process_group=None if flags else 0,  # Ctrl+C is for the parent, and no file's fault
            )
        except OSError as error:
            raise cannot_start() from error
        if sys.platform != "win32" and background:
            with suppress(OSError):  # it is lower already
                os.setpriority(os.PRIO_PROCESS, self._process.pid, _NICENESS)

    def ask(self, call: Call) -> bytes:
        asks, answers = self._process.stdin, self._process.stdout
        assert asks
        assert answers
        try:
            if not self.started:
                receive(answers)
                self.started = True
            self.left_s = self.seconds = call.seconds
            send(asks, call)
            return receive(answers)
        except BaseException:
            self._usable = False
            raise

    def alive(self) -> bool:
        return self._usable and self._process.poll() is None

    def memory(self) -> int:
        import psutil

        try:
            process = psutil.Process(self._process.pid)
            # In a virtual environment on Windows, Python is the child of a launcher.
            family = [process, *(process.children() if sys.platform == "win32" else ())]
            return sum(member.memory_info().rss for member in family)
        except psutil.Error:
            return 0

    def kill(self, fate: str = "") -> None:
        if self._usable:
            self._usable, self.fate = False, fate
        self._process.kill()

    def end(self) -> None:
        with suppress(OSError), self._process:
            self.kill()


def crashed() -> str:
    return msg("Reading it crashed the reader.")


def cannot_start() -> SyncError:
    return SyncError(
        msg("The process that reads files for the search will not start."),
        remedy=msg("Start DesktopSync again. If that does not help, install it again."),
    )
