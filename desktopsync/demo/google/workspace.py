"""A Workspace organization: its Directory, and a service account that may act as its users."""

import itertools
import json
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from msgspec import Struct

from desktopsync.core.clock import Clock
from desktopsync.demo.google.api import Call, discovery
from desktopsync.demo.google.errors import api_error, invalid, not_found
from desktopsync.demo.google.grants import Grant, refusal
from desktopsync.demo.google.mailbox import Mailbox
from desktopsync.demo.google.quota import Limits
from desktopsync.demo.server import Refusal, Reply, Request

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

_USERS = "/admin/directory/v1/users"
_AUDIENCE = "https://oauth2.googleapis.com/token"


class User(Struct):
    id: str
    admin: bool = False
    suspended: bool = False
    archived: bool = False
    has_mailbox: bool = True


class Workspace:
    def __init__(self, mailboxes: dict[str, Mailbox], clock: Clock) -> None:
        self.limits = Limits(units_per_minute=2_400, prices={})
        self.enabled = True
        self.users: dict[str, User] = {}
        """By primary address."""
        self.client_id = "100000000000000000001"
        self.client_email = "backup@sample-project.iam.gserviceaccount.com"
        self.delegated: set[str] | None = None
        """The scopes that the Admin console allows the client. None: any."""
        self.shares_ids = True
        """Otherwise userinfo knows users by other ids than the Directory does."""
        self.refuses_inactive_with: str | None = "invalid_grant"
        """The token endpoint's error for a suspended user. None: only the APIs refuse them."""
        self._mailboxes, self._clock = mailboxes, clock
        self._keys_replaced = 0
        self._ids = itertools.count(110_000_000_000_000_000_001)

    def hire(self, address: str, *, admin: bool = False) -> Mailbox:
        self.users[address] = User(str(next(self._ids)), admin)
        self._mailboxes[address] = Mailbox(address, self._clock)
        return self._mailboxes[address]

    def populate(self, count: int) -> list[Mailbox]:
        """user0@example.com, who is an administrator, user1@example.com and so on."""
        return [self.hire(f"user{n}@example.com", admin=n == 0) for n in range(count)]

    def delete(self, address: str) -> None:
        del self.users[address], self._mailboxes[address]

    def rename(self, old: str, new: str) -> None:
        self.users[new], self._mailboxes[new] = self.users.pop(old), self._mailboxes.pop(old)
        self._mailboxes[new].address = new

    def write_key_file(self, path: Path, token_uri: str) -> Path:
        """As downloaded from the Cloud console."""
        from cryptography.hazmat.primitives import serialization as forms

        pem = _key(self._keys_replaced).private_bytes(
            forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
        )
        key = {
            "type": "service_account",
            "project_id": "sample-project",
            "private_key_id": "0" * 40,
            "private_key": pem.decode(),
            "client_email": self.client_email,
            "client_id": self.client_id,
            "token_uri": token_uri,
            "universe_domain": "googleapis.com",
        }
        path.write_text(json.dumps(key, indent=2))
        return path

    def replace_key(self) -> None:
        """The key files written so far stop working."""
        self._keys_replaced += 1

    def grant(self, assertion: str) -> Grant:
        """https://developers.google.com/identity/protocols/oauth2/service-account#error-codes"""
        claims, now = self._claims(assertion), time.time()  # a signer knows only the real time
        if not claims["iat"] - 300 <= now < claims["exp"] <= claims["iat"] + 3900:
            raise refusal("invalid_grant", "Invalid JWT: Token must be a short-lived token.")
        if claims["aud"] != _AUDIENCE:
            raise refusal("invalid_grant", "Invalid JWT: Failed audience check.")
        if claims["iss"] != self.client_email:
            raise refusal("invalid_grant", "Invalid grant: account not found")
        if not (scopes := claims.get("scope", "").split()):
            raise refusal("invalid_scope", "Invalid OAuth scope or ID token audience provided.")
        user = self.users.get(claims.get("sub", ""))
        if not user:
            raise refusal("invalid_grant", "Invalid email or User ID")
        if (user.suspended or user.archived) and self.refuses_inactive_with:
            raise refusal(self.refuses_inactive_with, "Bad Request")
        if self.delegated is not None and not self.delegated.issuperset(scopes):
            raise refusal(
                "unauthorized_client",
                "Client is unauthorized to retrieve access tokens using this method, or client "
                "not authorized for any of the scopes requested.",
                401,
            )
        return Grant(claims["sub"], scopes, float("inf"), user.id)

    def is_current(self, grant: Grant) -> bool:
        """A token is its user's, and not that of whoever has the address next."""
        user = self.users.get(grant.address)
        return bool(user and user.id == grant.user_id and not (user.suspended or user.archived))

    def route(self, request: Request) -> Call | None:
        if request.method != "GET" or not request.path.startswith(_USERS):
            return None
        name, answer = ("list", self._list) if request.path == _USERS else ("get", self._get)
        return Call(f"users.{name}", frozenset(_method(name)["scopes"]), answer)

    def _claims(self, assertion: str) -> dict[str, Any]:
        from base64 import urlsafe_b64decode

        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
        from cryptography.hazmat.primitives.hashes import SHA256

        try:
            _, claims, signature = (urlsafe_b64decode(f"{p}==") for p in assertion.split("."))
            signed = assertion.rpartition(".")[0].encode()
            _key(self._keys_replaced).public_key().verify(signature, signed, PKCS1v15(), SHA256())
        except (ValueError, InvalidSignature):
            raise refusal("invalid_grant", "Invalid JWT Signature.") from None
        return dict(json.loads(claims))

    def _admit(self, caller: str, request: Request, method: str) -> None:
        known = _method(method)["parameters"] | discovery("admin", "directory_v1")["parameters"]
        _refuse_unknown(request.params, known)
        if not self.users[caller].admin:
            raise Refusal(api_error(403, "forbidden", "Not Authorized to access this resource/api"))

    def _get(self, caller: str, request: Request) -> Reply:
        self._admit(caller, request, "get")
        if (address := unquote(request.path.removeprefix(f"{_USERS}/"))) not in self.users:
            raise not_found()
        return Reply.json(self._resource(address))

    def _list(self, caller: str, request: Request) -> Reply:
        self._admit(caller, request, "list")
        known = _method("list")["parameters"]
        size = int(request.get("maxResults", known["maxResults"]["default"]))
        if request.get("customer") != "my_customer" or size > int(known["maxResults"]["maximum"]):
            raise invalid("Bad Request")
        after = request.get("pageToken")
        rest = sorted(address for address in self.users if address > after)
        page: dict[str, object] = {"kind": "admin#directory#users"}
        if rest:
            page["users"] = [self._resource(address) for address in rest[:size]]
        if rest[size:]:
            page["nextPageToken"] = rest[size - 1]
        return Reply.json(page)

    def _resource(self, address: str) -> dict[str, object]:
        user = self.users[address]
        resource: dict[str, object] = {
            "id": user.id,
            "primaryEmail": address,
            "isAdmin": user.admin,
            "suspended": user.suspended,
            "archived": user.archived,
            "isMailboxSetup": user.has_mailbox,
        }
        _refuse_unknown(
            resource, discovery("admin", "directory_v1")["schemas"]["User"]["properties"]
        )
        return resource


@cache
def _key(number: int) -> "RSAPrivateKey":
    """Making one is slow, so the simulators of a process share them."""
    from cryptography.hazmat.primitives.asymmetric import rsa

    return rsa.generate_private_key(65_537, 2048)


def _method(name: str) -> Any:
    return discovery("admin", "directory_v1")["resources"]["users"]["methods"][name]


def _refuse_unknown(names: Iterable[str], known: dict[str, Any]) -> None:
    for name in names:
        if name not in known:
            raise invalid(f'Unknown name "{name}".')
