"""Office and OpenDocument files. Today's are zips of XML, read as a stream and never unpacked."""

import re
from collections.abc import Iterator
from typing import BinaryIO, NoReturn
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from desktopsync.core.messages import msg
from desktopsync.search.extract.document import (
    MOST_UNPACKED,
    Document,
    NoText,
    gathered,
    locked,
    unpacks_too_far,
)

_PARTS = re.compile(
    r"""(?: content
    | word/(?:document\d*|footnotes|endnotes|comments|header\d*|footer\d*)
    | xl/(?:sharedStrings|comments\d*|worksheets/[^/]+)
    | ppt/(?:slides|notesSlides)/[^/]+
    )\.xml""",
    re.VERBOSE,
)
_LOCKED_STREAM = "EncryptedPackage".encode("utf-16-le")
_CHUNK = 64 * 1024
_AFTER = {
    **dict.fromkeys(("p", "h", "si", "row", "br", "cr", "line-break", "comment"), "\n"),
    **dict.fromkeys(("tab", "s", "c"), " "),
}
# Readings in kana, a second form of the same drawing, and text that was struck out.
_HIDDEN = {"rPh", "Fallback", "tracked-changes"}


def read_office(file: BinaryIO) -> Document:
    with ZipFile(file) as archive:
        return _document(gathered(_pieces(archive)))


def read_old_office(data: bytes) -> Document:
    """Word, Excel and PowerPoint of 97 to 2003 share a container, as do locked files of today."""
    import office_oxide

    if _LOCKED_STREAM in data:
        raise NoText(locked())
    for form in ("doc", "xls", "ppt"):
        try:
            return _document(office_oxide.Document.from_bytes(data, form).plain_text())
        except office_oxide.OfficeOxideError as error:
            if re.search("encrypt|password", str(error), re.IGNORECASE):
                raise NoText(locked()) from error
    raise NoText(msg("It is damaged, or is in an Office format that is not supported."))


def _document(text: str) -> Document:
    return Document(text="\n".join(filter(None, map(str.strip, text.split("\n")))))


def _pieces(archive: ZipFile) -> Iterator[str]:
    # Other methods of compression are not allowed in these formats, and expand without bound.
    parts = [
        part
        for part in archive.infolist()
        if _PARTS.fullmatch(part.filename) and part.compress_type in (ZIP_STORED, ZIP_DEFLATED)
    ]
    if not parts:
        raise NoText(msg("It holds no document."))
    left = MOST_UNPACKED
    for part in sorted(parts, key=lambda part: _order(part.filename)):
        reader = _Reader(all_text=part.filename == "content.xml")
        with archive.open(part) as stream:
            while chunk := stream.read(_CHUNK):
                if (left := left - len(chunk)) < 0:
                    raise NoText(unpacks_too_far())
                yield reader.feed(chunk)
        yield reader.feed(b"") + "\n"


def _order(name: str) -> tuple[bool, str, int, str]:
    """The main text first, and slide 2 before slide 10."""
    aside = any(word in name for word in ("notes", "comments", "header", "footer"))
    return aside, re.sub(r"\d", "", name), len(name), name


class _Reader:
    """OpenDocument has text anywhere. Office has it in <t>, and the values of cells in <v>."""

    def __init__(self, *, all_text: bool) -> None:
        self._all_text = self._wanted = all_text
        self._shared_cell = False
        self._hidden = 0
        self._found: list[str] = []
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = _refuse_entities

    def feed(self, chunk: bytes) -> str:
        """The text in the next chunk. An empty one is the last."""
        self._parser.Parse(chunk, not chunk)
        text, self._found = "".join(self._found), []
        return text

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if tag == "c":  # a shared cell's value is only the number of a text in another part
            self._shared_cell = attributes.get("t") == "s"
        self._hidden += tag in _HIDDEN
        self._wanted = self._all_text or tag == "t" or (tag == "v" and not self._shared_cell)

    def _end(self, name: str) -> None:
        tag = name.rpartition(":")[2]
        self._hidden -= tag in _HIDDEN
        self._wanted = self._all_text
        if tag in _AFTER and not (tag == "c" and self._shared_cell):
            self._found.append(_AFTER[tag])

    def _text(self, text: str) -> None:
        if self._wanted and not self._hidden:
            self._found.append(text)


def _refuse_entities(*_: object) -> NoReturn:
    raise NoText(msg("It defines XML entities, which no office program does."))
