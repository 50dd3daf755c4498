"""Three-way merges. Each returns None where the two sides changed the same thing differently."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import TypeVar

from msgspec import Struct

K = TypeVar("K")
V = TypeVar("V")
T = TypeVar("T", bound=Hashable)

LARGEST_TEXT = 1_000_000
"""In bytes. Comparing takes quadratic time at worst."""
_MOST_PAIRS = 25_000_000


class Clash(Struct, frozen=True):
    """What each side has in one place. Empty if it has deleted it."""

    local: str
    remote: str


class Merged(Struct, frozen=True):
    """Whole texts with all that does not clash, which differ in whose words each clash has."""

    local: str
    remote: str
    both: str | None
    """None if the two cannot stand next to each other."""
    clashes: tuple[Clash, ...] = ()


def merge_set(base: frozenset[T], local: frozenset[T], remote: frozenset[T]) -> frozenset[T]:
    """Each member follows the side that changed it, so there is never an overlap."""
    return (local | (remote - base)) - (base - remote)


def merge_fields(
    base: Mapping[K, V], local: Mapping[K, V], remote: Mapping[K, V]
) -> dict[K, V] | None:
    """Each field follows the side that changed, added or removed it."""
    merged = {}
    for key in {**remote, **local}:
        was, ours, theirs = base.get(key), local.get(key), remote.get(key)
        if ours != was and theirs not in (was, ours):
            return None
        if key in (side := remote if ours == was else local):
            merged[key] = side[key]
    return merged


def merge_sequence(base: Sequence[T], local: Sequence[T], remote: Sequence[T]) -> list[T] | None:
    """Edits overlap if they replace the same element, or insert at the edge of another edit."""
    merged: list[T] = []
    done, last = 0, (-1, -1)
    for start, end, new in sorted({*_edits(base, local), *_edits(base, remote)}, key=_span):
        if start < done or (start == last[1] and (start == end or last[0] == last[1])):
            return None
        merged += [*base[done:start], *new]
        done, last = end, (start, end)
    return [*merged, *base[done:]]


def merge_text(base: bytes, local: bytes, remote: bytes) -> bytes | None:
    """By lines, whatever their ends. The result has the local file's line ends and BOM."""
    if not all(map(is_text, (base, local, remote))):
        return None
    sides = (text.decode("utf-8-sig").replace("\r\n", "\n") for text in (base, local, remote))
    lines = merge_sequence(*(side.split("\n") for side in sides))
    if lines is None:
        return None
    encoding = "utf-8-sig" if local.startswith(b"\xef\xbb\xbf") else "utf-8"
    return ("\r\n" if b"\r\n" in local else "\n").join(lines).encode(encoding)


def is_text(content: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        return len(content) <= LARGEST_TEXT and "\0" not in content.decode()
    return False


def _edits(base: Sequence[T], side: Sequence[T]) -> Iterator[tuple[int, int, tuple[T, ...]]]:
    # In a long text, lines that are everywhere anchor nothing. That only makes the edits wider.
    matcher = SequenceMatcher(None, base, side, autojunk=len(base) * len(side) > _MOST_PAIRS)
    for action, start, end, first, last in matcher.get_opcodes():
        if action != "equal":
            yield start, end, tuple(side[first:last])


def _span(edit: tuple[int, int, object]) -> tuple[int, int]:
    return edit[:2]
