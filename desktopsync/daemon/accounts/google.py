"""Adding Google accounts, signing in to them and switching their services."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.config import built_in
from desktopsync.connectors.google.settings import SERVICES, GoogleAccount
from desktopsync.core.errors import Action, BadInput, NeedsLogin, ServiceOff, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.status import AccountStatus, SignIn
from desktopsync.daemon.accounts.manager import AccountManager, checked, filled_in
from desktopsync.daemon.attempts import Attempt, Attempts
from desktopsync.daemon.live_config import refuse_domain_user
from desktopsync.engine.account import LiveAccount
from desktopsync.ipc.two_way import TwoWay, check_new, titles

if TYPE_CHECKING:
    from desktopsync.connectors.google.auth.login import OAuthClient

_LONGEST_NAME = 32
_LONGEST_ADDRESS = 254


class _AddOptions(Struct, frozen=True, forbid_unknown_fields=True):
    """`Client.begin_add_google` explains them."""

    client_secrets: str | None = None
    client_of: str | None = None
    user: str | None = None
    gogcli_token: str | None = None
    services: tuple[str, ...] = ("gmail",)
    api_url: str | None = None
    folder: str | None = None
    fast: bool = False
    hold_drive: bool = False
    two_way: bool = False
    send_deletions: bool = False
    conflicts: str | None = None


class _LoginOptions(Struct, frozen=True, forbid_unknown_fields=True):
    client_secrets: str | None = None
    fast: bool | None = None


class GoogleAccounts:
    def __init__(self, manager: AccountManager, attempts: Attempts) -> None:
        self._manager = manager
        self._attempts = attempts

    def check_google_client(self, path: str) -> str:
        from desktopsync.connectors.google.auth.client import read_client_file

        # Google's file names are longer than a line of the window, and have nowhere to wrap.
        name = Path(path).name
        short = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 8]}…{name[-7:]}"
        return read_client_file(Path(path), short).project

    def begin_add(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        from desktopsync.connectors.google.auth import gogcli
        from desktopsync.connectors.google.auth import login as google
        from desktopsync.connectors.google.auth.client import built_in_client

        given = checked(_AddOptions, options)
        services = given.services
        fast = given.fast
        api_url = given.api_url
        if given.client_of:
            owner, settings = self._account(given.client_of)
            client = _saved_client(owner, settings)
            api_url = api_url or settings.api_url
        elif given.client_secrets:
            client = google.read_client_file(Path(given.client_secrets))
        elif bundled := built_in_client():
            client = bundled
        else:
            raise BadInput(
                msg("No client file is chosen."), remedy=msg("Choose the file of your client.")
            )
        if api_url:
            google.check_url(api_url)
        google.check_services(services)
        if fast and "gmail" not in services:
            raise BadInput(
                msg("The fast route is for Gmail."), remedy=msg("Choose Gmail, or leave it off.")
            )
        started = _in_order(set(services) - ({"drive"} if given.hold_drive else set()))
        fields = {"user": "?", "services": started, "api_url": api_url}
        check_new(kind, options)
        if given.two_way:
            fields |= filled_in(
                {"send_deletions": given.send_deletions, "conflicts": given.conflicts}
            )
            fields["two_way"] = _in_order(services)
        name, account = self._manager.draft(
            GoogleAccount, name, given.folder, fields | _fields(client)
        )
        account = replace(account, **_route(account, fast))
        self._manager.check_keyring(account)
        clock = self._manager.dependencies.clock

        def add(attempt: Attempt, secret: str) -> AccountStatus:
            user = self._address(attempt, name, replace(account, user=account.id), secret)
            ending = google.login_end(client, secret, clock.now())
            return self._manager.add(attempt, name, replace(account, user=user, **ending), secret)

        if not given.gogcli_token:
            hint = (given.user or "").strip()[:_LONGEST_ADDRESS] or None
            flow = google.BrowserSignIn(client, services, hint, fast=fast, two_way=account.two_way)
            return self._attempts.begin(lambda attempt, _: add(attempt, flow.wait()), flow)
        export = gogcli.read_export(Path(given.gogcli_token))

        def take_over(attempt: Attempt, _: str | None) -> AccountStatus:
            secret = gogcli.take_over(export, account, client.client_secret, clock)
            if lacking := _lacks(secret, account, services, account.two_way):
                raise BadInput(
                    msg("gogcli's token allows too little for {lacking}.", lacking=titles(lacking)),
                    remedy=msg("Choose less, or leave the token out and sign in with the browser."),
                )
            return add(attempt, secret)

        return self._attempts.begin(take_over, None)

    def begin_login(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        live, account = self._account(name)
        given = checked(_LoginOptions, options)
        # An account has no service only while Drive waits for its folders to be chosen.
        asked = account.services or ("drive",)
        return self._sign_in(live, account, asked, given.client_secrets, given.fast)

    def switch_services(
        self, name: str, on: list[str], off: list[str], hold_drive: bool
    ) -> SignIn | None:
        from desktopsync.connectors.google.auth import login as google

        live, account = self._account(name)
        live.require_server()
        google.check_services([*on, *off])
        if both := set(on) & set(off):
            raise BadInput(
                msg("{service} cannot be on and off.", service=titles([min(both)])),
                remedy=msg("Choose one."),
            )
        if not (asked := {*account.services, *on} - set(off)):
            raise BadInput(
                msg("That leaves no service to copy."),
                remedy=msg("Keep one on, or disable the account."),
            )
        held = {"drive"} - set(account.services) if hold_drive else set()
        services = _in_order(asked - held)
        # What changes in the copy of a service that is off must not be sent later, unseen.
        two_way = _in_order(set(account.two_way) - set(off))
        changes: dict[str, object] = {"services": services, "two_way": two_way}
        if not two_way:
            changes["send_deletions"] = False
        if on and _lacks(live.secret.get(), account, on, two_way):
            return self._sign_in(live, account, asked, None, None, changes)
        self._manager.change(live, **changes)
        return None

    def set_two_way(self, name: str, wanted: TwoWay) -> SignIn | None:
        (live, account), services = self._account(name), _in_order(wanted.services)
        changes = wanted.rules() | {"two_way": services}
        # Sending less must work with the keyring locked, and with no browser.
        before = TwoWay.of(account)
        less = before.sends_more_than(wanted) and not wanted.sends_more_than(before)
        if services and not less and _lacks(live.secret.get(), account, services, services):
            return self._sign_in(live, account, account.services, None, None, changes, services)
        self._manager.change(live, **changes)
        return None

    def _account(self, name: str) -> tuple[LiveAccount, GoogleAccount]:
        live = self._manager.account(name)
        if not isinstance(live.config, GoogleAccount):
            raise BadInput(msg("{name} is not a Google account.", name=live.name))
        refuse_domain_user(live.name, live.config)
        return live, live.config

    def _sign_in(
        self,
        live: LiveAccount,
        account: GoogleAccount,
        asked: Collection[str],
        client_secrets: str | None,
        fast: bool | None,
        also: dict[str, Any] | None = None,
        must_send: Collection[str] = (),
    ) -> SignIn:
        """`also` are settings that change if it succeeds. It fails unless `must_send` may."""
        from desktopsync.connectors.google.auth import login as google

        self._manager.check_keyring(account)
        if client_secrets:
            client = google.read_client_file(Path(client_secrets))
        else:
            client = _saved_client(live, account)
        fast = account.fast if fast is None else fast
        also = also or {}
        two_way = also.get("two_way", account.two_way)
        flow = google.BrowserSignIn(
            client, _in_order(asked), account.user, fast=fast, two_way=two_way
        )

        def finish(attempt: Attempt, _: str | None) -> AccountStatus:
            secret = flow.wait()
            changes = _fields(client) | _route(account, fast)
            changes |= google.login_end(client, secret, self._manager.dependencies.clock.now())
            trial = replace(account, user=live.id, **changes)
            user = self._address(attempt, live.name, trial, secret)
            if user.lower() != account.user.lower():
                raise SyncError(
                    msg(
                        "You signed in as {user}, but {name} is the copy of {user2}.",
                        user=user,
                        name=live.name,
                        user2=account.user,
                    ),
                    remedy=msg(
                        "Sign in as {user}, or add {user2} as another account.",
                        user=account.user,
                        user2=user,
                    ),
                )
            if refused := _lacks(secret, account, must_send, must_send):
                raise SyncError(
                    msg(
                        "Google was not allowed to change {refused}, so nothing was saved.",
                        refused=titles(refused),
                    ),
                    remedy=msg("Turn two-way sync on again, and tick every box at Google."),
                )
            return self._manager.renew(attempt, live, secret, **changes, **also)

        return self._attempts.begin(finish, flow)

    def _address(self, attempt: Attempt, name: str, account: GoogleAccount, secret: str) -> str:
        """From the first service that is both allowed and enabled."""
        from desktopsync.connectors.google.address import QUESTIONS, AddressQuery
        from desktopsync.connectors.google.auth import login as google

        refusals = []
        for service in filter(google.allowed(secret).__contains__, QUESTIONS):
            meter = self._manager.dependencies.meter(account, service)
            with closing(AddressQuery(name, account, secret, meter)) as query:
                attempt.on_cancel(query.close)
                try:
                    return query.address()
                except ServiceOff as error:
                    refusals.append(error)
        if refusals[0].action is Action.SIGN_IN:
            raise SyncError(
                msg("Google was not allowed to tell this account's address."),
                remedy=msg("Sign in again, and tick the box for the email address too."),
                action=Action.SIGN_IN,
            )
        raise refusals[0]


def _saved_client(live: LiveAccount, account: GoogleAccount) -> "OAuthClient":
    from desktopsync.connectors.google.auth import login as google
    from desktopsync.connectors.google.auth.client import built_in_client

    # A later bundle may have a new secret for it, and a closed account has forgotten the old.
    if account.client_id == built_in.google_client_id() and (client := built_in_client()):
        return client
    if saved := live.secret.get():
        return google.client_of(account, saved)
    raise NeedsLogin(
        msg("The keyring no longer holds the OAuth client of {name}.", name=live.name),
        remedy=msg("Sign in with the client file again (--client-secrets)."),
    )


def _in_order(services: Collection[str]) -> tuple[str, ...]:
    return tuple(service for service in SERVICES if service in services)


def _lacks(
    secret: str | None, account: GoogleAccount, services: Collection[str], two_way: Collection[str]
) -> tuple[str, ...]:
    """Those of `services` for which a login allows too little."""
    from desktopsync.connectors.google.auth import login as google

    return _in_order(set(services) - google.allowed(secret, fast=account.fast, two_way=two_way))


def _route(account: GoogleAccount, fast: bool) -> dict[str, object]:
    """An account that talks to a server on this computer must not show its tokens to Google."""
    from desktopsync.net.proxy import is_loopback

    host = urlsplit(account.api_url or "").hostname
    if fast and is_loopback(host) and not is_loopback(account.imap_host):
        return {"fast": fast, "imap_host": host}
    return {"fast": fast}


def _fields(client: "OAuthClient") -> dict[str, object]:
    return {key: getattr(client, key) for key in ("client_id", "project", "auth_uri", "token_uri")}
