"""Says what erasing a copy would take, and names the files that an erase or a move left."""

from collections.abc import Sequence

from desktopsync.cli.terminal import say
from desktopsync.core.messages import count, msg, series
from desktopsync.core.status import AccountStatus
from desktopsync.ipc.copies import Leftovers

_MOST_LISTED = 50


def holding(accounts: Sequence[AccountStatus]) -> str:
    items = sum(account.items for account in accounts)
    if not (only := sum(account.only_copies for account in accounts)):
        return count(items, "item")
    alone = msg("the only copy of {items}", items=count(only, "item"))
    return series((count(items, "item"), alone)) if items else alone


def say_left(why: str, left: Leftovers) -> None:
    say(why, colour="yellow")
    for path in left.paths[:_MOST_LISTED]:
        say(f"  {path}")
    if left.count > _MOST_LISTED:
        say("  " + msg("and {number:,} more", number=left.count - _MOST_LISTED))
