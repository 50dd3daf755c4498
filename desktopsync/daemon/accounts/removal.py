"""Removing accounts and domains, and erasing their copies.

An entry leaves config.yaml last, so that an erase that was cut short can be asked for again.
"""

import secrets
from collections.abc import Callable
from pathlib import Path

from desktopsync.core.errors import BadInput, CopyMissing, SyncError
from desktopsync.core.messages import msg
from desktopsync.daemon.accounts.manager import ERASED, AccountManager, on_disk, uses_keyring
from desktopsync.daemon.accounts.moving import MOVES, clear_moves, leftovers
from desktopsync.daemon.indexer import Indexer
from desktopsync.daemon.live_config import LiveConfig, refuse_domain_user
from desktopsync.engine.account import LiveAccount, domain_missing, folder_path
from desktopsync.engine.engine import Engine
from desktopsync.ipc.copies import Leftovers
from desktopsync.jobs import erase as erasing


class Removal:
    def __init__(
        self, manager: AccountManager, engine: Engine, config: LiveConfig, indexer: Indexer
    ) -> None:
        self._manager = manager
        self._engine = engine
        self._config = config
        self._indexer = indexer
        self._dependencies = engine.dependencies

    def remove(self, name: str, erase: bool) -> Leftovers | None:
        live = self._manager.account(name)
        self._config.require_sound()
        refuse_domain_user(live.name, live.config)
        entry = "accounts", live.name
        if erase:
            self._check_erasable(live.id, [live])
        self._manager.check_keyring(live.config)
        elsewhere = clear_moves(self._manager, live, erasing=True) if erase else []
        if erase:
            self._erase(entry, live.id, [live], live.config.enabled)
        self._forget(entry, live.id, [live], erase, lambda: _forget_secret(live))
        return self._left_in(live.path, *elsewhere) if erase else None

    def remove_domain(self, name: str, erase: bool) -> Leftovers | None:
        from desktopsync.daemon import roster

        if not (found := self._config().domain_called(name)):
            raise BadInput(
                msg("There is no domain called {name!r}.", name=name),
                remedy=msg("Look in config.yaml."),
            )
        self._config.require_sound()
        domain, entry, vault = (
            self._config().domains[found],
            ("domains", found),
            self._dependencies.vault,
        )
        id = domain.id or found
        root = folder_path(found, domain)
        path = roster.roster_file(found, domain)
        users = [self._manager.account(user) for user in self._config.users_of(found)]
        copied = [user for user in users if user.record.claimed or user.path.exists()]

        def forget_key() -> None:
            if not domain.key_command:
                vault.delete(id)

        if erase:
            if roster.read(path) is None and not self._was_erased(id):
                raise _nothing_erased(domain_missing(found, root))
            self._check_erasable(id, copied)
        if not domain.key_command:
            vault.get(secrets.token_hex(6))  # a locked keyring stops it here
        if erase:
            self._erase(entry, id, copied, domain.enabled)
            roster.erase(path)
        self._forget(entry, id, users, erase, forget_key)
        return self._left_in(root) if erase else None

    def _was_erased(self, id: str) -> bool:
        return bool(self._dependencies.journal.get(ERASED, id, bool))

    def _check_erasable(self, id: str, accounts: list[LiveAccount]) -> None:
        for live in accounts:
            with on_disk(live.path):
                try:
                    if not live.folder.is_being_erased():
                        live.folder.marker()
                except SyncError as error:
                    if not (isinstance(error, CopyMissing) and self._was_erased(id)):
                        raise _nothing_erased(error) from None

    def _erase(
        self, entry: tuple[str, str], id: str, accounts: list[LiveAccount], enabled: bool
    ) -> None:
        folders = [self._manager.folder_of(live.name, live.config) for live in accounts]
        self._config.put((*entry, "enabled"), False)  # which stops the workers of a fleet too
        try:
            for live, folder in zip(accounts, folders, strict=True):
                with on_disk(folder.root):
                    if any(folder.private.glob("*.json")) or not self._was_erased(id):
                        erasing.erase(folder, live.config.services)
        except SyncError:
            if enabled and not any(folder.is_being_erased() for folder in folders):
                self._config.put((*entry, "enabled"), None)
            raise
        self._indexer.forget({live.id for live in accounts})
        # Without its marker, an erased copy looks like one whose disk is away.
        self._dependencies.journal.put(ERASED, id, True)
        self._dependencies.journal.flush()
        for folder in folders:
            with on_disk(folder.root):
                erasing.erase_marker(folder)

    def _forget(
        self,
        entry: tuple[str, str],
        id: str,
        accounts: list[LiveAccount],
        erased: bool,
        forget_secret: Callable[[], object],
    ) -> None:
        journal = self._dependencies.journal
        self._config.put(entry, None)
        try:
            for live in accounts:
                self._engine.wait_until_idle(live)
                journal.put("account", live.id, None)
                journal.put(MOVES, live.id, None)
                for service in live.record.sources:
                    journal.put("problems", f"{live.id}/{service}", None)
                if erased:
                    self._engine.erase_history(live)
            journal.put(ERASED, id, None)
        finally:
            forget_secret()

    def _left_in(self, root: Path, *elsewhere: str) -> Leftovers:
        self._dependencies.places.discard(root)
        return leftovers(root, *elsewhere)


def _nothing_erased(cause: SyncError) -> SyncError:
    return SyncError(
        msg("Nothing was erased or removed. {message}", message=cause.message),
        remedy=msg(
            "If its disk is not connected, connect it. Otherwise remove the account and choose to "
            "keep the copy (--keep)."
        ),
    )


def _forget_secret(live: LiveAccount) -> None:
    if uses_keyring(live.config):
        try:
            live.secret.put(None)
        except SyncError as error:
            raise SyncError(
                msg(
                    "{name} is removed, but its login is still in the keyring. {message}",
                    name=live.name,
                    message=error.message,
                ),
                remedy=msg("Delete the DesktopSync entry that ends in {id} there.", id=live.id),
            ) from None
