"""A service account's key, and the tokens with which it acts as the users of a domain."""

import json
import shlex
import threading
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct

from desktopsync.auth.command import run_command
from desktopsync.auth.tokens import Tokens, read_tokens
from desktopsync.connectors.google.auth.client import check_url, read_json
from desktopsync.connectors.google.auth.scopes import ADDRESS_SCOPE, SCOPES
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.accounts import Delegation
from desktopsync.core.errors import BadInput, NeedsLogin, SyncError, Throttled, Transient
from desktopsync.core.messages import msg, with_command
from desktopsync.net.http import Http, Reply
from desktopsync.text.quoting import quoted

DIRECTORY_SCOPE = "https://www.googleapis.com/auth/admin.directory.user.readonly"
_DOWNLOAD = msg(
    "In the Google Cloud console, open the service account, and under Keys add a JSON key."
)
_LEAVER_REST_S = 600
_SIGNS_OF_A_BAD_KEY = ("JWT", "account not found", "Robot is disabled")

_Word = Annotated[str, Meta(pattern=r"\A[!-~]{1,500}\Z")]

_printed: dict[str, "Key"] = {}
"""By command, which must not run once for each of a domain's users."""
_printing = threading.Lock()


class Key(Struct, frozen=True):
    client_id: _Word
    client_email: _Word
    project_id: _Word
    private_key_id: _Word
    private_key: str
    token_uri: str

    def __repr__(self) -> str:
        return f"Key({self.client_id!r})"

    def as_secret(self) -> str:
        return json.dumps({"type": "service_account"} | msgspec.to_builtins(self))


class _User(Struct, frozen=True):
    id: str
    suspended: bool = False
    archived: bool = False


def read_key_file(path: Path) -> Key:
    return _key(read_json(path, str(path), msg("a service account's key"), _DOWNLOAD), str(path))


def printed_key(command: str, *, afresh: bool = False) -> Key:
    remedy = msg(
        "It runs in your home folder. Try it there, and check that it prints the key file."
    )
    failure = partial(SyncError, remedy=remedy)
    with _printing:
        if afresh or not (key := _printed.get(command)):
            printed = run_command(command, "key", failure, ends_with=b"}")
            key = _printed[command] = _parsed(printed, msg("What the key command prints"), remedy)
        return key


def all_scopes(delegation: Delegation) -> list[str]:
    """What the Admin console must allow."""
    extra = [DIRECTORY_SCOPE, ADDRESS_SCOPE] if delegation.admin else []
    return _scopes(delegation.services) + extra


def new_key_remedy(domain: str) -> str:
    return with_command(
        msg("Give the domain a new key: desktopsync login {domain}", domain=shlex.quote(domain)),
        msg("Give the domain a new key."),
    )


def delegated_tokens(
    account: GoogleAccount, secret: Callable[[], str], http: Http, now: float
) -> Tokens:
    """For reading the account's services. An account with none reads the Directory."""
    delegation = account.delegation
    assert delegation
    scopes = _scopes(account.services) or [DIRECTORY_SCOPE]
    if delegation.google_id:
        scopes.append(ADDRESS_SCOPE)
    if command := delegation.key_command:
        key = printed_key(command)
    else:
        key = _parsed(secret(), msg("The saved key"), new_key_remedy(delegation.domain))
    tokens = _exchange(key, account.user, scopes, http)
    # Google takes only an address, and a leaver's may have passed to someone else already.
    if delegation.google_id and (
        tokens.error or _owner(account, tokens, http) != delegation.google_id
    ):
        # The Directory decides. Google does not say how it refuses a suspended user, nor that
        # userinfo's ids are the Directory's.
        reader = _exchange(key, delegation.admin or "", [DIRECTORY_SCOPE], http)
        if reader.error:
            tokens = tokens if tokens.error else reader
        elif _active_id(account, reader, http) != delegation.google_id:
            raise _left(account.user, now)
    if tokens.error:
        _printed.pop(command or "", None)  # the key may have been replaced
        raise _refusal(tokens, key, account.user, delegation)
    return tokens


def _scopes(services: Iterable[str]) -> list[str]:
    return [scope for service in services for scope in SCOPES[service]]


def _parsed(text: str | bytes, origin: str, remedy: str) -> Key:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        raise NeedsLogin(msg("{origin} is not JSON.", origin=origin), remedy=remedy) from None
    return _key(data, origin)


def _key(data: object, origin: str) -> Key:
    match data:
        case {"type": "service_account"}:
            try:
                key = msgspec.convert(data, Key)
                check_url(key.token_uri)
                _signer(key)
            except msgspec.ValidationError as error:
                why = msg("{origin} is not a whole key: {error}.", origin=origin, error=error)
            except BadInput:
                why = msg(
                    "{origin} has a token_uri that is neither Google's nor on this computer.",
                    origin=origin,
                )
            except (ValueError, TypeError):  # their words may quote the key
                why = msg("{origin} has a damaged private key.", origin=origin)
            else:
                return key
        case {"installed": _} | {"web": _}:
            why = msg("{origin} is an OAuth client, not a service account's key.", origin=origin)
        case _:
            why = msg("{origin} is not a service account's key.", origin=origin)
    raise BadInput(why, remedy=_DOWNLOAD)


