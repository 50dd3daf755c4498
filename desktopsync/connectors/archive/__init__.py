"""Accounts with no server. They keep their items in the layouts of the other providers."""

from desktopsync.connectors.archive import settings
from desktopsync.core.registry import Provider, Setup

PROVIDER = Provider(
    title="Archive",
    icon="archive",
    account=settings.ArchiveAccount,
    setup=Setup.ARCHIVE,
    about="Old mail and exports, with no server",
    services=(),
    one_way=(
        "An archive has no server, so it cannot sync both ways.",
        "To upload what it holds, restore it into another account.",
    ),
)
