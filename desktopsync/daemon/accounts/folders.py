"""Which folders, calendars and books of an account are copied."""

import shlex
import shutil
import time
import unicodedata
from collections.abc import Container, Iterable, Sequence
from contextlib import closing
from difflib import get_close_matches
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.core import registry
from desktopsync.core.accounts import Account, Choice, DriveOptions
from desktopsync.core.choosing import C, Pins, in_present_names, with_unique_names
from desktopsync.core.errors import BadInput, ServiceOff
from desktopsync.core.messages import msg, term, with_command
from desktopsync.core.model import Collection
from desktopsync.core.registry import Content
from desktopsync.core.source import Source
from desktopsync.core.status import Folder, NamedFolder
from desktopsync.daemon.accounts import sizes
from desktopsync.daemon.accounts.manager import AccountManager, checked
from desktopsync.daemon.accounts.naming import lasting_names, present_name
from desktopsync.engine.account import LiveAccount
from desktopsync.mirror.disk import disk_error
from desktopsync.sync import pins
from desktopsync.text.services import lineage, part

_MOST_NAMES = 5_000
_TALLY_KEPT_S = 900


class _Found(Struct, frozen=True):
    """What a server has to choose from."""

    collections: list[Collection]
    pins: Pins
    tallies: list[sizes.Tally] = []
    mail_folders: list[str] = []

    def folders(self, choice: Choice) -> Sequence[Folder]:
        choice = in_present_names(choice, self.collections, self.pins)
        if self.tallies:
            return sizes.sized_folders(self.tallies, choice)
        return [
            *(Folder(name, choice.selects(name)) for name in self.mail_folders),
            *(
                NamedFolder(c.name, choice.selects(c.name), c.id, c.address)
                for c in self.collections
            ),
        ]


class FolderChoice:
    def __init__(self, manager: AccountManager) -> None:
        self._manager = manager
        self._last: tuple[object, float, list[sizes.Tally]] = None, 0, []
        """A large Drive takes minutes to list, so saving a choice uses the list it was made on."""

    def folders(self, name: str, service: str | None, options: dict[str, Any]) -> Sequence[Folder]:
        live, account, service = self._find(name, service, options)
        found = self._list(live, account, service, afresh=True)
        return found.folders(account.choice(service))

    def choose_folders(
        self,
        name: str,
        service: str | None,
        only: list[str],
        skip: list[str],
        options: dict[str, Any],
    ) -> Sequence[Folder]:
        live, account, service = self._find(name, service, options)
        found = self._list(live, account, service)
        old = account.choice(service)
        either_way = replace(old, only=(*only, *skip, *tidy(only), *tidy(skip)), skip=())
        names = [folder.name for folder in found.folders(either_way)]
        choice = replace(old, only=tidy(only, set(names)), skip=tidy(skip, set(names)))
        if registry.content_of(service) is Content.MAIL:
            check_choice(choice, names)
        # With new options the command line repeats the saved names, which keep their meaning.
        elif not (options and choice == old):
            saved = {*old.only, *old.skip}
            choice = checked_choice(choice, found.collections, names, service, found.pins, saved)
        self._manager.change(live, **account.choice_settings(service, choice))
        return found.folders(choice)

    def free_bytes(self, name: str) -> int:
        path = self._manager.account(name).path
        try:
            return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free
        except OSError as error:
            raise disk_error(error, path) from error

    def _find(
        self, name: str, service: str | None, options: dict[str, Any]
    ) -> tuple[LiveAccount, Account, str]:
        """The account as it would be with `options`."""
        live = self._manager.with_server(name)
        account = live.config
        if options and service != "drive":
            raise BadInput(msg("Those options are for Drive."), remedy=msg("Add --service drive."))
        provider = registry.provider(account.kind)
        if not account.choices:
            raise BadInput(
                msg("{name} is copied whole.", name=live.name),
                remedy=msg("{title} has no folders to choose.", title=term(provider.title)),
            )
        if len(provider.services) == 1:
            if service not in (None, *account.services):
                raise BadInput(
                    msg("{name} has only one service.", name=live.name),
                    remedy=msg("Leave out --service."),
                )
            return live, account, account.services[0]
        if not isinstance(account, GoogleAccount):  # whose services can be listed while off
            if service is None and len(account.services) == 1:
                service = account.services[0]
            if service not in account.services:
                raise BadInput(
                    msg("Which service of {name} is meant?", name=live.name),
                    remedy=msg(
                        "Give --service and one of: {names}", names=", ".join(account.services)
                    ),
                )
        if service is None or service not in account.choices:
            raise BadInput(
                msg("{name} has several services, and some are copied whole.", name=live.name),
                remedy=msg("Give --service and one of: {names}", names=", ".join(account.choices)),
            )
        if isinstance(drive := account.choice(service), DriveOptions):
            changed = checked(DriveOptions, asdict(drive) | options)
            account = replace(account, **account.choice_settings(service, changed))
        return live, account, service

    def _list(
        self, live: LiveAccount, account: Account, service: str, *, afresh: bool = False
    ) -> _Found:
        if isinstance(account, GoogleAccount) and service not in account.services:
            _check_allowed(live, service)
        with closing(self._manager.connect(account, live.secret, service)) as source:
            if registry.content_of(service) is Content.MAIL:
                return _Found([], {}, mail_folders=folder_names(source))
            pinned = pins.read(live.folder, service)
            if not isinstance(drive := account.choice(service), DriveOptions):
                return _Found(listed(source, pinned.unlisted), pinned.chosen)
            key = live.id, drive.shared_drives, drive.shared_with_me
            known, listed_at, tallies = self._last
            if afresh or known != key or time.monotonic() - listed_at > _TALLY_KEPT_S:
                tallies = sizes.tally(source)
                self._last = key, time.monotonic(), tallies
            return _Found([each.collection for each in tallies], pinned.chosen, tallies)


