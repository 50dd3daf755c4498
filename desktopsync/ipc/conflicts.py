"""A conflict's answers and the differences between its versions, as every client shows them."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import starmap, takewhile, zip_longest
from operator import eq
from pathlib import Path

from msgspec import Struct

from desktopsync.core.merge import LARGEST_TEXT, is_text
from desktopsync.core.messages import msg, term
from desktopsync.core.status import Conflict, Keep
from desktopsync.text import words
from desktopsync.text.language import tr

LOCAL = msg("On this computer")
REMOTE = msg("On the service")
ANSWERS: dict[str, dict[Keep, str]] = {
    "edited": {
        "local": msg("Keep this computer's"),
        "remote": msg("Keep the service's"),
        "both": msg("Keep both"),
    },
    "deleted": {"local": msg("Keep my edit"), "remote": msg("Accept the deletion")},
    "brake": {"local": msg("Send the changes"), "remote": msg("Undo the changes")},
}

_MOST_ROWS = 500
_LONGEST_LINE = 600
_CONTEXT = 2
_MOST_PAIRS = 4_000_000
"""Of lines to match up. Past it, all between the first and the last difference counts as one."""
_FOLDED = (".ics", ".vcf")

Lead = Callable[[bytes], list[str]]
"""Makes the lines that go before those of an event's or a contact's file."""


class Version(Struct, frozen=True):
    file: str | None
    """None if there is none to open."""
    facts: str
    lines: list[str] | None = None


class Row(Struct, frozen=True):
    """A line of each version. None stands opposite an added line, and twice for lines left out."""

    local: str | None = None
    remote: str | None = None


class Comparison(Struct, frozen=True):
    local: Version
    remote: Version
    rows: list[Row] = []
    note: str = ""
    """Why the rows are not the whole story."""


def compare(conflict: Conflict) -> Comparison:
    """Reads up to a megabyte of each file."""
    folded = conflict.path.lower().endswith(_FOLDED)
    local = _read(conflict.local_file, folded)
    if conflict.kind == "deleted" and not conflict.remote_file:
        remote = Version(None, tr("Deleted"), [])
    else:
        remote = _read(conflict.remote_file, folded)
    return _compared(local, remote)


def compare_files(old: str, new: str, lead: Lead | None = None) -> Comparison:
    """Two versions of an item: `old` stands as the local one. Reads up to a megabyte of each."""
    folded = (old or new).lower().endswith(_FOLDED)
    return _compared(_read(old, folded, lead), _read(new, folded, lead))


def _compared(local: Version, remote: Version) -> Comparison:
    if not (local.file and (remote.file or remote.lines == [])):
        return Comparison(local, remote, note=tr("There are not two files to compare."))
    if local.lines is None or remote.lines is None:
        note = tr("Only text up to {size} can be compared here.", size=words.size(LARGEST_TEXT))
        return Comparison(local, remote, note=note)
    if local.lines == remote.lines:
        return Comparison(local, remote, note=tr("The two have the same text."))
    rows = list(_rows(local.lines, remote.lines))
    note = tr("There are more differences than are shown.") if len(rows) > _MOST_ROWS else ""
    return Comparison(local, remote, [_shortened(row) for row in rows[:_MOST_ROWS]], note)


def alike(one: Sequence[str], other: Sequence[str]) -> tuple[int, int]:
    """How many lines or characters the two share at their start, and how many more at their end."""
    start = sum(takewhile(bool, map(eq, one, other)))
    return start, sum(takewhile(bool, map(eq, reversed(one[start:]), reversed(other[start:]))))


def kept(conflict: Conflict) -> list[str]:
    """Where each version is now."""
    local, remote = conflict.local_file, conflict.remote_file
    lines = (
        local and tr("This computer's version: {file}", file=local),
        remote and tr("The service's version: {file}", file=remote),
    )
    return [line for line in lines if line]


def _read(file: str | None, folded: bool, lead: Lead | None = None) -> Version:
    if not file:
        return Version(None, tr("No file"))
    try:
        stat = os.stat(file)
        fits = os.path.isfile(file) and stat.st_size <= LARGEST_TEXT
        content = Path(file).read_bytes() if fits else None
    except OSError as error:
        return Version(None, tr("Cannot be read: {reason}", reason=term(error.strerror)))
    size, changed = words.size(stat.st_size), words.moment(stat.st_mtime, 0)
    facts = tr("{size}, changed {time}", size=size, time=changed)
    if content and folded:
        content = re.sub(rb"\r?\n[ \t]", b"", content)  # as bytes: a fold may split a character
    if content is None or not is_text(content):
        return Version(file, facts)
    first = lead(content) if lead and folded else []
    return Version(file, facts, first + content.decode("utf-8-sig").splitlines())


def _rows(local: list[str], remote: list[str]) -> Iterator[Row]:
    start, end = alike(local, remote)
    ours, theirs = local[start : len(local) - end], remote[start : len(remote) - end]
    yield from _unchanged(local[:start])
    if len(ours) * len(theirs) > _MOST_PAIRS:
        yield from starmap(Row, zip_longest(ours, theirs))
    else:
        for action, first, last, since, until in SequenceMatcher(None, ours, theirs).get_opcodes():
            if action == "equal":
                yield from _unchanged(ours[first:last])
            else:
                yield from starmap(Row, zip_longest(ours[first:last], theirs[since:until]))
    yield from _unchanged(local[len(local) - end :])


def _unchanged(lines: list[str]) -> list[Row]:
    if len(lines) <= 3 * _CONTEXT:
        return [Row(line, line) for line in lines]
    return [*_unchanged(lines[:_CONTEXT]), Row(), *_unchanged(lines[-_CONTEXT:])]


def _shortened(row: Row) -> Row:
    """A long line is cut around the place where the two first differ."""
    longest = max(len(row.local or ""), len(row.remote or ""))
    if longest <= _LONGEST_LINE:
        return row
    differ_at = alike(row.local or "", row.remote or "")[0] if row.local != row.remote else 0
    start = max(0, differ_at - _LONGEST_LINE // 4)
    end = start + _LONGEST_LINE

    def cut(line: str | None) -> str | None:
        return line and "…" * (start > 0) + line[start:end] + "…" * (len(line) > end)

    return Row(cut(row.local), cut(row.remote))
