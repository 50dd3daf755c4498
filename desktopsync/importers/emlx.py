"""Apple Mail's .emlx: a byte count, a message, and a property list with its flags and time."""

import base64
import binascii
import re
from collections.abc import Iterable, Iterator
from email.message import Message
from email.parser import BytesHeaderParser
from itertools import chain
from typing import IO

from msgspec.structs import replace

from desktopsync.core.messages import msg
from desktopsync.core.model import ANSWERED, DELETED, DRAFT, FLAGGED, FORWARDED, SEEN
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.gmail_labels import ARCHIVE
from desktopsync.formats.mail.headers import decoded_words
from desktopsync.formats.mail.marks import Source, read_message
from desktopsync.formats.mail.saved_mail import INCOMPLETE, Remark, SavedMessage, Skip
from desktopsync.formats.mail.spool import CHUNK, Spool
from desktopsync.importers import archives
from desktopsync.importers.entries import Entry
from desktopsync.importers.steps import DONE, Format, Items, Reading
from desktopsync.mirror.names import as_text

_COUNT = re.compile(rb"(?:\xef\xbb\xbf)?(\d{1,12})[ \t]*(?:\r\n?|\n)")
_PLIST = re.compile(rb"<\?xml[^>]*>\s*(?:<!DOCTYPE[^>]*>\s*)?<plist")
_NUMBER = re.compile(rb"<key>(flags|date-received)</key>\s*<(?:integer|real)>(\d{1,20})")
_FLAGS = {0: SEEN, 1: DELETED, 2: ANSWERED, 4: FLAGGED, 6: DRAFT, 8: FORWARDED}
_LONGEST_PLIST = 1 << 18
_STUB = b"X-Apple-Content-Length:"
_STUB_FIELD = re.compile(rb"^%b.*\n?" % _STUB, re.M)
_ENCODING_FIELD = re.compile(rb"^content-transfer-encoding:.*\n", re.M | re.I)
_BODY = re.compile(rb"(?:\A|\n)\r?\n")
_MOST_DEPTH, _MOST_PARTS = 20, 1000
_BASE64_LINES = 57 * 10_000
_LARGEST_IN_MEMORY = 4 * CHUNK


def _bounds(entry: Entry, file: IO[bytes]) -> tuple[int, int, bytes]:
    """Where the message starts, where it ends or should, and the property list."""
    if not (count := _COUNT.match(entry.start)):
        return 0, entry.size, b""
    start, end = count.end(), count.end() + int(count[1])
    offset = file.seek(max(start, entry.size - _LONGEST_PLIST))
    tail = file.read()
    last = tail.rfind(b"<?xml")
    if end == entry.size or last < 0 or not _PLIST.match(tail, last):
        return start, end, b""
    # The count is wrong if the file was edited, or its line ends were changed.
    if not offset <= end <= offset + last or tail[end - offset : last].strip():
        end = offset + last
    return start, end, tail[last:]


