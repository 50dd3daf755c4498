"""A feed's account and its limits, as config.yaml describes them."""

from desktopsync.core.accounts import Account, Quota
from desktopsync.core.limits import Limits
from desktopsync.core.section import Count


class FeedAccount(Account, frozen=True, kw_only=True, tag="ical"):
    """`user` is the name that the calendar had when it was added, and its folder's."""

    url_command: str | None = None
    url_digest: str = ""
    """Of the address that the last sign-in checked."""

    def quota(self, service: str) -> Quota:
        """Unrelated feeds often have the same name."""
        return Quota(service, self.id or self.identity)


class FeedLimits(Limits, frozen=True, kw_only=True):
    largest_bytes: Count = 200_000_000
    user_bytes_per_day: Count | None = 5_000_000_000
