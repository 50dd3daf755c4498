"""What a search finds."""

from typing import Literal

from msgspec import Struct

from desktopsync.core.messages import Wording

Kind = Literal["mail", "event", "contact", "file", "page"]
Subkind = Literal["", "task", "journal", "group"]
"""What else a calendar or an address book holds."""
Sort = Literal["newest", "oldest", "best", "largest", "sender"]
Role = Literal["account", "folder", "label", "calendar", "contacts", "drive", "book", "deleted"]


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
    size: int = 0
    has_attachment: bool = False
    starred: bool = False
    unread: bool = False
    problem: Wording = ""
    """Why some or all of its text is not in the index."""
    subkind: Subkind = ""


class Results(Struct, frozen=True):
    hits: list[Hit] = []
    indexing: bool = False
    """The index is catching up, so there may be more to find."""
    left: int = 0
    """Files known to be waiting for it."""
    skipped: list[str] = []
    """Accounts whose folders could not be read, so that their hits may be old or missing."""
    notes: list[Wording] = []
    """How the search was widened, and what in it may be a mistake, in sentences."""
    words: list[str] = []
    """What to highlight: words and phrases in lower case, with a final `*` for a prefix."""


class Totals(Struct, frozen=True):
    count: int = 0
    years: list[tuple[int, int]] = []
    """Each year that has hits and their number, oldest first, in this computer's time zone."""


class TopSender(Struct, frozen=True):
    who: str
    query: str
    """Finds their mail."""
    count: int
    size: int


class LibraryFolder(Struct, frozen=True):
    name: Wording
    role: Role
    query: str
    """Finds exactly what it holds."""
    count: int
    children: "list[LibraryFolder]" = []


class HitPreview(Struct, frozen=True):
    """Plain text throughout."""

    title: str
    fields: list[tuple[str, str]] = []
    text: str = ""
    attachments: list[str] = []
