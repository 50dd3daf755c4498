"""Google's sign-in for a desktop app: the consent page, tokens and revocation."""

import hashlib
import re
import secrets
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Collection
from html import escape
from typing import Any
from urllib.parse import urlencode

from msgspec import Struct

from desktopsync.core.clock import Clock
from desktopsync.demo.google.errors import api_error
from desktopsync.demo.google.grants import Grant, refusal
from desktopsync.demo.google.workspace import Workspace
from desktopsync.demo.server import Refusal, Reply, Request

AUTH_PATH, TOKEN_PATH, REVOKE_PATH = "/o/oauth2/auth", "/token", "/revoke"
_JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"
_LOOPBACK = re.compile(r"http://(127\.0\.0\.1|\[::1\]|localhost)(:\d+)?(/[\w/]*)?", re.ASCII)
_PAGE = """<!doctype html><meta charset="utf-8"><title>Sample sign-in</title>
<body style="font: 16px/1.6 system-ui; max-width: 36em; margin: 4em auto">
<h1>Sample sign-in</h1><p>This is a simulator on your own computer, not Google.</p>
<form>{hidden}<input type="hidden" name="ticked" value="only"><p>Allow access to:</p>{scopes}
<p>Continue as:</p>{users}<p><button name="deny" value="yes">Cancel</button></p></form>"""
_NO_TEST_USER = """<h1>Access blocked</h1><p>The app is being tested, and only its approved testers
may use it.</p><p>Error 403: access_denied</p>"""
_TESTING_LIFE_S = 7 * 86_400


class _Code(Struct, frozen=True):
    grant: Grant
    challenge: str
    redirect_uri: str


