"""The probe's own item, for each kind of content. It names nobody, and reminds of nothing."""

from email.utils import formatdate

from desktopsync.core.probing import ITEM_NAME
from desktopsync.core.registry import Content

FIRST_TEXT, SECOND_TEXT, THIRD_TEXT = "FirstVersion", "SecondVersion", "ThirdVersion"
_ABOUT = "DesktopSync made this to try the service. It can be deleted."
_FORMS = {
    Content.MAIL: (
        "",
        "From: DesktopSync <probe@desktopsync.invalid>|To: probe@desktopsync.invalid|Date: {date}|"
        "Message-ID: <{mark}@desktopsync.invalid>|Subject: {name}|MIME-Version: 1.0|"
        "Content-Type: text/plain; charset=utf-8|Content-Transfer-Encoding: 8bit||"
        "{about}|{text} 探针|",
    ),
    Content.EVENTS: (
        ".ics",
        "BEGIN:VCALENDAR|VERSION:2.0|PRODID:DesktopSync|BEGIN:VEVENT|UID:{mark}@desktopsync.invalid|"
        "DTSTAMP:20200101T000000Z|DTSTART:20200101T120000Z|DTEND:20200101T121500Z|SUMMARY:{name}|"
        "DESCRIPTION:{text}|CLASS:PRIVATE|TRANSP:TRANSPARENT|END:VEVENT|END:VCALENDAR|",
    ),
    Content.CONTACTS: (
        ".vcf",
        "BEGIN:VCARD|VERSION:3.0|UID:{mark}|FN:{name}|N:;{name};;;|NOTE:{text}|END:VCARD|",
    ),
    Content.FILES: (".txt", "{name}\n\n{about}\n\n{text} 探针\n"),
    Content.PAGES: (".md", "{name}\n\n{about}\n\n{text}\n"),
}


class Text:
    """A Body."""

    def __init__(self, content: bytes, modified_at: float) -> None:
        self._content, self.size, self.modified_at = content, len(content), modified_at
        self.note = ""

    def read(self, offset: int = 0, length: int = -1) -> bytes:
        return self._content[offset : None if length < 0 else offset + length]


def item_name(mark: str) -> str:
    return f"{ITEM_NAME} {mark}"


def new_item(content: Content, mark: str, at: float) -> tuple[str, Text]:
    """Its title and its body."""
    extension, form = _FORMS[content]
    text = form.replace("|", "\r\n").format(
        name=item_name(mark), mark=mark, date=formatdate(at), about=_ABOUT, text=FIRST_TEXT
    )
    return item_name(mark) + extension, Text(text.encode(), at)
