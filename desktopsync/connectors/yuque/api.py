"""Calls to Yuque's API: paid for, sent to one host only, and with their errors translated."""

import shlex
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from desktopsync.connectors.yuque.replies import User
from desktopsync.connectors.yuque.settings import tidy_host
from desktopsync.core import tracing
from desktopsync.core.errors import Action, BadInput, ItemRejected, NeedsLogin, Throttled, Transient
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg, with_command
from desktopsync.net.http import Http, Reply, ReplyStream
from desktopsync.net.quota import Meter
from desktopsync.net.window import SlidingWindow

T = TypeVar("T")

USER_AGENT = {"User-Agent": "DesktopSync"}
_TRIAL_CALLS_PER_DAY = 50
_MOST_PAGES = 500  # a book holds at most 5,000 documents
_SPARE_CALLS = 6  # for the list of books, a first page and the table of contents
_SPENT = msg("Yuque's quota of calls is spent for now.")
_DAY_SPENT = msg("Yuque's quota of calls for the day is spent.")
_NEW_TOKEN = msg("Make a token that may read books and documents in Yuque's settings")


class NotFound(ItemRejected):
    pass


class Forbidden(ItemRejected):
    pass


class Refused(ItemRejected):
    """A 400, which is also how Yuque declines a format."""


class _Meta(Struct, frozen=True):
    total: int | None = None


class Answer(Struct):
    data: list[Any] | dict[str, Any]
    meta: _Meta | None = None
    at: float = 0
    """By the server's clock."""


class DocListing(Struct, frozen=True):
    rows: list[Any]
    at: float
    steady: bool
    """Nothing shows that the pages shifted while they were read."""
    refusal: ItemRejected | None = None
    """Of a page after the first. The rows are those of the others."""


def whoami(host: str, token: str, limits: Limits) -> tuple[str, str]:
    """The login and the name of the token's person or team."""
    host = tidy_host(host)
    with closing(Http(lambda: limits)) as http:
        reply = http.send("GET", f"{host}/api/v2/user", _headers(token))
    if reply.status in (401, 403):
        raise NeedsLogin(
            msg("{host} does not accept this token.", host=host),
            remedy=msg("{new_token}.", new_token=_NEW_TOKEN),
        )
    if reply.status == 429:
        raise Transient(_SPENT, remedy=msg("Try again in an hour, or with a trial token tomorrow."))
    if reply.status >= 500:
        raise _error(reply)
    with suppress(Transient):
        if (user := read(_answer(reply).data, User)).login:
            return user.login, user.name or user.login
    raise BadInput(
        msg("{host} does not answer as Yuque does.", host=host),
        remedy=msg("Give the address that your books have, such as https://www.yuque.com."),
    )


