"""Yuque."""

from desktopsync.connectors.yuque import settings
from desktopsync.core.registry import Content, Field, Provider, ServiceSpec

PROVIDER = Provider(
    title="Yuque",
    icon="book",
    account=settings.YuqueAccount,
    about="Your books, as Markdown files",
    layout="Each book becomes a folder of Markdown files, with its history in Git.",
    heading="Paste your Yuque token",
    fields=(
        Field(
            "token",
            "Token",
            "Tokens are a paid feature of Yuque. A team's token is made in the team's settings.",
            secret=True,
            link=("Make a token", "https://www.yuque.com/settings/tokens"),
        ),
        Field(
            "trial",
            "My plan allows only 50 calls a day",
            "A first download then goes on day by day, newest first.",
        ),
        Field("host", "Address, if a space has its own", metavar="URL"),
    ),
    login="login:log_in",
    webhook="webhook:changed_book",
    services=(
        ServiceSpec(
            name="yuque",
            title="Yuque",
            content=Content.PAGES,
            source="source:YuqueSource",
            limits=settings.Yuque,
            two_way=True,
            codec="codec:PageCodec",
            importer="lakebook:Lakebook",
            makes_collections=True,
            lists_online=True,
            opaque_ids=True,
        ),
    ),
    more_limits={"yuque_trial": settings.YuqueTrial},
)
