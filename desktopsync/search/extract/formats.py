"""Chooses the reader for a file or an attachment, and keeps it within the limits."""

import errno
import os
from codecs import BOM_UTF8, BOM_UTF16_LE
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import BinaryIO

from desktopsync.core.messages import msg, term
from desktopsync.search.extract.contents import (
    Allowance,
    Attached,
    Member,
    read_zip,
    too_many,
)
from desktopsync.search.extract.document import (
    DEEPEST,
    MB,
    MOST_ATTACHMENTS,
    MOST_BYTES,
    MOST_MARKUP,
    MOST_TEXT,
    Document,
    NoText,
    file_name,
    too_large,
    too_long,
)

MAIL_ALONE = "mail alone"
"""The kind that reads a message and leaves its attachments closed."""

_OFFICE = "application/vnd.openxmlformats-officedocument."
_OPEN = "application/vnd.oasis.opendocument."
_BY_EXTENSION = {
    extension: form
    for form, extensions in {
        "mail": "eml",
        "event": "ics",
        "contact": "vcf",
        "markdown": "md markdown",
        "text": "txt text csv tsv log json xml yaml yml toml ini rst tex org srt url",
        "html": "html htm xhtml",
        "pdf": "pdf",
        "office": "docx docm xlsx xlsm pptx pptm ppsx dotx odt ods odp",
        "old office": "doc dot xls xlt ppt pps",
        "rtf": "rtf",
        "zip": "zip",
        "signed": "p7m",
        "unknown": "dat tnef",
    }.items()
    for extension in extensions.split()
}
_BY_TYPE = {
    "message/rfc822": "mail",
    "message/global": "mail",
    "message/delivery-status": "text",
    "text/rfc822-headers": "mail",
    "text/calendar": "event",
    "text/vcard": "contact",
    "text/x-vcard": "contact",
    "text/markdown": "markdown",
    "text/html": "html",
    "application/pdf": "pdf",
    "application/msword": "old office",
    "application/vnd.ms-excel": "old office",
    "application/vnd.ms-powerpoint": "old office",
    "application/rtf": "rtf",
    "text/rtf": "rtf",
    "application/zip": "zip",
    "application/x-zip-compressed": "zip",
    _OFFICE + "wordprocessingml.document": "office",
    _OFFICE + "spreadsheetml.sheet": "office",
    _OFFICE + "presentationml.presentation": "office",
    _OPEN + "text": "office",
    _OPEN + "spreadsheet": "office",
    _OPEN + "presentation": "office",
}
_BY_START = {
    b"%PDF-": "pdf",
    b"{\\rtf": "rtf",
    b"\xd0\xcf\x11\xe0": "old office",
    b"\x78\x9f\x3e\x22": "winmail",
}


def extract(path: str, kind: str) -> Document:
    """Read a mail, event, contact, page or file. A bad one has its name and `problem`.

    Nothing here bounds time or memory, or outlives a crash in a library: `Extractors` does.
    """
    name = file_name(path)
    form = form_of(name) if kind in ("file", "page") else kind
    document = _guarded(form, partial(_open, path), 0, Allowance()) if form else Document()
    if kind == "file":
        document.text = f"{document.title}\n{document.text}".strip()
        document.title = name
    elif kind == "page":
        document.title = os.path.splitext(name)[0] if form == "markdown" else name
    elif document.problem and document == Document(
        problem=document.problem, try_again=document.try_again
    ):
        document.title = name
    return _within_limits(document)


def _within_limits(document: Document) -> Document:
    if len(document.attachments) > MOST_ATTACHMENTS:
        del document.attachments[MOST_ATTACHMENTS:]
        document.problem = document.problem or too_many()
    if len(document.text) > MOST_TEXT:
        document.text = document.text[:MOST_TEXT]
        document.problem = too_long()
    return document


def _open(path: str) -> BinaryIO:
    return open(path, "rb")


def form_of(name: str, mimetype: str = "") -> str:
    """Which reader it needs, if any. Senders label files carelessly, so the name counts first."""
    if form := _BY_EXTENSION.get(os.path.splitext(name)[1][1:].lower()) or _BY_TYPE.get(mimetype):
        return form
    if mimetype == "application/octet-stream" and "." not in name:
        return "unknown"
    return "text" if mimetype.startswith("text/") else ""


