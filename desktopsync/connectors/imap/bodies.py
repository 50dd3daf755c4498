"""Downloading messages, streamed from the connection to the sink."""

import itertools
import re
from collections.abc import Generator, Iterator

from desktopsync.connectors.imap.folders import examine
from desktopsync.connectors.imap.link import ImapReply, Link
from desktopsync.connectors.imap.pool import Pool
from desktopsync.connectors.imap.syntax import (
    BODY,
    MOST_UIDS,
    NUMBER,
    Fetch,
    parse_fetch,
    timestamp,
    uid_set,
)
from desktopsync.connectors.imap.witness import sends_others
from desktopsync.core.errors import ItemRejected, Transient, Unavailable
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, Failed, Fetched, Outcome
from desktopsync.core.source import Sink
from desktopsync.formats.mail.exchange import is_error_notice, notice_error
from desktopsync.net.quota import Meter

_FEW = 25  # messages: a sample of the link's speed, and too few to be worth compressing
_WITNESS_EVERY = 12  # refusals that brought nothing
_CHECK_BYTES = 500_000
_VALIDITY = re.compile(rb"\* OK \[UIDVALIDITY %b" % NUMBER, re.I)


class _Unwanted(Exception):
    """Raised through the sink, so that it keeps no file."""


class BodyDownload:
    """One call of `fetch`."""

    def __init__(self, meter: Meter, folder: Collection, entries: list[Entry], sink: Sink) -> None:
        self._meter, self._folder, self._entries, self._sink = meter, folder, entries, sink
        self._backlog = any(entry.rank for entry in entries)
        self._validity = 0
        self._wanted: dict[int, Entry] = {}
        self._under_way: list[int] = []
        self._unchecked = 0
        self._link: Link | None = None

    def outcomes(self, pool: Pool) -> Generator[Outcome, None, None]:
        self._meter.spend("fetch", backlog=self._backlog)
        closings = pool.closings
        numberings: dict[int, dict[int, Entry]] = {}
        for entry in self._entries:
            validity, _, uid = entry.id.partition("-")
            numberings.setdefault(int(validity), {})[int(uid)] = entry
        for self._validity, self._wanted in numberings.items():
            left_at_cut = None
            while self._wanted:
                if pool.closings != closings:
                    raise Transient(msg("The download was stopped."))
                try:
                    yield from pool.stream(self._download)
                except Unavailable:
                    raise
                except Transient as error:
                    if left_at_cut == len(self._wanted) or pool.closings != closings:
                        raise
                    under_way, self._under_way = self._under_way, []
                    if not (self._link and self._link.expired):
                        # Some servers disconnect at a message they cannot read. They send in rising
                        # order, whereas the caller would blame the first that it asked for.
                        suspect = min(self._wanted.keys() & under_way, default=None)
                        if suspect is None or suspect == next(iter(self._wanted)):
                            raise
                        yield Failed(self._wanted.pop(suspect).id, error)
                    left_at_cut = len(self._wanted)

    def _download(self, link: Link) -> Iterator[Outcome]:
        halves: list[list[int]] = []
        self._link, sample, fruitless = link, _FEW, 0
        while self._wanted:
            if halves:
                batch = halves.pop()
            elif link.gauge.known or "COMPRESS=DEFLATE" not in link.offers:
                batch = list(itertools.islice(self._wanted, MOST_UIDS))
                if len(batch) > _FEW:
                    link.compress()
            else:
                batch = list(itertools.islice(self._wanted, sample))
                sample = min(2 * sample, MOST_UIDS)
            try:
                tag = self._ask(link, batch)
            except ItemRejected as error:
                yield from self._fail(list(self._wanted), error)
                return
            self._under_way = batch if link.answered else []  # or it may have died idle
            for outcome in self._receive(link, tag):
                self._under_way = batch
                yield outcome
            self._under_way = []
            reply = link.reply(tag)
            missing = [uid for uid in batch if uid in self._wanted]
            if not reply.ok and len(missing) == len(batch):
                suspects = batch if len(batch) == 1 else ()
                if not (fruitless % _WITNESS_EVERY or sends_others(link, self._folder, suspects)):
                    raise link.unavailable(reply.text)
                fruitless += 1
            if reply.ok or len(batch) == 1:
                yield from self._fail(missing, _refusal(link, reply))
            else:
                middle = len(missing) // 2
                halves += filter(None, (missing[middle:], missing[:middle]))

    def _ask(self, link: Link, uids: list[int]) -> bytes:
        request = b"UID FETCH %b %b" % (uid_set(uids), BODY)
        view = link.view
        if (
            view
            and (view.folder, view.validity) == (self._folder.id, self._validity)
            and max(uids) < view.next_uid  # an open folder may not show later arrivals
        ):
            return link.send([request])[0]
        view, (tag,) = examine(link, self._folder, request)
        if view.validity != self._validity:
            link.reply(tag)
            raise ItemRejected(
                msg("The server has renumbered {name}.", name=self._folder.name),
                remedy=msg("The next sync finds the message again."),
            )
        return tag

    def _receive(self, link: Link, tag: bytes) -> Iterator[Fetched | Failed]:
        for answer in link.answers(tag, bodies=True):
            if outcome := self._store(link, answer):
                yield outcome
                self._unchecked += outcome.body.size if isinstance(outcome, Fetched) else 0
                if self._unchecked >= _CHECK_BYTES and self._wanted:
                    self._unchecked = 0
                    self._meter.check(backlog=self._backlog)
            elif (said := _VALIDITY.match(answer)) and int(said[1]) != self._validity:
                raise link.wire.fail(
                    msg("renumbered {name} during the download", name=self._folder.name)
                )

    def _store(self, link: Link, answer: bytes) -> Fetched | Failed | None:
        """An empty body counts as none: it is how some servers say that they have lost one."""
        fetch, start = None, b""

        def chunks() -> Iterator[bytes]:
            nonlocal fetch, start
            if size is None:
                yield (start := quoted)
            else:
                for chunk in link.body(size):
                    start = start or chunk
                    yield chunk
            # The UID may follow the body.
            fetch = parse_fetch(answer if size is None else answer + link.rest())
            if not (start and fetch and fetch.uid in self._wanted) or is_error_notice(start):
                raise _Unwanted

        if (size := link.body_size(answer)) is None:
            if not (quoted := whole.body if (whole := parse_fetch(answer)) else b""):
                return None
            link.gauge.received(len(quoted))
        try:
            body = self._sink.stage(chunks())
        except _Unwanted:
            entry = self._wanted.pop(fetch.uid, None) if fetch and start else None
            return Failed(entry.id, notice_error()) if entry else None
        assert fetch
        return Fetched(self._wanted.pop(fetch.uid), body, self._arrival(fetch))

    def _arrival(self, fetch: Fetch) -> float:
        moment = timestamp(fetch.date)
        return self._meter.clock.now() if moment is None else moment

    def _fail(self, uids: list[int], error: ItemRejected | Transient) -> Iterator[Failed]:
        for uid in uids:
            yield Failed(self._wanted.pop(uid).id, error)


def _refusal(link: Link, reply: ImapReply) -> ItemRejected | Transient:
    if reply.ok:
        return ItemRejected(
            msg("The server lists this message but sent nothing for it."), soon=True
        )
    return link.busy(reply) or ItemRejected(
        msg("The server would not send this message: {text}.", text=link.words(reply.text)),
        soon=True,
    )
