"""One POP3 account as a Source.

Each sync logs in anew, because a session does not show later mail. Messages that share a UIDL are
told apart by size, and then by order. One whose size changes is known again by its UIDL. After a
refusal for LOGIN-DELAY, the next sync waits as long as the server says, or else 15 minutes.
"""

import hashlib
from collections.abc import Callable, Generator
from functools import cached_property

import msgspec
from msgspec import Struct

from desktopsync.auth.secret import Secret
from desktopsync.connectors.mail.pool import Connections
from desktopsync.connectors.mail.secret import password_or_token
from desktopsync.connectors.pop3.bodies import Bodies, read_heads
from desktopsync.connectors.pop3.maildrop import Maildrop
from desktopsync.connectors.pop3.session import RETR, TOP_HEADER, Session
from desktopsync.connectors.pop3.settings import Pop3Account
from desktopsync.connectors.pop3.wire import Wire
from desktopsync.core.errors import CursorExpired, Throttled, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor, Entry, Fetched, Head, Outcome, Page, Part
from desktopsync.core.probing import Probe, Trial
from desktopsync.core.source import Sink, Source
from desktopsync.net.quota import Meter

_CHECK_BYTES = 500_000
_GMAIL = (".gmail.com", ".googlemail.com")
_GMAIL_SHORTFALL = msg(
    "Gmail shows POP3 a few hundred messages at a time, and no others while those are left as "
    "they are. For a whole copy, add the account with IMAP or Google's sign-in."
)


class _Mark(Struct, frozen=True):
    """The cursor: the list as it was, up to its last number."""

    last: int
    fingerprint: str
    unlisted_below: int = 0
    """An unfinished snapshot has yet to cover the numbers under this one."""
    header: str = ""
    """A digest of the last message's. A restored server may reuse both its id and its size."""


class _Sessions(Connections[Session]):
    protocol = Wire.protocol
    next_login_at = 0.0

    @cached_property
    def _served(self) -> set[bytes]:
        return set()

    def _new(self) -> Session:
        return Session(Wire(self._account), self._meter, self._gauge, self._served)

    def _connect(self, link: Session, password: str) -> None:
        if self._meter.clock.now() < self.next_login_at:
            message = msg("{host} wants a pause between logins.", host=self._account.host)
            raise Throttled(message, until=self.next_login_at)
        super()._connect(link, password)
        self.next_login_at = self._meter.clock.now() + link.login_delay_s


class Pop3Source(Source):
    reuses_ids = resizes = True
    concurrency = 1
    fetch_size = 2500  # the pipeline runs dry between two calls

    def __init__(self, account: Pop3Account, secret: Callable[[], str], meter: Meter) -> None:
        self._meter, self._host = meter, account.host
        self._sessions = _Sessions(account, secret, meter)
        self._bodies = Bodies(meter.clock)
        self._shortfall = _GMAIL_SHORTFALL if account.host.lower().endswith(_GMAIL) else ""

    def collections(self) -> list[Collection]:
        self._meter.spend("list")
        # Only a new login shows new mail. While none is allowed, a download keeps its session.
        if self._meter.clock.now() >= self._sessions.next_login_at:
            self._sessions.drop_idle()
        token = self._sessions.call(lambda s: s.maildrop.fingerprint(s.maildrop.last))
        return [
            Collection("INBOX", ("INBOX",), token, keeps_absent=True, shortfall=self._shortfall)
        ]

    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        try:
            mark = None if cursor is None else msgspec.json.decode(cursor, type=_Mark)
        except msgspec.DecodeError as error:
            raise CursorExpired(msg("The saved position in the mailbox cannot be read.")) from error
        self._meter.check()
        size = self._meter.limits.page_size
        return _page(self._sessions.call(lambda s: s.maildrop), mark, size, self._header)

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        backlog = any(entry.rank for entry in entries)
        self._meter.spend("fetch", backlog=backlog)
        unchecked = 0
        for outcome in self._sessions.stream(lambda s: self._bodies.download(s, entries, sink)):
            yield outcome
            unchecked += outcome.body.size if isinstance(outcome, Fetched) else 0
            if unchecked >= _CHECK_BYTES:
                unchecked = 0
                self._meter.check(backlog=backlog)

    def describe(
        self, collection: Collection, entries: list[Entry], *, headers: bool
    ) -> list[Head]:
        self._meter.check()
        ids, command = [entry.id for entry in entries], TOP_HEADER if headers else None
        return self._sessions.call(lambda session: read_heads(session, ids, command))

    def probe(self, trial: Trial) -> Probe:
        from desktopsync.connectors.pop3.probe import Pop3Probe

        return Pop3Probe(trial, self._sessions, self._host)

    def resized(self, entries: list[Entry], vanished: dict[str, int]) -> dict[str, Head]:
        self._meter.check()

        def ask(session: Session) -> dict[str, Head]:
            former = session.maildrop.former_ids([entry.id for entry in entries], vanished)
            heads = read_heads(session, list(former), TOP_HEADER)
            found = {former[head.id]: head for head in heads}
            without = [head.id for head in heads if not head.header]
            return found | {former[head.id]: head for head in read_heads(session, without, RETR)}

        return self._sessions.call(ask)

    def close(self) -> None:
        self._sessions.close()

    def _header(self, maildrop: Maildrop, number: int) -> str:
        rows = maildrop.newest(1, above=number - 1, below=number + 1)
        ids = [id for _, id, _ in rows]
        try:
            heads = self._sessions.call(lambda s: read_heads(s, ids, TOP_HEADER))
        except Transient:  # a message that breaks the connection must not hold up the others
            return ""
        return hashlib.sha256(b"".join(head.header for head in heads)).hexdigest()[:16]


def _page(
    maildrop: Maildrop, mark: _Mark | None, size: int, header_at: Callable[[Maildrop, int], str]
) -> Page:
    """A delta if the list has only grown a little, and otherwise a snapshot, newest first."""
    last = maildrop.last
    part, above, below = Part.FIRST, -1, last + 1
    if mark and mark.fingerprint == maildrop.fingerprint(mark.last):
        if mark.unlisted_below and mark.last == last:
            part, below = Part.SNAPSHOT, mark.unlisted_below
        elif not mark.unlisted_below and last - mark.last <= size:
            part, above = Part.DELTA, mark.last
    rows = maildrop.newest(size + 1, above=above, below=below)
    more = len(rows) > size
    doubtful = Part.FIRST in part
    if mark and not doubtful and mark.last == last:
        header = mark.header
    else:
        doubtful = doubtful or bool(mark and mark.header != header_at(maildrop, mark.last))
        header = header_at(maildrop, last)
    cursor = _Mark(last, maildrop.fingerprint(last), rows[size - 1][0] if more else 0, header)
    return Page(
        cursor=msgspec.json.encode(cursor).decode(),
        part=part | Part.LAST if part and not more else part,
        entries=[
            Entry(id, frozenset(), rank=last - number + 1 if part else 0, size=bytes_)
            for number, id, bytes_ in rows[:size]
        ],
        more=more,
        doubtful=doubtful,
    )


def connect(name: str, account: Pop3Account, secret: Secret, meter: Meter) -> Pop3Source:
    return Pop3Source(account, password_or_token(account, secret, meter), meter)
