"""Which IMAP folders, calendars, Drive folders and books of an account are copied."""

import shlex
import shutil
import time
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from difflib import get_close_matches
from typing import Any

from msgspec.structs import asdict, replace

from desktopsync.core.accounts import (
    Account,
    Choice,
    DriveOptions,
    GoogleAccount,
    ImapAccount,
    Pop3Account,
)
from desktopsync.core.errors import BadInput, ServiceOff
from desktopsync.core.source import Source
from desktopsync.core.status import Folder
from desktopsync.daemon.enrolment import sizes
from desktopsync.daemon.enrolment.register import Register, checked
from desktopsync.engine.account import LiveAccount
from desktopsync.ipc.services import lineage, part, title
from desktopsync.mirror.disk import disk_error

_MOST_NAMES = 5_000
_TALLY_KEPT_S = 900


class FolderChoice:
    def __init__(self, register: Register) -> None:
        self._register = register
        self._last: tuple[object, float, list[sizes.Tally]] = None, 0, []
        """A large Drive takes minutes to list, so saving a choice uses the list it was made on."""

    def folders(self, name: str, service: str | None, options: dict[str, Any]) -> Sequence[Folder]:
        live, account, service = self._find(name, service, options)
        return self._list(live, account, service, account.choice(service), afresh=True)

    def choose_folders(
        self,
        name: str,
        service: str | None,
        only: list[str],
        skip: list[str],
        options: dict[str, Any],
    ) -> Sequence[Folder]:
        live, account, service = self._find(name, service, options)
        either_way = Choice(only=(*only, *skip, *tidy(only), *tidy(skip)))
        found = self._list(live, account, service, either_way)
        names = [folder.name for folder in found]
        old = account.choice(service)
        choice = replace(old, only=tidy(only, set(names)), skip=tidy(skip, set(names)))
        if isinstance(account, ImapAccount):
            check_choice(choice, names)
            self._register.change(live, only_folders=choice.only, skip_folders=choice.skip)
        else:
            check_choice(choice, names, part(service), saved={*old.only, *old.skip})
            self._register.change(live, **{"books" if service == "yuque" else service: choice})
        return [replace(folder, selected=choice.selects(folder.name)) for folder in found]

    def free_bytes(self, name: str) -> int:
        path = self._register.account(name).path
        try:
            return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free
        except OSError as error:
            raise disk_error(error, path) from error

    def _find(
        self, name: str, service: str | None, options: dict[str, Any]
    ) -> tuple[LiveAccount, Account, str]:
        """The account as it would be with `options`."""
        live = self._register.account(name)
        account = live.config
        if options and service != "drive":
            raise BadInput("Those options are for Drive.", remedy="Add --service drive.")
        if isinstance(account, GoogleAccount):
            if service not in ("calendar", "drive"):
                raise BadInput(
                    f"The mail and contacts of {live.name} are copied whole.",
                    remedy="To choose calendars or Drive folders, give --service calendar or "
                    "--service drive.",
                )
            drive = checked(DriveOptions, asdict(account.drive) | options)
            return live, replace(account, drive=drive), service
        if service not in (None, *account.services):
            raise BadInput(f"{live.name} is not a Google account.", remedy="Leave out --service.")
        if isinstance(account, Pop3Account):
            raise BadInput(f"{live.name} is copied whole.", remedy="POP3 has no folders to choose.")
        return live, account, account.services[0]

    def _list(
        self,
        live: LiveAccount,
        account: Account,
        service: str,
        choice: Choice,
        *,
        afresh: bool = False,
    ) -> Sequence[Folder]:
        if isinstance(account, GoogleAccount) and service not in account.services:
            _check_allowed(live, service)
        with closing(self._register.connect(account, live.secret, service)) as source:
            if not isinstance(drive := account.choice(service), DriveOptions):
                return [Folder(each, choice.selects(each)) for each in folder_names(source)]
            key = live.id, drive.shared_drives, drive.shared_with_me
            known, listed_at, tallies = self._last
            if afresh or known != key or time.monotonic() - listed_at > _TALLY_KEPT_S:
                tallies = sizes.tally(source)
                self._last = key, time.monotonic(), tallies
            return sizes.sized_folders(tallies, choice)


def _check_allowed(live: LiveAccount, service: str) -> None:
    from desktopsync.auth import google

    if service not in google.allowed(live.secret.get()):
        raise ServiceOff(
            f"The sign-in of {live.name} does not allow reading {title(service)}.",
            remedy="Switch it on under Services and tick its box in the browser: "
            f"desktopsync services {shlex.quote(live.name)} --on {service}",
        )


def folder_names(source: Source) -> list[str]:
    """INBOX first, and each folder before its subfolders."""
    paths = {collection.name: collection.path for collection in source.collections()}
    return sorted(paths, key=lambda n: (paths[n][0] != "INBOX", [*map(str.casefold, paths[n])]))


def tidy_choice(account: ImapAccount, only: Iterable[str], skip: Iterable[str]) -> ImapAccount:
    return replace(account, only_folders=tidy(only), skip_folders=tidy(skip))


def tidy(names: Iterable[str], exact: Collection[str] = ()) -> tuple[str, ...]:
    kept = tuple(dict.fromkeys(n if n in exact else n.strip().removesuffix("/") for n in names))
    if len(kept) > _MOST_NAMES:
        raise BadInput(
            f"More than {_MOST_NAMES:,} folders are named.", remedy="Name their parents."
        )
    return kept


def check_choice(
    choice: Choice, folders: list[str], noun: str = "folder", saved: Collection[str] = ()
) -> None:
    """A mistyped name would leave something uncopied without a word. `saved` ones were right."""
    known = {name for folder in folders for name in lineage(folder.casefold())}
    for name in (*choice.only, *choice.skip):
        if name.casefold() not in known and name not in saved:
            by_key = {folder.casefold(): folder for folder in folders}
            typed = unicodedata.normalize("NFC", name[:200]).casefold()
            close = [by_key[key] for key in get_close_matches(typed, by_key, n=1)]
            shown = ", ".join(folders[:30]) + (", …" if len(folders) > 30 else "")
            raise BadInput(
                f"The server has no {noun} called {name[:200]!r}.",
                remedy=f"Did you mean {close[0]}?" if close else f"Choose from: {shown}",
            )
    if not any(map(choice.selects, folders)):
        raise BadInput(
            f"That leaves no {noun} to copy.", remedy="Choose at least one, or switch it off."
        )
