"""What a search finds."""

from typing import Literal

from msgspec import Struct

Kind = Literal["mail", "event", "contact", "file", "page"]


class Hit(Struct, frozen=True, kw_only=True):
    account: str
    kind: Kind
    title: str
    date: float
    path: str
    removed: bool = False
    """It lies in Removed/."""
    who: str = ""
    """The sender, organiser or author."""
    snippet: str = ""
    marks: list[tuple[int, int]] = []
    """The start and end of each match in the snippet, in code points."""


class Results(Struct, frozen=True):
    hits: list[Hit] = []
    """Newest first."""
    indexing: bool = False
    """The index is catching up, so there may be more to find."""
    left: int = 0
    """Files known to be waiting for it."""
    skipped: list[str] = []
    """Accounts whose folders could not be read, so that their hits may be old or missing."""


class HitPreview(Struct, frozen=True):
    """Plain text throughout."""

    title: str
    fields: list[tuple[str, str]] = []
    text: str = ""
    attachments: list[str] = []
