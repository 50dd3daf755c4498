"""A message, with the text of what is attached to it."""

import re
import time
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import partial

from fast_mail_parser import DecodeError, PyAddress, PyLazyMail, parse_email

from desktopsync.search.extract.document import (
    MOST_ATTACHMENTS,
    MOST_MARKUP,
    MOST_TEXT,
    Document,
    Unreadable,
    clock_time,
    filled,
    one_line,
)
from desktopsync.search.extract.markup import html_text, plain_text

Attached = Callable[[str, str, Callable[[], bytes]], Document]
"""Reads an attachment by its name and type. It asks for the content only if that holds text."""

_EARLIEST = 86_400 * 366  # a clock that was never set says 1970
_AHEAD_S = 86_400 * 366
_BLANK_LINE = re.compile(rb"\n\r?\n")
_WORD = re.compile(r"\w+")


def read_mail(data: bytes, attached: Attached) -> Document:
    if not (data := data.removeprefix(BOM_UTF8).lstrip()):
        raise Unreadable("It is empty.")
    try:
        mail = parse_email(data, mode="lazy")
    except DecodeError:
        return _salvaged(data)
    text = _body(mail)
    if not text and not mail.attachments and not mail.text_html:
        return _salvaged(data)
    document = _heading(mail)
    document.text = text
    for part in mail.attachments[:MOST_ATTACHMENTS]:
        if name := _decoded(part.filename):
            document.attachments.append(name)
        if len(document.text) <= MOST_TEXT:
            _add(document, name, attached(name, part.mimetype, partial(getattr, part, "content")))
    return document


def _heading(mail: PyLazyMail) -> Document:
    sender = _people(mail, "from", [mail.from_] if mail.from_ else [])
    to, cc, bcc = (
        _people(mail, "to", mail.to),
        _people(mail, "cc", mail.cc),
        _people(mail, "bcc", mail.bcc),
    )
    date, shown = None, ""
    if (sent := mail.date_parsed) and _EARLIEST < sent.timestamp() < time.time() + _AHEAD_S:
        date, shown = sent.timestamp(), clock_time(sent)
    return Document(
        title=one_line(mail.subject),
        date=date,
        sender=sender,
        recipients=", ".join(filter(None, (to, cc, bcc))),
        fields=filled(("From", sender), ("To", to), ("Cc", cc), ("Bcc", bcc), ("Date", shown)),
    )


def _people(mail: PyLazyMail, header: str, people: list[PyAddress]) -> str:
    if people:
        shown = [f"{p.display_name} <{p.address}>" if p.display_name else p.address for p in people]
    elif mail.warnings:  # such as "From: root", which is no address
        shown = [values[0] for name, values in mail.headers.items() if name.lower() == header]
    else:
        return ""
    return one_line(", ".join(shown))


def _body(mail: PyLazyMail) -> str:
    """The plain text, and those lines of the HTML that say something more."""
    plain = plain_text("\n".join(mail.text_plain))
    if not (html := mail.text_html):
        return plain
    rich = html_text("\n".join(html))
    if not plain:
        return rich
    known = set(_WORD.findall(plain))
    more = [line for line in rich.split("\n") if not known.issuperset(_WORD.findall(line))]
    return "\n".join([plain, "", *more]).rstrip()


def _salvaged(data: bytes) -> Document:
    """The headers, and the body as it stands, for a message whose parts cannot be made out."""
    head, *body = _BLANK_LINE.split(data, maxsplit=1)
    document = _heading(parse_email(head + b"\n\n", mode="lazy"))
    document.text = plain_text(b"".join(body)[:MOST_MARKUP].decode(errors="replace"))
    if document.text:
        document.trouble = "Its parts are damaged, so its text is shown as it was sent."
    return document


def _decoded(name: str) -> str:
    if "=?" in name:  # the parser leaves an encoded word that stands without quotes
        name = parse_email(f"Subject: {one_line(name)}\n\n", mode="metadata").subject
    return one_line(name)


def _add(document: Document, name: str, inner: Document) -> None:
    document.attachments += inner.attachments[
        : max(0, MOST_ATTACHMENTS - len(document.attachments))
    ]
    said = filter(None, (inner.title, inner.sender, inner.recipients, inner.text))
    if text := "\n".join(said):
        document.text = f"{document.text}\n\n{text}".lstrip()
    if inner.trouble and not document.trouble:
        document.trouble = f"{name or 'An attachment'}: {inner.trouble}"
