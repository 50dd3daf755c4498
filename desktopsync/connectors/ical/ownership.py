"""Whether a feed is that of the calendar in a copy.

A feed has no id. Its name may change, and Outlook gives everybody the same. So the events decide.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from desktopsync.connectors.ical.feed import Feed
from desktopsync.connectors.ical.settings import FeedAccount
from desktopsync.core.codec import LARGEST_RECORD
from desktopsync.core.errors import NeedsLogin
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.text.quoting import quoted

_SHARE_IF_SAME_NAME = 0.25
_SHARE_IF_RENAMED = 0.9  # colleagues share many events


def copied_files(account: FeedAccount) -> Iterator[Path]:
    root = Path.home() / Path(account.folder).expanduser()
    return root.glob(f"{Content.EVENTS.value}/*/*.ics") if account.folder else iter(())


def check_calendar(account: FeedAccount, feed: Feed) -> None:
    if not _is_its_feed(account, feed):
        raise NeedsLogin(
            msg(
                "That address is for another calendar, called {other}. This is the copy of {user}.",
                other=quoted(feed.name),
                user=quoted(account.user),
            ),
            remedy=msg("Sign in with this calendar's address, and add the other as a new account."),
        )


def _is_its_feed(account: FeedAccount, feed: Feed) -> bool:
    copied = shared = 0
    for path in copied_files(account):
        with suppress(OSError), path.open("rb") as file:
            shared += feed.has(file.read(min(path.stat().st_size, LARGEST_RECORD)))
            copied += 1
    same_name = feed.name.casefold() == account.user.casefold()
    if not (fewest := min(copied, feed.count)):
        return same_name
    return shared >= fewest * (_SHARE_IF_SAME_NAME if same_name else _SHARE_IF_RENAMED)
