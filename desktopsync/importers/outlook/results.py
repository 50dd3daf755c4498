"""What a worker hands back."""

from msgspec import Struct

from desktopsync.core.messages import Wording
from desktopsync.core.registry import Content

CONTENTS = Content.MAIL, Content.EVENTS, Content.CONTACTS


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


class Listed(Struct, array_like=True):
    """A folder."""

    path: tuple[str, ...]
    count: int
    problem: Wording = ""
