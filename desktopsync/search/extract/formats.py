"""Chooses the reader for a file or an attachment, and keeps it within the limits."""

import errno
import os
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import BinaryIO

from msgspec.structs import replace

from desktopsync.search.extract.document import (
    DEEPEST,
    MB,
    MOST_BYTES,
    MOST_MARKUP,
    MOST_TEXT,
    Document,
    NoText,
    file_name,
)

MAIL_ALONE = "mail alone"
"""The kind that reads a message and leaves its attachments closed."""

_CUT = f"Only the first {MOST_MARKUP // MB} MB are searched."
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
        "office": "docx docm xlsx xlsm pptx pptm odt ods odp",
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
    _OFFICE + "wordprocessingml.document": "office",
    _OFFICE + "spreadsheetml.sheet": "office",
    _OFFICE + "presentationml.presentation": "office",
    _OPEN + "text": "office",
    _OPEN + "spreadsheet": "office",
    _OPEN + "presentation": "office",
}


def extract(path: str, kind: str) -> Document:
    """Read a mail, event, contact, page or file. A bad one has its name and `problem`.

    Nothing here bounds time or memory, or outlives a crash in a library: `Extractors` does.
    """
    name = file_name(path)
    form = _form(name) if kind in ("file", "page") else kind
    document = _guarded(form, partial(_open, path), 0) if form else Document()
    if kind == "file":
        document.text = f"{document.title}\n{document.text}".strip()
        document.title = name
    elif kind == "page":
        document.title = os.path.splitext(name)[0] if form == "markdown" else name
    elif document.problem and document == Document(
        problem=document.problem, try_again=document.try_again
    ):
        document.title = name
    if len(document.text) > MOST_TEXT:
        document.text = document.text[:MOST_TEXT]
        document.problem = f"Only the first {MOST_TEXT:,} characters are searched."
    return document


def _open(path: str) -> BinaryIO:
    return open(path, "rb")


def _form(name: str) -> str:
    return _BY_EXTENSION.get(os.path.splitext(name)[1][1:].lower(), "")


def _attached(depth: int, name: str, mimetype: str, content: Callable[[], bytes]) -> Document:
    # Senders label files carelessly, so the name counts first.
    other = "text" if mimetype.startswith("text/") else ""
    if not (form := _form(name) or _BY_TYPE.get(mimetype, other)):
        return Document()
    if depth > DEEPEST:
        return Document(problem=f"It lies more than {DEEPEST} messages deep.")
    return _guarded(form, lambda: BytesIO(content()), depth)


def _guarded(form: str, opener: Callable[[], BinaryIO], depth: int) -> Document:
    try:
        with opener() as file:
            return _read(form, file, depth)
    except NoText as error:
        return Document(problem=str(error))
    except Exception as error:  # each library has its own ways to fail on a damaged file
        # A damaged archive makes its reader seek to before the start, which is EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            return Document(problem=f"It cannot be opened: {error.strerror}.", try_again=True)
        return Document(problem="It is damaged, or is not the kind of file that its name says.")


def _read(form: str, file: BinaryIO, depth: int) -> Document:
    """Readers are imported when first needed: most workers see only mail."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if form == "office":
        from desktopsync.search.extract.office import read_office

        return read_office(file)
    if form in ("text", "markdown", "html"):
        from desktopsync.search.extract.markup import decoded, html_text, markdown_text, plain_text

        data = file.read(min(size, MOST_MARKUP))
        if size > MOST_MARKUP:  # half a character would rule out the right encoding
            data = data.rpartition(b"\n")[0] or data
        reader = {"html": html_text, "markdown": markdown_text, "text": plain_text}[form]
        text = reader(decoded(data, may_name_it=form == "html"))
        return Document(text=text, problem=_CUT if size > MOST_MARKUP else "")
    if form in ("mail", MAIL_ALONE):
        from desktopsync.search.extract.mail import read_mail

        attached = partial(_attached, depth + 1) if form == "mail" else lambda *_: Document()
        if size <= MOST_BYTES:
            return read_mail(file.read(size), attached)
        return replace(read_mail(file.read(MOST_MARKUP), attached), problem=_CUT)
    if size > MOST_BYTES:
        raise NoText(f"It is larger than {MOST_BYTES // MB} MB.")
    if form == "pdf":
        from desktopsync.search.extract.pdf import read_pdf

        return read_pdf(file.read(size))
    if form == "event":
        from desktopsync.search.extract.event import read_event

        return read_event(file.read(size))
    from desktopsync.search.extract.contact import read_contact

    return read_contact(file.read(size))
