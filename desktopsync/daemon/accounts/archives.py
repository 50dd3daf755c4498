"""Adding an archive, and closing a live account so that it becomes one."""

import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from desktopsync.connectors.archive.settings import USUAL_SERVICES, ArchiveAccount
from desktopsync.core import registry
from desktopsync.core.accounts import ANY_OWNER
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, with_command
from desktopsync.core.registry import content_of
from desktopsync.core.status import AccountStatus, SignIn
from desktopsync.daemon.accounts.manager import (
    AccountManager,
    filled_in,
    on_disk,
    refuse_unknown,
    uses_keyring,
)
from desktopsync.daemon.attempts import Attempts
from desktopsync.daemon.live_config import LiveConfig, refuse_domain_user
from desktopsync.engine.account import SourceRecord, folder_path
from desktopsync.engine.engine import Engine
from desktopsync.ipc.archives import FoundCopy
from desktopsync.jobs.census import census
from desktopsync.mirror import found_copy
from desktopsync.mirror.folder import DOMAIN_PRIVATE, AccountFolder

_SENDING = "two_way", "send_deletions", "webhook_digest"
"""What changes in a closed account's copy must not be sent later, unseen."""


class Archives:
    def __init__(
        self, manager: AccountManager, engine: Engine, config: LiveConfig, attempts: Attempts
    ) -> None:
        self._manager = manager
        self._engine = engine
        self._config = config
        self._attempts = attempts

    def look_at_copy(self, folder: str) -> FoundCopy | None:
        with on_disk(Path(folder)):
            if not (root := found_copy.root_of_copy(Path(folder))):
                return None
            user, _, place = self._owner(root).rpartition(" at ")
            users = (a.name for a in self._manager.accounts() if a.path.resolve() == root.resolve())
            return FoundCopy(
                str(root),
                "" if place == "archive" else user,
                _services_in(root, place),
                not os.access(root, os.W_OK),
                next(users, ""),
            )

    def add_archive(self, name: str, folder: str | None = None) -> AccountStatus:
        begun = self.begin_add("archive", name, {"folder": folder})
        return self._attempts.finish_sign_in(begun.id, None)

    def begin_add(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        refuse_unknown(given := filled_in(options), ["folder"])
        name = self._manager.free_name(name)
        root = folder_path(name, ArchiveAccount(folder=given.get("folder", "")))
        if found := self.look_at_copy(str(root)):
            _check_openable(root, found)
        elif os.path.isdir(root / DOMAIN_PRIVATE):
            raise BadInput(
                msg("{root} holds the copies of a domain's users.", root=root),
                remedy=msg("Choose the folder of one user."),
            )
        elif found_copy.held_contents(root):
            raise BadInput(
                msg("What is in {root} is no copy that DesktopSync has made.", root=root),
                remedy=msg("Give the archive a new folder, and import this one into it."),
            )
        name, account = self._manager.draft(ArchiveAccount, name, str(root), {})
        held = {}
        if found:
            with on_disk(root):
                owner = self._owner(root)
                for service in found.services:
                    items, holdings = census(root, content_of(service))
                    held[service] = SourceRecord(items=items, holdings=holdings)
            account = replace(account, user=found.address, copy_of=owner, services=found.services)
        else:
            account = replace(account, copy_of=f"{account.id} at archive")
        return self._attempts.begin(
            lambda attempt, _: self._manager.add(attempt, name, account, None, held), None
        )

    def begin_login(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        raise BadInput(
            msg("{name} was added as an archive, so it has no login.", name=name),
            remedy=msg(
                "If it is the copy of an account that still exists, remove the archive, keep its "
                "copy, and add that account with the same folder."
            ),
        )

    def close_account(self, name: str) -> AccountStatus:
        """If it is cut short, it can be asked for again."""
        if domain := self._config().domain_called(name):
            raise BadInput(
                msg("{domain} is a domain.", domain=domain),
                remedy=msg("Disable it instead. Its copies stay searchable."),
            )
        live = self._manager.account(name)
        refuse_domain_user(live.name, account := live.config)
        if not isinstance(account, ArchiveAccount):
            self._manager.check_keyring(account)
            usual = {f: d for f, d in registry.defaults(account.kind).items() if f in _SENDING}
            self._manager.change(live, closed=True, enabled=True, **usual)
            # A sync that is still ending may save a renewed token.
            with self._engine.exclusive(live):
                if uses_keyring(account):
                    live.secret.put(None)
        return self._manager.status(live.name)

    def _owner(self, root: Path) -> str:
        """Empty if the copy has lost its marker."""
        owner = AccountFolder(root, "", ANY_OWNER, self._manager.dependencies.disk).marker().owner
        return "" if owner == ANY_OWNER else owner


def _services_in(root: Path, place: str) -> tuple[str, ...]:
    """One for each kind of content. `place` is where its owner's account was."""
    is_imap = "." in place or any(path.name == "INBOX" for path in root.glob("Mail/*"))
    mail = "pop3" if place.endswith("(POP3)") else "imap" if is_imap else "gmail"
    likely = {content_of(name): name for name in (*USUAL_SERVICES, mail)}
    found = {content: likely[content] for content in found_copy.held_contents(root)}
    found |= {content_of(name): name for name in found_copy.recorded_services(root)}
    return tuple(found[content] for content in likely if content in found) or (mail,)


def _check_openable(folder: Path, found: FoundCopy) -> None:
    if found.used_by:
        raise BadInput(
            msg("{root} is the copy of the account {name}.", root=found.folder, name=found.used_by),
            remedy=with_command(
                msg("It can be searched already. To stop syncing it, run: desktopsync close NAME"),
                msg("It can be searched already."),
            ),
        )
    if Path(found.folder) != folder:
        raise BadInput(
            msg("{folder} is only a part of a copy.", folder=folder),
            remedy=msg("Choose {root}, or a folder outside it.", root=found.folder),
        )
