"""Waiting for news in INBOX: by IDLE, or else by asking now and then.

The connection that hears of new mail changes places with the one that is kept for syncing. It has
INBOX open and up to date, whereas a server may be slow to read a large folder again for another.
IDLE is renewed every 45 seconds, so that a connection that has gone silent is noticed within a
minute. Some servers offer IDLE and never push, so INBOX is also polled until one has: ever more
rarely while nothing arrives, but at the full rate once mail has come unannounced.
"""

import re
import threading
from collections.abc import Generator, Iterator

from msgspec import Struct

from desktopsync.connectors.imap.folders import INBOX, examine
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.pool import Pool
from desktopsync.connectors.imap.syntax import NUMBER, uid_ranges
from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.net.quota import Meter

_RENEW_S = 45  # servers allow 29 minutes, but only a renewal shows that the connection is alive
_UNASKED_AFTER_S = 1  # what comes sooner may be a mere answer to IDLE
_ARRIVALS_APART_S = 0.25  # so that a flood of new mail is told of in portions
_LAST_UID = 2**32 - 1
_NEWS = re.compile(rb"\* (?:%b (EXISTS|EXPUNGE|FETCH|UIDFETCH)|VANISHED)" % NUMBER, re.I)


class News(Struct, frozen=True):
    count: int | None
    """Of the messages in INBOX, as last heard."""
    only_arrivals: bool
    """Nothing else has been heard of, if anything."""


class InboxWatch:
    def __init__(self, pool: Pool, syncing: Pool, meter: Meter) -> None:
        """`pool` becomes its own."""
        self._pool, self._syncing = pool, syncing
        self._meter, self._clock = meter, meter.clock
        self._closed = threading.Event()
        self._count: int | None = None
        self._next_uid = 0
        self._pushes: bool | None = None
        """None until new mail has shown it."""
        self._polls = 0
        self._untold = self._changed = True  # whatever came before it was listening
        self._grown_from: int | None = None
        """The count before the arrivals that are yet to be told."""

    @property
    def active(self) -> bool:
        return not self._closed.is_set()

    @property
    def heard_of_changes(self) -> bool:
        """Other than arrivals, since `take_news`."""
        return self._changed

    def take_news(self) -> News:
        """Call it before reading INBOX."""
        changed = self._changed
        if changed:
            self._changed = False
        return News(self._count, only_arrivals=not changed)

    def __iter__(self) -> Iterator[None]:
        told_at = 0.0
        try:
            if self.active:
                self._meter.check()
            while self.active:
                yield from self._pool.stream(self._listen)
                if 0 <= (since_s := self._clock.now() - told_at) < _ARRIVALS_APART_S:
                    self._clock.wait(self._closed, _ARRIVALS_APART_S - since_s)
                if self.active:
                    self._pool.swap_idle(self._syncing)
                    yield from self._tell()
                    told_at = self._clock.now()
        except SyncError:
            if self.active:
                raise
        finally:
            self.close()

    def close(self) -> None:
        self._closed.set()
        self._pool.close()

    def _listen(self, link: Link) -> Iterator[None]:
        """Until there is new mail."""
        self._open(link)
        while self.active and self._grown_from is None:
            if "IDLE" in link.offers and (yield from self._idle(link)):
                if not self._pushes and self._grown_from is None:
                    self._poll(link)
                continue
            if self._grown_from is None:
                yield from self._tell()
                if not self._clock.wait(self._closed, self._meter.poll_s):
                    self._ask(link)

    def _open(self, link: Link) -> None:
        view = examine(link, INBOX)[0]
        if view.count == self._count and self._next_uid not in (0, view.next_uid):
            self._untold = self._changed = True
        self._note_count(view.count)
        self._next_uid = view.next_uid

    def _poll(self, link: Link) -> None:
        link.lend()
        self._open(link)
        self._polls += 1
        if self._grown_from is not None:
            self._pushes = False

    def _idle_s(self) -> float:
        if self._pushes:
            return _RENEW_S
        return min(_RENEW_S, self._meter.poll_s * (1 if self._pushes is False else 1 + self._polls))

    def _ask(self, link: Link) -> None:
        tag = self._send(link, b"NOOP")
        for answer in link.answers(tag):
            self._note(answer)
        if not link.reply(tag).ok:
            raise link.wire.fail(msg("would not say whether there is new mail"))

    def _idle(self, link: Link) -> Generator[None, None, bool]:
        """One IDLE command. Returns whether it lasted until we ended it."""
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
        lasts_s = self._idle_s()
        while self._grown_from is None and 0 <= (idle_s := self._clock.now() - began) < lasts_s:
            if self._untold and not link.wire.speaks_within(0):  # a burst of lines is one event
                yield from self._tell()
            # In short steps, because a socket's timer stands still while the computer sleeps.
            step_s = min(lasts_s - idle_s, self._meter.poll_s)
            if link.wire.speaks_within(self._clock.real_s(step_s)):
                if not (answer := next(answers, b"")):
                    link.reply(tag)
                    return False
                self._note(answer)
                if self._grown_from is not None and self._clock.now() - began > _UNASKED_AFTER_S:
                    self._pushes = True
        if self._grown_from is None:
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
        link.wire.allow(link.gauge.patience_s)

    def _note(self, answer: bytes) -> None:
        if not (found := _NEWS.match(answer)):
            return
        number, kind = int(found[1] or 0), (found[2] or b"VANISHED").upper()
        if kind == b"EXISTS":
            self._note_count(number)
        elif not (kind == b"FETCH" and self._grown_from is not None and number > self._grown_from):
            self._untold = self._changed = True
            if self._count and kind == b"VANISHED":
                self._count = max(0, self._count - sum(map(len, uid_ranges(answer, _LAST_UID))))
            elif self._count and kind == b"EXPUNGE":
                self._count -= 1

    def _note_count(self, count: int) -> None:
        """Some servers repeat the count although nothing has changed."""
        if count == self._count:
            return
        if self._count is None or count < self._count:
            self._changed = True
        elif self._grown_from is None:
            self._grown_from = self._count
        self._untold, self._count, self._next_uid = True, count, 0

    def _tell(self) -> Iterator[None]:
        if self._untold:
            self._untold, self._grown_from = False, None
            yield
