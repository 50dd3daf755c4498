"""Adding Yuque accounts, signing in to them and giving out their webhook addresses."""

import re
from collections.abc import Callable
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from desktopsync.auth.command import run_secret_command
from desktopsync.auth.secret import Secret
from desktopsync.auth.vault import MemoryVault
from desktopsync.connectors.yuque.host import tidy_host
from desktopsync.connectors.yuque.settings import YuqueAccount
from desktopsync.core.accounts import Books
from desktopsync.core.choosing import has_id
from desktopsync.core.errors import BadInput, NeedsLogin
from desktopsync.core.status import AccountStatus, SignIn
from desktopsync.daemon.accounts.folders import checked_choice, listed, tidy
from desktopsync.daemon.accounts.manager import AccountManager, filled_in
from desktopsync.daemon.attempts import Attempt, Attempts
from desktopsync.daemon.webhook import address
from desktopsync.engine.account import LiveAccount
from desktopsync.ipc import two_way

Save = Callable[[Attempt, str, str], AccountStatus]
"""Is given the token that was proved, and the login of its owner."""


class YuqueAccounts:
    def __init__(self, manager: AccountManager, attempts: Attempts) -> None:
        self._manager, self._attempts = manager, attempts

    def begin_add_yuque(self, name: str, options: dict[str, Any]) -> SignIn:
        two_way.check_new("yuque", options)
        fields = filled_in(options)
        fields["enabled"] = not fields.pop("disabled", False)
        books, folder = fields.pop("books", ()), fields.pop("folder", None)
        fields |= {"user": "?", "host": tidy_host(fields.get("host", ""))}
        name, draft = self._manager.draft(YuqueAccount, name, folder, fields)

        def save(attempt: Attempt, token: str, owner: str) -> AccountStatus:
            account = replace(draft, user=owner)
            if books:
                account = replace(account, books=self._chosen(name, account, token, books))
            return self._manager.add(attempt, name, account, _to_keep(account, token))

        return self._begin(name, draft, save)

    def begin_login_yuque(self, name: str, trial: bool | None, host: str | None = None) -> SignIn:
        live, account = self._account(name)
        changes: dict[str, object] = {} if trial is None else {"trial": trial}
        if host:
            account = replace(account, host=tidy_host(host))
            changes["host"] = account.host

        def save(attempt: Attempt, token: str, owner: str) -> AccountStatus:
            if owner.lower() != account.user.lower():
                raise BadInput(
                    f"That token is for {owner}, but {live.name} is the copy of {account.user}.",
                    remedy=f"Use a token of {account.user}, or add {owner} as another account.",
                )
            return self._manager.renew(attempt, live, _to_keep(account, token), **changes)

        return self._begin(live.name, account, save)

    def webhook_url(self, name: str) -> str:
        live, account = self._account(name)
        webhook = self._manager.dependencies.settings().webhook
        if not webhook.port:
            raise BadInput(
                "The webhook receiver is off.",
                remedy="To turn it on, give it a port under 'webhook:' in config.yaml.",
            )
        token = _token(live.name, account, None if account.token_command else live.secret())
        secret = address.secret_of(token, live.id)
        self._manager.change(live, webhook_digest=address.digest(secret))
        return address.url(webhook, secret)

    def _account(self, name: str) -> tuple[LiveAccount, YuqueAccount]:
        live = self._manager.account(name)
        if not isinstance(live.config, YuqueAccount):
            raise BadInput(f"{live.name} is not a Yuque account.")
        return live, live.config

    def _begin(self, name: str, account: YuqueAccount, save: Save) -> SignIn:
        from desktopsync.connectors.yuque.api import whoami

        self._manager.check_keyring(account)

        def finish(attempt: Attempt, typed: str | None) -> AccountStatus:
            token = _token(name, account, typed)
            owner, _ = whoami(
                account.host, token, self._manager.dependencies.settings().services.yuque
            )
            return save(attempt, token, owner)

        return self._attempts.begin(finish, None, "" if account.token_command else account.host)

    def _chosen(self, name: str, account: YuqueAccount, token: str, books: list[str]) -> Books:
        unsaved = Secret(MemoryVault(), account.id, name)
        unsaved.put(token)
        with closing(
            self._manager.connect(replace(account, token_command=None), unsaved)
        ) as source:
            collections = listed(source)
        found = [each.name for each in collections]
        whole = {*found, *(each.path[0] for each in collections), *filter(has_id, books)}
        named = [n for each in books for n in ([each] if each in whole else each.split(","))]
        return checked_choice(Books(only=tidy(named, whole)), collections, found, "yuque", {})


def _to_keep(account: YuqueAccount, token: str) -> str | None:
    return None if account.token_command else token


def _token(name: str, account: YuqueAccount, typed: str | None) -> str:
    if account.token_command and typed:
        raise BadInput(
            f"{name} takes no typed token.", remedy="It gets one from its token command."
        )
    given = run_secret_command(account.token_command) if account.token_command else typed
    if not (token := (given or "").strip()):
        raise NeedsLogin(
            f"{name} needs a token.", remedy="Paste it, or give a command that prints it."
        )
    if not re.fullmatch(r"[!-~]{1,1000}", token):
        raise BadInput(
            "That is not a Yuque token, so it was not sent.",
            remedy="Copy it again: it is one short run of letters and digits, with no spaces.",
        )
    return token
