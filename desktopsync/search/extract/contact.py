"""A vCard file. vobject only splits the lines: its objects cut a value at a bare comma."""

import io
import quopri
import re
from collections.abc import Iterator

from vobject.base import ParseError, getLogicalLines, parseLine

from desktopsync.search.extract.document import Document, Unreadable, one_line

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
_MARK = re.compile(r"\\([\\;,:nN\"])|;")


def read_contact(data: bytes) -> Document:
    found = list(dict.fromkeys(_values(data)))
    if not found:
        raise Unreadable("It holds no contact.")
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
    )


def _values(data: bytes) -> Iterator[tuple[str, str]]:
    source = re.sub(r"\r*\n|\r", "\n", data.decode("utf-8-sig", "surrogateescape"))
    for line, _ in getLogicalLines(io.StringIO(source)):
        try:
            name, listed, raw, _ = parseLine(line)
        except ParseError:
            continue
        if (name := name.upper()) not in _SHOWN and name not in _SEARCHED:
            continue
        params = {words[0].upper(): words[-1].upper() for words in listed}
        value = raw.encode(errors="surrogateescape")
        if "QUOTED-PRINTABLE" in params.values():
            value = quopri.decodestring(value)
        if text := _unescaped(name, value.decode(params.get("CHARSET", "utf-8"), "replace")):
            yield name, text.removeprefix("tel:")


def _unescaped(name: str, text: str) -> str:
    gap = "\0" if name in ("N", "ADR", "ORG") else ";"
    text = _MARK.sub(lambda m: gap if not m[1] else "\n" if m[1] in "nN" else m[1], text)
    return ", ".join(filter(None, map(str.strip, text.replace("\r\n", "\n").split("\0"))))
