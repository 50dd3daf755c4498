"""A message, with the text of what is attached to it."""

import re
from functools import partial
from time import localtime, strftime

from desktopsync.formats.charsets import decoded, label_in
from desktopsync.formats.mail.message import Attachment, Mail, encrypted, parse_mail, parse_winmail
from desktopsync.formats.mail.wrappers import signed_content
from desktopsync.search.extract.contents import Attached, Member, add_members
from desktopsync.search.extract.document import Document, filled
from desktopsync.search.extract.markup import html_text

_WORD = re.compile(r"\w+")
_TAG = re.compile(r"<[a-zA-Z/!][^>]*>?")


def read_mail(data: bytes, attached: Attached) -> Document:
    return _document(parse_mail(data), attached)


def read_winmail(data: bytes, attached: Attached) -> Document:
    return _document(parse_winmail(data), attached)


def read_signed(data: bytes, attached: Attached) -> Document:
    """A file with its signature around it, such as contract.pdf.p7m."""
    if (content := signed_content(data)) is None:
        return Document(problem=encrypted())
    return attached(Member("", "application/octet-stream", lambda: content))


def _document(mail: Mail, attached: Attached) -> Document:
    shown = "" if mail.date is None else strftime("%Y-%m-%d %H:%M", localtime(mail.date))
    document = Document(
        title=mail.subject,
        date=mail.date,
        sender=mail.sender,
        recipients=mail.to,
        cc=mail.cc,
        bcc=mail.bcc,
        message_id=mail.message_id,
        references=mail.references,
        text=_body(mail.plain, mail.html),
        problem=mail.problem,
        fields=filled(
            ("From", mail.sender),
            ("To", mail.to),
            ("Cc", mail.cc),
            ("Bcc", mail.bcc),
            ("Date", shown),
        ),
    )
    if mail.attachments:
        document.has_attachment = bool(mail.files)
        members = (
            Member(part.name, part.type, None if part.in_body else partial(_content, part))
            for part in mail.attachments
        )
        add_members(document, members, attached)
    return document


def _content(part: Attachment) -> bytes:
    if label := label_in(part.content_type):
        # The mark overrules a character set that HTML names within itself.
        return decoded(part.read(), label).encode("utf-8-sig")
    return part.read()


def _body(plain: str, html: str) -> str:
    """The plain text, and those lines of the HTML that say something more."""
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
