"""Mail over POP3. It all stays on the server."""

from desktopsync.connectors.pop3 import settings
from desktopsync.core.registry import Content, Provider, ServiceSpec

PROVIDER = Provider(
    title="POP3",
    icon="inbox",
    account=settings.Pop3Account,
    services=(
        ServiceSpec(
            name="pop3",
            title="POP3",
            content=Content.MAIL,
            source="source:connect",
            limits=settings.Pop3,
            flags=False,
        ),
    ),
    more_limits={"gmail_pop3": settings.GmailPop3},
)
