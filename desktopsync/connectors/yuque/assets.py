"""Downloads what a document links to. Anyone who can edit it chooses those addresses."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import urljoin, urlsplit

from desktopsync.connectors.yuque.api import USER_AGENT, Api
from desktopsync.connectors.yuque.entries import facts_of
from desktopsync.core.errors import ItemRejected, Transient, Unreachable
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Staged
from desktopsync.core.source import Sink
from desktopsync.net.http import Http, Reply, ReplyStream

LARGEST = 2_000_000_000
_MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_ATTACHMENT = re.compile(r"/attachments(/[\w-][\w.-]*)+", re.ASCII)  # and so no other API call
_BY_HAND = msg("Open the document in a browser to get it.")


class Assets:
    def __init__(self, api: Api) -> None:
        self._api = api
        meter = api.meter
        self._own = Http(lambda: meter.limits, meter.received)
        self._public = Http(lambda: meter.limits, meter.received, public_only=True)

    def download(self, entry: Entry, sink: Sink, most_bytes: int = LARGEST) -> Staged:
        staged: list[Staged] = []

        def take(body: ReplyStream) -> None:
            staged.append(sink.stage(_checked(entry, body, most_bytes)))

        try:
            reply = self._follow(entry, take)
        except Unreachable as error:  # of that host, and not of the account
            raise Transient(error.message, remedy=error.remedy) from error
        except ValueError as error:
            raise ItemRejected(msg("Its address cannot be read."), remedy=_BY_HAND) from error
        if staged:
            return staged[0]
        kind = Transient if reply.status >= 500 or reply.status in (408, 429) else ItemRejected
        raise kind(
            msg("Its server answered with status {status}.", status=reply.status), remedy=_BY_HAND
        )

    def close(self) -> None:
        self._own.close()
        self._public.close()

    def _follow(self, entry: Entry, take: Callable[[ReplyStream], None]) -> Reply:
        facts = facts_of(entry)
        url, parts = facts.url, urlsplit(facts.url)
        send = partial(self._get, url, take)
        at_yuque = self._is_own(url) or f".{parts.hostname}".endswith(".yuque.com")
        if facts.needs_login and at_yuque and _ATTACHMENT.fullmatch(parts.path):
            url = f"{self._api.host}/api/v2{parts.path}"
            send = partial(self._api.send, "GET", parts.path, backlog=entry.rank > 0, into=take)
        for _ in range(_MOST_REDIRECTS + 1):
            reply = send()
            if reply.status not in _REDIRECTS:
                return reply
            url = urljoin(url, reply.headers.get("Location", ""))
            send = partial(self._get, url, take)
        raise ItemRejected(msg("Its address is redirected without end."), remedy=_BY_HAND)

    def _get(self, url: str, take: Callable[[ReplyStream], None]) -> Reply:
        """With no token, and no Referer, which the image host would refuse."""
        if self._is_own(url):
            return self._own.send("GET", url, USER_AGENT, into=take)
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ItemRejected(msg("Its address is not one on the web."), remedy=_BY_HAND)
        secure = parts._replace(scheme="https").geturl()
        return self._public.send("GET", secure, USER_AGENT, into=take)

    def _is_own(self, url: str) -> bool:
        return url.lower().startswith(f"{self._api.host}/")


def _checked(entry: Entry, body: ReplyStream, most_bytes: int) -> Iterator[bytes]:
    """A sign-in page comes with status 200."""
    body.most_bytes, size = most_bytes, 0
    stated = body.headers.get("Content-Length", "")
    if stated.isdecimal() and int(stated) > most_bytes:
        raise ItemRejected(
            msg("It is larger than {most_bytes:,} MB.", most_bytes=most_bytes // 10**6),
            remedy=_BY_HAND,
        )
    is_page = body.headers.get("Content-Type", "").lower().startswith("text/html")
    if is_page and not (entry.file and entry.file.title.lower().endswith((".html", ".htm"))):
        raise ItemRejected(
            msg("A web page came in its place, perhaps to sign in."), remedy=_BY_HAND
        )
    for chunk in body:
        size += len(chunk)
        yield chunk
    # The image host may compress a picture anew.
    if facts_of(entry).needs_login and entry.size not in (0, size):
        raise ItemRejected(
            msg("{size:,} bytes came in place of {expected:,}.", size=size, expected=entry.size),
            remedy=_BY_HAND,
        )