class _Attachments:
    """Puts back what Apple Mail has moved out of a message. All else keeps its bytes."""

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._id = entry.name.partition(".")[0]
        self._parts = 0
        self.size = entry.size
        self.missing: list[str] = []

    def restored(
        self, part: bytes, number: tuple[int, ...] = (), is_message: bool = True
    ) -> Iterable[bytes]:
        """Parts are numbered as in IMAP."""
        if _STUB not in part:
            return [part]
        start = found.end() if (found := _BODY.search(part)) else len(part)
        header, body = part[:start], part[start:]
        self._parts += 1
        if len(number) > _MOST_DEPTH or self._parts > _MOST_PARTS:
            if self._parts <= _MOST_PARTS + 1:
                self.missing.append(".".join(map(str, number)))
            return [part]
        fields = BytesHeaderParser().parsebytes(header[: saved_mail.LONGEST_HEADER])
        boundary = fields.get_boundary() if fields.get_content_maintype() == "multipart" else None
        if is_message and not boundary:
            number = *number, 1
        if _STUB_FIELD.search(header) and not body.strip():
            return self._filled(header, fields, ".".join(map(str, number))) or [part]
        if boundary:
            line = re.escape(boundary.encode(errors="replace"))
            pieces = re.split(rb"((?:\A|\r?\n)--%b(?:--)?[ \t]*(?:\r?\n|\Z))" % line, body)
            parts = [
                self.restored(piece, (*number, at // 2), False) if at and not at % 2 else [piece]
                for at, piece in enumerate(pieces)
            ]
            return chain([header], *parts)
        if fields.get_content_type() == "message/rfc822":
            return chain([header], self.restored(body, number))
        return [part]

    def _filled(self, header: bytes, fields: Message, number: str) -> Iterable[bytes] | None:
        encoded = self._entry.sibling(f"{self._id}.{number}.emlxpart")  # before OS X 10.7
        try:
            if file := encoded or self._file(number):
                self.size += file.size * 4 // 3
                if self.size > saved_mail.LARGEST_MESSAGE:
                    return None
                header = _STUB_FIELD.sub(b"", header).rstrip(b"\r\n") + b"\n"
                with file.open() as stream:
                    chunks = _part(header, None if encoded else fields, stream)
                    return iter(Spool(chunks)) if self.size > _LARGEST_IN_MEMORY else list(chunks)
        except archives.DAMAGE:
            pass
        self.missing.append(as_text(decoded_words(fields.get_filename() or number))[:200])
        return None

    def _file(self, number: str) -> Entry | None:
        """Its name may differ from that in the header, but it is alone in its folder."""
        messages = self._entry.parent
        top = messages.sibling("Attachments") if messages else None
        folder = top.find(self._id, number) if top else None
        files = folder.children.values() if folder else ()
        named = [file for file in files if file.name != ".DS_Store" and file.name[:2] != "._"]
        return named[0] if len(named) == 1 else None


def _part(header: bytes, fields: Message | None, file: IO[bytes]) -> Iterator[bytes]:
    """Without `fields`, the file is encoded already."""
    encoding = str(fields.get("Content-Transfer-Encoding", "") if fields else "").strip().lower()
    is_text = not fields or fields.get_content_maintype() in ("text", "message", "multipart")
    if encoding != "base64" and not is_text:
        # Storing a message changes its line ends, which would damage anything but text.
        header = _ENCODING_FIELD.sub(b"", header) + b"Content-Transfer-Encoding: base64\n"
        encoding = "base64"
    yield header + b"\n"
    while data := file.read(_BASE64_LINES):
        if encoding == "base64":
            yield base64.encodebytes(data)
        elif encoding == "quoted-printable":
            yield binascii.b2a_qp(data + file.readline())
        else:
            yield data


def _message(entry: Entry, file: IO[bytes], folder: tuple[str, ...]) -> SavedMessage | Skip:
    start, end, plist = _bounds(entry, file)
    numbers = {name: int(number) for name, number in _NUMBER.findall(plist)}
    file.seek(start)
    size = min(end, entry.size) - start
    source: Source = (file.read(min(CHUNK, size - at)) for at in range(0, size, CHUNK))
    attachments = _Attachments(entry)
    if is_partial := entry.name.lower().endswith(".partial.emlx"):
        source = attachments.restored(file.read(size))
    if attachments.size > saved_mail.LARGEST_MESSAGE:
        return saved_mail.too_large(entry.where)
    bits = numbers.get(b"flags", 1)
    flags = frozenset(flag for bit, flag in _FLAGS.items() if bits >> bit & 1)
    when = numbers.get(b"date-received") or None
    found = read_message(source, entry.where, folder, flags=flags, arrived_at=when)
    if isinstance(found, Skip):
        return found
    remark = found.remark
    if attachments.missing:
        names = ", ".join(attachments.missing[:20])
        said = msg("Apple Mail's folder lacks these attachments: {names}.", names=names)
        remark = Remark(INCOMPLETE, said)
    elif end > entry.size:
        remark = Remark(INCOMPLETE, msg("The file is cut short."))
    return replace(found, doubtful=True, rebuilt=is_partial, remark=remark)


def _read(entry: Entry, at: Reading) -> Items:
    if entry.size > saved_mail.LARGEST_MESSAGE:
        yield DONE, 1, saved_mail.too_large(entry.where)
        return
    with entry.open() as file:
        yield DONE, 1, _message(entry, file, at.folder or (ARCHIVE,))


FORMAT = Format(lambda entry: entry.name.lower().endswith(".emlx"), _read)
