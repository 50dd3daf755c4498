"""Signing in to Google, and staying signed in."""

import io
import logging
import shlex
from collections.abc import Callable, Collection, Sequence
from typing import Any

import msgspec
import requests
from msgspec import Struct

from desktopsync.auth.oauth import Listener, blocked_by_organization
from desktopsync.auth.tokens import AccessToken, Tokens, read_tokens
from desktopsync.config import built_in
from desktopsync.connectors.google.auth.client import (
    OAuthClient,
    check_url,
    read_client_file,
)
from desktopsync.connectors.google.auth.scopes import (
    ADDRESS_SCOPE,
    FULL_MAIL_SCOPE,
    MAKING_SCOPES,
    SCOPES,
    WRITE_SCOPES,
    needed_by_service,
)
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.clock import Clock
from desktopsync.core.errors import Action, BadInput, Interrupted, NeedsLogin, SyncError
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg, sentences, with_command
from desktopsync.net.http import Http
from desktopsync.text import sign_in
from desktopsync.text.quoting import quoted

__all__ = ["BrowserSignIn", "Login", "OAuthClient", "check_url", "client_of", "read_client_file"]

_DAY_S = 86_400
_PERSONAL = "@gmail.com", "@googlemail.com"
_BAD_CLIENT = ("invalid_client", "deleted_client", "disabled_client", "unauthorized_client")
# oauthlib refuses plain HTTP unless a process-wide switch is set. It is shown this stand-in
# instead, and the real addresses, which `check_url` has passed, are put in on the way out.
_STAND_IN = "https://sign-in.invalid/"

logging.getLogger("requests_oauthlib").setLevel(logging.INFO)  # its debug lines hold tokens


class Grant(Struct, frozen=True):
    """What the vault keeps for an account."""

    client_secret: str
    refresh_token: str
    scopes: list[str]
    granted_at: float
    life_s: float | None = None
    """If Google has named one."""


def client_of(account: GoogleAccount, secret: str) -> OAuthClient:
    """The client that an account signed in with, from its settings and its secret."""
    try:
        grant = msgspec.json.decode(secret, type=Grant)
    except msgspec.DecodeError:
        raise BadInput(
            msg("The saved OAuth client of {user} cannot be read.", user=account.user),
            remedy=msg("Sign in again with the client's file (--client-secrets FILE)."),
            action=Action.SIGN_IN,
        ) from None
    return OAuthClient(
        account.client_id, grant.client_secret, account.auth_uri, account.token_uri, account.project
    )


def login_end(client: OAuthClient, secret: str, now: float) -> dict[str, object]:
    """The account's settings that say how long a login that was made `now` lasts."""
    life_s = msgspec.json.decode(secret, type=Grant).life_s
    if not life_s or not 0 < life_s < 3650 * _DAY_S:
        return {"login_ends_at": None, "in_testing": False}
    in_testing = round(life_s / _DAY_S) == 7 and client.client_id != built_in.google_client_id()
    return {"login_ends_at": int(now + life_s), "in_testing": in_testing}


def check_services(services: Sequence[str]) -> None:
    if not services or not SCOPES.keys() >= set(services):
        raise BadInput(
            msg("{names!r} is not a list of Google services.", names=",".join(services)[:200]),
            remedy=msg("Choose from: {names}.", names=", ".join(SCOPES)),
        )


def allowed(secret: str | None, *, fast: bool = False, two_way: Collection[str] = ()) -> set[str]:
    """The services that a saved login may read, and also change if they are in `two_way`."""
    try:
        scopes = set(msgspec.json.decode(secret or "", type=Grant).scopes)
    except msgspec.DecodeError:
        return set()
    fast = fast or FULL_MAIL_SCOPE in scopes
    return {
        service
        for needs in (needed_by_service(fast, two_way), needed_by_service(fast, WRITE_SCOPES))
        for service, needed in needs.items()
        if scopes.issuperset(needed)
    }


