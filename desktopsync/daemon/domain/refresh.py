"""Keeps each domain's roster up to date. Any number of processes may, at once."""

import hashlib
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from desktopsync.auth.secret import Secret
from desktopsync.auth.vault import Vault
from desktopsync.core.accounts import Domain
from desktopsync.core.clock import Clock
from desktopsync.core.errors import (
    KeyringUnavailable,
    SyncError,
    Throttled,
    Transient,
    UsersUnknown,
)
from desktopsync.core.messages import msg
from desktopsync.core.status import Fault
from desktopsync.daemon import roster
from desktopsync.daemon.domain.listing import listed, users_file
from desktopsync.daemon.live_config import LiveConfig, stamp_of
from desktopsync.mirror.places import unmounted
from desktopsync.net.quota import Governor

log = logging.getLogger(__name__)

_TICK_S = 1.0
_AFTER_FAILURE_S = 60
_PASSING_FAILURES = 2


class _Attempt(Struct, frozen=True):
    """The last one. It has a file of its own, as a change of the roster makes everyone reload."""

    at: float = 0
    of: str = ""
    failures: int = 0


class _UnsavedQuota:
    """A store for the Directory's quota, which is over in a minute."""

    def load(self, key: str) -> bytes | None:
        return None

    def save(self, key: str, value: bytes) -> None:
        pass


@contextmanager
def refreshing_users(
    config: LiveConfig, vault: Vault, clock: Clock | None = None
) -> Iterator[None]:
    """Lists each domain's users when that is due. `config.refresh()` shows what was found."""
    stopped = threading.Event()
    governor = Governor(config, _UnsavedQuota(), clock or Clock())

    def run() -> None:
        while not stopped.is_set():
            try:
                _refresh_all(config, vault, governor, forced=False)
            except Exception:
                log.exception("Listing a domain's users hit a bug")
                stopped.wait(_AFTER_FAILURE_S)
            stopped.wait(_TICK_S)

    thread = threading.Thread(target=run, name="domains", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join(_TICK_S)  # a listing that is cut off has changed nothing


def refresh_now(config: LiveConfig, vault: Vault, clock: Clock | None = None) -> None:
    """Due or not. What went wrong is in `config.domain_faults()` afterwards."""
    _refresh_all(config, vault, Governor(config, _UnsavedQuota(), clock or Clock()), forced=True)
    config.refresh()


def _refresh_all(config: LiveConfig, vault: Vault, governor: Governor, *, forced: bool) -> None:
    for name, domain in config().domains.items():
        path = roster.roster_file(name, domain)
        now = governor.clock.now()
        if not domain.enabled or not (forced or _is_due(path, domain, now)):
            continue
        # It has had a roster: `add` makes one as it gives the id.
        if not roster.is_present(path) and (domain.id or config.users_of(name)):
            continue
        if not roster.is_present(path) and unmounted(path.parents[1]):
            continue
        try:
            with roster.locked(path) if forced else roster.locked(path, 0):
                if forced or _is_due(path, domain, now):
                    _refresh(name, domain, vault, governor, forced=forced)
            config.note_fault(name, None)
        except roster.Busy:
            pass
        except SyncError as error:
            config.note_fault(name, Fault(UsersUnknown.__name__, error.message, error.remedy))


def _refresh(name: str, domain: Domain, vault: Vault, governor: Governor, *, forced: bool) -> None:
    path = roster.roster_file(name, domain)
    attempt = _Attempt(governor.clock.now(), _digest(domain))
    saved = roster.read(path)
    new = old = saved or roster.Roster()
    try:
        people = listed(name, domain, Secret(vault, domain.id or name, name), governor)
        new = roster.Roster(roster.updated(old.members, people, path.parents[1]))
    except SyncError as error:
        attempt = _Attempt(attempt.at, attempt.of, _last(path).failures + 1)
        message = msg(
            "The users of {name} cannot be listed, so nobody is added or dropped.", name=name
        )
        kind = KeyringUnavailable if isinstance(error, KeyringUnavailable) else UsersUnknown
        fault = Fault(
            kind.__name__,
            msg("{message} {message2}", message=message, message2=error.message),
            error.remedy,
        )
        log.warning("%s", fault)
        passing = isinstance(error, Transient | Throttled) and attempt.failures <= _PASSING_FAILURES
        if forced or not passing:
            new = roster.Roster(old.members, fault)
    if new != saved:
        roster.write(path, new)
    roster.write(path.with_name("look.json"), attempt)


def _is_due(path: Path, domain: Domain, now: float) -> bool:
    last = _last(path)
    wait_s = min(domain.interval_s, _AFTER_FAILURE_S) if last.failures else domain.interval_s
    return abs(now - last.at) >= wait_s or last.of != _digest(domain) or not path.exists()


def _last(path: Path) -> _Attempt:
    with suppress(OSError, ValueError):
        return msgspec.json.decode(path.with_name("look.json").read_bytes(), type=_Attempt)
    return _Attempt()


def _digest(domain: Domain) -> str:
    """Of all that says who the users are. Inodes differ from one machine to the next."""
    stamp = stamp_of(path)[::2] if (path := users_file(domain)) else ()
    return hashlib.sha256(msgspec.json.encode([domain, stamp])).hexdigest()
