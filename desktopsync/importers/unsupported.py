"""Formats that are known but not read, each with what to do instead."""

import re

from desktopsync.core.messages import msg
from desktopsync.importers.entries import Entry

PASSWORD = msg(
    "Archives with a password are not supported. Unpack it, then import the folder that you get."
)
PACKED = msg(
    "This way of packing is not supported. Unpack it, then import the folder that you get."
)
NESTED = msg("An archive inside another is not supported. Unpack the outer one, then import again.")
_SPANNED = msg(
    "A zip that is split into pieces is not supported. Join it first, or unpack it with 7-Zip or"
    " Keka, then import the result."
)
_OLM = msg(
    "Outlook for Mac's .olm files are not supported. Import it into Apple Mail, then import Apple"
    " Mail's folder here."
)
_DBX = msg(
    "Outlook Express's .dbx files are not supported. Convert them to .eml or mbox files, then"
    " import those."
)
_NSF = msg(
    "Notes' .nsf files are not supported. In Notes, drag the messages to a folder, which saves them"
    " as .eml files, then import that folder."
)
_DBOX = msg(
    "Dovecot's dbox files are not supported. Convert them to a Maildir with doveadm backup, then"
    " import that."
)
_CRYPT = msg(
    "Encrypted gmvault backups are not supported. Run gmvault export to get an mbox, then import"
    " that."
)
_LAKEBOOK = msg("A .lakebook among other files is not supported. Import it by itself.")
_BY_NAME = [
    (re.compile(pattern + r"\Z", re.I), remedy)
    for pattern, remedy in (
        (r"\.olm", _OLM),
        (r"\.lakebook", _LAKEBOOK),
        (r"\.nsf", _NSF),
        (r"\.dbx", _DBX),
        (r"\.(?:z\d\d+|(?:zip|tgz|gz)\.\d{3})", _SPANNED),
        (r"\.eml\.crypt", _CRYPT),
        (r"\.(?:7z|rar|sitx?)", PACKED),
    )
]
_ANY_NAME = re.compile("|".join(pattern.pattern for pattern, _ in _BY_NAME), re.I)
_BY_START = {
    b"7z\xbc\xaf\x27\x1c": PACKED,
    b"Rar!\x1a\x07": PACKED,
    b"\xfd7zXZ\0": PACKED,
    b"\x28\xb5\x2f\xfd": PACKED,  # Zstandard
    b"\x04\x22\x4d\x18": PACKED,  # LZ4
    b"\x1f\x9d": PACKED,  # compress
    **{b"BZh%d1AY&SY" % level: PACKED for level in range(1, 10)},
    b"PK\7\x08": _SPANNED,
    b"\xcf\xad\x12\xfe": _DBX,
    b"2 M1e C": _DBOX,
}
_STARTS = tuple(_BY_START)


class Unsupported(ValueError):
    """Its one argument says what to do."""


def refuse(entry: Entry) -> None:
    """Raises Unsupported, or does nothing."""
    name = entry.name[-20:]
    if _ANY_NAME.search(name):
        raise Unsupported(next(remedy for pattern, remedy in _BY_NAME if pattern.search(name)))
    if name.lower().endswith(".zip") and entry.sibling(entry.name[:-3] + "z01"):
        raise Unsupported(_SPANNED)
    if entry.start.startswith(_STARTS):
        raise Unsupported(next(to for one, to in _BY_START.items() if entry.start.startswith(one)))