class BrowserSignIn:
    """Send the person to `url`, then `wait`. `cancel` may be called from any thread."""

    def __init__(
        self,
        client: OAuthClient,
        services: Sequence[str],
        login_hint: str | None = None,
        *,
        fast: bool = False,
        two_way: Collection[str] = (),
        clock: Clock | None = None,
    ) -> None:
        """It asks to change those of `services` that are in `two_way`, and to read the others.

        With `fast`, it asks for the full access to mail that the fast route needs.
        """
        from google_auth_oauthlib.flow import Flow

        check_url(client.auth_uri)
        check_url(client.token_uri)
        check_services(services)
        self._client = client
        self._needs = [needed_by_service(fast, two_way)[service] for service in services]
        address = [ADDRESS_SCOPE] if "contacts" in services else []
        making = (MAKING_SCOPES.get(name, ()) for name in two_way)
        self._scopes = sorted(set(address).union(*self._needs, *making))
        self._clock = clock or Clock()
        self._cancelled = False
        self._exchange = _Exchange(client.token_uri)
        self._listener = Listener(self._clock)
        config = msgspec.to_builtins(client) | {"auth_uri": _STAND_IN, "token_uri": _STAND_IN}
        self._flow = Flow.from_client_config(
            {"installed": config},
            self._scopes,
            redirect_uri=self._listener.redirect_uri,
            autogenerate_code_verifier=True,
        )
        self._flow.oauth2session.mount("https://", self._exchange)
        url, _ = self._flow.authorization_url(
            state=self._listener.state,
            login_hint=login_hint,
            prompt="consent" if login_hint else "select_account consent",
        )
        self.url: str = client.auth_uri + url.removeprefix(_STAND_IN)
        own = client.client_id != built_in.google_client_id()
        self.if_blocked = sign_in.if_google_blocks(client.project, own=own)
        self.for_admin: tuple[str, ...] = ()
        if login_hint and not login_hint.lower().endswith(_PERSONAL):
            self.for_admin = sign_in.for_google_admin(login_hint, client.client_id, self._scopes)

    def wait(self) -> str:
        """The one string to keep in the vault. Raises Interrupted if cancelled."""
        try:
            code = self._listener.wait()
            # Told what was asked for, oauthlib would raise if the person allowed less.
            self._flow.oauth2session.scope = None
            self._flow.fetch_token(code=code, include_client_id=True)
        finally:
            self._exchange.close()
            if self._cancelled:
                raise Interrupted(msg("The sign-in was cancelled."))
        tokens = self._exchange.tokens
        scopes = self._scopes if tokens.scope is None else tokens.scope.split()
        if not any(map(set(scopes).issuperset, self._needs)):
            raise SyncError(
                msg("Google was not allowed to share anything that was asked for."),
                remedy=msg("Sign in again, and tick the boxes of what you want copied."),
                action=Action.SIGN_IN,
            )
        if not tokens.refresh_token:
            raise SyncError(
                msg("Google gave no lasting login."), remedy=msg("Start the sign-in again.")
            )
        now = self._clock.now()
        life_s = tokens.refresh_token_expires_in
        grant = Grant(self._client.client_secret, tokens.refresh_token, scopes, now, life_s)
        return msgspec.json.encode(grant).decode()

    def cancel(self) -> None:
        self._cancelled = True
        self._listener.cancel()
        self._exchange.close()


class _Exchange(requests.adapters.BaseAdapter):
    """Carries the flow's one request over our transport, and words a refusal."""

    tokens: Tokens

    def __init__(self, token_uri: str) -> None:
        self._token_uri = token_uri
        self._http = Http(Limits)

    def send(self, request: Any, *args: Any, **kwargs: Any) -> requests.Response:
        reply = self._http.send("POST", self._token_uri, request.headers, request.body)
        self.tokens = read_tokens(reply, "Google")
        if self.tokens.error:
            blocked = blocked_by_organization(self.tokens.error, "")
            raise blocked or _refusal(self.tokens, msg("Start the sign-in again."))
        response = requests.Response()
        response.status_code = reply.status
        response.request = request
        response.raw = io.BytesIO(reply.body)
        return response

    def close(self) -> None:
        self._http.close()


