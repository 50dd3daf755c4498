"""Microsoft's sign-in on loopback. It is stricter than the real one: a refresh token works once."""

import base64
import hashlib
import secrets
import urllib.request
from urllib.parse import urlencode

from desktopsync.core.clock import Clock
from desktopsync.demo.server import Reply, Server

CLIENT_ID = "00000000-1111-2222-3333-444444444444"
_SCOPES = [
    {f"https://outlook.office.com/{protocol}.AccessAsUser.All", "offline_access"}
    for protocol in ("IMAP", "POP")
]


class Microsoft:
    def __init__(self):
        self.access_tokens, self.refresh_tokens = {}, {}
        """Those that work, each with its user."""
        self.refreshes = 0
        self.needs_consent = set()
        """The users whose administrator has not approved the app."""
        self.scopes = set()
        self.before_answering = lambda: None
        self._codes = {}
        self._server = Server(self._answer, Clock())
        self.stop = self._server.stop
        self.authority = f"{self._server.url}/common"
        self.introspection = f"{self._server.url}/introspect"

    def approve(self, url, user):
        """Does what a browser does."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"{url}&chosen={user}").close()

    def access_token(self, user):
        self.access_tokens[token := secrets.token_urlsafe(1500)] = user
        return token

    def _answer(self, request):
        if request.path == "/introspect":
            user = self.access_tokens.get(request.get("token"))
            return Reply.json({"active": str(bool(user)).lower(), "user": user or "nobody"})
        if request.get("client_id") != CLIENT_ID or request.get("client_secret"):
            return _refusal("invalid_client", "AADSTS700016: Application not found.")
        assert set(request.get("scope").split()) in _SCOPES
        self.scopes.add(request.get("scope").split()[0])
        if request.path == "/common/oauth2/v2.0/authorize":
            return self._authorize(request)
        assert (request.method, request.path) == ("POST", "/common/oauth2/v2.0/token")
        return self._token(request)

    def _authorize(self, request):
        assert request.get("code_challenge_method") == "S256"
        back = request.get("redirect_uri")
        assert back.startswith("http://localhost:")
        if request.get("chosen") in self.needs_consent:
            why = "AADSTS90094: The grant requires admin permission."
            refusal = {"error": "access_denied", "error_description": why}
            query = urlencode(refusal | {"state": request.get("state")})
            return Reply(302, headers={"Location": f"{back}?{query}"})
        code = secrets.token_hex()
        self._codes[code, back, request.get("code_challenge")] = request.get("chosen")
        return Reply(302, headers={"Location": f"{back}?code={code}&state={request.get('state')}"})

    def _token(self, request):
        if request.get("grant_type") == "authorization_code":
            digest = hashlib.sha256(request.get("code_verifier").encode()).digest()
            challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
            user = self._codes.pop((request.get("code"), request.get("redirect_uri"), challenge))
        else:
            self.refreshes += 1
            user = self.refresh_tokens.pop(request.get("refresh_token"), None)
        if not user:
            return _refusal("invalid_grant", "AADSTS70008: The token has expired. Trace ID: 1")
        self.refresh_tokens[refresh_token := secrets.token_urlsafe(1200)] = user
        self.before_answering()
        tokens = {"access_token": self.access_token(user), "refresh_token": refresh_token}
        return Reply.json(tokens | {"token_type": "Bearer", "expires_in": 3600})


def _refusal(error, description):
    return Reply.json({"error": error, "error_description": description}, 400)
