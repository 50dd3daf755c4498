"""Calls to a Google API: signed, paid for, and with its errors put in the engine's terms."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, TypeVar
from urllib.parse import urljoin

import msgspec
from msgspec import Struct
from urllib3.util import Url, parse_url

from desktopsync.auth.google import Login, check_url
from desktopsync.auth.oauth import quoted
from desktopsync.core.errors import ItemRejected, ServiceOff, SyncError, Throttled, Transient
from desktopsync.core.settings import GoogleAccount
from desktopsync.net.http import SUCCESS, Body, Http, Reply
from desktopsync.net.quota import Meter

T = TypeVar("T")
Reader = Callable[[Body], object]

_DAY_S = 86_400
_QUOTA_DAY_STARTS_S = 8 * 3600  # midnight in California, in winter, as a time of day in UTC
_RETRY_TIME = re.compile(r"Retry after (\d{4}-\d\d-\d\dT[\d:.]+Z)")
_RATE_REASONS = ("rateLimitExceeded", "userRateLimitExceeded")
_OLDER_REASONS = {
    "SERVICE_DISABLED": "accessNotConfigured",
    "ACCESS_TOKEN_SCOPE_INSUFFICIENT": "insufficientPermissions",
}
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REQUESTS_PER_LINK = 8
_OWN_HOSTS = (".google.com", ".googleapis.com")
_CONTENT_HOSTS = (".googleusercontent.com",)  # their links carry their own proof, and get no token


class Denied(SyncError):
    """Google says no. `reason` is the older name for why, and `details` are the newer ones."""

    def __init__(
        self, message: str, status: int = 0, reason: str = "", details: tuple[str, ...] = ()
    ) -> None:
        super().__init__(message)
        self.status, self.reason, self.details = status, reason, details


class Declined(Denied):
    """Such as 403, 409, 410 or 412. It may concern one item, or the account."""


class Refused(Denied):
    """Google itself says that what was asked for is invalid (400) or not there (404)."""


class Unusable(Transient):
    """A call succeeded, but its reply is not what the API describes."""


class InternalError(Transient):
    """HTTP 500, which some calls give for a request that they will never manage."""


class _Cause(Struct, frozen=True):
    reason: str = ""


class _Error(Struct, frozen=True):
    message: str = ""
    errors: list[_Cause] = []
    details: list[_Cause] = []

    @property
    def reason(self) -> str:
        """The People API has only `details`."""
        older = (_OLDER_REASONS[d.reason] for d in self.details if d.reason in _OLDER_REASONS)
        return next(older, self.errors[0].reason if self.errors else "")


class _ErrorReply(Struct, frozen=True):
    error: _Error


class GoogleApi:
    """One account's use of one API. Safe in any thread.

    A call takes its parameters by their names in the API, JSON as `body`, and extra `headers`. It
    is sent a second time only after a 401, which has changed nothing.
    """

    def __init__(
        self,
        title: str,
        resource: tuple[str, ...],
        name: str,
        account: GoogleAccount,
        secret: Callable[[], str],
        meter: Meter,
    ) -> None:
        """`resource` is the API's name and version, then the path to its calls."""
        self._title = title
        self._resource = resource
        self._is_people = resource[0] == "people"
        self._api_url = account.api_url
        self._meter = meter
        self._http = Http(lambda: meter.limits, meter.received)
        self.login = Login(name, account, secret, self._http, meter.clock)

    def call(self, method: str, kind: type[T], **params: Any) -> T:
        body: list[bytes] = []
        self.stream(method, body.extend, backlog=False, **params)
        return self.decode(method, kind, b"".join(body))

    def do(self, method: str, **params: Any) -> None:
        """Make a call whose reply is empty, or of no interest."""
        self.stream(method, list, backlog=False, **params)

    def stream(
        self,
        method: str,
        into: Reader,
        *,
        backlog: bool,
        headers: Mapping[str, str] | None = None,
        **params: object,
    ) -> None:
        """Make a call, and give its reply to `into` as it arrives."""
        request = _method(self._api_url, *self._resource, *method.split("."))(**params)
        request.headers.update(headers or {})
        request.postproc = lambda _, body: body
        send = partial(self._transport, method, backlog, into)
        request.execute(http=SimpleNamespace(request=send))

    def request(
        self, call: str, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> Reply:
        """For uploads, whose replies matter in their headers. 308 is no error here.

        `url` is a path, or an address that the API gave. It must be on the API's own host.
        """
        with suppress(ValueError):
            url = self._root + url if url.startswith("/") else url
            if self._is_own(parse_url(url)):
                return self._signed(call, method, url, headers, body, also=(201, 308))
        raise Declined(f"A link from {self._title} leads away from its API, and was not followed.")

    def get(
        self,
        url: str,
        into: Reader,
        *,
        signed: bool,
        call: str | None = None,
        backlog: bool = False,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """Follow a link that the API gave, as far as it stays with Google. `call` is its price.

        A link that is refused says nothing of the login: that is Refused (404) or Declined.
        """
        if call:
            self._meter.spend(call, backlog=backlog)
        lanes, refused = self._meter.lanes, None
        for _ in range(_MOST_REQUESTS_PER_LINK):
            token = self.login.token(refused=refused) if self._may_sign(url) and signed else None
            proof = {"authorization": f"Bearer {token}"} if token else {}
            reply = self._send("GET", url, {**(headers or {}), **proof}, None, into)
            if reply.status in SUCCESS:
                return
            if reply.status in _REDIRECTS:
                with suppress(ValueError):
                    url = urljoin(url, reply.headers.get("Location", ""))
            elif reply.status == 401 and token and not refused:
                refused = token
            else:
                raise self._link_error(reply, lanes)
        raise Declined(f"A link from {self._title} leads nowhere.")

    def _may_sign(self, url: str) -> bool:
        """Raises Declined for an address that must not be visited at all."""
        with suppress(ValueError):
            link = parse_url(url)  # as the request will read it
            if self._is_own(link):
                return True
            host = link.host or ""
            if link.scheme == "https" and host.endswith(_OWN_HOSTS + _CONTENT_HOSTS):
                return host.endswith(_OWN_HOSTS)
        raise Declined(f"A link from {self._title} leads away from Google, and was not followed.")

    @property
    def _root(self) -> str:
        return _root(self._api_url, *self._resource[:2])

    def _is_own(self, link: Url) -> bool:
        root = parse_url(self._root)
        return (link.scheme, link.host, link.port) == (root.scheme, root.host, root.port)

    def _link_error(self, reply: Reply, lanes: int) -> SyncError:
        error = self._error(reply, lanes)
        if isinstance(error, Throttled) or reply.status in (408, 429) or reply.status >= 500:
            return error
        said = f"A link from {self._title} was refused (HTTP {reply.status})."
        return Refused(said, 404) if reply.status == 404 else Declined(said)

    def decode(self, method: str, kind: type[T], body: bytes) -> T:
        try:
            return msgspec.json.decode(body, type=kind, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Unusable(f"{self._title} sent an unusable reply to {method}.") from error

    def close(self) -> None:
        self._http.close()

    def _transport(
        self,
        call: str,
        backlog: bool,
        into: Reader,
        uri: str,
        method: str,
        body: object,
        headers: dict[str, str],
    ) -> tuple[SimpleNamespace, bytes]:
        """Stands in for httplib2, which mixes up threads' replies and ignores proxies."""
        empty = () if method == "GET" else (204,)
        self._signed(call, method, uri, headers, body, also=empty, backlog=backlog, into=into)
        return SimpleNamespace(status=200), b""

    def _signed(
        self,
        call: str,
        method: str,
        uri: str,
        headers: Mapping[str, str],
        body: object,
        *,
        also: tuple[int, ...],
        backlog: bool = False,
        into: Reader | None = None,
    ) -> Reply:
        token = None
        for _ in range(2):
            self._meter.spend(call, backlog=backlog)
            lanes, token = self._meter.lanes, self.login.token(refused=token)
            signed = {**headers, "authorization": f"Bearer {token}"}
            reply = self._send(method, uri, signed, body, into)
            if reply.status in SUCCESS + also:
                return reply
            if reply.status != 401:
                raise (
                    self._error(reply, lanes)
                    if method == "GET"
                    else self._write_error(reply, lanes)
                )
        raise self.login.lost()

    def _send(
        self, method: str, uri: str, headers: dict[str, str], body: object, into: Reader | None
    ) -> Reply:
        try:
            reply = self._http.send(method, uri, headers, body, into)
        except Transient:
            if not self._meter.halt.is_set():  # a pause says nothing of Google's health
                self._meter.failed()
            raise
        if reply.status == 429 or reply.status >= 500:
            self._meter.failed()
        else:
            self._meter.answered(reply.first_byte_s)
        return reply

    def _write_error(self, reply: Reply, lanes: int) -> SyncError:
        if _explanation(reply).reason == "insufficientPermissions":
            return ItemRejected(
                f"The sign-in did not allow changing {self._title}. Sign in again, and tick its "
                "box.",
                remedy=self.login.remedy,
            )
        return self._error(reply, lanes)

    def _error(self, reply: Reply, lanes: int) -> SyncError:
        title, status, error = self._title, reply.status, _explanation(reply)
        reason = error.reason
        if throttled := self._throttled(reply, reason, error.message, lanes):
            return throttled
        # A reply without Google's error body may be a proxy's, and proves nothing.
        if status >= 500 or status == 408 or not error.message:
            kind = InternalError if status == 500 else Transient
            return kind(f"{title} is not answering properly (HTTP {status}).")
        said = f"{title} answered {quoted(error.message)} (HTTP {status})."
        if reason == "domainPolicy":
            return ServiceOff(
                f"The account's administrator does not let apps use {title}.",
                remedy="Ask them to allow it in the Google Admin console.",
            )
        if reason == "insufficientPermissions":
            return ServiceOff(
                f"The sign-in did not allow reading {title}. Tick its box when signing in.",
                remedy=self.login.remedy,
            )
        if reason == "accessNotConfigured":
            # The Cloud console also lists a "Contacts API", which is not the one to enable.
            name = "People API (Contacts)" if self._is_people else f"{title} API"
            return ServiceOff(
                f"The {name} is not enabled in the OAuth client's project.",
                remedy="Enable it in the Google Cloud console, under APIs & Services, and try "
                "again in a few minutes.",
            )
        if "service not enabled" in error.message:
            return ServiceOff(
                f"This Google account has no {title}.",
                remedy="Sign in with an account that has, or ask its administrator to turn it on.",
            )
        if reason == "failedPrecondition":  # Google sends these now and then, for no lasting cause
            return Transient(said)
        details = tuple(detail.reason for detail in error.details if detail.reason)
        return (Refused if status in (400, 404) else Declined)(said, status, reason, details)

    def _throttled(self, reply: Reply, reason: str, text: str, lanes: int) -> SyncError | None:
        """Quota errors come as 403 and as 429, and some differ only in their words."""
        title, meter, now = self._title, self._meter, self._meter.clock.now()
        limited = reply.status == 429 or reason in _RATE_REASONS
        wait_s = _asked_wait_s(reply, text, now) if limited or reply.status >= 500 else None
        if reason == "dailyLimitExceeded" or (limited and "per day" in text):
            return meter.hold(
                f"The OAuth client's project has spent its daily {title} quota, which its owner "
                "can see in the Google Cloud console.",
                until=now + _DAY_S - (now - _QUOTA_DAY_STARTS_S) % _DAY_S,
                project=True,
            )
        error: SyncError | None = None
        if limited and "concurrent" in text:
            # Half of what it was when this call began: the other lanes are being refused too.
            meter.crowded(lanes // 2)
            error = Transient(f"{title} has too many requests at once for this account.")
        elif limited and wait_s is None and "per minute" not in text and self._is_people:
            wait_s = 60  # full listings and photos have own limits, which say nothing of our pace
        elif limited and (wait_s is None or "per minute" in text):
            error = meter.refused(f"{title}'s quota for this minute is spent.")
        if wait_s is not None:
            error = meter.hold(f"{title} has asked for a rest.", until=now + wait_s)
        return error


def _explanation(reply: Reply) -> _Error:
    try:
        return msgspec.json.decode(reply.body, type=_ErrorReply).error
    except (ValueError, RecursionError):
        return _Error()


def _asked_wait_s(reply: Reply, text: str, now: float) -> float | None:
    """Times are compared with Google's own clock: one call too early prolongs a lock-out."""
    with suppress(ValueError, OverflowError):
        now = parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
    waits, header = [], reply.headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        waits.append(
            float(header) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - now
        )
    if match := _RETRY_TIME.search(text):
        with suppress(ValueError):
            waits.append(datetime.fromisoformat(match[1]).timestamp() - now)
    return min(max(*waits, 0) + 1, 2 * _DAY_S) if waits else None


@lru_cache(maxsize=64)
def _root(api_url: str | None, api: str, version: str) -> str:
    if api_url:
        check_url(api_url)
    return (api_url or str(_document(api, version)["rootUrl"])).rstrip("/")


def _document(api: str, version: str) -> Any:
    from googleapiclient.discovery_cache import get_static_doc

    return json.loads(get_static_doc(api, version))


@lru_cache(maxsize=64)
def _method(api_url: str | None, api: str, version: str, *path: str) -> Any:
    """Builds requests for one call. It holds no login, so all accounts share it."""
    from googleapiclient.discovery import build_from_document

    document = _document(api, version)
    # The library keeps the document, and of the schemas it only makes long docstrings.
    document["schemas"] = {name: {"type": "any"} for name in document["schemas"]}
    document["resources"] = {path[0]: document["resources"][path[0]]}
    if api_url:
        document["rootUrl"] = _root(api_url, api, version) + "/"
    # Without a transport the library would go looking for default credentials.
    resource = build_from_document(
        document,
        http=SimpleNamespace(request=None),
        client_options={"universe_domain": "googleapis.com"},
    )
    for name in path[:-1]:
        resource = getattr(resource, name)()
    return getattr(resource, path[-1])
