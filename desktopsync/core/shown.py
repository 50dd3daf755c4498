"""One item, made ready to be read."""

from msgspec import Struct

from desktopsync.core.hits import Hit, Kind
from desktopsync.core.messages import Wording

Part = tuple[int, ...]
"""An attachment's place in `Shown.attachments`, then the same within an attached message."""

PICTURE = "cid:"
"""With a number, the address that `Shown.html` has for one of `Shown.pictures`."""
LINK_SCHEMES = frozenset({"http", "https", "mailto"})
PDF_PAGES = 3
"""How many are drawn at once."""
PAGE_WEIGHT = 24_000
"""How much is laid out at once. A letter of plain English weighs 1."""


class Attachment(Struct, frozen=True):
    name: str
    """As the sender wrote it, so no safe name for a file."""
    size: int
    media_type: str = ""


class Section(Struct, frozen=True):
    """Cleaned HTML that stands alone, and is quick to lay out."""

    html: str
    weight: int = 0
    quoted: bool = False
    """It repeats an earlier message."""


class Shown(Struct, frozen=True, kw_only=True):
    """All but the sections is plain text."""

    kind: Kind = "file"
    title: str = ""
    date: float | None = None
    fields: list[tuple[str, Wording]] = []
    """Such as From or Where, and its value."""
    text: str = ""
    sections: list[Section] = []
    pictures: list[bytes] = []
    """Picture files, unchecked."""
    portrait: bytes = b""
    attachments: list[Attachment] = []
    remote_pictures: int = 0
    """How many were left out, since they are not in the copy."""
    notes: list[Wording] = []
    """What else is missing, in sentences."""
    pages: int = 0
    """Of a PDF. The pictures are a few of them."""
    conversation: list[Hit] = []
    """Across folders, oldest first."""

    @property
    def html(self) -> str:
        return "".join(section.html for section in self.sections)

    @property
    def thread(self) -> list[str]:
        return [hit.path for hit in self.conversation]
