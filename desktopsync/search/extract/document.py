"""What is read from a file, and the limits on reading it."""

import os
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from desktopsync.core.hits import Subkind
from desktopsync.core.messages import Wording, msg

MB = 1024 * 1024
MOST_BYTES = 100 * MB
"""A larger PDF, event or contact is found by its name alone."""
MOST_MARKUP = 8 * MB
"""Of plain text, HTML and a message that is too large, only this much is read."""
MOST_UNPACKED = 200 * MB
"""What is read from one Office or OpenDocument file, or from all the zips in one file."""
MOST_TEXT = 1_000_000
"""Characters kept of one file, with all that is attached to it."""
MOST_LINE = 10_000
"""Characters kept of a title, a name or a field."""
MOST_ATTACHMENTS = 1000
DEEPEST = 8
"""Messages and zips within each other."""


class Document(Struct, array_like=True, gc=False):
    title: str = ""
    date: float | None = None
    sender: str = ""
    recipients: str = ""
    text: str = ""
    attachments: list[str] = []
    fields: list[tuple[str, str]] = []
    """What a preview shows above the text."""
    problem: Wording = ""
    """Why some or all of the file was not read, in a sentence."""
    try_again: bool = False
    """The problem was the system's, not the file's."""
    cc: str = ""
    bcc: str = ""
    message_id: str = ""
    references: list[str] = []
    """The ids of the messages that came before it in its conversation."""
    has_attachment: bool = False
    """Pictures that stand in the text are named in `attachments`, but do not count here."""
    subkind: Subkind = ""


class NoText(Exception):
    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem


def locked() -> str:
    return msg("It is locked with a password.")


def too_large() -> str:
    return msg("It is larger than {size} MB.", size=MOST_BYTES // MB)


def too_long() -> str:
    return msg("Only the first {number:,} characters are searched.", number=MOST_TEXT)


def unpacks_too_far() -> str:
    return msg("It unpacks to more than {size} MB.", size=MOST_UNPACKED // MB)


def file_name(path: str) -> str:
    return os.fsencode(os.path.basename(path)).decode(errors="replace")


def one_line(text: str) -> str:
    return " ".join(text[:MOST_LINE].split())


def filled(*fields: tuple[str, str]) -> list[tuple[str, str]]:
    return [field for field in fields if field[1]]


def gathered(pieces: Iterable[str]) -> str:
    """Stops asking for pieces once there is more text than will be kept."""
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        if (size := size + len(piece)) > MOST_TEXT:
            break
    return "".join(kept)


def clock_time(moment: datetime) -> str:
    return moment.astimezone().isoformat(" ", "minutes")[:16]
