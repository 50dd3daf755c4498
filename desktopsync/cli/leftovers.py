"""Says what erasing a copy would take, and names the files that an erase or a move left."""

from collections.abc import Sequence

from desktopsync.cli.engine import ask
from desktopsync.cli.terminal import agrees, can_ask, say
from desktopsync.core.messages import count, msg, series
from desktopsync.core.status import AccountStatus
from desktopsync.ipc.copies import Leftovers

_MOST_LISTED = 50


def holding(name: str, accounts: Sequence[AccountStatus]) -> str:
    """Only copies are counted on the disk, since the status knows them only after a sync."""
    items = sum(account.items for account in accounts)
    if not (only := ask(lambda client: client.only_copies(name))):
        return count(items, "item")
    alone = msg("the only copy of {items}", items=count(only, "item"))
    return series((count(items, "item"), alone)) if items else alone


def may_erase(name: str, *, yes: bool) -> bool:
    """For --erase. A script is only told what it loses, since nobody is there to answer."""
    if not (only := ask(lambda client: client.only_copies(name))):
        return True
    warning = msg(
        "{name} holds the only copy of {items}. An erase cannot be undone.",
        name=name,
        items=count(only, "item"),
    )
    say(warning, colour="yellow", err=True)
    return yes or not can_ask() or agrees(msg("Erase them for good?"))


def say_left(why: str, left: Leftovers) -> None:
    say(why, colour="yellow")
    for path in left.paths[:_MOST_LISTED]:
        say(f"  {path}")
    if left.count > _MOST_LISTED:
        say("  " + msg("and {number:,} more", number=left.count - _MOST_LISTED))
