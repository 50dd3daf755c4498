"""Signing in to Microsoft with an app registration, and staying signed in."""

import base64
import hashlib
import re
import secrets
import shlex
from collections.abc import Callable
from contextlib import closing
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import Struct

from desktopsync.auth.oauth import Listener, blocked_by_organization
from desktopsync.auth.secret import Secret
from desktopsync.auth.tokens import Tokens, read_tokens
from desktopsync.config import built_in
from desktopsync.connectors.mail.autoconfig import presets
from desktopsync.connectors.mail.settings import MailAccount
from desktopsync.core.clock import Clock
from desktopsync.core.errors import (
    Action,
    BadInput,
    NeedsLogin,
    SignInRefused,
    SyncError,
    Transient,
)
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg, with_command
from desktopsync.net.http import Http
from desktopsync.net.proxy import is_loopback
from desktopsync.text import sign_in
from desktopsync.text.quoting import quoted

_SCOPES = {
    "imap": "https://outlook.office.com/IMAP.AccessAsUser.All offline_access",
    "pop3": "https://outlook.office.com/POP.AccessAsUser.All offline_access",
}
_MAIL_HOST = re.compile(r"[a-z0-9-]+\.(office365|office|outlook)\.com\.?", re.I | re.ASCII)
_AUTHORITY = re.compile(
    r"(https://login\.microsoftonline\.com|https?://(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?)"
    r"/[\w-][\w.-]*/?",
    re.ASCII,
)
_CLIENT_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_CHECK_APP = msg(
    "Check the client ID, and that the app registration has http://localhost as a redirect "
    'address under "Mobile and desktop applications".'
)


class _Grant(Struct, frozen=True):
    """What the vault keeps. No password has this shape, so none is ever sent in its place."""

    microsoft_refresh_token: str


def is_mail_host(host: str) -> bool:
    return bool(_MAIL_HOST.fullmatch(host))


def check_client_id(client_id: str) -> None:
    if not _CLIENT_ID.fullmatch(client_id):  # not repeated: it may be the client's secret
        raise BadInput(
            msg("The client ID is not of the form 12345678-1234-1234-1234-123456789abc."),
            remedy=msg(
                'Copy "Application (client) ID" from the overview of your app registration.'
            ),
        )


def check(account: MailAccount) -> None:
    """Raise BadInput unless the login, and its tokens, would go only where they belong."""
    if account.login != "xoauth2" or not account.client_id:
        raise BadInput(
            msg("Microsoft's sign-in needs both a client ID and the login method xoauth2."),
            remedy=msg(
                "Give both. For another provider, give xoauth2 a command that prints a token."
            ),
        )
    check_client_id(account.client_id)
    if not _AUTHORITY.fullmatch(account.authority):
        raise BadInput(
            msg(
                "The authority {authority!r} is not Microsoft's or on this computer.",
                authority=account.authority[:200],
            ),
            remedy=msg(
                "Write https://login.microsoftonline.com/ and then common, or your tenant's ID."
            ),
        )
    if not (is_mail_host(account.host) or is_loopback(account.host)):
        raise BadInput(
            msg(
                "{host} is not a server of Microsoft's, so it gets no Microsoft login.",
                host=account.host,
            ),
            remedy=msg("Use the server outlook.office365.com, or a password."),
        )


