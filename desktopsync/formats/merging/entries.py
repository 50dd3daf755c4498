"""What a file says, as entries that compare by meaning and remember how they were written."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from desktopsync.core.merge import K, V, merge_fields
from desktopsync.formats.content_lines import with_param, with_value, written_param
from desktopsync.formats.ical.components import Component, Line

_VALUE = ""
_WRITTEN_AS = {_VALUE: ("VALUE", "ENCODING"), "TYPE": ("TYPE", "PREF")}


class Overlap(Exception):
    """Both sides changed the same thing, or their changes do not go together."""


class Form(Enum):
    """How often a property occurs."""

    ONE = auto()
    MANY = auto()
    """An entry's value can be edited, as a phone number's."""
    SET = auto()
    """Another value is another entry, as with guests."""


@dataclass(frozen=True)
class Entry:
    value: Hashable
    params: frozenset[tuple[str, Hashable]] = frozenset()
    lines: tuple[Line, ...] = field(default=(), compare=False)
    parts: tuple[Component, ...] = field(default=(), compare=False)


Entries = dict[str, list[Entry]]
"""By the name of their property. What goes without saying has no entry."""


def merged(*sides: Mapping[K, V]) -> dict[K, V]:
    if (fields := merge_fields(*sides)) is None:
        raise Overlap
    return fields


def are_same(one: Entries, other: Entries) -> bool:
    return all(set(one.get(name, ())) == set(other.get(name, ())) for name in one | other)


def lacking(held: dict[str, Entries], wanted: dict[str, Entries]) -> set[str]:
    """The properties that a part of a file does not hold, with their value and all parameters."""
    names = set()
    for part, properties in wanted.items():
        for name, entries in properties.items():
            params: dict[Hashable, list[frozenset[object]]] = {}
            for entry in held.get(part, {}).get(name, ()):
                params.setdefault(entry.value, []).append(entry.params)
            if not all(any(e.params <= p for p in params.get(e.value, ())) for e in entries):
                names.add(name)
    return names


def changes(base: Entries, local: Entries, remote: Entries, form: Callable[[str], Form]) -> Entries:
    """The properties that the merge has otherwise than the remote side. Raises Overlap."""
    changed = {}
    for name in local | base:
        was, ours, theirs = (side.get(name, []) for side in (base, local, remote))
        if set(ours) in (set(was), set(theirs)):
            continue
        is_one = max(map(len, (was, ours, theirs))) == 1 and form(name) is Form.ONE
        keyed: list[dict[Hashable, Entry]] = [
            {0: side[0]} if is_one and side else _keyed(was, side, form(name))
            for side in (was, ours, theirs)
        ]
        before, here, there = keyed
        each = (_entry(before.get(k), here.get(k), there.get(k)) for k in there | here)
        if set(entries := list(dict.fromkeys(filter(None, each)))) != set(theirs):
            changed[name] = entries
    return changed


def lines_of(entries: Iterable[Entry]) -> list[Line]:
    return [line for entry in entries for line in entry.lines]


def _keyed(base: list[Entry], side: list[Entry], form: Form) -> dict[Hashable, Entry]:
    """By their place in the base. New ones go by value, so that both sides can add the same."""
    left, new = dict(enumerate(base)), list(side)
    keyed: dict[Hashable, Entry] = {}

    def pair(mark: Callable[[Entry], Hashable]) -> None:
        places: dict[Hashable, list[int]] = {}
        for place, entry in left.items():
            places.setdefault(mark(entry), []).append(place)
        unpaired = []
        for entry in new:
            if alike := places.get(mark(entry)):
                keyed[place := alike.pop(0)] = entry
                del left[place]
            else:
                unpaired.append(entry)
        new[:] = unpaired

    pair(lambda entry: entry)
    pair(lambda entry: entry.value)
    if form is not Form.SET:
        pair(lambda entry: entry.params)
        if len(left) == len(new) == 1:
            pair(lambda entry: None)
    for entry in new:
        key: Hashable = ("new", entry.value)
        while key in keyed:
            key = (key,)
        keyed[key] = entry
    return keyed


def _entry(was: Entry | None, ours: Entry | None, theirs: Entry | None) -> Entry | None:
    if ours in (was, theirs):
        return theirs
    if theirs == was:
        return ours
    if not (was and ours and theirs and len(ours.lines) == len(theirs.lines) == 1):
        raise Overlap
    before, local, remote = (_fields(entry) for entry in (was, ours, theirs))
    fields = merged(before, local, remote)
    (donor,), (line,) = ours.lines, theirs.lines
    for name in sorted(fields.keys() | remote.keys()):
        if fields.get(name) != remote.get(name):
            for param in _WRITTEN_AS.get(name, (name,)):
                line = with_param(line, param, written_param(donor, param))
            line = with_value(line, donor.value) if name == _VALUE else line
    value = fields.pop(_VALUE)
    return Entry(value, frozenset(fields.items()), (line,))


def _fields(entry: Entry) -> dict[str, Hashable]:
    return {_VALUE: entry.value, **dict(entry.params)}
