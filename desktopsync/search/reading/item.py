"""What a worker is asked: to show a file, an attachment in it or its source, or to unpack it."""

import os
from html import escape
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.errors import BadInput
from desktopsync.core.hits import Kind
from desktopsync.core.messages import msg
from desktopsync.core.shown import Part, Shown
from desktopsync.formats.charsets import decoded
from desktopsync.formats.mail.headers import read_headers
from desktopsync.formats.mail.message import Attachment, parse_mail
from desktopsync.mirror.names import title_of
from desktopsync.search.extract.document import MB, MOST_BYTES, MOST_MARKUP, NoText, file_name
from desktopsync.search.extract.formats import form_of, read_attached
from desktopsync.search.reading.blocks import Block, pieces, sections
from desktopsync.search.reading.body import BEGINNING, first_part, with_body
from desktopsync.search.reading.mail import files_of, name_of, show_mail
from desktopsync.search.reading.pictures import Pictures, is_picture


class Place(Struct, frozen=True):
    path: bytes
    kind: Kind
    book: bytes = b""
    """The folder from which a page may take pictures."""
    part: Part = ()


class _Content(Struct, frozen=True):
    name: str
    media_type: str
    form: str
    data: bytes
    whole: bool = True


def show(place: Place, first_page: int, as_text: bool) -> Shown:
    """`as_text` leaves out all that a first try may have hung or crashed on."""
    content = _content(place)
    shown = _show(content, place, first_page, as_text)
    if not content.whole:  # an attachment that is cut short must not pass for the file
        too_large = msg("It is over {size} MB, too large to show here.", size=MOST_BYTES // MB)
        shown = replace(shown, attachments=[], notes=[too_large])
    return shown


def source(place: Place) -> Shown:
    content = _content(place)
    if content.form == "pdf":
        return _show(content, place, 0, as_text=True)
    whole = content.data[:MOST_MARKUP].decode(errors="replace")
    text = first_part(whole)
    lines = (piece for line in text.splitlines() for piece in pieces(line))
    blocks = [Block(f"<div><code>{escape(line, False) or ' '}</code></div>") for line in lines]
    notes: list[str] = [BEGINNING] if text != whole else []
    kind: Kind = "mail" if content.form == "mail" else "file"
    title = read_headers(content.data).subject if kind == "mail" else content.name
    return Shown(kind=kind, title=title, text=text, sections=sections(blocks), notes=notes)


def unpack(place: Place, numbers: list[int] | None) -> list[tuple[str, bytes | None]]:
    """The names and contents of these attachments, or of all. A damaged one has no content."""
    files = _files(_content(place))
    chosen = files if numbers is None else [_numbered(files, number) for number in numbers]
    return [(name_of(file), _whole(file)) for file in chosen]


def _whole(file: Attachment) -> bytes | None:
    try:
        return file.read()
    except BadInput:
        return None


def _content(place: Place) -> _Content:
    name = title_of(file_name(os.fsdecode(place.path)))
    with open(place.path, "rb") as file:
        whole = (size := os.fstat(file.fileno()).st_size) <= MOST_BYTES
        data = file.read(size if whole else MOST_MARKUP)
    content = _Content(name, "", "mail" if place.kind == "mail" else form_of(name), data, whole)
    for number in place.part:
        inner = _numbered(_files(content), number)
        content = _Content(
            name_of(inner), inner.type, form_of(inner.name, inner.type), inner.read()
        )
    return content


def _files(content: _Content) -> list[Attachment]:
    if not content.whole:
        raise BadInput(
            msg("It is over {size} MB, too large to show here.", size=MOST_BYTES // MB),
            remedy=msg("Open it in your mail program."),
        )
    return files_of(parse_mail(content.data)) if content.form == "mail" else []


def _numbered(files: list[Attachment], number: int) -> Attachment:
    if not 0 <= number < len(files):
        raise BadInput(msg("It has no such attachment."), remedy=msg("Choose one from its list."))
    return files[number]


def _show(content: _Content, place: Place, first_page: int, as_text: bool) -> Shown:
    data, form, shown = content.data, content.form, Shown(title=content.name)
    if form == "mail":
        return show_mail(parse_mail(data), as_text)
    if not content.whole and form not in ("text", "markdown", "html"):
        return shown
    if form != "text" and is_picture(data):
        return with_body(shown, "", '<img src="itself">', Pictures(lambda _: data))
    if not as_text:
        try:
            if rendered := _render(content, place, first_page):
                return rendered
        except (NoText, ValueError):  # the reader of its text says what is wrong with it
            pass
    document = read_attached(content.name, content.media_type, data)
    notes: list[str] = [document.problem] if document.problem else []
    if not (notes or document.text):
        notes = [msg("It has no text or picture to show here.")]
    return with_body(replace(shown, notes=notes), document.text)


def _render(content: _Content, place: Place, first_page: int) -> Shown | None:
    """Readers are imported when first needed: most workers see only mail."""
    data, shown = content.data, Shown(title=content.name)
    match content.form:
        case "event":
            from desktopsync.search.reading.event import show_event

            return show_event(data)
        case "contact":
            from desktopsync.search.reading.contact import show_contact

            is_in_book = place.kind == "contact" and not place.part
            return show_contact(data, Path(os.fsdecode(place.path)).parent if is_in_book else None)
        case "pdf":
            from desktopsync.search.reading.pdf import show_pdf

            return show_pdf(shown, data, first_page)
        case "markdown":
            from desktopsync.search.reading.page import show_page

            book = Path(os.fsdecode(place.book)) if place.book and not place.part else None
            text = decoded(data[:MOST_MARKUP])
            return show_page(content.name, text, Path(os.fsdecode(place.path)), book)
        case "html":
            return with_body(shown, "", decoded(data[:MOST_MARKUP]))
    return None
