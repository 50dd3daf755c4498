"""Google's type for an entry, from the TYPE words or the label that some program gave it."""

import re

from desktopsync.connectors.google.contacts.vcard import LABELS, MESSENGERS, PHONE_TYPES
from desktopsync.formats.vcard import Property


def _plain(label: str) -> str:
    return re.sub(r"[ _/-]", "", label).lower()


_KINDS = *LABELS, *PHONE_TYPES, "blog", "profile", "relative"
_KNOWN = {_plain(kind): kind for kind in _KINDS} | {"cell": "mobile", "grandcentral": "googleVoice"}
_PROTOCOLS = {_plain(name): name for name in MESSENGERS} | {
    "gtalk": "googleTalk",
    "xmpp": "jabber",
    "ymsgr": "yahoo",
}
# The most telling first, so that WORK, FAX is not taken for WORK.
_BY_WORDS = sorted(
    ((set(words.split(";TYPE=")[1:]), kind) for kind, words in PHONE_TYPES.items()),
    key=lambda pair: (-len(pair[0]), pair[1] in ("home", "work")),
)
_SAY_NOTHING = re.compile(
    "|PREF|INTERNET|VOICE|TEXT|VIDEO|MSG|DOM|INTL|POSTAL|PARCEL|QUOTED-PRINTABLE|[78]BIT", re.I
)


def kind_of(line: Property, label: str) -> str:
    if not (label := label or line.param("X-CUSTOM")):
        words = [word for word in line.types if not _SAY_NOTHING.fullmatch(word)]
        given = {word.upper() for word in words}
        if known := next((kind for needed, kind in _BY_WORDS if needed <= given), ""):
            return known
        label = re.sub("^[Xx]-", "", words[0]) if words else ""
    label = re.sub(r"\A_\$!<(.*)>!\$_\Z", r"\1", label)
    return _KNOWN.get(_plain(label), label)


def protocol_of(name: str) -> str:
    return _PROTOCOLS.get(_plain(name), name)


def is_preferred(line: Property) -> bool:
    return line.param("PREF") == "1" or "PREF" in map(str.upper, line.types)
