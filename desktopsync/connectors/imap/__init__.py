"""Mail over IMAP."""

from desktopsync.connectors.imap import settings
from desktopsync.core.registry import Content, Field, Provider, ServiceSpec, Setup

PROVIDER = Provider(
    title="IMAP",
    icon="mail",
    account=settings.ImapAccount,
    setup=Setup.MAIL,
    fields=(Field("password", "Password", secret=True),),
    about="Outlook, iCloud, QQ, 163 or any IMAP server",
    services=(
        ServiceSpec(
            name="imap",
            title="IMAP",
            content=Content.MAIL,
            source="source:connect",
            limits=settings.Imap,
            two_way=True,
            codec="codec:ImapCodec",
            lists_online=True,
            opaque_ids=True,
        ),
    ),
    more_limits={"gmail_imap": settings.GmailImap},
)
