"""One saved message, without what the program that saved it has added."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from desktopsync.core.messages import msg
from desktopsync.core.model import Tags

LARGEST_MESSAGE = 200_000_000
LONGEST_HEADER = 1 << 16
FIELD = rb"[!-9;-~]{1,200}[ \t]*:"

_HEADER_END = re.compile(rb"\n\r?\n")
_MESSAGE_ID = re.compile(rb"^message-id:\s*(\S+)", re.I | re.M)


# Whatever an import finds is counted under exactly one of these.
ADDED = "imported"
INCOMPLETE, IN_DOUBT = "imported, but incomplete", "imported, but worth a look"
PRESENT, IN_REMOVED = "skipped as already in the copy", "skipped as already in Removed"
NOT_MAIL, EMPTY = "skipped as not mail", "skipped as empty"
TOO_LARGE, UNREADABLE = "skipped as too large", "skipped as unreadable"
DELETED_THERE, STUB = "skipped as deleted", "skipped as incomplete"
UNSUPPORTED, BOOKKEEPING = "skipped as unsupported", "skipped as a mail program's own data"
OF_MESSAGES = frozenset(
    {ADDED, INCOMPLETE, IN_DOUBT, PRESENT, IN_REMOVED, TOO_LARGE, DELETED_THERE, STUB}
)
"""Any of these shows that the source has mail."""


class Remark(Struct, frozen=True):
    label: str
    detail: str


class SavedMessage(Struct, frozen=True):
    where: str
    content: bytes
    """All of it, or its header at least."""
    folder: tuple[str, ...]
    flags: Tags
    labels: frozenset[str]
    arrived_at: float | None
    """None if only its header can tell."""
    service_id: str = ""
    doubtful: bool = False
    """The format leaves room for the original to have been a few bytes different."""
    rebuilt: bool = False
    """Put together from its parts, so that its body cannot be compared with the server's."""
    remark: Remark | None = None
    rest: Iterable[bytes] = ()
    """What follows `content`. It can be read more than once."""

    def chunks(self) -> Iterator[bytes]:
        yield self.content
        yield from self.rest


class Skip(Struct, frozen=True):
    label: str
    where: str
    detail: str = ""


def too_large(where: str) -> Skip:
    return Skip(
        TOO_LARGE,
        where,
        msg(
            "A message may have {largest_message} MB at most.",
            largest_message=LARGEST_MESSAGE // 10**6,
        ),
    )


def header_of(content: bytes) -> bytes:
    """Up to and including the empty line."""
    return content[: end.end()] if (end := _HEADER_END.search(content)) else content


def message_id(header: bytes) -> str:
    return found[1].decode("latin-1") if (found := _MESSAGE_ID.search(header)) else ""
