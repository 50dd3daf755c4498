"""The end of a browser sign-in: a listener on loopback that waits for the redirect."""

import re
import secrets
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl

from desktopsync.auth.sign_in_page import page
from desktopsync.core.clock import Clock
from desktopsync.core.errors import Interrupted, SignInRefused, SyncError
from desktopsync.core.messages import msg
from desktopsync.text.quoting import quoted

_DEADLINE_S = 600
_AGAIN = msg("Start the sign-in again.")
# Google's errors, and Microsoft's codes for consent, assignment and conditional access.
_ORGANIZATION = re.compile(
    r"admin_policy_enforced|org_internal|consent_required|AADSTS(65001|9009[45]|50105|53003)\b"
)


class Listener(ThreadingTCPServer):
    """Listens from the moment it is made until it has an answer, is cancelled or times out.

    Each connection gets a thread, because browsers open spare ones and leave them idle.
    """

    daemon_threads = True
    request_queue_size = 32
    timeout = 0.1

    def __init__(self, clock: Clock) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.redirect_uri = f"http://127.0.0.1:{self.server_address[1]}/"
        self.state = secrets.token_urlsafe()
        self._outcomes: list[str | SyncError] = []  # the first one counts
        self._thread = threading.Thread(
            target=self._listen, args=(clock, clock.now() + _DEADLINE_S), daemon=True
        )
        self._thread.start()

    def wait(self) -> str:
        """The authorization code. Raises Interrupted after `cancel`."""
        self._thread.join()
        if isinstance(outcome := self._outcomes[0], SyncError):
            raise outcome
        return outcome

    def cancel(self) -> None:
        self.finish(Interrupted(msg("The sign-in was cancelled.")))

    def finish(self, outcome: str | SyncError) -> None:
        self._outcomes.append(outcome)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A stray connection that breaks is of no concern."""

    def _listen(self, clock: Clock, deadline: float) -> None:
        with self:
            while not self._outcomes and clock.now() < deadline:
                self.handle_request()
        late = msg(
            "The sign-in was not finished within {minutes} minutes.",
            minutes=_DEADLINE_S // 60,
        )
        self.finish(SignInRefused(late, remedy=_AGAIN))


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    timeout = 30

    def do_GET(self) -> None:
        query = dict(parse_qsl(self.path.partition("?")[2]))
        if not secrets.compare_digest(query.get("state", "").encode(), self.server.state.encode()):
            self._show(
                400, msg("This is not the current sign-in"), msg("Use the newest sign-in address.")
            )
        elif code := query.get("code"):
            self.server.finish(code)
            self._show(
                200, msg("You can close this tab"), msg("Go back to DesktopSync to see the result.")
            )
        else:
            denial = _denial(query.get("error", ""), query.get("error_description", ""))
            self.server.finish(denial)
            self._show(200, msg("Not signed in"), str(denial))

    def log_message(self, format: str, *args: Any) -> None:
        """The request line holds the code."""

    def _show(self, status: int, title: str, text: str) -> None:
        body = page(title, text, self.headers.get("Accept-Language", ""))
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)


def blocked_by_organization(error: str, description: str) -> SignInRefused | None:
    if not (found := _ORGANIZATION.search(f"{error} {description}")):
        return None
    return SignInRefused(
        msg("Your organisation has not allowed this app ({error}).", error=found[0]),
        remedy=msg("Ask its administrator to approve it, and then sign in again."),
    )


def _denial(error: str, description: str) -> SignInRefused:
    if blocked := blocked_by_organization(error, description):
        return blocked
    if error == "access_denied":
        return SignInRefused(
            msg("Access was not allowed in the browser."),
            remedy=msg("Sign in again and allow it, unless the page said that it is blocked."),
        )
    said = quoted(f"{error}: {description}" if description else error)
    return SignInRefused(msg("The sign-in was refused: {said}.", said=said), remedy=_AGAIN)
