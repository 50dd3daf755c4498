"""Puts tokens, quotas, faults, the API and the files of documents behind one address."""

import mimetypes
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.clock import Clock
from desktopsync.demo.server import Refusal, Reply, Request, Server, Wire
from desktopsync.demo.yuque.api import Call
from desktopsync.demo.yuque.book import Book
from desktopsync.demo.yuque.quota import Quota
from desktopsync.demo.yuque.wire import refusal
from desktopsync.demo.yuque.world import World

_API = "/api/v2"
_LOGIN_PAGE = "<!doctype html><title>登录 · 语雀</title>".ljust(27_000)


class _Fault(Struct):
    effect: Reply | Wire
    path_part: str
    method: str | None
    left: float
    after: bool


class YuqueSimulator:
    """Serves at `url` inside a `with` block. Its attributes may be changed while it does."""

    def __init__(
        self,
        clock: Clock | None = None,
        per_hour: int = 5000,
        per_second: int = 100,
        per_day: int | None = None,
        delay_s: float = 0,
        port: int = 0,
    ) -> None:
        self._port = port
        self.clock = clock or Clock()
        self.per_hour = per_hour
        self.per_second = per_second
        self.per_day = per_day
        self.delay_s = delay_s
        """How long each request takes, on `clock`."""
        self._world = World(self.clock)
        self.unverified = self._world.unverified
        self.books: list[Book] = []
        self.tokens: dict[str, str] = {}
        """Whose each is. Removing one revokes it."""
        self.teams: defaultdict[str, list[str]] = defaultdict(list)
        """By a person's login: the teams whose books their token opens."""
        self.calls: list[tuple[str, str]] = []
        """The method and path of every request, without the query."""
        self.refusals: Counter[str] = Counter()
        """By the limit that was hit: "second", "hour" or "day"."""
        self.leaks: list[str] = []
        """The paths outside the API that a token was sent to."""
        self.before: Callable[[str, str], object] = lambda method, path: None
        """Runs ahead of each request, and may change the books."""
        self._assets: dict[str, bytes] = {}
        self._quotas: defaultdict[str, Quota] = defaultdict(Quota)
        self._faults: list[_Fault] = []

    def __enter__(self) -> Self:
        self._server = Server(self.answer, self.clock, self._port)
        self.url = self._world.url = self._server.url
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()

    def add_user(self, login: str, team: bool = False) -> str:
        """Returns a new token, also for a login that has one."""
        token = secrets.token_hex(20)
        with self._world.lock:
            self.tokens[token] = self._world.user(login, team)["login"]
        return token

    def add_book(self, login: str, name: str, slug: str | None = None) -> Book:
        with self._world.lock:
            self._world.user(login)["books_count"] += 1
            self.books.append(book := Book(self._world, login, name, slug))
        return book

    def add_asset(self, content: bytes, name: str, needs_login: bool = False) -> str:
        """An image on the CDN, or an attachment. As on Yuque, the URL keeps only the extension."""
        suffix = PurePosixPath(name).suffix
        place = "attachments" if needs_login else "cdn"
        path = f"/{place}/yuque/0/2026/{suffix[1:] or 'bin'}/1/{next(self._world.ids)}{suffix}"
        self._assets[path] = content
        return self.url + path

    def inject(
        self,
        status: int | Reply | Wire,
        path_part: str = "",
        times: int | None = 1,
        after: bool = False,
        method: str | None = None,
    ) -> None:
        """Spoil the next requests whose path holds `path_part`; with `times=None`, until `heal`.

        With `after`, and on a bad connection, the request is carried out all the same.
        """
        effect = refusal(status).reply if isinstance(status, int) else status
        with self._world.lock:
            self._faults.append(_Fault(effect, path_part, method, times or float("inf"), after))

    def heal(self) -> None:
        with self._world.lock:
            self._faults.clear()

    def answer(self, request: Request) -> Reply:
        self.calls.append((request.method, request.path))
        self.before(request.method, request.path)
        with self._world.lock:
            fault = self._take_fault(request)
            if not fault:
                reply = self._serve(request)
            elif isinstance(fault.effect, Wire):
                reply = replace(self._serve(request), wire=fault.effect)
            else:
                if fault.after:
                    self._serve(request)
                reply = fault.effect
        if self.delay_s:
            self.clock.wait(self._server.stopping, self.delay_s)
        return reply

    def _take_fault(self, request: Request) -> _Fault | None:
        for fault in self._faults:
            matches = fault.path_part in request.path and fault.method in (None, request.method)
            if fault.left and matches:
                fault.left -= 1
                return fault
        return None

    def _serve(self, request: Request) -> Reply:
        headers: dict[str, str] = {}
        try:
            if not request.path.startswith(f"{_API}/"):
                return self._outside_api(request)
            if not request.headers.get("user-agent"):
                raise refusal(400, "User-Agent is required")
            if not (login := self.tokens.get(request.headers.get("x-auth-token", ""))):
                raise refusal(401)
            limit, headers = self._spend(login)
            if limit:
                self.refusals[limit] += 1
                raise refusal(429)
            if request.path.startswith(f"{_API}/attachments/") and self.unverified.attachment_route:
                reply = self._asset(request.path.removeprefix(_API))
            else:
                call = Call(self._world, self.books, login, self.teams[login], request)
                reply = Reply.json(call.answer())
        except Refusal as refused:
            reply = refused.reply
        return replace(reply, headers={**reply.headers, **headers})

    def _spend(self, login: str) -> tuple[str | None, dict[str, str]]:
        quota, now = self._quotas[login], self.clock.now()
        refused = quota.spend(now, self.per_second, self.per_hour, self.per_day)
        limit, used = self.per_hour, quota.this_hour(now)
        if self.per_day is not None and self.unverified.headers_show_day:
            limit, used = self.per_day, quota.today(now)
        left = max(limit - used, 0)
        return refused, {"X-RateLimit-Limit": str(limit), "X-RateLimit-Remaining": str(left)}

    def _outside_api(self, request: Request) -> Reply:
        sent = repr((request.headers, request.params))
        if "x-auth-token" in request.headers or any(token in sent for token in self.tokens):
            self.leaks.append(request.path)
        if request.path.startswith("/attachments/"):
            return Reply.html(_LOGIN_PAGE)
        if request.headers.get("referer"):
            return Reply.html("<h1>403 Forbidden</h1>", 403)
        return self._asset(request.path)

    def _asset(self, path: str) -> Reply:
        if path not in self._assets:
            return Reply.html("<h1>404 Not Found</h1>", 404)
        kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
        return Reply(200, self._assets[path], {"Content-Type": kind})
