"""Names the files that stay in a folder after its copy was erased or moved."""

from desktopsync.cli.terminal import say
from desktopsync.core.messages import msg
from desktopsync.ipc.copies import Leftovers

_MOST_LISTED = 50


def say_left(why: str, left: Leftovers) -> None:
    say(why, colour="yellow")
    for path in left.paths[:_MOST_LISTED]:
        say(f"  {path}")
    if left.count > _MOST_LISTED:
        say("  " + msg("and {number:,} more", number=left.count - _MOST_LISTED))
