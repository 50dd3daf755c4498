"""The process under test."""

import contextlib
import signal
import subprocess
import sys
import threading
import time

import psutil

from desktopsync.core.errors import EngineGone
from desktopsync.ipc.client import Client
from tests.bench.harness import environment

# A contact whose creation went unanswered waits ten minutes for Google's lists to catch up.
# No setting shortens that, and the simulator's lists are never behind.
_PROGRAM = """
from desktopsync.connectors.google.contacts import book
book.LAG_S = 3
import runpy
runpy.run_module("desktopsync", run_name="__main__")
"""


class Daemon:
    def __init__(self, profile, output):
        self.client, self._profile, self._output = Client(profile), profile, output
        self.deaths = 0
        """Those that nobody asked for."""
        self._process, self._killed, self._lock = None, False, threading.Lock()

    def keep_running(self):
        """As a service manager would."""
        with self._lock:
            if self._process and self._process.poll() is None:
                return
            self.deaths += bool(self._process) and not self._killed
            self._killed = False
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, "daemon"],
                env=environment(self._profile),
                stdout=self._output,
                stderr=self._output,
            )

    def kill(self):
        with self._lock:
            self._killed = True
            self._process.kill()
            self._process.wait()

    def accounts(self):
        """None while it does not answer."""
        with contextlib.suppress(EngineGone):
            return self.client.accounts()

    @contextlib.contextmanager
    def frozen(self):
        """At whatever it was doing. Reading a file and saving it then count as one step."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            with contextlib.suppress(psutil.NoSuchProcess):
                process = psutil.Process(self._process.pid)
                while process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                    time.sleep(0.001)
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def usage(self):
        process = psutil.Process(self._process.pid)
        return {
            "memory": process.memory_info().rss / 1e6,
            "threads": process.num_threads(),
            "handles": process.num_fds(),
        }
