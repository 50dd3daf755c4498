"""Commands whose set of UIDs may be longer than the server takes. Nothing here does I/O.

No server states its limit, so it is learnt. A refusal is put down to length if the same command
for the first UIDs alone is accepted. The rest then goes in parts of half the length.
"""

import bisect
import itertools
import math
import re

from desktopsync.connectors.imap.syntax import Command

_WITH_SET = re.compile(
    rb"(UID (?:FETCH|STORE|COPY|MOVE|EXPUNGE|SEARCH UID) )([\d:]+(?:,[\d:]+)+)( .*)?", re.S
)


class LineLimit:
    """What an account's connections have learnt, in bytes."""

    def __init__(self) -> None:
        self.accepted = 160
        self.longest = math.inf


class LongCommand:
    """Its parts go one by one under its tag, and later commands wait, so that the order holds."""

    def __init__(self, tag: bytes, found: re.Match[bytes], others: Command, limit: LineLimit):
        self.tag = tag
        self.heard = False
        """Whether the part under way has brought data, which shows that it was understood."""
        self.refusal: bytes | None = None
        self._verb, self._runs, self._tail = found[1], found[2].split(b","), found[3] or b""
        self._others, self._limit = others, limit
        self._longest = limit.longest
        self._count = self._length = 0
        self._begun = False
        self._suspected: tuple[int, bool] | None = None
        """The length that was refused, and whether as a fault of syntax."""

    @classmethod
    def of(cls, tag: bytes, lines: Command, limit: LineLimit) -> "LongCommand | None":
        found = _WITH_SET.fullmatch(lines[0]) if len(lines[0]) > limit.accepted else None
        return cls(tag, found, lines[1:], limit) if found else None

    @property
    def half_copied(self) -> bool:
        """A refused COPY is taken to have copied nothing, so this may not pass for a refusal."""
        return self._copies and self._begun and self.refusal is not None

    def next_part(self) -> Command:
        room = 0 if self._suspected else self._longest - len(self._verb) - len(self._tail)
        lengths = list(itertools.accumulate(len(run) + 1 for run in self._runs))
        self._count = max(1, bisect.bisect(lengths, room + 1))
        line = self._verb + b",".join(self._runs[: self._count]) + self._tail
        self._length, self.heard = len(line), False
        return [line, *self._others]

    def goes_on(self, status: bytes, text: bytes) -> bool:
        """Takes the end of a part."""
        if status != b"OK":
            if self._is_suspect and (status == b"BAD" or not self._copies):
                self._suspected = self._length, status == b"BAD"
                return True
            self.refusal = text
            if not (self.heard and b"FETCH" in self._verb):  # that is about single messages
                return False
        self._limit.accepted = max(self._limit.accepted, self._length)
        if self._suspected:
            self._halve(*self._suspected)
        self._runs, self._suspected, self._begun = self._runs[self._count :], None, True
        return bool(self._runs)

    def cut_off(self) -> bool:
        """The connection has ended. Returns whether the length may be why."""
        if suspect := self._is_suspect:
            self._halve(self._length, lasting=True)
        return suspect

    @property
    def _copies(self) -> bool:
        return b"COPY" in self._verb

    @property
    def _is_suspect(self) -> bool:
        return self._count > 1 and self._length > self._limit.accepted and not self.heard

    def _halve(self, refused: int, lasting: bool) -> None:
        """A mere NO may be about one of the messages, so other commands do not go by it."""
        self._longest = max(self._limit.accepted, refused // 2)
        if lasting:
            self._limit.longest = self._longest
