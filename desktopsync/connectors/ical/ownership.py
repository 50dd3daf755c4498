"""Whether a feed is that of the calendar in a copy.

A feed has no id. Its name may change, and Outlook gives everybody the same. So the events decide.
"""

from desktopsync.connectors.copied import copied
from desktopsync.connectors.ical.feed import Feed
from desktopsync.connectors.ical.settings import FeedAccount
from desktopsync.core.errors import NeedsLogin
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.text.quoting import quoted

_SHARE_IF_SAME_NAME = 0.25
_SHARE_IF_RENAMED = 0.9  # colleagues share many events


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
    shared = [feed.has(content) for content in copied(account, Content.EVENTS)]
    same_name = feed.name.casefold() == account.user.casefold()
    if not (fewest := min(len(shared), feed.count)):
        return same_name
    return sum(shared) >= fewest * (_SHARE_IF_SAME_NAME if same_name else _SHARE_IF_RENAMED)
