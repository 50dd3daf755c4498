"""What the books of one simulator share."""

import itertools
import threading
from typing import Literal

from msgspec import Struct

from desktopsync.core.clock import Clock
from desktopsync.demo.yuque.wire import Json, stamp


class Unverified(Struct):
    """What Yuque's documentation leaves open. A client has to work with each value."""

    changed_at: Literal["updated_at", "content_updated_at"] | None = "updated_at"
    """The time that `changed_at_gte` tests. With None the filter is ignored."""
    deleted_view: Literal["full", "empty", "ignored", "closed"] = "full"
    """"empty" is a purged recycle bin; with "ignored" the living documents come back; "closed"
    is a 403."""
    book_time_moves: bool = True
    """Whether a book's `content_updated_at` follows its documents and table of contents."""
    order: Literal["-id", "id", "-updated_at"] = "-id"
    markdown_over_lake: bool = False
    """Whether Markdown may replace a rich-text document, destroying what it cannot hold."""
    lake_writes: Literal["taken", "forced", "refused"] = "taken"
    """With "forced", a body in lake is refused unless `_force_asl` comes with it."""
    force_asl: bool = True
    """Whether that flag does anything."""
    yfm_route: Literal["works", "missing", "lossy"] = "works"
    """`/yfm/docs`, which keeps Markdown as rich text. "lossy" drops the last block."""
    markdown_becomes_lake: bool = False
    """Whether what is written as Markdown is kept as rich text."""
    put_resets_public: bool = True
    """Whether an update without `public` makes the document private."""
    put_resets_format: bool = True
    """Whether an update without `format` counts as Markdown even if it has no body."""
    attachment_route: bool = True
    """Whether a token opens attachments under /api/v2."""
    headers_show_day: bool = True
    """Whether the X-RateLimit headers of a token with a daily limit show that, or the hour's."""


class World:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.url = ""
        self.lock = threading.RLock()
        self.unverified = Unverified()
        self.users: dict[str, Json] = {}
        self.ids = itertools.count(100_001)

    def user(self, login: str, team: bool = False) -> Json:
        """The person or team of that login, made when first named."""
        if login not in self.users:
            now = stamp(int(self.clock.now()))
            self.users[login] = {
                "id": next(self.ids),
                "type": "Group" if team else "User",
                "login": login,
                "name": login.replace("-", " ").title(),
                "avatar_url": f"{self.url}/cdn/avatar.png",
                "books_count": 0,
                "public": 0,
                "description": None,
                "created_at": now,
                "updated_at": now,
                "_serializer": "v2.user",
            }
        return self.users[login]
