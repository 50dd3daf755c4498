"""Google Workspace domains. To the rest of the program their users are ordinary accounts."""

from desktopsync.daemon.domain.refresh import keeping_up, look_now

__all__ = ["keeping_up", "look_now"]