class BrowserSignIn:
    """Send the person to `url`, then `wait`. `cancel` may be called from any thread."""

    def __init__(self, account: MailAccount, clock: Clock) -> None:
        check(account)
        self._account = account
        self._listener = Listener(clock)
        self._verifier = secrets.token_urlsafe(64)
        # Under this name, Microsoft lets one registered address stand for every port.
        self._redirect_uri = f"http://localhost:{urlsplit(self._listener.redirect_uri).port}/"
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self._verifier.encode()).digest())
        query = _identify(account) | {
            "response_type": "code",
            "redirect_uri": self._redirect_uri,
            "state": self._listener.state,
            "code_challenge": challenge.rstrip(b"=").decode(),
            "code_challenge_method": "S256",
            "login_hint": account.user,
            "prompt": "select_account",
        }
        self.url = f"{_endpoint(account, 'authorize')}?{urlencode(query)}"
        own = account.client_id != built_in.microsoft_client_id()
        personal = account.user.rpartition("@")[2].lower() in presets.microsoft().domains
        self.if_blocked = sign_in.if_microsoft_blocks(own=own, personal=personal)
        self.for_admin: tuple[str, ...] = ()
        if not personal:
            self.for_admin = sign_in.for_microsoft_admin(
                account.user, account.kind, account.client_id, account.authority
            )

    def wait(self) -> str:
        """The one string to keep in the vault."""
        form = {
            "grant_type": "authorization_code",
            "code": self._listener.wait(),
            "redirect_uri": self._redirect_uri,
            "code_verifier": self._verifier,
        }
        tokens = _request(self._account, form, Limits)
        if tokens.error:
            raise blocked_by_organization(tokens.error, tokens.error_description) or SignInRefused(
                msg("Microsoft refused the sign-in: {tokens}.", tokens=_said(tokens)),
                remedy=_CHECK_APP,
            )
        if not tokens.refresh_token:
            raise SyncError(
                msg("Microsoft gave no lasting login."),
                remedy=msg("Sign in again, and let the app keep its access (offline_access)."),
                action=Action.SIGN_IN,
            )
        return _wrap(tokens)

    def cancel(self) -> None:
        self._listener.cancel()


def refresh(account: MailAccount, secret: Secret, limits: Callable[[], Limits]) -> Tokens:
    """Each refresh token is replaced by its use, and the new one is in the vault on return."""
    check(account)
    remedy = with_command(
        msg("Sign in again: desktopsync login {name}", name=shlex.quote(secret.name)),
        msg("Sign in again."),
    )
    with secret.lock:
        saved = secret()
        try:
            grant = msgspec.json.decode(saved, type=_Grant)
        except msgspec.DecodeError:
            message = msg("The saved login for {name} is not one of Microsoft's.", name=secret.name)
            raise NeedsLogin(message, remedy=remedy) from None
        secret.put(saved)  # a locked keyring must show before the token is spent
        form = {"grant_type": "refresh_token", "refresh_token": grant.microsoft_refresh_token}
        tokens = _request(account, form, limits)
        if tokens.error:
            message = msg(
                "Microsoft no longer accepts the saved login for {name}: {said}.",
                name=secret.name,
                said=_said(tokens),
            )
            raise NeedsLogin(message, remedy=remedy)
        if tokens.refresh_token:
            secret.rotate(_wrap(tokens))
        return tokens


def _request(account: MailAccount, form: dict[str, str], limits: Callable[[], Limits]) -> Tokens:
    # Nothing else can close it: an answer that is cut off would take the new token with it.
    with closing(Http(limits)) as http:
        reply = http.send("POST", _endpoint(account, "token"), {}, _identify(account) | form)
    tokens = read_tokens(reply, "Microsoft")
    if tokens.error in ("temporarily_unavailable", "server_error"):
        raise Transient(msg("Microsoft's sign-in service is busy: {tokens}.", tokens=_said(tokens)))
    return tokens


def _identify(account: MailAccount) -> dict[str, str]:
    return {"client_id": account.client_id or "", "scope": _SCOPES[account.kind]}


def _endpoint(account: MailAccount, name: str) -> str:
    return f"{account.authority.removesuffix('/')}/oauth2/v2.0/{name}"


def _wrap(tokens: Tokens) -> str:
    return msgspec.json.encode(_Grant(tokens.refresh_token)).decode()


def _said(tokens: Tokens) -> str:
    return quoted(f"{tokens.error}: {tokens.error_description.partition('Trace ID')[0]}")
