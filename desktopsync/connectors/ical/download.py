"""Asks for a feed, on the condition that it has changed."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct

from desktopsync.connectors.ical.address import Address
from desktopsync.connectors.ical.feed import Feed
from desktopsync.connectors.ical.settings import FeedLimits
from desktopsync.core.errors import NeedsLogin, SyncError, Transient, Unavailable, Unreachable
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg
from desktopsync.net.http import REDIRECTS, Http, Reply, ReplyStream, asked_wait_s

_HEADERS = {
    "Accept": "text/calendar, */*;q=0.5",
    "Accept-Encoding": "gzip",
    "User-Agent": "DesktopSync",
}
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_MOST_REDIRECTS = 5
_USUAL_WAIT_S = 900


class Downloaded(Struct, frozen=True):
    feed: Feed
    conditions: dict[str, str]
    """The headers that ask for it only if it has changed."""


class Busy(Unavailable):
    def __init__(self, host: str, retry_after: str) -> None:
        super().__init__(msg("{host} asks for a pause.", host=host), remedy=msg("Try again later."))
        self._retry_after = retry_after

    def until(self, now: float) -> float:
        return now + asked_wait_s(self._retry_after, now, _USUAL_WAIT_S)


class Downloader:
    def __init__(
        self, limits: Callable[[], Limits], received: Callable[[int], None] = lambda size: None
    ) -> None:
        self._limits = limits
        self._http = Http(limits, received)

    def get(self, address: Address, conditions: dict[str, str]) -> Downloaded | None:
        """None if it has not changed."""
        try:
            return self._follow(address, address.url, conditions)
        except Unreachable:
            if address.plain_url:
                with suppress(Transient):
                    return self._follow(address, address.plain_url, conditions)
            raise

    def close(self) -> None:
        self._http.close()

    def _follow(self, address: Address, url: str, conditions: dict[str, str]) -> Downloaded | None:
        feeds: list[Feed] = []

        def read(stream: ReplyStream) -> None:
            feeds.append(Feed(self._limited(stream), address))

        for _ in range(_MOST_REDIRECTS + 1):
            reply = self._http.send("GET", url, _HEADERS | conditions, into=read)
            if reply.status == 200:
                return Downloaded(feeds[-1], _conditions(reply))
            if reply.status == 304 and conditions:
                return None
            if reply.status not in REDIRECTS:
                raise _refusal(address.host, reply)
            url = address.redirected(url, reply.headers.get("Location", ""))
        raise NeedsLogin(
            msg("{host} redirects again and again.", host=address.host),
            remedy=msg("Ask for the calendar's present address, and sign in with that."),
        )

    def _limited(self, stream: ReplyStream) -> Iterator[bytes]:
        limits = self._limits()
        assert isinstance(limits, FeedLimits)
        most = limits.largest_bytes
        stream.most_bytes = most + 10**9
        stated = stream.headers.get("Content-Length", "")[:20]
        for chunk in stream:
            if max(stream.size, int(stated) if stated.isdecimal() else 0) > most:
                raise SyncError(
                    msg("The feed is larger than {size:,} MB.", size=round(most / 10**6)),
                    remedy=msg(
                        "To take it anyway, raise services.ical.largest_bytes in config.yaml."
                    ),
                )
            yield chunk


def _conditions(reply: Reply) -> dict[str, str]:
    headers = reply.headers
    given = {ask: headers[name] for name, ask in _CONDITIONS.items() if headers.get(name)}
    if headers.get("Last-Modified") == headers.get("Date"):  # it may change again in that second
        given.pop("If-Modified-Since", None)
    return given


def _refusal(host: str, reply: Reply) -> SyncError:
    retry_after = reply.headers.get("Retry-After", "").strip()
    if reply.status == 429 or (reply.status == 503 and retry_after):
        return Busy(host, retry_after)
    if reply.status in (400, 401, 403, 404, 410):
        return NeedsLogin(
            msg(
                "{host} gives no calendar for this address (status {status}).",
                host=host,
                status=reply.status,
            ),
            remedy=msg("It may have been reset. Copy the secret address again, and sign in."),
        )
    kind = Unavailable if reply.status >= 500 else SyncError
    return kind(
        msg("{host} sent no feed, but the status {status}.", host=host, status=reply.status),
        remedy=msg("Try again later."),
    )