def read_attached(name: str, mimetype: str, data: bytes) -> Document:
    """As `extract`, for a file that is in memory."""
    return _within_limits(_attached(0, Allowance(), Member(name, mimetype, lambda: data)))


def _attached(depth: int, allowance: Allowance, member: Member) -> Document:
    form, content = form_of(member.name, member.type), member.content
    if not (form and content):
        return Document()
    if depth > DEEPEST:
        return Document(problem=msg("It lies more than {number} files deep.", number=DEEPEST))
    allowance.files -= 1
    if allowance.files < 0:
        return Document(problem=too_many())
    return _guarded(form, lambda: BytesIO(content()), depth, allowance)


def _guarded(
    form: str, opener: Callable[[], BinaryIO], depth: int, allowance: Allowance
) -> Document:
    try:
        with opener() as file:
            return _read(_true_form(form, file), file, depth, allowance)
    except NoText as error:
        return Document(problem=error.problem)
    except Exception as error:  # each library has its own ways to fail on a damaged file
        # A damaged archive makes its reader seek to before the start, which is EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            problem = msg("It cannot be opened: {cause}.", cause=term(error.strerror))
            return Document(problem=problem, try_again=True)
        return Document(
            problem=msg("It is damaged, or is not the kind of file that its name says.")
        )


def _true_form(form: str, file: BinaryIO) -> str:
    """Programs save RTF, web pages and tables of text as .doc or .xls, and Office opens them."""
    if form not in ("office", "old office", "rtf", "unknown"):
        return form
    start = file.read(512)
    for mark, marked in _BY_START.items():
        if start.startswith(mark):
            return marked
    if start.startswith(b"PK\x03\x04"):
        is_office = form != "unknown" or b"[Content_Types]" in start or _OPEN.encode() in start
        return "office" if is_office else "zip"
    if form in ("old office", "rtf"):
        if start.removeprefix(BOM_UTF8).lstrip().startswith(b"<"):
            return "html"
        if start.startswith(b"MIME-Version"):
            return "mail"
        if b"\0" not in start or start.startswith(BOM_UTF16_LE):
            return "text"
        return "old office"
    return form


def _read(form: str, file: BinaryIO, depth: int, allowance: Allowance) -> Document:
    """Readers are imported when first needed: the engine needs none, and most workers one."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    attached = partial(_attached, depth + 1, allowance)
    if form in ("mail", MAIL_ALONE):
        from desktopsync.search.extract.mail import read_mail

        data = file.read(size if size <= MOST_BYTES else MOST_MARKUP)
        document = read_mail(data, attached if form == "mail" else lambda _: Document())
        if size > MOST_BYTES:
            document.problem = _cut()
        return document
    if form == "unknown":
        return Document()
    if form == "zip":
        return read_zip(file, attached, allowance)
    if form == "office":
        from desktopsync.search.extract.office import read_office

        return read_office(file)
    if form in ("text", "markdown", "html"):
        from desktopsync.formats.charsets import decoded
        from desktopsync.search.extract.markup import html_text, markdown_text, plain_text

        data = file.read(min(size, MOST_MARKUP))
        if size > MOST_MARKUP:  # half a character would rule out the right encoding
            data = data.rpartition(b"\n")[0] or data
        reader = {"html": html_text, "markdown": markdown_text, "text": plain_text}[form]
        return Document(text=reader(decoded(data)), problem=_cut() if size > MOST_MARKUP else "")
    if size > MOST_BYTES:
        raise NoText(too_large())
    return _read_whole(form, file.read(size), attached)


def _read_whole(form: str, data: bytes, attached: Attached) -> Document:
    if form == "pdf":
        from desktopsync.search.extract.pdf import read_pdf

        return read_pdf(data)
    if form == "old office":
        from desktopsync.search.extract.office import read_old_office

        return read_old_office(data)
    if form == "rtf":
        from desktopsync.formats.rtf import rtf_text

        return Document(text=rtf_text(data))
    if form == "winmail":
        from desktopsync.search.extract.mail import read_winmail

        return read_winmail(data, attached)
    if form == "signed":
        from desktopsync.search.extract.mail import read_signed

        return read_signed(data, attached)
    if form == "event":
        from desktopsync.search.extract.event import read_event

        return read_event(data)
    from desktopsync.search.extract.contact import read_contact

    return read_contact(data)


def _cut() -> str:
    return msg("Only the first {size} MB are searched.", size=MOST_MARKUP // MB)
