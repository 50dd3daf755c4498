"""An item as a MIME message. The same item always gives the same bytes."""

import hashlib
import mimetypes
import re
import struct
from functools import cache

from desktopsync.core.messages import msg
from desktopsync.core.model import ANSWERED, DRAFT, FLAGGED, FORWARDED, SEEN, Tags
from desktopsync.importers.outlook import mime
from desktopsync.importers.outlook.headers import header_of, parameter
from desktopsync.importers.outlook.losses import Losses, unreadable
from desktopsync.importers.outlook.mime import Part
from desktopsync.importers.outlook.properties import (
    APPOINTMENTS,
    COMMON,
    CONTACTS,
    JOURNAL,
    TASK,
    Attachment,
    Item,
)

DEEPEST = 30
NOT_MAIL = "ipm.task", "ipm.stickynote", "ipm.activity"
"""These are kept as messages, where they can be read and searched."""

_FLAGS, _FLAG_STATUS, _LAST_VERB, _MIME_TYPE, _CONTENT_ID = 0x0E07, 0x1090, 0x1081, 0x370E, 0x3712
_VERBS = {102: ANSWERED, 103: ANSWERED, 104: FORWARDED}
_METHODS = {"request": "REQUEST", "canceled": "CANCEL", "resp": "REPLY"}
_TYPE = re.compile(r"(?!multipart/|message/)[\w.+-]{1,100}/[\w.+-]{1,100}", re.ASCII)
_SIGNED_DATA = bytes.fromhex("2a864886f70d010702")


def flags_of(item: Item) -> Tags:
    flags, kept = item.number(_FLAGS), item.is_a(*NOT_MAIL)
    marks = {SEEN: flags & 1 or kept, DRAFT: flags & 8 and not kept}
    marks[FLAGGED] = item.number(_FLAG_STATUS) == 2
    marks[_VERBS.get(item.number(_LAST_VERB), "")] = True
    return frozenset(flag for flag, is_set in marks.items() if flag and is_set)


def message_of(item: Item, losses: Losses, depth: int = 0) -> Part:
    """Its first piece is its header."""
    losses.check(item)
    header, has_id = header_of(item)
    body = _secured(item, losses) or _body(item, losses, depth)
    if not has_id:
        digest = hashlib.sha256(header)
        for piece in mime.chunks(body):
            digest.update(piece)
        header += b"Message-ID: <%b@outlook.invalid>\r\n" % digest.hexdigest()[:32].encode()
    return [header + b"MIME-Version: 1.0\r\n", *body]


def record_of(item: Item, losses: Losses, method: str = "") -> bytes:
    """A vCard or a calendar. Their modules load slowly, and most mail needs neither."""
    from desktopsync.importers.outlook import contacts, events

    losses.check(item)
    if item.is_a(*CONTACTS):
        return contacts.card_of(item, losses)
    return events.calendar_of(item, losses, method)


def _secured(item: Item, losses: Losses) -> Part | None:
    """Signed or encrypted mail is one attachment, which must keep its bytes ([MS-OXOSMIME])."""
    if not item.is_a("ipm.note.smime", "ipm.note.secure", "ipm.note.infopathform.smime"):
        return None
    attachments = list(losses.attachments(item))
    if len(attachments) != 1 or not (data := losses.content(attachments[0])):
        return None
    if data.startswith(b"\x30"):
        kind = "signed" if _SIGNED_DATA in data[:24] else "enveloped"
        return mime.file(f"application/pkcs7-mime; smime-type={kind}-data", "smime.p7m", [data])
    return [data] if attachments[0].text(_MIME_TYPE).lower() == "multipart/signed" else None


