"""Events, tasks and journal entries. Each date of a series that has an exception merges alone."""

from desktopsync.core.messages import msg
from desktopsync.formats.content_lines import as_file, with_value
from desktopsync.formats.ical.components import Component, Unreadable
from desktopsync.formats.merging.entries import (
    Entries,
    Entry,
    Overlap,
    are_same,
    changes,
    lacking,
    lines_of,
)
from desktopsync.formats.merging.event_entries import (
    ABOVE,
    LISTS,
    MAIN,
    TOGETHER,
    WHEN,
    Series,
    When,
    form,
)
from desktopsync.formats.valid_events import ITEMS, items_of, one_item, with_uid

_STAMPS = "SEQUENCE", "DTSTAMP", "LAST-MODIFIED"


def merge(base: bytes, local: bytes, remote: bytes) -> bytes | None:
    try:
        was, ours, theirs = map(_series, (base, local, remote))
        calendar = _calendar(was, ours, theirs)
    except (Unreadable, Overlap):
        return None
    return as_file(calendar.sources()) if calendar else remote


def said(content: bytes) -> dict[str, Entries]:
    """By the date of each exception, MAIN and ABOVE. Raises Unreadable."""
    return _series(content).entries


def says_all(rewritten: bytes, sent: bytes) -> bool:
    try:
        held, wanted = _series(rewritten), _series(sent)
    except Unreadable:
        return False
    uids = [{each.text("UID") for each in side.components.values()} for side in (held, wanted)]
    return uids[1] <= uids[0] and not lacking(held.entries, wanted.entries)


def _series(content: bytes) -> Series:
    try:
        return Series(one_item(content))
    except OverflowError as error:
        raise Unreadable(msg("one of its times is out of range")) from error


def _calendar(base: Series, local: Series, remote: Series) -> Component | None:
    """None if the remote one has every change already."""
    kinds = {items_of(side.components[ABOVE])[0].name for side in (base, local, remote)}
    if len(kinds) > 1:
        raise Overlap
    _check_dates(base, local, remote)
    _check_dates(base, remote, local)
    keys = remote.components | local.components
    each = {key: _component(key, base, local, remote) for key in keys}
    if all(component is remote.components.get(key) for key, component in each.items()):
        return None
    above = each.pop(ABOVE)
    if not (above and (items := [item for _, item in sorted(each.items()) if item])):
        raise Overlap
    calendar = Component(ABOVE, above.lines, [*_others(base, local, remote), *items])
    uid = items_of(remote.components[ABOVE])[0].last("UID")
    return with_uid(calendar, uid) if uid else calendar


def _check_dates(base: Series, one: Series, other: Series) -> None:
    """A date means nothing once the other side has cancelled it, or has moved the series."""
    edited = _edited_dates(base, one)
    cancelled = _cancelled(one) - _cancelled(base)
    if edited & (_cancelled(other) - _cancelled(base)):
        raise Overlap
    was, here, there = (side.entries.get(MAIN, {}).get(WHEN) for side in (base, one, other))
    is_alike = all(are_same(one.entries[key], other.entries.get(key, {})) for key in edited)
    if there not in (was, here) and not (is_alike and cancelled <= _cancelled(other)):
        raise Overlap


def _edited_dates(base: Series, side: Series) -> set[str]:
    keys = side.entries.keys() - {MAIN, ABOVE}
    return {key for key in keys if not are_same(side.entries[key], base.entries.get(key, {}))}


def _cancelled(side: Series) -> set[object]:
    return {entry.value for entry in side.entries.get(MAIN, {}).get("EXDATE", ())}


def _component(key: str, base: Series, local: Series, remote: Series) -> Component | None:
    was, ours, theirs = (side.entries.get(key) for side in (base, local, remote))
    if ours is not None and theirs is not None:
        changed = changes(_unchanged(base, key) if was is None else was, ours, theirs, form)
        held = remote.components[key]
        return _with(held, changed, local.components[key]) if changed else held
    if was is None:
        return local.components.get(key) or remote.components[key]
    if not are_same(was, ours or theirs or {}):  # one side has removed what the other changed
        raise Overlap
    return None


def _unchanged(series: Series, key: str) -> Entries:
    """That date, before either side made an exception of it."""
    entries = {k: v for k, v in series.entries.get(MAIN, {}).items() if k != "EXDATE"}
    for when in (entry.value for entry in entries.pop(WHEN, ())):
        assert isinstance(when, When)
        entries[WHEN] = [Entry(When(key, when.length))]
    return entries


def _with(held: Component, changed: Entries, donor: Component) -> Component:
    names = {each for name in changed for each in TOGETHER.get(name, (name,))}
    lines = [line for line in held.lines if line.name not in (*names, *_STAMPS)]
    for name in _STAMPS:  # the later counts
        stamps = held.all(name) + donor.all(name)
        lines += sorted(stamps, key=lambda line: (len(line.word), line.word))[-1:]
    for name, entries in changed.items():
        new = lines_of(entries)
        if name in LISTS and new:
            new = [with_value(new[0], ",".join(line.value for line in new))]
        lines += new
    parts = [part for part in held.parts if part.name not in names]
    parts += [part for entries in changed.values() for entry in entries for part in entry.parts]
    return Component(held.name, lines, parts)


def _others(base: Series, local: Series, remote: Series) -> list[Component]:
    """The time zones of both sides, and whatever else lies beside the item."""
    was, ours, theirs = (
        {(p.name, p.text("TZID")): p for p in side.components[ABOVE].parts if p.name not in ITEMS}
        for side in (base, local, remote)
    )
    newer = {key: part for key, part in theirs.items() if part != was.get(key)}
    return list((theirs | ours | newer).values())
