"""What an import's tasks know together about a file, so that its items are opened only once.

Only an item itself tells whether it is mail, an event or a contact. The mail task opens them all,
and the others wait for it while it is at work, to open just their own.
"""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import lru_cache

from desktopsync.core.registry import Content
from desktopsync.importers.entries import Entry
from desktopsync.importers.outlook.results import CONTENTS
from desktopsync.importers.steps import Found, Items

Closable = Generator[tuple[int | None, float, Found], None, None]

_TO_START_S, _TO_STORE_S, _TICK_S = 0.2, 5, 0.05


class Survey:
    def __init__(self) -> None:
        self._contents: bytearray | None = None
        self._wait_until = time.monotonic() + _TO_START_S

    def lead(self, steps: Closable) -> Items:
        """A task that is paused keeps its steps open, so each is waited for only briefly."""
        self._wait_until = math.inf
        try:
            with closing(steps):
                for step in steps:
                    self._wait_until = time.monotonic() + _TO_STORE_S
                    yield step
                    self._wait_until = math.inf
        finally:
            self._wait_until = 0

    def wait(self) -> Items:
        while time.monotonic() < self._wait_until:
            time.sleep(_TICK_S)
            yield None, 0, None

    def may_have(self, content: Content) -> bool:
        known = self._contents
        return known is None or 0 in known or _code(content) in known

    def to_open(self, content: Content, start: int, count: int) -> Iterator[int]:
        known = self._contents = self._contents or bytearray(count)
        codes = 0, _code(content)
        return (number for number in range(start, count) if known[number] in codes)

    def note(self, number: int, content: Content) -> None:
        assert self._contents
        self._contents[number] = _code(content)


def _code(content: Content) -> int:
    return CONTENTS.index(content) + 1


def survey_of(entry: Entry) -> Survey:
    return _survey(entry.where, entry.size, entry.modified_at, entry.start)


@lru_cache(maxsize=16)
def _survey(*file: object) -> Survey:
    """Outlook changes a file's start whenever it writes to it."""
    return Survey()
