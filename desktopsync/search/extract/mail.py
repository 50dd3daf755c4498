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
    NoText,
    clock_time,
    filled,
    one_line,
)
from desktopsync.search.extract.markup import decoded, html_text, plain_text

Attached = Callable[[str, str, Callable[[], bytes]], Document]
"""Reads an attachment by its name and type. It asks for the content only if that holds text."""

_EARLIEST = 86_400 * 366  # a clock that was never set says 1970
_AHEAD_S = 86_400 * 366
_BLANK_LINE = re.compile(rb"\n\r?\n")
_WORD = re.compile(r"\w+")
_TAG = re.compile(r"<[a-zA-Z/!][^>]*>?")
_CHARSET = re.compile(r'charset\s*=\s*["\']?(?!(?:us-)?ascii)([\w.:-]+)', re.IGNORECASE | re.ASCII)
_HEADING = re.compile(rb"(?im)^(?:from|to|b?cc|subject|date|content-type):.*(?:\n[ \t].*)*")
_BARE_ADDRESS = re.compile(r"(^|, )<([^<>]*)>")
_BODY_TYPES = ("text/plain", "text/html")


def read_mail(data: bytes, attached: Attached) -> Document:
    if not (data := data.removeprefix(BOM_UTF8).lstrip()):
        raise NoText("It is empty.")
    try:
        mail = parse_email(data, mode="lazy")
        plain, html = mail.text_plain, mail.text_html
        parts = []
        if mail.attachments or len(plain) > 1 or len(html) > 1:
            # Only the tree tells an attachment's character set, and the name of an inline text.
            parts = list(_leaves(parse_email_tree(data, mode="lazy")))
        if not all(map(str.isascii, plain + html)) and not _CHARSET.search(_label(mail)):
            leaves = parts or _leaves(parse_email_tree(data, mode="lazy"))
            bodies = [part for part in leaves if _in_body(part)]
            # The parser takes text with no label for Windows-1252.
            if not all(_CHARSET.search(_label(part)) for part in bodies):
                plain, html = (
                    [_text(p.content or b"", _label(p)) for p in bodies if p.content_type == each]
                    for each in _BODY_TYPES
                )
    except ParseError:
        return _salvaged(data)
    text = _body(plain, html)
    if not (text or html or parts):
        return _salvaged(data)
    document = _heading(mail, data)
    document.text = text
    for part in parts[:MOST_ATTACHMENTS]:
        if name := _decoded(part.filename):
            document.attachments.append(name)
        if not _in_body(part) and len(document.text) <= MOST_TEXT:
            _add(document, name, attached(name, part.content_type, partial(_content, part)))
    return document


def _leaves(part: PyLazyMimePart) -> Iterator[PyLazyMimePart]:
    if part.is_message or not part.children:
        yield part
    else:
        for child in part.children:
            yield from _leaves(child)


def _in_body(part: PyLazyMimePart) -> bool:
    return part.content_type in _BODY_TYPES and (part.disposition or "").lower() != "attachment"


def _label(part: PyLazyMail | PyLazyMimePart) -> str:
    headers = part.headers
    if usual := headers.get("Content-Type"):
        return usual[0]
    return next(
        (values[0] for name, values in headers.items() if name.lower() == "content-type"), ""
    )


def _content(part: PyLazyMimePart) -> bytes:
    content = part.content or b""
    if part.content_type.startswith("text/") and _CHARSET.search(label := _label(part)):
        # The mark overrules a character set that HTML names within itself.
        return _text(content, label).encode("utf-8-sig")
    return content


def _text(content: bytes, label: str) -> str:
    if not (charset := _CHARSET.search(label)):
        return decoded(content, may_name_it="html" in label.lower())
    # The parser knows the names that mail gives to character sets, as Python does not.
    head = f"Content-Type: text/plain; charset={charset[1]}\n\n".encode()
    return "".join(parse_email(head + content).text_plain)


def _head(data: bytes) -> bytes:
    return data[: end.start()] if (end := _BLANK_LINE.search(data)) else data


def _heading(mail: PyLazyMail | PyMailMetadata, data: bytes) -> Document:
    if not (head := _head(data)).isascii():  # bytes that stand outside any encoded word
        lines = decoded(b"\n".join(_HEADING.findall(head)), may_name_it=True)
        mail = parse_email(f"{lines.strip()}\n\n".encode(), mode="metadata")
    people = {"from": "", "to": "", "cc": "", "bcc": ""}
    for name, values in mail.headers.items():
        if (role := name.lower()) in people:
            people[role] = _people([people[role], *values] if people[role] else values)
    sender, to, cc, bcc = people.values()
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


def _people(headers: list[str]) -> str:
    """As they were written: parsing would drop comments, and whatever is no sound address."""
    text = one_line(", ".join(headers).replace('"', ""))
    return _BARE_ADDRESS.sub(r"\1\2", text) if text[:1] == "<" or ", <" in text else text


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
    document = _heading(parse_email(_head(data) + b"\n\n", mode="metadata"), data)
    plain: list[str] = []
    html: list[str] = []
    for part in islice(message_from_bytes(data).walk(), MOST_ATTACHMENTS):
        content = part.get_payload(decode=True)
        if name := part.get_filename():
            document.attachments.append(_decoded(name.encode(errors="replace").decode()))
        elif isinstance(content, bytes) and part.get_content_maintype() in ("text", "multipart"):
            text = _text(content, str(part["Content-Type"]))
            (html if part.get_content_subtype() == "html" else plain).append(text)
    document.text = _body(plain, html)
    if document.text or document.attachments:
        document.problem = "It is damaged, so some of its text may be missing."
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
    if inner.problem and not document.problem:
        document.problem = f"{name or 'An attachment'}: {inner.problem}"
