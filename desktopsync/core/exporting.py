"""What an export is asked for, and what comes of it."""

from typing import Literal

from msgspec import Struct

from desktopsync.core.hits import Kind
from desktopsync.core.messages import Wording

Format = Literal["mbox", "eml", "pdf", "attachments", "ics", "vcf"]
Omission = Literal[Kind, "no attachments", "duplicate"]
"""Why an item was left out: the format cannot hold its kind, or it had nothing to add."""


class ExportProgress(Struct, frozen=True, tag=True):
    done: int = 0
    total: int = 0
    indexing: bool = False
    """The export waits for the index, whose files these numbers count."""


class NotExported(Struct, frozen=True):
    path: str
    title: str
    """What a person knows it by."""
    reason: Wording


class Exported(Struct, frozen=True, tag=True):
    """`found` is the sum of `exported`, `left_out` and `failed`."""

    path: str = ""
    """Empty if there was nothing to write."""
    found: int = 0
    exported: int = 0
    files: int = 0
    size: int = 0
    left_out: dict[Omission, int] = {}
    failed: int = 0
    failures: list[NotExported] = []
    """The first thousand."""
    skipped: list[str] = []
    """Accounts whose folders could not be read, so that items may be missing."""
    notes: list[Wording] = []
    """How the search was widened, in sentences."""

    @property
    def complete(self) -> bool:
        return bool(self.path) and not self.failed and not self.skipped


def is_one_file(format: Format, to: str) -> bool:
    """Otherwise `to` is a folder."""
    return to.lower().endswith(".pdf") if format == "pdf" else format in ("mbox", "ics", "vcf")
