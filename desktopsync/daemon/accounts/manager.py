"""The steps that are the same for every kind of account."""

import secrets
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from desktopsync.auth.secret import Secret
from desktopsync.config.file import Several
from desktopsync.core import registry
from desktopsync.core.accounts import Account
from desktopsync.core.errors import BadInput, CopyMissing, HostChanged, SyncError
from desktopsync.core.messages import msg, term
from desktopsync.core.registry import Setup
from desktopsync.core.source import Source
from desktopsync.core.status import AccountStatus
from desktopsync.daemon.attempts import Attempt
from desktopsync.daemon.live_config import LiveConfig, check_apart
from desktopsync.engine.account import (
    AccountRecord,
    LiveAccount,
    SourceRecord,
    folder_path,
    usual_folder,
)
from desktopsync.engine.engine import Engine
from desktopsync.jobs.new_host import accept_host
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import AccountFolder
from desktopsync.mirror.names import as_text
from desktopsync.state.db import DISK_TROUBLE

A = TypeVar("A", bound=Account)
S = TypeVar("S", bound=msgspec.Struct)
ERASED = "erased"
"""In the journal, from when a copy has been erased until its account is removed."""
_LONGEST_NAME = 64


class AccountManager:
    def __init__(self, engine: Engine, config: LiveConfig) -> None:
        self.dependencies = engine.dependencies
        self._engine = engine
        self._config = config

    def account(self, name: str) -> LiveAccount:
        with self._engine.state.lock:
            return self._engine.state.account(name)

    def accounts(self) -> list[LiveAccount]:
        with self._engine.state.lock:
            return list(self._engine.state.accounts.values())

    def restoring(self, live: LiveAccount) -> list[str]:
        """The services that a restore has yet to write to."""
        tasks = [t for t in self._engine.reports.queue() if t.account == live.name]
        return [
            task.service
            for task in tasks
            if task.errand and task.errand.kind == "restore" and not task.errand.dry_run
        ]

    def account_settings(self, name: str) -> Account:
        return self.account(name).config

    def folder_for(self, name: str) -> str:
        return str(usual_folder(self.free_name(name)))

    def with_server(self, name: str) -> LiveAccount:
        (account := self.account(name)).require_server()
        return account

    def connect(self, account: Account, secret: Secret, service: str | None = None) -> Source:
        """A source apart from the engine's own, so that closing it disturbs no sync."""
        meter = self.dependencies.meter(account, service := service or account.services[0])
        return self.dependencies.connect(secret.name, account, secret, meter, service)

    def draft(
        self, kind: type[A], name: str, folder: str | None, fields: dict[str, Any]
    ) -> tuple[str, A]:
        """The name as it will be saved, and an account that nothing so far stands against."""
        name = self.free_name(name)
        account = checked(kind, fields | {"id": secrets.token_hex(6)})
        # Written out, so that the account keeps its copy if it is renamed.
        account = replace(account, folder=folder or str(folder_path(name, account)))
        self.check_apart(name, account)
        self.check_present(folder_path(name, account))
        if fields.get("two_way"):
            self._check_unused(name, account)
        return name, account

    def check_new(self, name: str, account: Account) -> AccountFolder:
        self.check_apart(self.free_name(name), account)
        folder = self.folder_of(name, account)
        with on_disk(folder.root):
            folder.check_free()
        return folder

    def check_present(self, root: Path) -> None:
        """A new copy under an empty mount point would be hidden when the disk came back."""
        if root.parent != usual_folder("any").parent and self.dependencies.places.seems_away(root):
            raise BadInput(
                msg("The disk that holds {root} does not seem to be connected.", root=root),
                remedy=msg("Connect it and try again, or choose another folder."),
            )

    def folder_of(self, name: str, account: Account) -> AccountFolder:
        """It does not share the lock of the account's syncs."""
        return AccountFolder(
            folder_path(name, account), name, account.identity, self.dependencies.disk
        )

    def check_keyring(self, account: Account) -> None:
        """So that nobody signs in only to hear that the login cannot be kept."""
        if uses_keyring(account):
            self.dependencies.vault.get(secrets.token_hex(6))  # a known one may be cached

    def add(
        self,
        attempt: Attempt,
        name: str,
        account: Account,
        secret: str | None,
        held: dict[str, SourceRecord] | None = None,
    ) -> AccountStatus:
        """`held` is what its folder is known to hold already, by service."""
        vault = self.dependencies.vault
        journal = self.dependencies.journal
        with attempt.saving():
            if secret:
                vault.set(account.id, secret)
            try:
                with self._config.lock:
                    folder = self.check_new(name, account)
                    with on_disk(folder.root):
                        folder.claim()
                    journal.put(
                        "account", account.id, AccountRecord(claimed=True, sources=held or {})
                    )
                    self.dependencies.places.add(folder.root)
                    self._config.put(("accounts", name), msgspec.to_builtins(account))
            except SyncError:
                journal.put("account", account.id, None)
                if secret:
                    with suppress(SyncError):
                        vault.delete(account.id)
                raise
        return self.status(name)

    def renew(
        self, attempt: Attempt, live: LiveAccount, secret: str | None, **changes: object
    ) -> AccountStatus:
        """Save a new login, with the `changes` to the settings that go with it."""
        if changes.get("host") or replace(live.config, **changes).identity != live.config.identity:
            with self._engine.exclusive(live):
                self._save_login(attempt, live, secret, changes)
                with on_disk(live.path), suppress(CopyMissing):  # then a later sync asks
                    accept_host(self.folder_of(live.name, live.config))
            self._engine.clear_error(live.name, "HostChanged")
        else:
            self._save_login(attempt, live, secret, changes)
        self._engine.clear_error(live.name, "NeedsLogin")
        return self.status(live.name)

    def _save_login(
        self, attempt: Attempt, live: LiveAccount, secret: str | None, changes: dict[str, object]
    ) -> None:
        with attempt.saving(), live.secret.lock:
            if self.account(live.name) is not live:
                raise BadInput(
                    msg("{name} was replaced meanwhile.", name=live.name),
                    remedy=msg("Sign in again."),
                )
            old = secret and live.secret.get()
            if secret:
                live.secret.put(secret)
            try:
                self.change(live, closed=False, **changes)
            except SyncError:
                if secret:
                    live.secret.put(old)
                raise

    def change(self, live: LiveAccount, **changes: object) -> None:
        old = asdict(live.config)
        new = msgspec.to_builtins(checked(type(live.config), old | changes))
        if differing := Several({k: new.get(k) for k, value in changes.items() if value != old[k]}):
            self._config.put(("accounts", live.name), differing)

    def start_over(self, name: str) -> None:
        """A copy that is still there goes on, also under a new host name."""
        live = self.account(name)
        with on_disk(live.path):
            try:
                live.folder.marker()
            except HostChanged:
                self.accept_host(name)
            except CopyMissing:
                live.folder.claim()
                self.dependencies.journal.put(ERASED, live.id, None)
                self._engine.clear_error(live.name, "CopyMissing")

    def accept_host(self, name: str) -> None:
        live = self.account(name)
        with self._engine.exclusive(live), on_disk(live.path):
            accepted = accept_host(self.folder_of(live.name, live.config))
        if accepted:
            self._engine.clear_error(live.name, "HostChanged")

    def find_copy(self, name: str, folder: str) -> None:
        live = self.account(name)
        if not folder:
            raise BadInput(msg("The folder is missing."), remedy=msg("Fill it in."))
        moved = replace(live.config, folder=folder)
        found = self.folder_of(live.name, moved)
        with on_disk(found.root):
            try:
                with suppress(HostChanged):  # the next sync asks
                    found.marker()
            except CopyMissing:
                raise BadInput(
                    msg("There is no copy of {name} in {root}.", name=live.name, root=found.root),
                    remedy=msg("Choose the one that has a hidden .desktopsync folder in it."),
                ) from None
            except SyncError as error:
                raise BadInput(error.message, remedy=msg("Choose another folder.")) from None
        with self._config.lock:
            self.check_apart(live.name, moved)
            self.change(live, folder=folder)

    def status(self, name: str) -> AccountStatus:
        with self._engine.state.lock:
            return self._engine.reports.status(self.account(name))

    def free_name(self, name: str) -> str:
        self._config.require_sound()
        name = unicodedata.normalize("NFC", name).strip()
        if not name:
            raise BadInput(
                msg("The account has no name."), remedy=msg('Give it one, such as "work".')
            )
        if len(name) > _LONGEST_NAME or not name.isprintable() or name.startswith("-"):
            raise BadInput(
                msg("{name!r} cannot be an account's name.", name=name[:80]),
                remedy=msg(
                    "Use up to {longest_name} visible characters, not starting with a dash.",
                    longest_name=_LONGEST_NAME,
                ),
            )
        for taken in (*self._config().accounts, *self._config().domains):
            if taken.casefold() == name.casefold():
                raise BadInput(
                    msg("There is already an account called {taken}.", taken=taken),
                    remedy=msg("Choose another name."),
                )
        return name

    def _check_unused(self, name: str, account: Account) -> None:
        """What was changed in an earlier copy is sent only after a preview."""
        folder = self.folder_of(name, account)
        with on_disk(folder.root):
            if any(path.is_dir() for path in folder.root.glob("*")):
                raise BadInput(
                    msg(
                        "{root} is not empty, so two-way sync could send what is in it unseen.",
                        root=folder.root,
                    ),
                    remedy=msg(
                        "Add the account without two-way sync and turn that on afterwards, which "
                        "shows a preview first."
                    ),
                )

    def check_apart(self, name: str, account: Account) -> None:
        settings = self._config()
        check_apart(replace(settings, accounts={**settings.accounts, name: account}))