def _body(item: Item, losses: Losses, depth: int) -> Part:
    plain, html, rtf = losses.bodies(item)
    if item.is_a("ipm.task"):
        plain, html = _with_lines(_task_lines(item, losses), plain, html)
    elif item.is_a("ipm.activity"):
        plain, html = _with_lines(_journal_lines(item), plain, html)
    pictures: list[Part] = []
    files = [mime.file("application/rtf", "body.rtf", [rtf])] if rtf else []
    for attachment in losses.attachments(item):
        id = re.sub(r"[^!-;=?-~]", "", attachment.text(_CONTENT_ID))[:900]
        shown = bool(id) and f"cid:{id}" in html
        if attachment.is_message:
            with losses.guard(unreadable(attachment.name)):
                files.append(_attached(attachment, losses, depth + 1))
        elif losses.has_content(attachment):
            with losses.guard(unreadable(name := attachment.name)):
                part = mime.file(_type(attachment), name, attachment.chunks(), id, shown)
                (pictures if shown else files).append(part)
    forms = [mime.text("plain", plain, may_end_message=not html)] if plain or not html else []
    if html:
        formatted = mime.text("html", html, may_end_message=not plain)
        forms.append(mime.multipart("related", [formatted, *pictures]))
    for ending, method in _METHODS.items():
        if item.is_a(f"ipm.schedule.meeting.{ending}"):
            with losses.guard(msg("Its invitation cannot be read.")):
                invitation = record_of(item, losses, method).decode()
                forms.append(mime.text(f"calendar; method={method}", invitation))
    return mime.multipart("mixed", [mime.multipart("alternative", forms), *files])


def _task_lines(item: Item, losses: Losses) -> str:
    """As iCalendar names them, which is the same in every language."""
    if item.number((TASK, 0x8126)) or item.number((COMMON, 0x8503)):
        losses.add(msg("A task's reminder and repetition are not kept."))
    dates = {"START": 0x8104, "DUE": 0x8105, "COMPLETED": 0x810F}
    found = ((name, item.time((TASK, key))) for name, key in dates.items())
    lines = "".join(f"{name}: {time.date()}\n" for name, time in found if time)
    if len(done := item.data((TASK, 0x8102))) == 8 and (share := struct.unpack("<d", done)[0]):
        lines += f"PERCENT-COMPLETE: {share * 100:.0f}\n"
    return lines


def _journal_lines(item: Item) -> str:
    start, minutes = item.time((JOURNAL, 0x8706)), item.number((JOURNAL, 0x8707))
    lines = f"START: {start:%Y-%m-%d %H:%M} UTC\n" if start else ""
    return lines + (f"DURATION: {minutes // 60}:{minutes % 60:02}\n" if minutes else "")


def _with_lines(lines: str, plain: str, html: str) -> tuple[str, str]:
    """A reader shows only one of the two."""
    return lines + plain, f"<pre>{lines}</pre>{html}" if lines and html else html


def _attached(attachment: Attachment, losses: Losses, depth: int) -> Part:
    if depth > DEEPEST:
        raise RecursionError
    item = attachment.message()
    name = item.subject or attachment.name
    if item.is_a(*CONTACTS):
        return mime.file("text/vcard; charset=utf-8", f"{name}.vcf", [record_of(item, losses)])
    if item.is_a(*APPOINTMENTS):
        calendar = record_of(item, losses)
        return mime.file("text/calendar; charset=utf-8", f"{name}.ics", [calendar])
    message = message_of(item, losses, depth)
    named = parameter("filename", f"{name}.eml") if name else ""
    header = f"Content-Type: message/rfc822\r\nContent-Disposition: attachment{named}\r\n"
    return [header.encode(), b"Content-Transfer-Encoding: 8bit\r\n\r\n", *message]


def _type(attachment: Attachment) -> str:
    if _TYPE.fullmatch(stated := attachment.text(_MIME_TYPE).strip().lower()):
        return stated
    guess = _known_types().get("." + attachment.name.rpartition(".")[2].lower(), "")
    return guess if _TYPE.fullmatch(guess) else "application/octet-stream"


@cache
def _known_types() -> dict[str, str]:
    """Python's own, as the system's differ from one computer to the next."""
    return mimetypes.MimeTypes().types_map[True]
