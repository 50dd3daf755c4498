"""Downloading messages without marking them.

Some servers mark a message as read for good once RETR has sent it, but not after TOP. Others cut
TOP's answer short, or have none. So TOP comes first, and RETR gets what is not proved whole.
"""

from collections.abc import Iterator

from desktopsync.connectors.pop3.session import RETR, TOP_ALL, TOP_HEADER, Session
from desktopsync.core.clock import Clock
from desktopsync.core.errors import ItemRejected, SyncError, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Failed, Fetched, Head, Outcome
from desktopsync.core.source import Sink
from desktopsync.formats.mail.arrival import arrival
from desktopsync.formats.mail.exchange import is_error_notice, notice_error

_SAMPLE = 25  # messages that show whether TOP is of use for at least one in ten
_LONGEST_HEADER = 1 << 16


class _Unproved(ItemRejected):
    """TOP may have left something out."""


class Bodies:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._tried = self._whole = 0

    def download(self, session: Session, entries: list[Entry], sink: Sink) -> Iterator[Outcome]:
        listed = session.maildrop.find([entry.id for entry in entries])
        left = [entry for entry in entries if entry.id in listed]
        for entry in entries:
            if entry.id not in listed:
                yield Failed(
                    entry.id, ItemRejected(msg("The server no longer lists this message."))
                )

        def outcomes(command: bytes, batch: list[Entry]) -> Iterator[tuple[Entry, Outcome]]:
            answers = session.retrieve(command, [listed[entry.id][0] for entry in batch])
            for answer, entry in zip(answers, batch, strict=True):
                size = listed[entry.id][1] if command == TOP_ALL else None
                yield entry, self._store(entry, answer, size, sink)

        unproved = []
        while left and session.has_top and self._tried < max(_SAMPLE, 10 * self._whole):
            count = len(left) if self._whole else _SAMPLE
            batch, left = left[:count], left[count:]
            for entry, outcome in outcomes(TOP_ALL, batch):
                self._tried += 1
                if isinstance(outcome, Failed) and isinstance(outcome.error, _Unproved):
                    unproved.append(entry)
                else:
                    self._whole += isinstance(outcome, Fetched)
                    yield outcome
        yield from (outcome for _, outcome in outcomes(RETR, unproved + left))

    def _store(
        self,
        entry: Entry,
        answer: Iterator[bytes] | ItemRejected | Transient,
        listed_size: int | None,
        sink: Sink,
    ) -> Outcome:
        """With a `listed_size`, the answer is TOP's and has to match it."""
        if isinstance(answer, SyncError):
            refused = listed_size is not None and isinstance(answer, ItemRejected)
            return Failed(entry.id, _Unproved(answer.message) if refused else answer)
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


def _is_whole(size: int, lines: int, listed_size: int) -> bool:
    """A server may end the last line itself, and some count a line's end as one byte."""
    return 0 <= size - listed_size <= len(b"\r\n") or size - lines >= listed_size


def read_heads(session: Session, entries: list[Entry], *, headers: bool) -> list[Head]:
    listed = session.maildrop.find([entry.id for entry in entries])
    found = dict.fromkeys(listed, b"")
    if headers and session.has_top:
        answers = session.retrieve(TOP_HEADER, [number for number, _ in listed.values()])
        for answer, id in zip(answers, listed, strict=True):
            if not isinstance(answer, SyncError):
                start = next(answer)
                for _ in answer:  # to its end, so that the session stays in step
                    pass
                header, blank, _ = start[:_LONGEST_HEADER].partition(b"\r\n\r\n")
                found[id] = header + blank if blank else b""
    return [Head(id, found[id], size, 0) for id, (_, size) in listed.items()]
