"""The steps that are the same for every kind of account."""

import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from desktopsync.auth.secret import Secret
from desktopsync.config.file import Several
from desktopsync.connectors.registry import meter_for
from desktopsync.core.accounts import Account, MailAccount, YuqueAccount
from desktopsync.core.errors import BadInput, CopyMissing, SyncError
from desktopsync.core.source import Source
from desktopsync.core.status import AccountStatus
from desktopsync.daemon.attempts import Attempt
from desktopsync.daemon.live_config import LiveConfig, check_apart
from desktopsync.engine import formats
from desktopsync.engine.account import (
    AccountRecord,
    LiveAccount,
    delegation_of,
    folder_path,
    usual_folder,
)
from desktopsync.engine.engine import Engine
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import AccountFolder

A = TypeVar("A", bound=Account)
S = TypeVar("S", bound=msgspec.Struct)
_LONGEST_NAME = 64


class Register:
    def __init__(self, engine: Engine, config: LiveConfig) -> None:
        self.parts = engine.parts
        self._engine, self._config = engine, config

    def account(self, name: str) -> LiveAccount:
        with self._engine.board.lock:
            return self._engine.board.account(name)

    def account_settings(self, name: str) -> Account:
        return self.account(name).config

    def folder_for(self, name: str) -> str:
        return str(usual_folder(self.free_name(name)))

    def connect(self, account: Account, secret: Secret, service: str | None = None) -> Source:
        """A source apart from the engine's own, so that closing it disturbs no sync."""
        meter = meter_for(self.parts.governor, account, service or account.services[0])
        return self.parts.connect(secret.name, account, secret, meter)

    def draft(
        self, kind: type[A], name: str, folder: str | None, fields: dict[str, Any]
    ) -> tuple[str, A]:
        """The name as it will be saved, and an account that nothing so far stands against."""
        name = self.free_name(name)
        account = checked(kind, fields | {"id": secrets.token_hex(6)})
        # Written out, so that the account keeps its copy if it is renamed.
        account = replace(account, folder=folder or str(folder_path(name, account)))
        self._check_apart(name, account)
        if fields.get("two_way"):
            self._check_unused(name, account)
        return name, account

    def check_new(self, name: str, account: Account) -> AccountFolder:
        self._check_apart(self.free_name(name), account)
        folder = AccountFolder(folder_path(name, account), name, account.identity, self.parts.disk)
        with _on_disk(folder):
            folder.check_free()
        return folder

    def check_keyring(self, account: Account) -> None:
        """So that nobody signs in only to hear that the login cannot be kept."""
        if uses_keyring(account):
            self.parts.vault.get(secrets.token_hex(6))  # a secret that it knows may be cached

    def add(
        self, attempt: Attempt, name: str, account: Account, secret: str | None
    ) -> AccountStatus:
        vault, journal = self.parts.vault, self.parts.journal
        with attempt.saving():
            if secret:
                vault.set(account.id, secret)
            try:
                with self._config.lock:
                    folder = self.check_new(name, account)
                    with _on_disk(folder):
                        folder.claim()
                    journal.put("account", account.id, AccountRecord(claimed=True))
                    self._config.put(("accounts", name), msgspec.to_builtins(account))
            except SyncError:
                journal.put("account", account.id, None)
                if secret:
                    with suppress(SyncError):
                        vault.delete(account.id)
                raise
        return self._status(name)

    def renew(
        self, attempt: Attempt, live: LiveAccount, secret: str | None, **changes: object
    ) -> AccountStatus:
        """Save a new login, with the `changes` to the settings that go with it."""
        with attempt.saving(), live.secret.lock:
            if self.account(live.name) is not live:
                raise BadInput(f"{live.name} was replaced meanwhile.", remedy="Sign in again.")
            old = secret and live.secret.get()
            if secret:
                live.secret.put(secret)
            try:
                self.change(live, **changes)
            except SyncError:
                if secret:
                    live.secret.put(old)
                raise
        self._engine.mended(live.name, "NeedsLogin")
        return self._status(live.name)

    def change(self, live: LiveAccount, **changes: object) -> None:
        old = asdict(live.config)
        new = msgspec.to_builtins(checked(type(live.config), old | changes))
        if differing := Several({k: new.get(k) for k, value in changes.items() if value != old[k]}):
            self._config.put(("accounts", live.name), differing)

    def remove(self, name: str, erase: bool) -> None:
        live = self.account(name)
        self._config.require_sound()
        if erase:
            self.check_erasable(live)
        self.check_keyring(live.config)
        self._config.put(("accounts", live.name), None)
        try:
            self.forget(live)
            if erase:
                self.erase(live)
        finally:
            _forget_secret(live)

    def forget(self, live: LiveAccount) -> None:
        """An account that has left the settings."""
        self._engine.quiet(live)
        self.parts.journal.put("account", live.id, None)
        for service in live.record.sources:
            self.parts.journal.put("problems", f"{live.id}/{service}", None)

    def check_erasable(self, live: LiveAccount) -> None:
        with _on_disk(live.folder):
            try:
                live.folder.marker()
            except SyncError as error:
                raise SyncError(
                    f"Nothing was erased or removed. {error.message}",
                    remedy="If its disk is not connected, connect it. Otherwise remove the account "
                    "and choose to keep the copy (--keep).",
                ) from None

    def erase(self, live: LiveAccount) -> None:
        with _on_disk(live.folder):
            formats.erase(live.folder)

    def start_over(self, name: str) -> None:
        live = self.account(name)
        with _on_disk(live.folder):
            try:
                live.folder.marker()
            except CopyMissing:
                live.folder.claim()
                self._engine.mended(live.name, "CopyMissing")

    def find_copy(self, name: str, folder: str) -> None:
        live = self.account(name)
        if not folder:
            raise BadInput("The folder is missing.", remedy="Fill it in.")
        moved = replace(live.config, folder=folder)
        found = AccountFolder(
            folder_path(live.name, moved), live.name, moved.identity, self.parts.disk
        )
        with _on_disk(found):
            try:
                found.marker()
            except CopyMissing:
                raise BadInput(
                    f"There is no copy of {live.name} in {found.root}.",
                    remedy="Choose the one that has a hidden .desktopsync folder in it.",
                ) from None
            except SyncError as error:
                raise BadInput(error.message, remedy="Choose another folder.") from None
        with self._config.lock:
            self._check_apart(live.name, moved)
            self.change(live, folder=folder)

    def _status(self, name: str) -> AccountStatus:
        with self._engine.board.lock:
            return self._engine.board.status(self.account(name))

    def free_name(self, name: str) -> str:
        self._config.require_sound()
        name = unicodedata.normalize("NFC", name).strip()
        if not name:
            raise BadInput("The account has no name.", remedy='Give it one, such as "work".')
        if len(name) > _LONGEST_NAME or not name.isprintable() or name.startswith("-"):
            raise BadInput(
                f"{name[:80]!r} cannot be an account's name.",
                remedy=f"Use up to {_LONGEST_NAME} visible characters, not starting with a dash.",
            )
        for taken in (*self._config().accounts, *self._config().domains):
            if taken.casefold() == name.casefold():
                raise BadInput(
                    f"There is already an account called {taken}.", remedy="Choose another name."
                )
        return name

    def _check_unused(self, name: str, account: Account) -> None:
        """What was changed in an earlier copy is sent only after a preview."""
        folder = AccountFolder(folder_path(name, account), name, account.identity, self.parts.disk)
        with _on_disk(folder):
            if any(path.is_dir() for path in folder.root.glob("*")):
                raise BadInput(
                    f"{folder.root} is not empty, so two-way sync could send what is in it unseen.",
                    remedy="Add the account without two-way sync and turn that on afterwards, "
                    "which shows a preview first.",
                )

    def _check_apart(self, name: str, account: Account) -> None:
        settings = self._config()
        check_apart(replace(settings, accounts={**settings.accounts, name: account}))


