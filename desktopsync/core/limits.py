"""A service's limits and prices, as config.yaml can set them. Providers give the defaults."""

from typing import ClassVar

from msgspec import field

from desktopsync.core.section import Concurrency, Count, Factor, Seconds, Section


class Limits(Section, frozen=True, kw_only=True):
    """A limit of None does not exist. A call with no price costs one unit."""

    title: ClassVar[str] = ""
    """What its budget is shown as, if not by the title of its service."""
    spends_reserve: ClassVar[bool] = False
    """Its backlog states the size of each call, and so gets the bytes that new items leave."""

    page_size: Count = 500
    connections: Concurrency = 4
    timeout_s: Seconds = 60
    connect_timeout_s: Seconds = 8
    user_units_per_second: Count | None = None
    user_units_per_minute: Count | None = None
    project_units_per_minute: Count | None = None
    user_bytes_per_day: Count | None = None
    user_calls_per_hour: Count | None = None
    user_calls_per_day: Count | None = None
    project_units_per_day: Count | None = None
    max_climb: Factor = 1
    """How far above `user_units_per_minute` the real limit, at the real prices, may lie."""
    prices: dict[str, Count] = field(default_factory=dict)