def filled_in(options: dict[str, Any]) -> dict[str, Any]:
    return {k: v.strip() if isinstance(v, str) else v for k, v in options.items() if v}


def refuse_unknown(options: Iterable[str], known: Collection[str]) -> None:
    for option in options:
        if option not in known:
            raise BadInput(
                msg("This account takes no option called {option!r}.", option=option[:40]),
                remedy=msg("Leave it out."),
            )


def checked(kind: type[S], fields: dict[str, Any]) -> S:
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        if not (field := where.rstrip("`").partition("[")[0]):
            raise BadInput(
                msg("The account cannot be used: {problem}.", problem=problem),
                remedy=msg("Correct it."),
            ) from None
        if not fields.get(field):
            raise BadInput(
                msg("The {field} is missing.", field=term(field)), remedy=msg("Fill it in.")
            ) from None
        raise BadInput(
            msg("The {field} cannot be used: {problem}.", field=term(field), problem=problem),
            remedy=msg("Correct it."),
        ) from None


def uses_keyring(account: Account) -> bool:
    if delegation := account.delegation:
        return not delegation.key_command
    provider = registry.provider(account.kind)
    has_secret = provider.secret or provider.setup is Setup.GOOGLE
    return bool(has_secret) and not provider.secret_command(account)


@contextmanager
def on_disk(place: Path, *, blame_file: bool = False) -> Iterator[None]:
    """With `blame_file`, for work on two disks, an error is about the file that it names."""
    try:
        yield
    except (OSError, *DISK_TROUBLE) as error:
        named = getattr(error, "filename", None) if blame_file else None
        raise disk_error(error, as_text(str(named or place))) from error