def filled_in(options: dict[str, Any]) -> dict[str, Any]:
    return {k: v.strip() if isinstance(v, str) else v for k, v in options.items() if v}


def checked(kind: type[S], fields: dict[str, Any]) -> S:
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        if not (field := where.rstrip("`").partition("[")[0]):
            raise BadInput(
                f"The account cannot be used: {problem}.", remedy="Correct it."
            ) from None
        if not fields.get(field):
            raise BadInput(f"The {field} is missing.", remedy="Fill it in.") from None
        raise BadInput(f"The {field} cannot be used: {problem}.", remedy="Correct it.") from None


def uses_keyring(account: Account) -> bool:
    if delegation := delegation_of(account):
        return not delegation.key_command
    if isinstance(account, YuqueAccount):
        return not account.token_command
    return not (isinstance(account, MailAccount) and account.password_command)


def _forget_secret(live: LiveAccount) -> None:
    if uses_keyring(live.config):
        try:
            live.secret.put(None)
        except SyncError as error:
            raise SyncError(
                f"{live.name} is removed, but its login is still in the keyring. {error.message}",
                remedy=f"Delete the DesktopSync entry that ends in {live.id} there.",
            ) from None


@contextmanager
def _on_disk(folder: AccountFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise disk_error(error, folder.root) from error
