"""Puts sign-in, quotas, faults and the APIs behind one address."""

import gzip
import threading
import urllib.request
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Struct

from desktopsync.core.clock import Clock
from desktopsync.demo.google import gmail
from desktopsync.demo.google.api import Api, Call
from desktopsync.demo.google.calendar import CalendarApi
from desktopsync.demo.google.drive import DriveApi
from desktopsync.demo.google.errors import api_error
from desktopsync.demo.google.mailbox import Mailbox
from desktopsync.demo.google.oauth import AUTH_PATH, REVOKE_PATH, TOKEN_PATH, OAuth
from desktopsync.demo.google.people import People
from desktopsync.demo.google.quota import Limits, Quota
from desktopsync.demo.google.workspace import Workspace
from desktopsync.demo.server import Refusal, Reply, Request, Server, Wire

if TYPE_CHECKING:
    from desktopsync.demo.google.imap import ImapServer

_MOVED, _REDIRECTED = "/moved", "x-redirected"


class _Fault(Struct):
    effect: Reply | Wire
    call: str | None
    item: str | None
    left: float


class GoogleSimulator:
    """Serves at `url` inside a `with` block. Its attributes may be changed while it does."""

    def __init__(self, clock: Clock | None = None, limits: Limits | None = None) -> None:
        self.clock = clock or Clock()
        self.limits = limits or Limits()
        self.mailboxes: dict[str, Mailbox] = {}
        self.workspace = Workspace(self.mailboxes, self.clock)
        self.oauth = OAuth(self.mailboxes, self.workspace, self.clock)
        self.calendar = CalendarApi(self.clock)
        self.people = People(self.clock, lambda: self.url)
        self.drive = DriveApi(self.clock)
        self.apis: list[Api] = [self.calendar, self.drive, self.people, self.workspace]
        self.delay_s = 0.0
        """How long each admitted API call takes, on `clock`."""
        self.calls: Counter[str] = Counter()
        """Every request, by name: "token", "getProfile", "messages.get" and so on."""
        self.refusals: Counter[str] = Counter()
        """By the limit that was hit: "rate", "concurrent", "bytes" or "uploads"."""
        self.lacking: dict[str, set[str]] = {}
        """By address, which of "gmail" and "calendar" the account does not have."""
        self.redirects: set[str] = set()
        """Calls that are answered with a redirect to another address on the simulator."""
        self.observer: Callable[[str, Request, Reply], object] | None = None
        """Sees each call, with its name, just before the reply is sent."""
        self._lock = threading.Lock()
        self._quotas: defaultdict[str, Quota] = defaultdict(lambda: Quota(self.refusals))
        self._api_quotas: dict[tuple[Api, str], Quota] = {}
        self._faults: list[_Fault] = []
        self._oauth_calls = {
            ("GET", AUTH_PATH): self.oauth.authorize,
            ("POST", TOKEN_PATH): self.oauth.token,
            ("POST", REVOKE_PATH): self.oauth.revoke,
            ("GET", "/oauth2/v2/userinfo"): self.oauth.userinfo,
        }

    def __enter__(self) -> Self:
        self._server = Server(self.answer, self.clock)
        self.url = self._server.url
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
        if "imap" in vars(self):
            self.imap.stop()

    @cached_property
    def imap(self) -> "ImapServer":
        """Gmail's IMAP, over the same mailboxes. It starts when first asked for."""
        from desktopsync.demo.google.imap import ImapServer

        return ImapServer(self.mailboxes, self.oauth, lambda: self.limits, self.clock)

    def add_user(self, address: str) -> Mailbox:
        return self.mailboxes.setdefault(address, Mailbox(address, self.clock))

    def write_client_file(self, path: Path) -> Path:
        """As downloaded from the Cloud console for a desktop app."""
        client = {
            "client_id": self.oauth.client_id,
            "project_id": "sample-project",
            "auth_uri": self.url + AUTH_PATH,
            "token_uri": self.url + TOKEN_PATH,
            "client_secret": self.oauth.client_secret,
            "redirect_uris": ["http://localhost"],
        }
        path.write_bytes(msgspec.json.encode({"installed": client}))
        return path

    def write_key_file(self, path: Path) -> Path:
        """That of the service account of `workspace`."""
        return self.workspace.write_key_file(path, self.url + TOKEN_PATH)

    def approve(self, url: str, address: str, scopes: Iterable[str] | None = None) -> str:
        """Be the person in the browser, allowing `scopes` or all. Returns the page they end on."""
        if address not in self.mailboxes:
            raise KeyError(address)
        ticked = {} if scopes is None else {"ticked": "only", "allow": list(scopes)}
        return _browse(url, {"user": address, **ticked})

    def deny(self, url: str) -> str:
        return _browse(url, {"deny": "yes"})

    def revoke(self, address: str) -> None:
        """End every sign-in that this user has made so far."""
        self.oauth.end_grants(address)

    def inject(
        self,
        effect: int | Reply | Wire,
        call: str | None = None,
        *,
        item: str | None = None,
        times: int | None = 1,
    ) -> None:
        """Spoil the next requests with an error status, another reply or a bad connection.

        `call` and `item` (a message id) narrow which ones. With `times=None` it lasts until `heal`.
        """
        effect = api_error(effect) if isinstance(effect, int) else effect
        with self._lock:
            self._faults.append(_Fault(effect, call, item, times or float("inf")))

    def heal(self) -> None:
        with self._lock:
            self._faults.clear()

    @property
    def downloads(self) -> int:
        """Bodies sent, over all users."""
        return sum(box.downloads.total() for box in self.mailboxes.values())

    def answer(self, request: Request) -> Reply:
        if request.path.startswith(_MOVED):
            path = request.path.removeprefix(_MOVED)
            headers = {**request.headers, _REDIRECTED: "yes"}
            request = msgspec.structs.replace(request, path=path, headers=headers)
        if call := gmail.route(request):
            return self._serve(request, call.name, call.item, lambda r: self._gmail(call, r))
        for api in self.apis:
            if found := api.route(request):
                return self._serve(request, found.name, found.item, partial(self._call, api, found))
        if request.path.startswith("/contacts/"):
            return self._serve(request, "photo", "", self.people.photo)
        if answer := self._oauth_calls.get((request.method, request.path)):
            return self._serve(request, answer.__name__, "", answer)
        return Reply.html("<h1>Not Found</h1>", 404)

    def _serve(
        self, request: Request, name: str, item: str, answer: Callable[[Request], Reply]
    ) -> Reply:
        if name in self.redirects and _REDIRECTED not in request.headers:
            where = (
                f"{self.url}{_MOVED}{quote(request.path)}?{urlencode(request.params, doseq=True)}"
            )
            return Reply(302, headers={"Location": where})
        with self._lock:
            self.calls[name] += 1
            effect = self._take_fault(name, item)
        try:
            reply = effect if isinstance(effect, Reply) else answer(request)
        except Refusal as refusal:
            reply = refusal.reply
        if isinstance(effect, Wire):
            reply = msgspec.structs.replace(reply, wire=effect)
        if self.observer:
            self.observer(name, request, reply)
        return reply

    def _take_fault(self, call: str, item: str) -> Reply | Wire | None:
        for fault in self._faults:
            if fault.left and fault.call in (None, call) and fault.item in (None, item):
                fault.left -= 1
                return fault.effect
        return None

    def _gmail(self, call: gmail.Call, request: Request) -> Reply:
        address = self.oauth.bearer(request.authorization, call.scopes)
        if call.user not in ("me", address):
            return api_error(403, "forbidden", f"Delegation denied for {address}")
        if "gmail" in self.lacking.get(address, ()):
            return api_error(400, "failedPrecondition", "Precondition check failed.")
        box, size = self.mailboxes[address], 0
        upload = len(request.body) if request.path.startswith("/upload/") else 0
        with self._lock:
            quota = self._quotas[address]
            quota.enter(call.priced_as, self.clock.now(), self.limits, upload)
        try:
            if self.delay_s:
                self.clock.wait(self._server.stopping, self.delay_s)
            with box.lock:
                recorded = len(box.history)
                answer = call.answer(box, request)
                if not box.echoes_writes:
                    del box.history[recorded:]
            reply = Reply(204) if answer is None else Reply.json(answer)
            size = len(reply.body)
            if self.limits.gzips and size and "gzip" in request.headers.get("accept-encoding", ""):
                headers = {**reply.headers, "Content-Encoding": "gzip"}
                reply = Reply(reply.status, gzip.compress(reply.body, 1), headers)
                size = size if self.limits.counts_unpacked else len(reply.body)
            return reply
        finally:
            with self._lock:
                quota.leave(self.clock.now(), size)

    def _call(self, api: Api, call: Call, request: Request) -> Reply:
        address = self.oauth.bearer(request.authorization, call.scopes)
        if api is self.calendar and "calendar" in self.lacking.get(address, ()):
            return api_error(403, "notACalendarUser", "The user must be signed up for Calendar.")
        if not api.enabled:
            return api_error(403, "accessNotConfigured", "This API has not been used in project 1.")
        with self._lock:
            quota = self._api_quotas.setdefault((api, address), Quota(self.refusals))
            quota.enter(call.name, self.clock.now(), api.limits)
        try:
            if self.delay_s:
                self.clock.wait(self._server.stopping, self.delay_s)
            return call.answer(address, request)
        finally:
            with self._lock:
                quota.leave(self.clock.now(), 0)


def _browse(url: str, answers: dict[str, object]) -> str:
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with browser.open(f"{url}&{urlencode(answers, doseq=True)}", timeout=30) as page:
        return str(page.read(), "utf-8")