class Login:
    """One account's access token, refreshed when needed. Safe in any thread."""

    def __init__(
        self, name: str, account: GoogleAccount, secret: Callable[[], str], http: Http, clock: Clock
    ) -> None:
        self._command = f"desktopsync login {shlex.quote(name)}"
        self.remedy = _sign_in_again(self._command)
        if account.delegation:
            domain = shlex.quote(account.delegation.domain)
            self.remedy = with_command(
                msg("Check the key: desktopsync login {domain}", domain=domain),
                msg("Check the key."),
            )
        self._name = name
        self._account = account
        self._secret = secret
        self._http = http
        self._clock = clock
        self.token = AccessToken(self.refresh, clock)

    def lost(self, why: str = "") -> NeedsLogin:
        message = msg("Google no longer accepts the saved login for {name}.", name=self._name)
        return NeedsLogin(sentences(message, why), remedy=self.remedy)

    def refresh(self) -> Tokens:
        if self._account.delegation:
            from desktopsync.connectors.google.auth.key import delegated_tokens

            return delegated_tokens(self._account, self._secret, self._http, self._clock.now())
        # Not through google-auth, which retries and sleeps where it cannot be stopped.
        check_url(self._account.token_uri)
        try:
            grant = msgspec.json.decode(self._secret(), type=Grant)
        except msgspec.DecodeError:
            raise NeedsLogin(
                msg("The saved login for {name} cannot be read.", name=self._name),
                remedy=_sign_in_again(f"{self._command} --client-secrets FILE"),
            ) from None
        narrow = {*SCOPES["gmail"], *WRITE_SCOPES["gmail"]}.intersection(grant.scopes)
        if self._account.fast and narrow and FULL_MAIL_SCOPE not in grant.scopes:
            raise NeedsLogin(
                msg(
                    "The fast route is on for {name}. It uses Gmail's IMAP, which needs full "
                    "access to mail, and the saved login allows less.",
                    name=self._name,
                ),
                remedy=self.remedy,
            )
        form = {
            "grant_type": "refresh_token",
            "refresh_token": grant.refresh_token,
            "client_id": self._account.client_id,
            "client_secret": grant.client_secret,
        }
        now = self._clock.now()
        tokens = read_tokens(self._http.send("POST", self._account.token_uri, {}, form), "Google")
        if tokens.error == "invalid_grant":
            raise self.lost(_why_ended(grant, now))
        if tokens.error in _BAD_CLIENT:
            raise NeedsLogin(
                _refusal(tokens, self.remedy).message,
                remedy=sentences(
                    msg("Download the client's new file from the Google Cloud console."),
                    _sign_in_again(f"{self._command} --client-secrets FILE"),
                ),
            )
        if tokens.error:
            raise _refusal(tokens, self.remedy, Action.SIGN_IN)
        return tokens


def _sign_in_again(command: str) -> str:
    return with_command(msg("Sign in again: {command}", command=command), msg("Sign in again."))


def _why_ended(grant: Grant, now: float) -> str:
    age_s = now - grant.granted_at
    if grant.life_s and age_s < grant.life_s - 60:
        return ""
    # The window is wide because the computer may have been off on the seventh day.
    if 6.9 * _DAY_S <= (grant.life_s or age_s) <= 14 * _DAY_S:
        return msg(
            "Logins end after 7 days while the OAuth client's project is in Testing: in the "
            "Google Cloud console, fill in Branding, and then publish it under Audience."
        )
    return msg("Access was allowed for a limited time, which is over.") if grant.life_s else ""


def _refusal(tokens: Tokens, remedy: str, action: Action | None = None) -> SyncError:
    said = quoted(f"{tokens.error}: {tokens.error_description}")
    if tokens.error in _BAD_CLIENT:
        return SyncError(
            msg("Google does not accept the OAuth client: {said}.", said=said),
            remedy=msg(
                "Download a current client file from the Google Cloud console, and sign in with "
                "it (--client-secrets FILE)."
            ),
        )
    if tokens.error in ("admin_policy_enforced", "org_internal", "access_not_configured"):
        return SyncError(
            msg("The account's organization does not allow this OAuth client: {said}.", said=said),
            remedy=msg("Ask its administrator to trust the client."),
        )
    return SyncError(
        msg("Google refused the sign-in: {said}.", said=said), remedy=remedy, action=action
    )
