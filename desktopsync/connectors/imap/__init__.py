"""Mail over IMAP."""

from desktopsync.connectors.imap import settings
from desktopsync.core.registry import Content, Provider, ServiceSpec

PROVIDER = Provider(
    title="IMAP",
    icon="mail",
    account=settings.ImapAccount,
    services=(
        ServiceSpec(
            name="imap",
            title="IMAP",
            content=Content.MAIL,
            source="source:connect",
            limits=settings.Imap,
            two_way=True,
        ),
    ),
    more_limits={"gmail_imap": settings.GmailImap},
)
