"""A single message in an .eml file, or in a file of another name that starts as one does."""

import re

from desktopsync.formats.mail.saved_mail import FIELD
from desktopsync.importers import single
from desktopsync.importers.entries import Entry
from desktopsync.importers.steps import DONE, Format, Items, Reading

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(?:%b.*\n(?:[ \t].*\n)*)+" % FIELD)
_TELLING = re.compile(rb"^(from|date|subject|message-id|received|return-path):", re.I | re.M)


def _has_header(entry: Entry) -> bool:
    if entry.name.lower().endswith((".mht", ".mhtml")):  # web pages, saved as messages
        return False
    header = _HEADER.match(entry.start)
    names = {name.lower() for name in _TELLING.findall(header[0])} if header else set()
    return len(names) > 2 or b"received" in names


def _read(entry: Entry, at: Reading) -> Items:
    yield DONE, 1, single.read(entry, at.folder)


FORMAT = Format(lambda entry: entry.name.lower().endswith(".eml"), _read)
UNNAMED = Format(_has_header, _read)
