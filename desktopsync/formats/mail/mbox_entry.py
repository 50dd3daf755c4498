"""A message as an export puts it into an mbox, and the way back to its very bytes.

Four fields come before the message's own. Three are those that mail programs read. The last has
the folder, flags, labels and size exactly, and tells where ours end: a message may have any of
them itself.
"""

import re
import time
from collections.abc import Iterable, Iterator
from email.header import Header
from functools import lru_cache
from urllib.parse import parse_qs, urlencode

from msgspec import Struct

from desktopsync.core.model import ANSWERED, DRAFT, FLAGGED, SEEN, Tags

STATUS = {"R": SEEN, "A": ANSWERED, "F": FLAGGED, "T": DRAFT}
FIELD = "x-desktopsync"

_LONGEST_LINE = 900
_LAST_SECOND = 253_402_300_799  # of the year 9999
_FROM = re.compile(rb"\n(?=>*+From )")
_UNDECIDED = re.compile(rb"\n>*+(|F|Fr|Fro|From)")
_ADDED = re.compile(
    rb"Status:.*\nX-Status:.*\nX-Gmail-Labels:.*(?:\n .*)*+\n"
    rb"X-DesktopSync:((?: [\w%&=+.~-]*\r?\n)+?) ;size=(\d{1,12})\r?\n"
)


class Filing(Struct, frozen=True):
    folder: tuple[str, ...]
    flags: Tags
    labels: tuple[str, ...]


def entry(filing: Filing, arrived_at: float, size: int, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """`chunks` are the `size` bytes of the message, of which there is at least one."""
    start = b"\n"
    """Stands for the line so far: a line break as long as it may yet need quoting."""
    held = chunk = b""
    for chunk in chunks:
        if size:
            end = b"\r\n" if chunk[: chunk.find(b"\n") + 1].endswith(b"\r\n") else b"\n"
            date = time.asctime(time.gmtime(min(max(arrived_at, 0), _LAST_SECOND))).encode()
            yield b"From MAILER-DAEMON %b\n%b ;size=%d%b" % (date, _fields(filing, end), size, end)
            size = 0
        data = start + held + chunk
        undecided = _UNDECIDED.fullmatch(data, max(0, data.rfind(b"\n")))
        start, held = (b"\n", undecided[1]) if undecided else (b" ", b"")
        if b"From " in data:
            data = _FROM.sub(b"\n>", data)
        yield data[1 : len(data) - len(held)]
    yield held + (b"\n" if chunk.endswith(b"\n") else b"\n\n")


def described(saved: bytes) -> tuple[int, int, Filing] | None:
    """Where the message starts and ends in what follows the separator, once that is unquoted."""
    if not (added := _ADDED.match(saved)):
        return None
    return added.end(), added.end() + int(added[2]), read_filing(added[1].decode())


@lru_cache(256)
def read_filing(field: str) -> Filing:
    values = parse_qs("".join(field.partition(";")[0].split()))
    folder, flags, labels = (values.get(name, ()) for name in ("folder", "flag", "label"))
    return Filing(tuple(folder), frozenset(flags), tuple(labels))


@lru_cache(1024)
def _fields(filing: Filing, end: bytes) -> bytes:
    marks = "".join(mark for mark, flag in STATUS.items() if flag in filing.flags)
    values = {"folder": filing.folder, "flag": sorted(filing.flags), "label": filing.labels}
    exact = urlencode(values, doseq=True)
    lines = (exact[at : at + _LONGEST_LINE] for at in range(0, len(exact) or 1, _LONGEST_LINE))
    fields = (
        "Status: RO" if SEEN in filing.flags else "Status: O",
        f"X-Status: {marks.removeprefix('R')}",
        f"X-Gmail-Labels: {_as_takeout(filing)}",
        "X-DesktopSync: " + "\n ".join(lines),
    )
    return "\n".join((*fields, "")).encode().replace(b"\n", end)


def _as_takeout(filing: Filing) -> str:
    names = ["/".join(filing.folder), *filing.labels]
    names += ["Starred"] * (FLAGGED in filing.flags)
    names += ["Opened" if SEEN in filing.flags else "Unread"]
    once = {name.lower(): " ".join(name.split()) for name in names if name}.values()
    text = ",".join('"{}"'.format(n.replace('"', '""')) if {*n} & {*',"'} else n for n in once)
    if text.isascii() and text.isprintable() and "=?" not in text and len(text) < _LONGEST_LINE:
        return text
    return Header(text, "utf-8").encode()
