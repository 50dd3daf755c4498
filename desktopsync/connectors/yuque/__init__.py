"""Yuque."""

from desktopsync.connectors.yuque import settings
from desktopsync.core.registry import Content, Provider, ServiceSpec

PROVIDER = Provider(
    title="Yuque",
    icon="book",
    account=settings.YuqueAccount,
    services=(
        ServiceSpec(
            name="yuque",
            title="Yuque",
            content=Content.PAGES,
            source="source:connect",
            limits=settings.Yuque,
            two_way=True,
            codec="codec:PageCodec",
            importer="lakebook:Lakebook",
        ),
    ),
    more_limits={"yuque_trial": settings.YuqueTrial},
)