def read(data: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Transient(
            msg("Yuque sent a reply that cannot be read: {error}.", error=error)
        ) from error


def refusable(call: Callable[[], T]) -> T:
    """For where other calls show that the token is good: 401 is also a missing permission."""
    try:
        return call()
    except NeedsLogin as error:
        raise Forbidden(
            msg("The token lacks a permission on Yuque."), remedy=error.remedy
        ) from error


def together(calls: Iterable[Callable[[], T]], concurrency: int) -> list[T]:
    with tracing.thread_pool(concurrency, "yuque") as pool:
        return list(pool.map(lambda call: call(), calls))


class Api:
    def __init__(self, name: str, host: str, token: Callable[[], str], meter: Meter) -> None:
        self.meter = meter
        self.sign_in = with_command(
            msg(
                "{new_token}, and run: desktopsync login {name}",
                new_token=_NEW_TOKEN,
                name=shlex.quote(name),
            ),
            msg("{new_token}.", new_token=_NEW_TOKEN),
        )
        self._host, self._source_of_token = host, token
        self._token: str | None = None  # asking the keyring takes longer than a call
        self._lock = threading.Lock()
        self._http = Http(lambda: meter.limits, meter.received)
        self._window = SlidingWindow(meter.clock, meter.halt)

    @cached_property
    def host(self) -> str:
        return tidy_host(self._host)

    def get(self, path: str, *, backlog: bool = False, **query: object) -> Answer:
        return self.call("GET", f"{path}?{urlencode(query)}" if query else path, backlog=backlog)

    def call(
        self, method: str, path: str, fields: object = None, *, backlog: bool = False
    ) -> Answer:
        reply = self.send(method, path, fields, backlog=backlog)
        if reply.status == 401 and method != "GET":
            self.get("/user")  # a token that may only read must go on downloading
            raise Forbidden(
                msg("The token may read on Yuque, but not write."),
                remedy=msg("Make one that may write documents too, and sign in again."),
                action=Action.SIGN_IN,
            )
        if reply.status == 401:
            self._token = None
            raise NeedsLogin(
                msg("Yuque does not accept the token, or it lacks a permission."),
                remedy=self.sign_in,
            )
        if reply.status != 200:
            raise _error(reply)
        answer = _answer(reply)
        answer.at = self.meter.clock.now()
        with suppress(ValueError):
            answer.at = parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
        return answer

    def pages(self, path: str, size: int, **query: Any) -> DocListing:
        """All at once when the total is known, and otherwise up to a short page."""

        def page(offset: int) -> Answer:
            answer = self.get(path, offset=offset, **query)
            if isinstance(answer.data, dict):  # as the specification has a person's teams
                answer.data = [answer.data]
            return answer

        def later_page(offset: int) -> Answer:
            try:
                return refusable(partial(page, offset))
            except ItemRejected as error:
                refusals.append(error)
                return Answer([], answers[0].meta)

        answers = [page(0)]
        refusals: list[ItemRejected] = []
        if answers[0].meta and (total := answers[0].meta.total) is not None:
            step = len(answers[0].data) or size  # a host may allow less than was asked for
            offsets = range(step, total, step)[:_MOST_PAGES]
            if len(offsets) > self.meter.budget[0] - _SPARE_CALLS:
                raise ItemRejected(
                    msg(
                        "Listing its {total:,} documents takes more calls than the quota allows.",
                        total=total,
                    ),
                    remedy=msg("Leave this book out, or use a token with a larger quota."),
                )
            self.meter.check(calls=len(offsets))  # half a listing would be calls thrown away
            answers += together((partial(later_page, at) for at in offsets), self.meter.concurrency)
        else:
            total = None
            while len(answers[-1].data) >= size and len(answers) < _MOST_PAGES:
                answers.append(later_page(size * len(answers)))
        rows = [row for answer in answers for row in read(answer.data, list[dict[str, Any]])]
        distinct = list({str(row.get("id")): row for row in rows}.values())
        if refusals:
            return DocListing(distinct, answers[0].at, steady=True, refusal=refusals[0])
        steady = len(distinct) == len(rows) and total in (None, len(rows))
        return DocListing(distinct, answers[0].at, steady and len({a.meta for a in answers}) == 1)

    def send(
        self,
        method: str,
        path: str,
        fields: object = None,
        *,
        backlog: bool = False,
        into: Callable[[ReplyStream], object] | None = None,
    ) -> Reply:
        """Any status but 429 is a reply."""
        meter, url = self.meter, f"{self.host}/api/v2{path}"
        with self._lock:
            self._token = self._token or self._source_of_token()
            headers = _headers(self._token)
        body = None if fields is None else msgspec.json.encode(fields)
        meter.spend(method, backlog=backlog)
        with self._window.slot(meter.limits.user_units_per_second):
            asked_at = meter.clock.now()
            try:
                reply = self._http.send(method, url, headers, body, into)
            except Transient:
                meter.failed()
                raise
        limit, left = (_number(reply.headers, f"X-RateLimit-{n}") for n in ("Limit", "Remaining"))
        if limit and left is not None:
            if limit == _TRIAL_CALLS_PER_DAY:
                meter.learn_calls_per_day(limit)
            meter.reported(asked_at, limit, left)
        if reply.status == 429:
            raise self._refusal(reply)
        if reply.status >= 500:
            meter.failed()
        else:
            meter.answered(reply.first_byte_s)
        return reply

    def close(self) -> None:
        self._token = None
        self._http.close()

    def _refusal(self, reply: Reply) -> Throttled:
        meter = self.meter
        is_trial = meter.calls_per_day == _TRIAL_CALLS_PER_DAY  # too few to fill an hour
        spent = _DAY_SPENT if is_trial else _SPENT
        if wait_s := _number(reply.headers, "Retry-After"):
            return meter.hold(spent, until=meter.clock.now() + min(wait_s, 86_400))
        if is_trial and _number(reply.headers, "X-RateLimit-Remaining") == 0:
            try:
                meter.check()
            except Throttled as error:
                return error
        return meter.refused_unexplained(spent, _TRIAL_CALLS_PER_DAY)


def _headers(token: str) -> dict[str, str]:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise NeedsLogin(
            msg("That is not a Yuque token."),
            remedy=msg("{new_token}, and copy all of it.", new_token=_NEW_TOKEN),
        )
    return {**USER_AGENT, "X-Auth-Token": token, "Content-Type": "application/json"}


def _number(headers: Mapping[str, str], name: str) -> int | None:
    text = headers.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 12 else None


def _answer(reply: Reply) -> Answer:
    try:
        return msgspec.json.decode(reply.body, type=Answer, strict=False)
    except (ValueError, RecursionError) as error:
        raise Transient(
            msg("Yuque's reply cannot be read."),
            remedy=msg("Check whether the network wants a login."),
        ) from error


def _error(reply: Reply) -> ItemRejected | Transient:
    said = ""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        said = " ".join(str(msgspec.json.decode(reply.body)["message"]).split())[:200]
    if reply.status == 403:
        return Forbidden(
            msg("Yuque does not allow this account to do that."),
            remedy=msg("Check the token's permissions, or ask the book's owner for access."),
        )
    if reply.status == 404 and (said or "json" in reply.headers.get("Content-Type", "")):
        return NotFound(msg("Yuque no longer has it."))  # which a proxy's error page does not prove
    if reply.status in (400, 409, 413, 422):
        kind = Refused if reply.status == 400 else ItemRejected
        return kind(msg("Yuque refused it: {said}.", said=said or reply.status))
    return Transient(msg("Yuque answered with status {status}.", status=reply.status))
