"""What connectors report: collections, their entries and fetched bodies."""

from collections.abc import Sequence
from enum import Flag, auto
from typing import Literal

from msgspec import Struct

from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import Wording

Cursor = str
"""A connector's own note of where its last page ended. The engine only stores it."""

Tags = frozenset[str]
"""Mail flags and labels. A tag is never empty and holds no white space."""

SEEN, ANSWERED, FLAGGED = "\\Seen", "\\Answered", "\\Flagged"
DRAFT, DELETED, FORWARDED = "\\Draft", "\\Deleted", "$Forwarded"


class Window(Struct, frozen=True):
    """How much of a mail folder or a calendar its server shows. 0 stands for no such limit."""

    shown: int
    most: int = 0
    """Set only while the folder shows that many, the newest."""
    days: int = 0


class Collection(Struct, frozen=True):
    """A part of a source with its own cursor, such as an IMAP folder."""

    id: str
    path: tuple[str, ...]
    """The folder that holds its items, outermost name first, as the service spells it.

    It starts inside the service's own directory: such as Mail or Drive.
    """
    token: str | None = None
    """Equal to the last one only if nothing has changed, but see `rough`. None if unknown."""
    routes: tuple[tuple[str, str], ...] = ()
    """(tag, folder) pairs. The first whose tag an item has files it there instead of in `path`."""
    tag_names: dict[str, str] = {}
    """What people call the tags that are ids."""
    keeps_absent: bool = False
    """Leaving the listing is no deletion, as on POP3 or where only recent mail is shown."""
    shortfall: Wording = ""
    """Why the listing is known to leave items out, if it is. It is shown as a problem."""
    bin: Literal["", "trash", "spam"] = ""
    """A move to such a folder counts as a deletion. With `routes`, so does one to Trash or Spam."""
    gathers: bool = False
    """It shows other collections' items too, and is listed with only those that no other has."""
    extension: str = ""
    """If set, only such new files are sent, and the service has its own way of writing them."""
    nested: bool = False
    """Without it, one with an `extension` has no subfolders, and the service names its files."""
    address: str = ""
    """Another way for settings to name it, which may change: a book's OWNER/SLUG."""
    label: str = ""
    """Its name, where `path` alone would not tell it from another. See `with_unique_names`."""
    rough: bool = False
    """Its token misses some changes, such as a flag. So it is also read in rotation."""
    window: Window | None = None
    """If set, an absence that it does not explain needs review, even with `keeps_absent`.

    For a calendar it is only a possibility without that. See `sync/layouts/files/aged_out.py`.
    """
    notes: dict[str, str] = {}
    """For other programs: "displayname" and "color", which become files in its directory."""
    group_cards: bool = False
    """The provider's apps show a group of contacts only if it has a card, not by CATEGORIES."""

    @property
    def name(self) -> str:
        return self.label or "/".join(self.path)


class Entry(Struct, frozen=True, gc=False):
    """An item as the service has it now."""

    id: str
    """Stable within the collection, and never used for another item."""
    tags: Tags | None = None
    """None if not known yet. In a snapshot, retags on later pages then supply all of them."""
    version: str = ""
    """Changes when the content does, and only then. Mail never changes.

    In the form "md5:HEX" or "sha256:HEX" it is a checksum: downloads are checked against it, and a
    file that is there already is not downloaded.
    """
    revision: int = 0
    """Orders news about this item, where the service can: older retags are ignored."""
    rank: int = 0
    """Bodies are fetched in rising rank. 0 is a new arrival; above it lies the backlog.

    A message keeps the rank and size that it was first reported with.
    """
    size: int = 0
    """Its bytes, or for mail a guess at them. 0 if not known."""
    file: "File | None" = None
    """For everything but mail."""


class File(Struct, frozen=True, gc=False):
    """Where an item belongs. The engine makes the name safe, and unique in its folder."""

    title: str
    """With its extension."""
    parent: str | None = None
    """The id of a folder in the same collection. None is the collection's `path`."""
    fallback: str | None = None
    """The folder to use if `parent` is not listed. An item with neither is not part of the copy."""
    is_folder: bool = False
    late: bool = False
    """In a delta: a folder older than the cursor. If it is new to the engine, what it holds may
    never be reported, so the collection is listed afresh."""
    created_at: float = 0
    """Of two items with one title, the older gets the plain name."""
    facts: bytes = b""
    """The connector's own, stored for `fetch`, where it gets this File back."""
    url: str = ""
    """What articles link to it by. On the disk, such links become relative paths."""
    article: "Article | None" = None


