"""Mail over IMAP."""

from desktopsync.connectors.imap.source import ImapSource

__all__ = ["ImapSource"]
