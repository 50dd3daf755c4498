"""Checks the rules of `core.locks` in every thread. The product itself pays nothing for it."""

import sys
import threading
import traceback

from desktopsync.core.locks import Lock, Rank
from desktopsync.state.journal import Journal

_SLOW_EVENTS = {
    *("import", "open", "os.listdir", "os.scandir", "os.mkdir", "os.remove", "os.rename"),
    *("socket.connect", "socket.getaddrinfo", "subprocess.Popen", "time.sleep"),
}
_violations = []


class _Held(threading.local):
    def __init__(self):
        self.locks = []


_held = _Held()


def take_violations():
    taken, _violations[:] = list(_violations), []
    return taken


def _violated(rule):
    """It is noted, not raised: the threads of the engine would catch it."""
    held, _held.locks = _held.locks, []  # printing the stack opens files
    _violations.append(f"{rule}\n{''.join(traceback.format_stack(limit=14)[:-1])}")
    _held.locks = held


def _check_slow(what):
    if slowed := [lock.rank.name for lock in _held.locks if lock.rank > Rank.SETTINGS]:
        _violated(f"{what} under the lock {slowed[-1]}")


def _audit(event, args):
    if event in _SLOW_EVENTS:
        _check_slow(f"{event} {args[0]}")


def _slow(method):
    def checked(*args):
        _check_slow(method.__qualname__)
        return method(*args)

    return checked


def install():
    enter, leave, wait = Lock.__enter__, Lock.__exit__, Lock.wait

    def checked_enter(lock):
        held = _held.locks
        if lock not in held and any(other.rank >= lock.rank for other in held):
            _violated(f"{lock.rank.name} taken under {[other.rank.name for other in held]}")
        # The engine's lock is free while connections close, so that need never wait for a pool.
        if lock.rank is Rank.POOL and any(other.rank is Rank.ENGINE for other in held):
            _violated("a connection pool used under the lock ENGINE")
        enter(lock)
        held.append(lock)
        return True

    def checked_exit(lock, *error):
        _held.locks.pop()
        leave(lock, *error)

    def checked_wait(lock, timeout=None):
        if any(other is not lock and other.rank > Rank.SETTINGS for other in _held.locks):
            _violated(f"a wait on {lock.rank.name} under another lock")
        return wait(lock, timeout)

    Lock.__enter__, Lock.__exit__, Lock.wait = checked_enter, checked_exit, checked_wait
    for name in ("_commit", "_maintain", "history"):
        setattr(Journal, name, _slow(getattr(Journal, name)))
    sys.addaudithook(_audit)
