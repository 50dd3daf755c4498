"""What a worker hands back."""

from msgspec import Struct

from desktopsync.core.messages import Wording
from desktopsync.core.registry import Content

CONTENTS = Content.MAIL, Content.EVENTS, Content.CONTACTS
LARGE = 4 << 20
"""A worker's answer ends with the item that takes it past this many bytes."""


class Converted(Struct, array_like=True):
    content: Content
    title: str = ""
    data: bytes = b""
    """Empty if it is skipped, or if another content was asked for."""
    flags: frozenset[str] = frozenset()
    labels: frozenset[str] = frozenset()
    arrived_at: float | None = None
    skipped_as: str = ""
    detail: Wording = ""
    """Why it is skipped, or what it has lost."""
    overflows: bool = False
    """`data` is only a large message's header, and the rest is in the file that the caller gave."""


class Listed(Struct, array_like=True):
    """A folder."""

    path: tuple[str, ...]
    count: int
    problem: Wording = ""
    is_hidden: bool = False
