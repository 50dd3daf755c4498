"""config.yaml, as the running engine sees it."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from desktopsync.config import file
from desktopsync.core.accounts import Account, Domain
from desktopsync.core.errors import BadInput, SyncError, UsersUnknown
from desktopsync.core.locks import Lock, Rank
from desktopsync.core.messages import msg
from desktopsync.core.settings import Settings
from desktopsync.core.status import Fault
from desktopsync.engine.account import domain_missing, folder_path

if TYPE_CHECKING:
    from desktopsync.daemon.roster import Member


class LiveConfig:
    """While the file is broken, the last good settings stay in force.

    Its `accounts` include the users of its `domains`.
    """

    def __init__(self, path: Path) -> None:
        self.lock = Lock(Rank.SETTINGS)
        self.on_change: Callable[[Fault | None], object] = lambda _: None
        self._path = path
        self._stamp = stamp_of(path)
        self.error: Fault | None = None
        self._roster_stamps: dict[Path, tuple[int, ...]] = {}
        self._members: dict[str, tuple[Member, ...]] = {}
        self._roster_faults: dict[str, Fault | None] = {}
        self._unsaved_faults: dict[str, Fault | None] = {}
        self._written = self._load()
        self._settings = self._with_users()

    def __call__(self) -> Settings:
        return self._settings

    def refresh(self) -> None:
        if stamp_of(self._path) == self._stamp and not self._rosters_changed():
            return
        with self.lock:
            if (stamp := stamp_of(self._path)) != self._stamp or self._rosters_changed():
                self._reload()
                self._stamp = stamp

    def reload(self) -> None:
        """Even if the file looks unchanged."""
        with self.lock:
            self._reload()

    def domain_faults(self) -> dict[str, Fault]:
        """Why each domain's users cannot be listed. `on_change` hears when it changes."""
        return {
            name: fault
            for name, domain in self._settings.domains.items()
            if domain.enabled
            and (fault := self._roster_faults.get(name) or self._unsaved_faults.get(name))
        }

    def users_of(self, domain: str) -> dict[str, Account]:
        return {
            name: account
            for name, account in self._settings.accounts.items()
            if (delegation := account.delegation) and delegation.domain == domain
        }

    def note_fault(self, domain: str, fault: Fault | None) -> None:
        """For a fault that could not be written in the domain's own folder."""
        if fault != self._unsaved_faults.get(domain):
            with self.lock:
                self._unsaved_faults[domain] = fault
                self.on_change(self.error)

    def require_sound(self) -> None:
        if self.error:
            raise self.error.as_error()

    def put(self, keys: tuple[str, ...], value: object | None) -> None:
        with self.lock:
            self.require_sound()
            if keys[0] == "accounts" and (account := self._settings.accounts.get(keys[1])):
                refuse_domain_user(keys[1], account)
            file.put(self._path, keys, value)
            self._stamp = stamp_of(self._path)
            self._reload()

    def _reload(self) -> None:
        try:
            # Editors empty or remove the file for a moment when they save it.
            if self._settings.accounts and not any(stamp_of(self._path)[:1]):
                raise BadInput(
                    msg("{path} is missing or empty.", path=self._path), remedy=msg("Put it back.")
                )
            self._written = self._load()
            self.error = None
        except BadInput as error:
            self.error = Fault.of(error)
        self._settings = self._with_users()
        self.on_change(self.error)

    def _load(self) -> Settings:
        settings = file.load(self._path)
        try:
            check_apart(settings)
        except BadInput as error:
            raise BadInput(
                msg("{path}: {message}", path=self._path, message=error.message),
                remedy=error.remedy,
            ) from None
        return settings

    def _rosters_changed(self) -> bool:
        return any(stamp_of(path) != stamp for path, stamp in self._roster_stamps.items())

    def _with_users(self) -> Settings:
        """While a domain's list cannot be read, its last users stay."""
        accounts = dict(self._written.accounts)
        stamps = {}
        faults: dict[str, Fault | None] = {}
        for name, domain in self._written.domains.items():
            from desktopsync.daemon import roster

            path = roster.roster_file(name, domain)
            id = domain.id or name
            stamps[path] = stamp_of(path)
            try:
                if found := roster.read(path):
                    self._members[id] = found.members
                    faults[name] = found.fault
                elif domain.id or id in self._members:
                    raise domain_missing(name, path.parents[1])
            except SyncError as error:
                faults[name] = Fault(UsersUnknown.__name__, error.message, error.remedy)
            accounts |= roster.accounts(name, domain, self._members.get(id, ()))
        self._roster_stamps = stamps
        self._roster_faults = faults
        return replace(self._written, accounts=accounts)


def stamp_of(path: Path) -> tuple[int, ...]:
    try:
        stat = path.stat()
    except OSError:
        return ()
    return stat.st_size, stat.st_ino, stat.st_mtime_ns


def refuse_domain_user(name: str, account: Account) -> None:
    if delegation := account.delegation:
        raise BadInput(
            msg(
                "{name} is a user of the domain {domain}, which is only read, and has one key and "
                "one set of settings for all.",
                name=name,
                domain=delegation.domain,
            ),
            remedy=msg(
                "Change the domain in config.yaml. To leave a user out, name them under skip."
            ),
        )


def check_apart(settings: Settings) -> None:
    """No two accounts may share an id or a folder, nor may one's folder lie in another's."""
    ids: dict[str, str] = {}
    folders: list[tuple[tuple[str, ...], str]] = []
    own = {name: a for name, a in settings.accounts.items() if not a.delegation}
    for name in own:
        for domain in settings.domains:
            if f"{name}/".casefold().startswith(f"{domain}/".casefold()):
                raise BadInput(
                    msg(
                        "The name of the account {name} clashes with the domain {domain}.",
                        name=name,
                        domain=domain,
                    ),
                    remedy=msg("Give one of them another name."),
                )
    entries: dict[str, Account | Domain] = {**own, **settings.domains}
    for name, account in entries.items():
        if (other := ids.setdefault(account.id or name, name)) != name:
            raise BadInput(
                msg("The accounts {other} and {name} have the same id.", other=other, name=name),
                remedy=msg("Delete the id line of the one that is a copy."),
            )
        try:
            folders.append((folder_path(name, account).parts, name))
        except RuntimeError:
            raise BadInput(
                msg("The folder of {name} starts with the home of an unknown user.", name=name),
                remedy=msg("Write ~/ for your own, or give the whole path."),
            ) from None
    folders.sort()
    for (outer, first), (inner, second) in pairwise(folders):
        if inner[: len(outer)] == outer:
            raise BadInput(
                msg(
                    "The accounts {first} and {second} would share the folder {value}.",
                    first=first,
                    second=second,
                    value=Path(*outer),
                ),
                remedy=msg("Give each account a folder of its own."),
            )
