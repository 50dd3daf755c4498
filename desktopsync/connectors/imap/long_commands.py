"""Commands whose UIDs, or search keys, may make them too long for the server. No I/O is done.

No server states its limit, so it is learnt. A refusal is put down to length if the same command
for the first UIDs alone is accepted. The rest then goes in parts of half the length.
"""

import bisect
import math
import re

from msgspec import Struct

from desktopsync.connectors.imap.syntax import QUOTED, Command

_WITH_SET = re.compile(
    rb"(UID (?:FETCH|STORE|COPY|MOVE|EXPUNGE|SEARCH UID) )([\d:]+(?:,[\d:]+)+)( .*)?", re.S
)
_ANY_OF = re.compile(rb"(UID SEARCH )((?:OR )+)(.*)", re.S)
_KEY = re.compile(rb'HEADER \S+ %b|\([^()"]*\)' % QUOTED, re.S)


class _Divisible(Struct, frozen=True):
    verb: bytes
    terms: list[bytes]
    tail: bytes = b""
    operator: bytes = b""
    """It precedes search keys, once for each but the last."""

    def line(self, terms: list[bytes]) -> bytes:
        joined = (b" " if self.operator else b",").join(terms)
        return self.verb + self.operator * (len(terms) - 1) + joined + self.tail


def _divided(line: bytes) -> _Divisible | None:
    if found := _WITH_SET.fullmatch(line):
        return _Divisible(found[1], found[2].split(b","), found[3] or b"")
    if found := _ANY_OF.fullmatch(line):
        search = _Divisible(found[1], _KEY.findall(found[3]), operator=b"OR ")
        return search if search.line(search.terms) == line else None
    return None


class LineLimit:
    """What an account's connections have learnt, in bytes."""

    def __init__(self) -> None:
        self.accepted = 160
        self.longest = math.inf


class LongCommand:
    """Its parts go one by one under its tag, and later commands wait, so that the order holds."""

    def __init__(self, tag: bytes, whole: _Divisible, others: Command, limit: LineLimit) -> None:
        self.tag = tag
        self.heard = False
        """Whether the part under way has brought data, which shows that it was understood."""
        self.refusal: bytes | None = None
        self._whole, self._left = whole, whole.terms
        self._others, self._limit = others, limit
        self._longest = limit.longest
        self._count = self._length = 0
        self._begun = False
        self._suspected: tuple[int, bool] | None = None
        """The length that was refused, and whether as a fault of syntax."""

    @classmethod
    def of(cls, tag: bytes, lines: Command, limit: LineLimit) -> "LongCommand | None":
        whole = _divided(lines[0]) if len(lines[0]) > limit.accepted else None
        return cls(tag, whole, lines[1:], limit) if whole else None

    @property
    def half_copied(self) -> bool:
        """A refused COPY is taken to have copied nothing, so this may not pass for a refusal."""
        return self._copies and self._begun and self.refusal is not None

    def next_part(self) -> Command:
        room = 0 if self._suspected else self._longest
        counts = range(1, len(self._left) + 1)
        fitting = bisect.bisect(counts, room, key=lambda n: len(self._whole.line(self._left[:n])))
        self._count = max(1, fitting)
        line = self._whole.line(self._left[: self._count])
        self._length, self.heard = len(line), False
        return [line, *self._others]

    def goes_on(self, status: bytes, text: bytes) -> bool:
        """Takes the end of a part."""
        if status != b"OK":
            if self._is_suspect and (status == b"BAD" or not self._copies):
                self._suspected = self._length, status == b"BAD"
                return True
            self.refusal = text
            if not (self.heard and b"FETCH" in self._whole.verb):  # that is about single messages
                return False
        self._limit.accepted = max(self._limit.accepted, self._length)
        if self._suspected:
            self._halve(*self._suspected)
        self._left, self._suspected, self._begun = self._left[self._count :], None, True
        return bool(self._left)

    def cut_off(self) -> bool:
        """The connection has ended. Returns whether the length may be why."""
        if suspect := self._is_suspect:
            self._halve(self._length, lasting=True)
        return suspect

    @property
    def _copies(self) -> bool:
        return b"COPY" in self._whole.verb

    @property
    def _is_suspect(self) -> bool:
        return self._count > 1 and self._length > self._limit.accepted and not self.heard

    def _halve(self, refused: int, lasting: bool) -> None:
        """A mere NO may be about one of the messages, so other commands do not go by it."""
        self._longest = max(self._limit.accepted, refused // 2)
        if lasting:
            self._limit.longest = self._longest
