"""Google Workspace domains. To the rest of the program their users are ordinary accounts."""

from desktopsync.daemon.domain.refresh import refresh_now, refreshing_users

__all__ = ["refresh_now", "refreshing_users"]
