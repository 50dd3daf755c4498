"""One saved message, without what the program that saved it has added."""

import codecs
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from desktopsync.core.messages import msg
from desktopsync.core.model import Tags

LARGEST_MESSAGE = 200_000_000
_MOST_LINES, _MOST_QUOTED = 10_000_000, 100_000
LONGEST_HEADER = 1 << 16
_LONGEST_TIDIED = 1 << 20
"""A longer header is stored as it was saved."""
FIELD = rb"[!-9;-~]{1,200}[ \t]*:"

_HEADER_END = re.compile(rb"\n\r?\n")
_QUOTED_FROM = re.compile(rb"\n>+From ")
_MESSAGE_ID = re.compile(rb"^message-id:\s*(\S+)", re.I | re.M)


def _fields(names: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n(%b):(.*(?:\n[ \t].*)*)" % names, re.I)


_TAKEOUT, _SYNCERS = rb"x-gm-thrid|x-gmail-labels", rb"x-tuid|x-offlineimap|x-keywords"
_READERS = rb"status|x-status|x-uid|x-imapbase|x-mozilla-\w+|content-length|lines|x-desktopsync"
BY_TAKEOUT, BY_SYNCERS = _fields(_TAKEOUT), _fields(_SYNCERS)
BY_ANY = _fields(b"|".join((_TAKEOUT, _SYNCERS, _READERS)))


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


def too_long(saved: bytes, where: str) -> Skip | None:
    """Repairing a line takes far more memory than a short line has."""
    if len(saved) > _MOST_QUOTED and (
        saved.count(b"\n") > _MOST_LINES or saved.count(b">From ") > _MOST_QUOTED
    ):
        said = msg(
            "A message may have {lines:,} lines at most, {quoted:,} of them with >From.",
            lines=_MOST_LINES,
            quoted=_MOST_QUOTED,
        )
        return Skip(TOO_LARGE, where, said)
    return None


def header_of(content: bytes) -> bytes:
    """Up to and including the empty line."""
    return content[: end.end()] if (end := _HEADER_END.search(content)) else content


def message_id(header: bytes) -> str:
    return found[1].decode("latin-1") if (found := _MESSAGE_ID.search(header)) else ""


def normal(content: bytes) -> bytes:
    """The same for all the forms in which programs save one message. Only for comparing."""
    content = restored(content.replace(b"\r\n", b"\n"), BY_ANY)[0]
    return _QUOTED_FROM.sub(b"\nFrom ", content).rstrip(b"\r\n")


def restored(saved: bytes, added: re.Pattern[bytes]) -> tuple[bytes, dict[str, str]]:
    """As a server has it, and the `added` fields that were taken out, by lower-case name."""
    saved = saved.removeprefix(codecs.BOM_UTF8)
    first_end = saved.find(b"\n")
    if saved[first_end - 1 : first_end] != b"\r":
        saved = (saved.replace(b"\r\n", b"\n") if b"\r" in saved else saved).replace(b"\n", b"\r\n")
    header, fields = header_of(saved[: _LONGEST_TIDIED + 1]), dict[str, str]()
    if len(header) > _LONGEST_TIDIED:
        return saved, fields

    def take(field: re.Match[bytes]) -> bytes:
        value = field[2].replace(b"\r", b"").replace(b"\n", b"")
        fields[field[1].decode().lower()] = value.decode(errors="replace").strip()
        return b""

    rest = added.sub(take, b"\n" + header)[1:]
    return (rest + memoryview(saved)[len(header) :] if fields else saved), fields