UNTITLED = File("")
"""In a listing, for an item whose name is in its content. See `Source.read_titles`."""


class Article(Struct, frozen=True, gc=False):
    """Marks a file as Markdown whose history is kept in Git.

    A connector only ever sees it with the service's own addresses in its links.
    """

    editor: str
    email: str
    edited_at: float
    tags: tuple[str, ...] = ()
    public: bool = False
    """The service is known to show it to everyone."""
    above: tuple[str, ...] = ()
    """For each folder above it, outermost first: the id of the article that it is named after, or
    nothing."""


class Piece(Struct, frozen=True, gc=False):
    """One part of an item that the service reports in parts, such as a date of a series.

    The engine gathers them. The item exists while any piece has a title; its `facts` are a JSON
    array of the pieces' in the order of their ids, and its version is their hash.
    """

    item: str
    id: str
    facts: bytes | None
    """JSON. None takes the piece away."""
    title: str = ""
    """The piece whose id is the item's names it, and otherwise the first with a title."""
    created_at: float = 0


class Retag(Struct, frozen=True, gc=False):
    """A change to an item's tags. It may be reported twice, or for an unknown item."""

    id: str
    add: Tags = frozenset()
    remove: Tags = frozenset()
    revision: int = 0


class Part(Flag):
    """What a page is. Only a snapshot seen from its first page to its last proves absence."""

    DELTA = 0
    SNAPSHOT = auto()
    OPENS = auto()
    CLOSES = auto()
    FIRST = SNAPSHOT | OPENS
    LAST = SNAPSHOT | CLOSES
    WHOLE = FIRST | LAST


class Page(Struct, frozen=True, kw_only=True):
    """Applied in the order of its fields, and committed together with its cursor."""

    cursor: Cursor
    part: Part = Part.DELTA
    entries: list[Entry] = []
    retags: list[Retag] = []
    pieces: list[Piece] = []
    removed: list[str] = []
    """With all their pieces, and a folder with all that it holds."""
    more: bool = False
    """Ask again at once with this page's cursor."""
    shortfall: Wording = ""
    """What the service refused of this listing, if anything. It is shown as a problem."""
    unlisted_tags: Tags = frozenset()
    """On a snapshot's last page: those that its retags could not supply. They stay as they were."""
    doubtful: bool = False
    """Ids that were listed before may stand for other items now. See `Source.reuses_ids`."""
    rough: bool = False
    """The collection's token has turned out to be `rough`. A shortfall waits for its turn too."""


class Staged(Struct, frozen=True, gc=False):
    """A whole body in a temporary file."""

    path: str
    size: int
    digest: bytes
    """SHA-256."""


class Fetched(Struct, frozen=True, gc=False):
    entry: Entry
    """The entry asked for, or a newer one if the service sent its tags with the body."""
    body: Staged
    arrived_at: float
    """When the message arrived or the file last changed, in seconds since the epoch."""
    lacking: ItemRejected | None = None
    """A part of a file that could not be had. It is stored, and listed and retried as a problem."""
    attachments: "Sequence[Entry | Fetched]" = ()
    """Files and folders that come and go with this item, and that no listing mentions.

    They replace those that it had. One given as an Entry is fetched later, if the copy lacks it.
    """
    title: str = ""
    """If its content names it otherwise than its File did. The file is then renamed."""


class Failed(Struct, frozen=True):
    id: str
    error: ItemRejected | Transient


class Gone(Struct, frozen=True):
    """The service says for certain that the item was deleted after it was listed."""

    id: str


Outcome = Fetched | Failed | Gone


class Head(Struct, frozen=True, gc=False):
    """Enough of a message to know it again."""

    id: str
    header: bytes
    """Its first bytes, up to and including the empty line."""
    size: int
    arrived_at: float
    """0 if the service does not say."""


class Claim(Struct, frozen=True, gc=False):
    """What an imported file says of itself."""

    id: str
    """The item that it should be. Empty if the file does not say."""
    message_id: str
    size: int
    exact: bool
    """It may be a few bytes off, so only its very size confirms it."""


class Exported(Struct, frozen=True):
    """An article in a file that the service has exported."""

    id: str
    titles: tuple[str, ...]
    """Of the folders above it, and then its own."""
    content: bytes = b""
    raw: bytes = b""
    """JSON, for `from_export`."""
    skipped: str = ""
    """Why it cannot be read, in words that follow "skipped as"."""