@lru_cache(maxsize=8)
def _signer(key: Key) -> Any:
    """Loading a key takes far longer than signing with it."""
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key
    from google.auth.crypt import RSASigner

    private = load_pem_private_key(key.private_key.encode(), None)
    if not isinstance(private, RSAPrivateKey):
        raise TypeError
    return RSASigner(private, key.private_key_id)  # type: ignore[no-untyped-call]


def _exchange(key: Key, user: str, scopes: list[str], http: Http) -> Tokens:
    from google.auth.exceptions import RefreshError
    from google.oauth2.service_account import Credentials

    replies = []

    def send(method: str, url: str, headers: dict[str, str], body: bytes) -> SimpleNamespace:
        reply = http.send(method, url, headers, body)
        replies.append(read_tokens(reply, "Google"))
        # Shown the real refusal, google-auth might retry, and sleep where it cannot be stopped.
        return SimpleNamespace(status=reply.status, data=b"{}" if replies[0].error else reply.body)

    credentials: Any = Credentials(  # type: ignore[no-untyped-call]
        _signer(key), key.client_email, key.token_uri, scopes=scopes, subject=user
    )
    try:
        credentials.refresh(send)
    except RefreshError:
        if not replies[0].error:
            raise Transient(msg("Google's sign-in service gave no usable answer.")) from None
    return replies[0]


def _owner(account: GoogleAccount, tokens: Tokens, http: Http) -> str | None:
    reply = _get(account, "https://www.googleapis.com", "/oauth2/v2/userinfo", tokens, http)
    return user.id if (user := _user_in(reply)) else None


def _active_id(account: GoogleAccount, admin: Tokens, http: Http) -> str | None:
    """Of whoever has the account's address now."""
    path = f"/admin/directory/v1/users/{quote(account.user, '')}?fields=id,suspended,archived"
    reply = _get(account, "https://admin.googleapis.com", path, admin, http)
    if user := _user_in(reply):
        return None if user.suspended or user.archived else user.id
    if reply.status == 404:
        return None
    raise Transient(
        msg(
            "Google did not say who {user} is (HTTP {status}).",
            user=account.user,
            status=reply.status,
        )
    )


def _get(account: GoogleAccount, root: str, path: str, tokens: Tokens, http: Http) -> Reply:
    check_url(root := (account.api_url or root).rstrip("/"))
    return http.send("GET", root + path, {"authorization": f"Bearer {tokens.access_token}"})


def _user_in(reply: Reply) -> _User | None:
    try:
        return msgspec.json.decode(reply.body, type=_User) if reply.status == 200 else None
    except (ValueError, RecursionError):
        return None


def _left(user: str, now: float) -> Throttled:
    """No alarm: the next look at the Directory will tell what became of them."""
    return Throttled(
        msg("{user} seems to have left or been renamed. The list of users will tell.", user=user),
        until=now + _LEAVER_REST_S,
    )


def _refusal(tokens: Tokens, key: Key, user: str, delegation: Delegation) -> SyncError:
    why = tokens.error_description
    scopes = ",".join(all_scopes(delegation))
    said = quoted(f"{tokens.error}: {why}")
    if tokens.error in ("unauthorized_client", "access_denied"):
        return NeedsLogin(
            msg(
                "The service account {client_email} may not act for the users of {domain}: its "
                "domain-wide delegation is missing or lacks a scope, or {user} is suspended.",
                client_email=key.client_email,
                domain=delegation.domain,
                user=user,
            ),
            remedy=msg(
                "In the Google Admin console, under Security > Access and data control > API "
                "controls > Domain-wide delegation, authorise the client ID {client_id} for these "
                "scopes, which can take up to a day to apply: {scopes}",
                client_id=key.client_id,
                scopes=scopes,
            ),
        )
    if "short-lived" in why:
        return SyncError(
            msg("Google refused the key: {said}.", said=said),
            remedy=msg("Set this computer's clock."),
        )
    if tokens.error == "invalid_grant" and not any(sign in why for sign in _SIGNS_OF_A_BAD_KEY):
        return NeedsLogin(
            msg("Google has no active user {user}: {said}.", user=user, said=said),
            remedy=msg(
                "Correct the address in the settings of {domain}, or take it out.",
                domain=delegation.domain,
            ),
        )
    return NeedsLogin(
        msg(
            "Google does not accept the key of {client_email}: {said}.",
            client_email=key.client_email,
            said=said,
        ),
        remedy=new_key_remedy(delegation.domain),
    )
