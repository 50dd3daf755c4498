"""What a message's `sent` column says: the change that the service may have, reply or no reply."""

from urllib.parse import quote, unquote

from msgspec import Struct

from desktopsync.core.model import Tags
from desktopsync.state.rows import Item, join_tags, split_tags


class Sent(Struct, frozen=True):
    tags: Tags = frozenset()
    """Those that were changed, or that a new message was given."""
    directory: str = ""
    """Where its file was, if that decided where the service put it."""

    @classmethod
    def of(cls, item: Item) -> "Sent":
        directory, _, tags = (item.sent or "").partition(" ")
        return cls(split_tags(tags), unquote(directory))

    def __str__(self) -> str:
        return f"{quote(self.directory)} {join_tags(self.tags)}"
