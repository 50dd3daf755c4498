"""A message, with the text of what is attached to it."""

import re
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC
from email import message_from_bytes
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import islice

from fast_mail_parser import (
    ParseError,
    PyAddress,
    PyLazyMail,
    PyLazyMimePart,
    PyMailMetadata,
    parse_email,
    parse_email_tree,
)

from desktopsync.search.extract.document import (
    MOST_ATTACHMENTS,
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
_TAG = re.compile(r"<[a-zA-Z/!][^>]*>?")
_CHARSET = re.compile(r'charset="?(?!us-ascii)([\w.:-]+)', re.IGNORECASE | re.ASCII)
_BODY_TYPES = ("text/plain", "text/html")


def read_mail(data: bytes, attached: Attached) -> Document:
    if not (data := data.removeprefix(BOM_UTF8).lstrip()):
        raise Unreadable("It is empty.")
    try:
        mail = parse_email(data, mode="lazy")
        plain, html = mail.text_plain, mail.text_html
        parts = []
        if mail.attachments or len(plain) > 1 or len(html) > 1:
            # Only the tree tells an attachment's character set, and the name of an inline text.
            parts = list(_leaves(parse_email_tree(data, mode="lazy")))
    except ParseError:
        return _salvaged(data)
    text = _body(plain, html)
    if not (text or html or parts):
        return _salvaged(data)
    document = _heading(mail)
    document.text = text
    for part in parts[:MOST_ATTACHMENTS]:
        if name := _decoded(part.filename):
            document.attachments.append(name)
        in_body = (
            part.content_type in _BODY_TYPES and (part.disposition or "").lower() != "attachment"
        )
        if not in_body and len(document.text) <= MOST_TEXT:
            _add(document, name, attached(name, part.content_type, partial(_content, part)))
    return document


def _leaves(part: PyLazyMimePart) -> Iterator[PyLazyMimePart]:
    if part.is_message or not part.children:
        yield part
    else:
        for child in part.children:
            yield from _leaves(child)


def _content(part: PyLazyMimePart) -> bytes:
    content = part.content or b""
    labels = (values[0] for name, values in part.headers.items() if name.lower() == "content-type")
    return _in_utf8(content, next(labels, "")) if part.content_type.startswith("text/") else content


def _in_utf8(content: bytes, content_type: str) -> bytes:
    """The parser knows the names that mail gives to character sets, as Python does not."""
    if not (charset := _CHARSET.search(content_type)):
        return content
    head = f"Content-Type: text/plain; charset={charset[1]}\n\n".encode()
    # The mark overrules a character set that HTML names within itself.
    return "".join(parse_email(head + content).text_plain).encode("utf-8-sig")


def _heading(mail: PyLazyMail | PyMailMetadata) -> Document:
    sender = _people(mail, "from", [mail.from_] if mail.from_ else [])
    to, cc, bcc = (
        _people(mail, "to", mail.to),
        _people(mail, "cc", mail.cc),
        _people(mail, "bcc", mail.bcc),
    )
    date, shown = _sent(mail.date)
    return Document(
        title=one_line(mail.subject),
        date=date,
        sender=sender,
        recipients=", ".join(filter(None, (to, cc, bcc))),
        fields=filled(("From", sender), ("To", to), ("Cc", cc), ("Bcc", bcc), ("Date", shown)),
    )


def _sent(header: str) -> tuple[float | None, str]:
    """The mail parser's own date is wrong for a time without seconds."""
    with suppress(ValueError, OverflowError):
        sent = parsedate_to_datetime(header)
        sent = sent if sent.tzinfo else sent.replace(tzinfo=UTC)
        if _EARLIEST < (date := sent.timestamp()) < time.time() + _AHEAD_S:
            return date, clock_time(sent)
    return None, ""


def _people(mail: PyLazyMail | PyMailMetadata, header: str, people: list[PyAddress]) -> str:
    if people:
        shown = [f"{p.display_name} <{p.address}>" if p.display_name else p.address for p in people]
    elif (
        isinstance(mail, PyMailMetadata) or mail.warnings
    ):  # such as "From: root", which is no address
        shown = [values[0] for name, values in mail.headers.items() if name.lower() == header]
    else:
        return ""
    return one_line(", ".join(shown))


def _body(plains: list[str], htmls: list[str]) -> str:
    """The plain text, and those lines of the HTML that say something more."""
    plain, html = plain_text("\n".join(plains)), "\n".join(htmls)
    if not html:
        return plain
    if not plain:
        return html_text(html)
    # Often both say the same, which takes a fraction of the time of parsing to see.
    words, others = plain.split(), _TAG.sub(" ", html).split()
    if words == others or set(words).issuperset(others):
        return plain
    rich = html_text(html)
    known = set(_WORD.findall(plain))
    more = [line for line in rich.split("\n") if not known.issuperset(_WORD.findall(line))]
    return "\n".join([plain, "", *more]).rstrip()


def _salvaged(data: bytes) -> Document:
    """The standard library is slow, but reads on past a missing boundary or bad base64."""
    head = _BLANK_LINE.split(data, maxsplit=1)[0]
    document = _heading(parse_email(head + b"\n\n", mode="metadata"))
    plain: list[str] = []
    html: list[str] = []
    for part in islice(message_from_bytes(data).walk(), MOST_ATTACHMENTS):
        content = part.get_payload(decode=True)
        if name := part.get_filename():
            document.attachments.append(_decoded(name.encode(errors="replace").decode()))
        elif isinstance(content, bytes) and part.get_content_maintype() in ("text", "multipart"):
            text = _in_utf8(content, str(part["Content-Type"])).decode("utf-8-sig", "replace")
            (html if part.get_content_subtype() == "html" else plain).append(text)
    document.text = _body(plain, html)
    if document.text or document.attachments:
        document.trouble = "It is damaged, so some of its text may be missing."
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
