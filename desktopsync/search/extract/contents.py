"""Files within a file: a message's attachments, and the members of a zip."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import BinaryIO, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from desktopsync.core.messages import msg
from desktopsync.search.extract.document import (
    MOST_ATTACHMENTS,
    MOST_BYTES,
    MOST_TEXT,
    MOST_UNPACKED,
    Document,
    NoText,
    locked,
    one_line,
    too_large,
    too_long,
    unpacks_too_far,
)

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


class Member(NamedTuple):
    name: str
    type: str
    content: Callable[[], bytes] | None
    """None if there is only a name to add."""


Attached = Callable[[Member], Document]
"""Reads a member. It asks for the content only if that may hold text."""


class Allowance:
    """What is left for one file and all within it, so that nesting multiplies nothing."""

    def __init__(self) -> None:
        self.files = MOST_ATTACHMENTS
        self.unpacked = MOST_UNPACKED


def too_many() -> str:
    return msg("Only the first {number:,} files in it are searched.", number=MOST_ATTACHMENTS)


def add_members(document: Document, members: Iterable[Member], attached: Attached) -> None:
    texts, size = [document.text], len(document.text)
    for number, member in enumerate(members):
        if number >= MOST_ATTACHMENTS:
            document.problem = document.problem or too_many()
            break
        if member.name:
            document.attachments.append(member.name)
        if size > MOST_TEXT:
            document.problem = document.problem or too_long()
            continue
        inner = attached(member)
        document.attachments += inner.attachments
        said = (inner.title, inner.sender, inner.recipients, inner.cc, inner.bcc, inner.text)
        texts.append("\n".join(filter(None, said)))
        size += len(texts[-1])
        if inner.problem and not document.problem:
            name = member.name or msg("An attachment")
            document.problem = msg("{name}: {problem}", name=name, problem=inner.problem)
    document.text = "\n\n".join(filter(None, texts))


def read_zip(file: BinaryIO, attached: Attached, allowance: Allowance) -> Document:
    def content(info: ZipInfo) -> bytes:
        if info.flag_bits & _ENCRYPTED:
            raise NoText(locked())
        if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # the others expand without bound
            raise NoText(msg("It is packed in a way that is not supported."))
        if info.file_size > MOST_BYTES:
            raise NoText(too_large())
        if info.file_size > allowance.unpacked:
            raise NoText(unpacks_too_far())
        allowance.unpacked -= info.file_size
        with archive.open(info) as stream:
            return stream.read(info.file_size)

    document = Document()
    with ZipFile(file) as archive:
        members = (
            Member(_name(info), "", partial(content, info))
            for info in archive.infolist()
            if not info.is_dir() and not info.filename.startswith("__MACOSX/")
        )
        add_members(document, members, attached)
    return document


def _name(info: ZipInfo) -> str:
    """Windows writes names in the computer's own encoding, and does not say which."""
    from desktopsync.formats.charsets import decoded

    if info.flag_bits & _UTF8_NAME or info.filename != info.orig_filename:
        return one_line(info.filename)
    return one_line(decoded(info.filename.encode("cp437")))
