"""Tells mail that a server has stopped showing from mail that was deleted. Both stay in place.

A limit that hides mail now also held at the last pass. So it explains no absence from a folder that
showed more then, or older mail.
"""

from msgspec import Struct

from desktopsync.core.model import Collection
from desktopsync.mirror import maildir
from desktopsync.state.facts import Facts
from desktopsync.state.rows import Item

_LAST_PASS = "shown at the last pass"
_DAY_S = 86_400
_SLACK_DAYS = 3  # for time zones, and for a server that moves its limit once a day


class _LastPass(Struct, frozen=True):
    day: int
    shown: dict[int, int] = {}


def note_pass(facts: Facts, collections: dict[int, Collection], now: float) -> None:
    shown = {key: each.window.shown for key, each in collections.items() if each.window}
    facts.put(_LAST_PASS, _LastPass(int(now // _DAY_S), shown) if shown else None)


def last_pass_at(facts: Facts, now: float) -> float:
    last: _LastPass | None = facts.get(_LAST_PASS, _LastPass)
    return last.day * _DAY_S if last else now


def only_hidden(
    items: list[Item], facts: Facts, collections: dict[int, Collection], now: float
) -> set[Item]:
    """Of those that have left the listing."""
    last = facts.get(_LAST_PASS, _LastPass) or _LastPass(int(now // _DAY_S))

    def is_hidden(item: Item) -> bool:
        collection = collections.get(item.collection)
        if not (collection and collection.keeps_absent):
            return False
        if not (window := collection.window):
            return True
        if window.most and last.shown.get(item.collection, 0) <= window.most:
            return True
        if not (window.days and (named := maildir.parse(item.name or ""))):
            return False
        due_day = named.arrived_at / _DAY_S + window.days
        return last.day - _SLACK_DAYS <= due_day <= now / _DAY_S + _SLACK_DAYS

    return set(filter(is_hidden, items))
