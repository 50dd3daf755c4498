"""The checks that need the engine: the settings, the keyring, and each folder and login."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from desktopsync.core import registry
from desktopsync.core.errors import DiskError, KeyringUnavailable, SyncError, Throttled
from desktopsync.core.messages import msg, sentences
from desktopsync.core.status import Check, Fault
from desktopsync.daemon.accounts.manager import AccountManager, uses_keyring
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.engine import Engine
from desktopsync.mirror.disk import disk_error
from desktopsync.text import sign_in, words

_LEAST_FREE_BYTES = 100_000_000


class Checkup:
    """Each check gives a note or none, or raises its fault. None changes a copy or a service."""

    def __init__(self, engine: Engine, config: LiveConfig) -> None:
        self._engine = engine
        self._config = config
        self._manager = AccountManager(engine, config)

    def check_up(self) -> list[Check]:
        with self._engine.state.lock:
            accounts = [a for a in self._engine.state.accounts.values() if a.config.enabled]
        checks = [
            _checked("config", "", self._config.require_sound),
            _checked("keyring", "", partial(self._keyring, accounts)),
        ]
        with ThreadPoolExecutor(self._config().sync.max_parallel) as pool:
            return checks + [check for some in pool.map(self._account, accounts) for check in some]

    def _account(self, account: LiveAccount) -> list[Check]:
        expected = account.config.id or self._engine.dependencies.places.expects_copy(account.path)
        claimed = self._engine.record_of(account).claimed or bool(expected and not account.domain)
        now = self._engine.dependencies.clock.now()
        ending = sign_in.login_end(self._manager.status(account.name), now)
        return [
            _checked("folder", account.name, partial(_folder, account, claimed)),
            *([Check("login", account.name, note=str(ending))] if ending else ()),
            *(
                _checked(
                    msg("{service} login", service=service),
                    account.name,
                    partial(self._login, account, service),
                )
                for service in account.config.services
                if not account.config.is_archive
            ),
        ]

    def _keyring(self, accounts: list[LiveAccount]) -> str | None:
        try:
            self._engine.dependencies.vault.get(secrets.token_hex(6))  # a known one may be cached
        except KeyringUnavailable as error:
            if any(uses_keyring(a.config) and not a.config.is_archive for a in accounts):
                raise
            return sentences(msg("No account needs it yet."), str(error))
        return None

    def _login(self, account: LiveAccount, service: str) -> str | None:
        config = account.config
        spec = registry.service(service)
        if spec.single_login and service in account.running:
            return msg(
                "Not tried: a sync is running, and {title} allows one login at a time.",
                title=spec.title,
            )
        if config.no_login_check:
            if fault := self._engine.record_of(account).sources[service].error:
                raise fault.as_error()
            return config.no_login_check
        with closing(self._manager.connect(config, account.secret, service)) as source:
            try:
                collections = source.collections()
                if gaps := source.gaps:
                    return sentences(
                        *(msg("{name}: {error}", name=gap.name, error=gap.error) for gap in gaps)
                    )
                if collections and not spec.lists_online:
                    source.changes(collections[0], None)
            except Throttled as error:
                return msg("Not tried: {error}", error=error)
        return None


def _checked(area: str, account: str, check: Callable[[], str | None]) -> Check:
    try:
        return Check(area, account, note=check() or "")
    except SyncError as error:
        return Check(area, account, fault=Fault.of(error))


def _folder(account: LiveAccount, claimed: bool) -> str | None:
    folder = account.folder
    try:
        if not claimed:
            folder.check_free()
            _check_room(next(p for p in (folder.root, *folder.root.parents) if p.exists()))
            return msg("The first sync sets it up.")
        folder.marker()
        if account.config.is_archive and not os.access(folder.root, os.W_OK):
            return msg("It is read-only, so nothing can be imported into it.")
        _check_room(folder.private if folder.private.is_dir() else folder.root)
        if not os.access(folder.root, os.W_OK):
            raise PermissionError("it is read-only")
        if os.name == "posix" and folder.root.stat().st_mode & 0o077:
            return msg(
                "Other users may look into {root}. To stop that, give it mode 700.",
                root=folder.root,
            )
    except OSError as error:
        raise disk_error(error, folder.root) from error
    return None


def _check_room(directory: Path) -> None:
    tempfile.TemporaryFile(dir=directory).close()
    if (free := shutil.disk_usage(directory).free) < _LEAST_FREE_BYTES:
        raise DiskError(
            msg(
                "The disk that holds {directory} has only {free} left.",
                directory=directory,
                free=words.size(free),
            ),
            remedy=msg("Free some space."),
        )
