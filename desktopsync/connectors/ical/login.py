"""Checks an address, and finds out which calendar it is for."""

from contextlib import closing

from msgspec.structs import replace

from desktopsync.connectors.ical.address import Address
from desktopsync.connectors.ical.download import Downloader
from desktopsync.connectors.ical.ownership import check_calendar
from desktopsync.connectors.ical.settings import FeedAccount
from desktopsync.core.errors import BadInput, DiskError, SyncError, Transient
from desktopsync.core.limits import Limits


def log_in(draft: FeedAccount, typed: str, limits: Limits) -> tuple[FeedAccount, str]:
    try:
        address = Address(typed)
        with closing(Downloader(lambda: limits)) as downloader:
            downloaded = downloader.get(address, {})
        assert downloaded
        digest = address.digest(draft.id)
        if draft.user == "?":  # a new account, whose folder may hold an earlier copy
            draft = replace(draft, user=downloaded.feed.name)
        if digest != draft.url_digest:
            check_calendar(draft, downloaded.feed)
    except (Transient, DiskError):
        raise
    except SyncError as error:
        raise BadInput(error.message, remedy=error.remedy) from None
    return replace(draft, url_digest=digest), address.text
