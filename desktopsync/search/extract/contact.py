"""A vCard file."""

import re
from collections.abc import Iterator

from desktopsync.core.messages import msg
from desktopsync.formats.vcard import Property, cards_in
from desktopsync.search.extract.document import Document, NoText, one_line

_SHOWN = {
    "FN": "Name",
    "NICKNAME": "Nickname",
    "ORG": "Company",
    "TITLE": "Job title",
    "EMAIL": "Email",
    "TEL": "Phone",
    "ADR": "Address",
    "BDAY": "Birthday",
    "URL": "Website",
    "IMPP": "Chat",
    "CATEGORIES": "Labels",
}
_SEARCHED = {"N", "NOTE", "ROLE", "X-PHONETIC-FIRST-NAME", "X-PHONETIC-LAST-NAME"}
_PACKED_DATE = re.compile(r"^(\d{4}|-)-?(\d\d)-?(\d\d)(?:T.*)?$")


def read_contact(data: bytes) -> Document:
    lines = [line for card in cards_in(data, lenient=True) for line in card]
    found = list(dict.fromkeys(_values(lines)))
    if not found:
        raise NoText(msg("It holds no contact."))
    names = (text for key in ("FN", "N", "ORG", "EMAIL", "TEL") for n, text in found if n == key)
    title = one_line(next(names, ""))
    # A number is also found without the spaces and dashes that it was saved with.
    digits = (re.sub(r"\D", "", text) for name, text in found if name == "TEL")
    said = dict.fromkeys([*(text for _, text in found), *digits])
    return Document(
        title=title,
        text="\n".join(text for text in said if text and text != title),
        fields=[
            (_SHOWN[name], one_line(text))
            for name, text in found
            if name in _SHOWN and (name, text) != ("FN", title)
        ],
        subkind="group" if any(map(_marks_group, lines)) else "",
    )


def _marks_group(line: Property) -> bool:
    return line.name in ("KIND", "X-ADDRESSBOOKSERVER-KIND") and line.text.lower() == "group"


def _values(lines: list[Property]) -> Iterator[tuple[str, str]]:
    for line in lines:
        if line.name in _SHOWN or line.name in _SEARCHED:
            parts = line.split(";") if line.name in ("N", "ADR", "ORG") else [line.text]
            if text := ", ".join(filter(None, parts)):
                if line.name == "BDAY":
                    text = _PACKED_DATE.sub(r"\1-\2-\3", text)
                yield line.name, text.removeprefix("tel:")