class OAuth:
    def __init__(self, users: Collection[str], workspace: Workspace, clock: Clock) -> None:
        self.client_id = "sample.apps.googleusercontent.com"
        self.client_secret = f"sample-secret-{secrets.token_hex(8)}"
        self.access_life_s = 3599
        self.grant_life_s = float("inf")
        self.tells_grant_life = False
        self.test_users: set[str] | None = None
        """While the project is in Testing: all who may sign in. Its owner is no exception."""
        self.blocked_by_admin: set[str] = set()
        self.app_passwords: dict[str, str] = {}
        """By address. IMAP takes these, and never an account's own password."""
        self.refresh_tokens: dict[str, Grant] = {}
        self.access_tokens: dict[str, tuple[Grant, float]] = {}
        self._codes: dict[str, _Code] = {}
        self._users, self._workspace = users, workspace
        self._clock = clock

    def leave_in_testing(self, *test_users: str) -> None:
        self.test_users = set(test_users)
        self.grant_life_s, self.tells_grant_life = _TESTING_LIFE_S, True

    def publish(self) -> None:
        """Logins that were made before still end."""
        self.test_users = None
        self.grant_life_s, self.tells_grant_life = float("inf"), False

    def authorize(self, request: Request) -> Reply:
        """Shows the consent page. Adding `&user=ADDRESS` to its address allows everything."""
        redirect_uri, asked = request.get("redirect_uri"), request.get("scope").split()
        for fine, error in (
            (request.get("client_id") == self.client_id, "invalid_client"),
            (_LOOPBACK.fullmatch(redirect_uri), "redirect_uri_mismatch"),
            (request.get("response_type") == "code" and asked, "invalid_request"),
            (request.get("code_challenge_method") == "S256", "invalid_request"),
            (request.get("code_challenge"), "invalid_request"),
        ):
            if not fine:
                return Reply.html(f"<h1>Access blocked</h1><p>Error 400: {error}</p>", 400)
        user = request.get("user")
        if user and self.test_users is not None and user not in self.test_users:
            return Reply.html(_NO_TEST_USER, 403)  # the browser is never sent back
        if request.get("deny"):
            result = {"error": "access_denied"}
        elif user in self.blocked_by_admin:
            result = {"error": "admin_policy_enforced"}
        elif user in self._users:
            ticked = request.params.get("allow", []) if request.get("ticked") else asked
            scopes = [scope for scope in asked if scope in ticked]
            grant = Grant(user, scopes, self._clock.now() + self.grant_life_s)
            result = {"code": f"4/{secrets.token_urlsafe()}", "scope": " ".join(scopes)}
            self._codes[result["code"]] = _Code(grant, request.get("code_challenge"), redirect_uri)
        else:
            return self._consent_page(request, asked)
        query = urlencode({"state": request.get("state"), **result})
        return Reply(302, headers={"Location": f"{redirect_uri}?{query}"})

    def token(self, request: Request) -> Reply:
        extra: dict[str, Any] = {}
        delegated = request.get("grant_type") == _JWT_BEARER
        if not delegated:
            self._check_client(request)
        if delegated:
            grant = self._workspace.grant(request.get("assertion"))
        elif request.get("grant_type") == "authorization_code":
            grant = self._redeem(request)
            extra["refresh_token"] = f"1//{secrets.token_urlsafe()}"
            self.refresh_tokens[extra["refresh_token"]] = grant
        elif request.get("grant_type") == "refresh_token":
            found = self.refresh_tokens.get(request.get("refresh_token"))
            if not found or found.expires_at <= self._clock.now():
                raise refusal("invalid_grant", "Token has been expired or revoked.")
            grant = found
        else:
            raise refusal("unsupported_grant_type", "Invalid grant_type.")
        if self.tells_grant_life and not delegated and grant.expires_at < float("inf"):
            extra["refresh_token_expires_in"] = int(grant.expires_at - self._clock.now())
        token = f"ya29.{secrets.token_urlsafe()}"
        self.access_tokens[token] = grant, self._clock.now() + self.access_life_s
        reply = {"access_token": token, "expires_in": self.access_life_s, "token_type": "Bearer"}
        return Reply.json({**reply, "scope": " ".join(grant.scopes), **extra})

    def revoke(self, request: Request) -> Reply:
        token = request.get("token")
        grant = self.refresh_tokens.get(token) or self.access_tokens.get(token, (None,))[0]
        if not grant:
            raise refusal("invalid_token", "Token expired or revoked")
        self.end_grants(grant.address)
        return Reply.json({})

    def userinfo(self, request: Request) -> Reply:
        scopes = frozenset({"https://www.googleapis.com/auth/userinfo.email"})
        address = self.bearer(request.authorization, scopes)
        user = self._workspace.users.get(address)
        id = user.id if user else "1"
        return Reply.json({"email": address, "id": id if self._workspace.shares_ids else f"9{id}"})

    def end_grants(self, address: str) -> None:
        for grant in list(self.refresh_tokens.values()):
            if grant.address == address:
                grant.expires_at = 0

    def bearer(self, authorization: str, scopes: frozenset[str]) -> str:
        """Whose request this is. Raises Refusal unless they have granted one of `scopes`."""
        token = authorization.removeprefix("Bearer ")
        grant, expires_at = self.access_tokens.get(token, (None, 0))
        left = grant and grant.user_id and not self._workspace.is_current(grant)
        if not grant or left or min(expires_at, grant.expires_at) <= self._clock.now():
            message = "Request had invalid authentication credentials."
            raise Refusal(api_error(401, "authError", message))
        if scopes.isdisjoint(grant.scopes):
            message = "Request had insufficient authentication scopes."
            raise Refusal(api_error(403, "insufficientPermissions", message))
        return grant.address

    def _check_client(self, request: Request) -> None:
        pair = f"{self.client_id}:{self.client_secret}"
        if request.authorization == f"Basic {b64encode(pair.encode()).decode()}":
            return
        if not request.authorization and not request.get("client_secret"):
            raise refusal("invalid_request", "client_secret is missing.")
        if f"{request.get('client_id')}:{request.get('client_secret')}" != pair:
            raise refusal("invalid_client", "Unauthorized", 401)

    def _redeem(self, request: Request) -> Grant:
        code = self._codes.pop(request.get("code"), None)
        if not code:
            raise refusal("invalid_grant", "Malformed auth code.")
        digest = hashlib.sha256(request.get("code_verifier").encode()).digest()
        if urlsafe_b64encode(digest).decode().rstrip("=") != code.challenge:
            raise refusal("invalid_grant", "Invalid code verifier.")
        if request.get("redirect_uri") != code.redirect_uri:
            raise refusal("redirect_uri_mismatch", "Bad Request")
        return code.grant

    def _consent_page(self, request: Request, scopes: list[str]) -> Reply:
        hidden = '<input type="hidden" name="{}" value="{}">'
        box = '<p><label><input type="checkbox" name="allow" value="{0}" checked> {0}</label></p>'
        button = '<p><button name="user" value="{0}">{0}</button></p>'
        kept = [name for name in request.params if name not in ("user", "allow", "ticked")]
        page = _PAGE.format(
            hidden="".join(hidden.format(escape(name), escape(request.get(name))) for name in kept),
            scopes="".join(box.format(escape(scope)) for scope in scopes),
            users="".join(button.format(escape(user)) for user in list(self._users)),
        )
        return Reply.html(page)
