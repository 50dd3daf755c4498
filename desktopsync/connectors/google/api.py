"""Calls to a Google API: signed, paid for, and sent once."""

import copy
import json
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, TypeVar
from urllib.parse import urljoin

import msgspec
import urllib3  # noqa: F401  (first, or two threads that load it may get half of it)
from urllib3.util import Url, parse_url

from desktopsync.connectors.google.auth.login import Login, check_url
from desktopsync.connectors.google.errors import (
    Declined,
    Denied,
    Errors,
    InternalError,
    PerhapsAbsent,
    Refused,
    Unusable,
)
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.errors import SyncError, Transient
from desktopsync.core.messages import msg, term
from desktopsync.net.http import SUCCESS, Http, Reply, ReplyStream
from desktopsync.net.quota import Meter

__all__ = ["Declined", "Denied", "GoogleApi", "InternalError", "Reader", "Refused", "Unusable"]

T = TypeVar("T")
Reader = Callable[[ReplyStream], object]

_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REQUESTS_PER_LINK = 8
_OWN_HOSTS = (".google.com", ".googleapis.com")
_SIGN_IN_HOST = "accounts.google.com"  # its page would pass for the download
_CONTENT_HOSTS = (".googleusercontent.com",)  # their links carry their own proof, and get no token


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
        self._api_url = account.api_url
        self._meter = meter
        self._http = Http(lambda: meter.limits, meter.received)
        self.login = Login(name, account, secret, self._http, meter.clock)
        self._errors = Errors(title, resource[0], meter, self.login.remedy)
        self._perhaps_absent: Counter[str] = Counter()
        """How often each address has got that answer since a call last worked."""

    def patient(self, times: int) -> "GoogleApi":
        """With the same login, and so many times the timeout. It is closed by itself."""
        other, meter = copy.copy(self), self._meter
        other._http = Http(
            lambda: msgspec.structs.replace(meter.limits, timeout_s=times * meter.limits.timeout_s),
            meter.received,
        )
        return other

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
        expected_size: int = 0,
        headers: Mapping[str, str] | None = None,
        **params: object,
    ) -> None:
        """Make a call, and give its reply to `into` as it arrives."""
        request = _method(self._api_url, *self._resource, *method.split("."))(**params)
        request.headers.update(headers or {})
        request.postproc = lambda _, body: body
        send = partial(self._transport, method, backlog, expected_size, into)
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
                return self._signed(call, method, url, headers, body, also=(201, 204, 308))
        raise Declined(
            msg(
                "A link from {title} leads away from its API, and was not followed.",
                title=term(self._title),
            )
        )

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

        A redirect to another host does not get the token.
        A link that is refused says nothing of the login: that is Refused (404) or Declined.
        """
        if call:
            self._meter.spend(call, backlog=backlog)
        concurrency, refused = self._meter.concurrency, None
        for _ in range(_MOST_REQUESTS_PER_LINK):
            token = self.login.token(refused=refused) if self._may_sign(url) and signed else None
            proof = {"authorization": f"Bearer {token}"} if token else {}
            reply = self._send("GET", url, {**(headers or {}), **proof}, None, into)
            if reply.status in SUCCESS:
                return
            if reply.status in _REDIRECTS:
                with suppress(ValueError):
                    was, url = url, urljoin(url, reply.headers.get("Location", ""))
                    signed = signed and parse_url(url).host == parse_url(was).host
            elif reply.status == 401 and token and not refused:
                refused = token
            else:
                raise self._errors.of_link(reply, concurrency)
        raise Declined(msg("A link from {title} leads nowhere.", title=term(self._title)))

    def _may_sign(self, url: str) -> bool:
        """Raises Declined for an address that must not be visited at all."""
        with suppress(ValueError):
            link = parse_url(url)  # as the request will read it
            if self._is_own(link):
                return True
            host = link.host or ""
            googles = host.endswith(_OWN_HOSTS + _CONTENT_HOSTS) and host != _SIGN_IN_HOST
            if link.scheme == "https" and googles:
                return host.endswith(_OWN_HOSTS)
        raise Declined(
            msg(
                "A link from {title} leads away from Google, and was not followed.",
                title=term(self._title),
            )
        )

    @property
    def _root(self) -> str:
        return _root(self._api_url, *self._resource[:2])

    def _is_own(self, link: Url) -> bool:
        root = parse_url(self._root)
        return (link.scheme, link.host, link.port) == (root.scheme, root.host, root.port)

    def decode(self, method: str, kind: type[T], body: bytes) -> T:
        try:
            return msgspec.json.decode(body, type=kind, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Unusable(
                msg(
                    "{title} sent an unusable reply to {method}.",
                    title=term(self._title),
                    method=method,
                )
            ) from error

    def close(self) -> None:
        self._http.close()

    def _transport(
        self,
        call: str,
        backlog: bool,
        size: int,
        into: Reader,
        uri: str,
        method: str,
        body: object,
        headers: dict[str, str],
    ) -> tuple[SimpleNamespace, bytes]:
        """Stands in for httplib2, which mixes up threads' replies and ignores proxies."""
        also = _REDIRECTS if method == "GET" else (204,)
        reply = self._signed(
            call, method, uri, headers, body, also=also, backlog=backlog, size=size, into=into
        )
        if reply.status in _REDIRECTS:
            try:
                url = urljoin(uri, reply.headers.get("Location", ""))
                self.get(url, into, signed=self._is_own(parse_url(url)), headers=headers)
            except (Denied, ValueError) as error:  # which says nothing of what was asked for
                if call == "files.get_media" and isinstance(error, Denied):
                    raise  # many such files in a row must not pass for an outage
                said = msg("A link from {title} leads nowhere.", title=term(self._title))
                raise Transient(error.message if isinstance(error, Denied) else said) from error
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
        size: int = 0,
        into: Reader | None = None,
    ) -> Reply:
        token = None
        for _ in range(2):
            self._meter.spend(call, backlog=backlog, size=size)
            concurrency, token = self._meter.concurrency, self.login.token(refused=token)
            signed = {**headers, "authorization": f"Bearer {token}"}
            reply = self._send(method, uri, signed, body, into)
            if reply.status in SUCCESS + also:
                self._perhaps_absent.clear()
                return reply
            if reply.status != 401:
                explain = self._errors.of_read if method == "GET" else self._errors.of_write
                raise self._judged(uri, explain(reply, concurrency))
        raise self.login.lost()

    def _judged(self, uri: str, error: SyncError) -> SyncError:
        """A service is absent once one request has had all its tries, and no other has worked."""
        if isinstance(error, PerhapsAbsent):
            self._perhaps_absent[uri] += 1
            if self._perhaps_absent[uri] >= self._meter.request_tries:
                return self._errors.absent()
        return error

    def _send(
        self, method: str, uri: str, headers: dict[str, str], body: object, into: Reader | None
    ) -> Reply:
        try:
            reply = self._http.send(method, uri, headers, body, into)
        except Transient:
            if not self._meter.halt.is_set():  # a pause says nothing of Google's health
                self._meter.failed()
            raise
        if self._meter.limits.user_bytes_per_day:
            self._meter.unpacked(reply.size)
        if reply.status == 429 or reply.status >= 500:
            self._meter.failed()
        else:
            self._meter.answered(reply.first_byte_s)
        return reply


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
