"""Exchange's error notice, which it sends in place of a message that it cannot convert."""

import re

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg

NOTICE_BYTES = 8192
"""How much of a message's start is enough to tell."""

_END_OF_HEADER = re.compile(rb"\n\r?\n")
_FROM_EXCHANGE = re.compile(r"Microsoft (Exchange|Outlook)\b", re.I)
_ENGLISH = re.compile(r"Retrieval using the (IMAP4?|POP3?) protocol failed for the following", re.I)
# Its translations keep the protocol's name, and end with the message's number.
_TRANSLATED = re.compile(r"(IMAP4|POP3).*\d\W*\Z")
_NO_MAIL = (
    *("calendar", "contacts", "tasks", "notes", "journal", "suggested contacts"),
    *("kalender", "kontakte", "aufgaben", "notizen", "calendrier", "tâches", "calendario"),
    *("contactos", "tareas", "notas", "diario", "contatti", "attività", "note", "calendário"),
    *("contatos", "tarefas", "agenda", "contactpersonen", "taken", "notities", "kontakter"),
    *("kalenteri", "yhteystiedot", "kalendarz", "kontakty", "календарь", "контакты", "задачи"),
    *("заметки", "日历", "联系人", "任务", "便笺", "日记", "行事曆", "連絡人", "予定表", "連絡先"),
    *("タスク", "メモ", "일정", "연락처"),
)


def is_named_for_no_mail(path: tuple[str, ...]) -> bool:
    """Whether it is, or lies in, a folder named like Outlook's own for other things."""
    return bool(path) and path[0].lower() in _NO_MAIL


def is_error_notice(start: bytes) -> bool:
    """Only the header counts, so a message that quotes, forwards or answers a notice is none."""
    header = b"\n" + _END_OF_HEADER.split(start[:NOTICE_BYTES], 1)[0]
    lower = header.lower()
    # What was delivered is no notice, as that is made up on the spot.
    if b"\nreceived:" in lower or not (b"microsoft" in lower or b"retrieval" in lower):
        return False
    from desktopsync.formats.mail.headers import read_headers

    headers = read_headers(header)
    sender, subject = headers.sender, headers.subject
    if _FROM_EXCHANGE.match(sender):
        return bool(_ENGLISH.match(subject) or ("@" not in sender and _TRANSLATED.search(subject)))
    return "@" not in sender and bool(_ENGLISH.match(subject))


def notice_error() -> ItemRejected:
    return ItemRejected(
        msg("Exchange sent an error notice in place of this message."),
        remedy=msg("It is tried again later. Until then, it can be read in Outlook on the web."),
        soon=True,
    )
