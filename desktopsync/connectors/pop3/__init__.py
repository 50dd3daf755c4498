"""Mail over POP3. It all stays on the server."""

from desktopsync.connectors.pop3 import settings
from desktopsync.core.registry import Content, Field, Provider, ServiceSpec, Setup

PROVIDER = Provider(
    title="POP3",
    icon="inbox",
    account=settings.Pop3Account,
    setup=Setup.MAIL,
    fields=(Field("password", "Password", secret=True),),
    one_way=(
        "A POP3 account cannot sync both ways: POP3 has no folders or flags, and takes no mail.",
        "Add the mailbox as an IMAP account instead.",
    ),
    services=(
        ServiceSpec(
            name="pop3",
            title="POP3",
            content=Content.MAIL,
            source="source:connect",
            limits=settings.Pop3,
            flags=False,
            lists_online=True,
            single_login=True,
        ),
    ),
    more_limits={"gmail_pop3": settings.GmailPop3},
)
