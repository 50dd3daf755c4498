"""Waiting for news in INBOX: by IDLE, or else by asking now and then.

A second connection stays open for the download, so with CONDSTORE and LIST-STATUS a new message
takes three round trips. With QRESYNC too, INBOX stays open on it, because a server may be slow to
open a large folder after a delivery. IDLE is renewed every 45 seconds, so that a connection that
has gone silent is noticed within a minute.
"""

import re
import threading
from collections.abc import Generator, Iterator

from desktopsync.connectors.imap.folders import examine
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.pool import Pool
from desktopsync.connectors.imap.syntax import NUMBER
from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.net.quota import Meter

_RENEW_S = 45  # servers allow 29 minutes, but only a renewal shows that the connection is alive
_INBOX = Collection("INBOX", ("INBOX",))
_NEWS = re.compile(rb"\* (?:%b EXISTS|\d+ (?:EXPUNGE|FETCH|UIDFETCH)|VANISHED)" % NUMBER, re.I)


class InboxWatch:
    def __init__(self, pool: Pool, meter: Meter) -> None:
        """`pool` becomes its own."""
        self._pool, self._meter, self._clock = pool, meter, meter.clock
        self._closed = threading.Event()
        self._count: int | None = None
        self._news = True  # whatever came before it was listening
        self._grown = False

    @property
    def active(self) -> bool:
        return not self._closed.is_set()

    def take_arrival(self) -> bool:
        """Whether it has heard of new mail since the last call. Only a hint."""
        grown, self._grown = self._grown, False
        return grown

    def __iter__(self) -> Iterator[None]:
        try:
            if not self._closed.is_set():
                self._meter.check()
                yield from self._pool.stream(self._listen)
        except SyncError:
            if not self._closed.is_set():
                raise
        finally:
            self.close()

    def close(self) -> None:
        self._closed.set()
        self._pool.close()

    def _listen(self, link: Link) -> Iterator[None]:
        self._count = examine(link, _INBOX)[0].count
        while not self._closed.is_set():
            if "IDLE" in link.offers and (yield from self._idle(link)):
                continue
            yield from self._tell()
            if not self._clock.wait(self._closed, self._meter.poll_s):
                tag = self._send(link, b"NOOP")
                for answer in link.answers(tag):
                    self._note(answer)
                if not link.reply(tag).ok:
                    raise link.wire.fail(msg("would not say whether there is new mail"))

    def _idle(self, link: Link) -> Generator[None, None, bool]:
        """One IDLE command. Returns whether it lasted until its renewal."""
        tag = self._send(link, b"IDLE")
        answers = link.answers(tag)
        for answer in answers:
            if answer.startswith(b"+"):
                break
            self._note(answer)
        else:
            link.reply(tag)
            link.offers.remove("IDLE")
            return False
        began = self._clock.now()
        while 0 <= (idle_s := self._clock.now() - began) < _RENEW_S:
            if self._news and not link.wire.speaks_within(0):  # a burst of lines is one event
                yield from self._tell()
            # In short steps, because a socket's timer stands still while the computer sleeps.
            step_s = min(_RENEW_S - idle_s, self._meter.poll_s)
            if link.wire.speaks_within(self._clock.real_s(step_s)):
                if not (answer := next(answers, b"")):
                    link.reply(tag)
                    return False
                self._note(answer)
        yield from self._tell()
        self._hurry(link)
        link.wire.send(b"DONE\r\n")
        for answer in answers:
            self._note(answer)
        return link.reply(tag).ok

    def _send(self, link: Link, command: bytes) -> bytes:
        link.lend()
        (tag,) = link.send([command])
        self._hurry(link)
        return tag

    def _hurry(self, link: Link) -> None:
        """These commands are no work for the server, so silence soon means a dead connection."""
        limits = self._meter.limits
        link.wire.allow(min(limits.timeout_s, limits.connect_timeout_s))

    def _note(self, answer: bytes) -> None:
        """Some servers repeat the count although nothing has changed."""
        if found := _NEWS.match(answer):
            count = int(found[1]) if found[1] else None
            self._news |= count is None or count != self._count
            self._grown |= count is not None and count != self._count
            self._count = count

    def _tell(self) -> Iterator[None]:
        if self._news:
            self._news = False
            yield
