"""Downloading messages without marking them.

Some servers mark a message as read for good once RETR has sent it, but not after TOP. Others cut
TOP's answer short, or have none. So TOP comes first, and RETR gets what is not proved whole.
"""

from collections import deque
from collections.abc import Generator, Iterator
from itertools import chain

from desktopsync.connectors.pop3.session import FEW, RETR, TOP_ALL, TOP_HEADER, Answer, Session
from desktopsync.core.clock import Clock
from desktopsync.core.errors import ItemRejected, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Failed, Fetched, Head, Outcome
from desktopsync.core.source import Sink
from desktopsync.formats.mail.arrival import arrival
from desktopsync.formats.mail.exchange import is_error_notice, notice_error

_SAMPLE = 25  # messages that show whether TOP is of use for at least one in ten
_TOP_TRIES = 3
_TOP_ONE_LINE = b"TOP %d 1"
_LONGEST_HEADER = 1 << 16
_CRLF = b"\r\n"

_Listed = dict[str, tuple[int, int]]


class _Unproved(ItemRejected):
    """TOP may have left something out."""


class Bodies:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._tried = self._whole = 0
        self._adds_line: bool | None = None
        """Whether TOP puts an empty line of its own before the text, as GNU Mailutils does."""

    def download(self, session: Session, entries: list[Entry], sink: Sink) -> Iterator[Outcome]:
        listed = session.maildrop.find([entry.id for entry in entries])
        left = [entry for entry in entries if entry.id in listed]
        for entry in entries:
            if entry.id not in listed:
                yield Failed(
                    entry.id, ItemRejected(msg("The server no longer lists this message."))
                )
        while left and session.has_top and self._tried < max(_SAMPLE, 10 * self._whole):
            count = len(left) if self._whole else FEW
            batch, left = left[:count], left[count:]
            unproved = yield from self._by_top(session, batch, listed, sink)
            for answer, entry in _answers(session, RETR, unproved, listed):
                self._tried += not isinstance(answer, SyncError)
                yield self._store(entry, answer, None, sink)
        for answer, entry in _answers(session, RETR, left, listed):
            yield self._store(entry, answer, None, sink)

    def _by_top(
        self, session: Session, batch: list[Entry], listed: _Listed, sink: Sink
    ) -> Generator[Outcome, None, list[Entry]]:
        """Returns those that need RETR. A refusal may pass, and is no reason for a mark yet."""
        unproved: list[Entry] = []
        for _ in range(_TOP_TRIES):
            asked, batch, unclear = batch, [], []
            for answer, entry in _answers(session, TOP_ALL, asked, listed):
                if isinstance(answer, ItemRejected):
                    has_served = session.served & {TOP_ALL, TOP_HEADER}
                    (batch if has_served else unproved).append(entry)
                elif (mended := self._mended(answer)) is None:
                    unclear.append(entry)
                else:
                    outcome = self._store(entry, mended, listed[entry.id][1], sink)
                    if isinstance(outcome, Failed) and isinstance(outcome.error, _Unproved):
                        unproved.append(entry)
                        continue
                    self._tried += isinstance(outcome, Fetched)
                    self._whole += isinstance(outcome, Fetched)
                    yield outcome
            if unclear and self._adds_line is None:
                self._adds_line = _adds_line(session, listed[unclear[0].id][0])
            batch += unclear
        return unproved + batch

    def _mended(self, answer: Answer) -> Answer | None:
        """TOP's, without a line that it has added. None if that cannot be told yet."""
        if isinstance(answer, SyncError):
            return answer
        header, blank, text = next(answer).partition(2 * _CRLF)
        if self._adds_line:
            text = text.removeprefix(_CRLF)
        elif self._adds_line is None and text not in (b"", _CRLF):
            if text.startswith(_CRLF):
                deque(answer, maxlen=0)
                return None
            self._adds_line = False
        return chain([header + blank + text], answer)

    def _store(self, entry: Entry, answer: Answer, listed_size: int | None, sink: Sink) -> Outcome:
        """With a `listed_size`, the answer is TOP's and has to match it."""
        if isinstance(answer, SyncError):
            return Failed(entry.id, answer)
        start = next(answer)

        def checked() -> Iterator[bytes]:
            """Raises through the sink, so that it keeps no file, once the answer has ended."""
            size, lines = len(start), start.count(b"\n")
            yield start
            for chunk in answer:
                size, lines = size + len(chunk), lines + chunk.count(b"\n")
                yield chunk
            if is_error_notice(start):
                raise notice_error()
            if listed_size is not None and not (size and _is_whole(size, lines, listed_size)):
                raise _Unproved(msg("The server sent only a part of this message."))
            if not size:
                raise ItemRejected(msg("The server lists this message but sent nothing for it."))

        try:
            return Fetched(entry, sink.stage(checked()), arrival(start, self._clock.now()))
        except ItemRejected as error:
            return Failed(entry.id, error)


def _answers(
    session: Session, command: bytes, batch: list[Entry], listed: _Listed
) -> Iterator[tuple[Answer, Entry]]:
    numbers = [listed[entry.id][0] for entry in batch]
    return zip(session.retrieve(command, numbers), batch, strict=True)


def _adds_line(session: Session, number: int) -> bool | None:
    """Then it sends no line of the text when asked for none, and two when asked for one."""
    counts = []
    for command in TOP_HEADER, _TOP_ONE_LINE:
        for answer in session.retrieve(command, [number]):
            if not isinstance(answer, SyncError):
                counts.append(_start(answer).partition(2 * _CRLF)[2].count(b"\n"))
    return counts == [0, 2] if len(counts) == 2 else None


def _start(answer: Iterator[bytes]) -> bytes:
    start = next(answer)
    deque(answer, maxlen=0)  # to its end, so that the session stays in step
    return start


def _is_whole(size: int, lines: int, listed_size: int) -> bool:
    """A server may end the last line itself, and some count a line's end as one byte."""
    return 0 <= size - listed_size <= len(_CRLF) or size - lines >= listed_size


def read_heads(session: Session, ids: list[str], command: bytes | None) -> list[Head]:
    """Without a `command` that the server has, the headers are empty."""
    listed = session.maildrop.find(ids)
    found = dict.fromkeys(listed, b"")
    if command and (command == RETR or session.has_top):
        answers = session.retrieve(command, [number for number, _ in listed.values()])
        for answer, id in zip(answers, listed, strict=True):
            if not isinstance(answer, SyncError):
                header, blank, _ = _start(answer)[:_LONGEST_HEADER].partition(2 * _CRLF)
                found[id] = header + blank if blank else b""
    return [Head(id, found[id], size, 0) for id, (_, size) in listed.items()]
