"""How a choice of books, calendars or shared drives is written into the settings."""

from collections.abc import Iterable, Sequence

from desktopsync.core.accounts import Books, Choice
from desktopsync.core.choosing import Pins, has_id, meaning, with_id
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, term
from desktopsync.core.model import Collection


def present_name(typed: str, collections: Sequence[Collection], noun: str) -> str:
    """As a list shows it. One that fits none is left as it is."""
    meant = meaning(typed, collections, {})
    names = [each.name + meant.inside for each in collections if each.id in meant.ids]
    if len(names) > 1:
        raise BadInput(
            msg("More than one {noun} is called {typed!r}.", noun=term(noun), typed=typed[:200]),
            remedy=msg("Choose from: {names}", names="; ".join(names)),
        )
    return names[0] if names else typed


def lasting_names(
    names: Iterable[str], choice: Choice, collections: Sequence[Collection], pins: Pins
) -> tuple[str, ...]:
    """With an id for each book, and wherever the plain name is pinned to another."""
    by_id = {each.id: each for each in collections}

    def lasting(name: str) -> str:
        meant = meaning(name, collections, {})
        if has_id(name) or not meant.ids:
            return name
        if isinstance(choice, Books) or pins.get(name, meant) != meant:
            return with_id(by_id[meant.ids[0]]) + meant.inside
        return name

    return tuple(dict.fromkeys(map(lasting, names)))
