"""A message, with its pictures and the list of what is attached."""

import mimetypes
import re
from contextlib import suppress
from html import unescape
from urllib.parse import unquote

from desktopsync.core.errors import BadInput
from desktopsync.core.shown import Attachment, Shown
from desktopsync.formats.mail import message
from desktopsync.search.extract.document import clock_time, filled
from desktopsync.search.reading.body import AS_TEXT, with_body
from desktopsync.search.reading.pictures import Pictures
from desktopsync.text.hits import local_time

_PHOTO_BYTES = 200_000
_FORWARD = re.compile(r"(?i)\s*(?:fwd?|wg|tr|rv|转发|轉寄)\s*[:：]")
_TAG = re.compile(r"(?is)<(style|script)\b.*?(?:</\1>|\Z)|<[^>]*>?")


def show_mail(mail: message.Mail, as_text: bool) -> Shown:
    by_id = mail.pictures

    def find(address: str) -> bytes:
        found = by_id.get(unquote(address[4:])) if address[:4].lower() == "cid:" else None
        with suppress(BadInput):  # a damaged picture must not hide the message
            return found.read() if found else b""
        return b""

    shown = Shown(
        kind="mail",
        title=mail.subject,
        date=mail.date,
        fields=filled(
            ("From", mail.sender),
            ("To", mail.to),
            ("Cc", mail.cc),
            ("Bcc", mail.bcc),
            ("Reply to", "" if mail.reply_to in mail.sender else mail.reply_to),
            ("Date", "" if mail.date is None else clock_time(local_time(mail.date))),
        ),
        attachments=[Attachment(name_of(file), file.size, file.type) for file in files_of(mail)],
        notes=[note for note in (mail.problem, AS_TEXT if as_text else "") if note],
    )
    if as_text:  # without the parser, which may be what hung
        return with_body(shown, mail.plain or " ".join(unescape(_TAG.sub(" ", mail.html)).split()))
    reply = not _FORWARD.match(mail.subject)
    return with_body(shown, mail.plain, mail.html, Pictures(find), reply=reply)


def files_of(mail: message.Mail) -> list[message.Attachment]:
    """With the large pictures of the body: phones send photos so, and people want to save them."""
    listed = set(map(id, mail.files))
    return [file for file in mail.attachments if id(file) in listed or file.size > _PHOTO_BYTES]


def name_of(file: message.Attachment) -> str:
    return file.name or "attachment" + (mimetypes.guess_extension(file.type) or "")