def _check_allowed(live: LiveAccount, service: str) -> None:
    from desktopsync.connectors.google.auth import login as google

    if service not in google.allowed(live.secret.get()):
        raise ServiceOff(
            msg(
                "The sign-in of {name} does not allow reading {service}.",
                name=live.name,
                service=term(registry.service(service).title),
            ),
            remedy=with_command(
                msg(
                    "Switch it on under Services and tick its box in the browser: desktopsync "
                    "services {name} --on {service}",
                    name=shlex.quote(live.name),
                    service=service,
                ),
                msg("Switch it on under Services and tick its box in the browser."),
            ),
        )


def folder_names(source: Source) -> list[str]:
    """INBOX first, and each folder before its subfolders."""
    paths = {collection.name: collection.path for collection in source.collections()}
    return sorted(paths, key=lambda n: (paths[n][0] != "INBOX", [*map(str.casefold, paths[n])]))


def listed(source: Source, unlisted: Iterable[Collection] = ()) -> list[Collection]:
    """Books or calendars, by name."""
    collections = with_unique_names({c.id: c for c in (*unlisted, *source.collections())}.values())
    if not collections and (gaps := source.gaps):
        raise gaps[0].error
    return sorted(collections, key=lambda each: each.name.casefold())


def checked_choice(
    typed: C,
    collections: list[Collection],
    folders: list[str],
    service: str,
    pinned: Pins,
    saved: Container[str] = (),
) -> C:
    """As it is to be saved. Raises BadInput for a name that fits none, or several."""
    noun = part(service)
    only, skip = (
        tuple(present_name(name, collections, noun) for name in rule)
        for rule in (typed.only, typed.skip)
    )
    choice = replace(
        typed,
        only=lasting_names(only, typed, collections, pinned),
        skip=lasting_names(skip, typed, collections, pinned),
    )
    now = in_present_names(choice, collections, pinned)
    kept = Choice(only=tuple(name for name in (*only, *skip) if name in saved))
    check_choice(now, folders, noun, in_present_names(kept, collections, pinned).only)
    return choice


def tidy_choice(account: ImapAccount, only: Iterable[str], skip: Iterable[str]) -> ImapAccount:
    return replace(account, only_folders=tidy(only), skip_folders=tidy(skip))


def tidy(names: Iterable[str], exact: Container[str] = ()) -> tuple[str, ...]:
    kept = tuple(dict.fromkeys(n if n in exact else n.strip().removesuffix("/") for n in names))
    if len(kept) > _MOST_NAMES:
        raise BadInput(
            msg("More than {most_names:,} folders are named.", most_names=_MOST_NAMES),
            remedy=msg("Name their parents."),
        )
    return kept


def check_choice(
    choice: Choice, folders: list[str], noun: str = "folder", saved: Container[str] = ()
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
                msg("The server has no {noun} called {name!r}.", noun=term(noun), name=name[:200]),
                remedy=msg("Did you mean {close}?", close=close[0])
                if close
                else msg("Choose from: {shown}", shown=shown),
            )
    if not any(map(choice.selects, folders)):
        raise BadInput(
            msg("That leaves no {noun} to copy.", noun=term(noun)),
            remedy=msg("Choose at least one, or switch it off."),
        )
