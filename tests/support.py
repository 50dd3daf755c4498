"""Small parts that many tests share."""

import hashlib
import time

from desktopsync.core.clock import Clock
from desktopsync.core.model import Staged
from desktopsync.core.settings import Settings
from desktopsync.net.quota import Governor
from tests.rig.mailrig import HOST, PASSWORD


class FastClock(Clock):
    """Real time, `speed` times faster, that can also jump ahead."""

    def __init__(self, speed=1.0):
        self.speed = speed
        self._origin, self._started = time.time(), time.monotonic()

    def now(self):
        return self._origin + (time.monotonic() - self._started) * self.speed

    def real_s(self, seconds):
        return seconds / self.speed

    def advance(self, seconds):
        self._origin += seconds


class StepClock(Clock):
    """Moves only when someone waits on it. For one thread."""

    def __init__(self):
        self._now = 1_800_000_000.0

    def now(self):
        return self._now

    def wait(self, event, seconds):
        self.advance(seconds)
        return event.is_set()

    def advance(self, seconds):
        self._now += seconds


class MemoryLedger(dict):
    load = dict.get
    save = dict.__setitem__


class MemorySink(dict):
    """Maps each staged path to its bytes."""

    def stage(self, chunks):
        data = b"".join(bytes(chunk) for chunk in chunks)
        digest = hashlib.sha256(data)
        self[digest.hexdigest()] = data
        return Staged(digest.hexdigest(), len(data), digest.digest())


def make_meter(service, settings=None, clock=None, ledger=None, user="user"):
    settings = settings or Settings()
    ledger = MemoryLedger() if ledger is None else ledger
    return Governor(lambda: settings, ledger, clock or Clock()).meter(service, user=user)


def eventually(check, timeout_s=20):
    """Wait until `check()` is true, and return what it gave."""
    deadline = time.monotonic() + timeout_s
    while not (value := check()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def add_imap(client, name, server, user, **changes):
    """Adds a user of the test Dovecot. Its password needs no keyring."""
    options = {"host": HOST, "port": server.imaps, "ca_file": server.ca_file} | changes
    return client.add_imap(name, user=user, password_command=f"echo {PASSWORD}", **options)


def finished(client, tasks, timeout_s=60):
    """The one task of a request, once it is in the history."""
    (task,) = tasks
    return eventually(
        lambda: next((t for t in client.history() if t.id == task.id), None), timeout_s
    )


def make_folder(source, path):
    ((_, refusal),) = source.make_folders([path])
    if refusal:
        raise refusal
