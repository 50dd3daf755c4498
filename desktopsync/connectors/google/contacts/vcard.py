"""A contact as vCard 3.0, in the dialect that Google and Apple export, which most programs read.

vobject escapes and folds. Its object model is left out: it is several times slower, and respells
X-ABLabel.
"""

import io
import json
import re
from base64 import b64encode
from collections.abc import Iterable
from datetime import date

import vobject  # noqa: F401  (first, or two threads that load it may get half of it)
from vobject.base import backslashEscape, foldOneLine

from desktopsync.connectors.google.contacts.person import ORIGIN_KEY, Contact, Record, display_name
from desktopsync.connectors.google.contacts.photos import Photo
from desktopsync.formats.identity import ORIGIN

_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_WIDTH = 74  # and the space that begins a continued line
LEAP_YEAR = 2000

NAME = "familyName", "givenName", "middleName", "honorificPrefix", "honorificSuffix"
ADDRESS = "poBox", "extendedAddress", "streetAddress", "city", "region", "postalCode", "country"
# Each is Google's field, the key of its value, and the property.
PLAIN = (
    ("names", "phoneticGivenName", "X-PHONETIC-FIRST-NAME"),
    ("names", "phoneticMiddleName", "X-PHONETIC-MIDDLE-NAME"),
    ("names", "phoneticFamilyName", "X-PHONETIC-LAST-NAME"),
    ("nicknames", "value", "NICKNAME"),
    ("fileAses", "value", "SORT-STRING"),
    ("occupations", "value", "ROLE"),
    ("genders", "value", "X-GENDER"),
    ("biographies", "value", "NOTE"),
)
LABELLED = (
    ("emailAddresses", "value", "EMAIL;TYPE=INTERNET"),
    ("phoneNumbers", "value", "TEL"),
    ("relations", "person", "X-ABRELATEDNAMES"),
    ("sipAddresses", "value", "X-SIP"),
)
LINKS = ("urls", "URL"), ("calendarUrls", "CALURI")
_TYPES = {"home": ";TYPE=HOME", "work": ";TYPE=WORK"}
PHONE_TYPES = _TYPES | {
    "mobile": ";TYPE=CELL",
    "main": ";TYPE=MAIN",
    "pager": ";TYPE=PAGER",
    "homeFax": ";TYPE=HOME;TYPE=FAX",
    "workFax": ";TYPE=WORK;TYPE=FAX",
    "otherFax": ";TYPE=FAX",
    "workMobile": ";TYPE=WORK;TYPE=CELL",
    "workPager": ";TYPE=WORK;TYPE=PAGER",
}
# Readers show these in their own language.
_APPLE_LABELS = (
    "anniversary assistant brother child father friend homePage manager mother other parent "
    "partner sister spouse"
)
LABELS = {word: f"_$!<{word[0].upper()}{word[1:]}>!$_" for word in _APPLE_LABELS.split()} | {
    "domesticPartner": "Domestic partner",
    "freeBusy": "Free/busy",
    "googleVoice": "Google Voice",
    "referredBy": "Referred by",
}
MESSENGERS = {name: f"X-{name.upper()}" for name in ("aim", "icq", "jabber", "msn", "qq")} | {
    "googleTalk": "X-GTALK",
    "netMeeting": "X-NETMEETING",
    "skype": "X-SKYPE",
    "yahoo": "X-YAHOO",
}


def render(contact: Contact, photo: Photo | None = None, seal: str = "") -> bytes:
    """Raises one of person.MALFORMED if the record is not as the API describes it."""
    record, card = contact.record, _Card()
    card.line("BEGIN", "VCARD")
    card.line("VERSION", "3.0")
    card.line("UID", _text(record["resourceName"]))
    card.line("FN", _text(display_name(record)))
    card.line("N", _parts(record.get("names", [{}])[0], NAME))
    for field, key, name in PLAIN:
        for item in record.get(field, ()):
            card.add(name, _text(item.get(key, "")))
    _work(card, record)
    _ways_to_reach(card, record)
    _dates(card, record)
    for item in record.get("userDefined", ()):
        card.add("X-CUSTOM", _text(item.get("value", "")), label=item.get("key", ""))
    card.add("CATEGORIES", ",".join(map(_text, contact.categories)))
    if photo:
        card.bulk(f"PHOTO;ENCODING=b;TYPE={photo.kind}", b64encode(photo.data).decode())
    for item in record.get("clientData", ()):
        card.add(ORIGIN, _text(item.get("value", "")) if item.get("key") == ORIGIN_KEY else "")
    card.add("X-GOOGLE-PHOTO", _text(seal))
    exact = json.dumps(record, sort_keys=True, separators=(",", ":"))
    card.bulk("X-GOOGLE-PERSON", backslashEscape(exact))
    card.line("END", "VCARD")
    return card.text.getvalue().encode()


class _Card:
    """Values come escaped. Nothing of a contact's is ever part of a name or a parameter."""

    def __init__(self) -> None:
        self.text = io.StringIO()
        self._groups = 0

    def line(self, name: str, value: str) -> None:
        foldOneLine(self.text, f"{name}:{value}")

    def bulk(self, name: str, value: str) -> None:
        """For long ASCII, which vobject would fold one character at a time."""
        line = f"{name}:{value}"
        self.text.write("\r\n ".join(line[i : i + _WIDTH] for i in range(0, len(line), _WIDTH)))
        self.text.write("\r\n")

    def group(self) -> str:
        self._groups += 1
        return f"item{self._groups}."

    def add(self, name: str, value: str, label: str = "") -> None:
        if value and label:
            group = self.group()
            self.line(group + name, value)
            self.line(f"{group}X-ABLabel", _text(label))
        elif value:
            self.line(name, value)

    def typed(self, name: str, value: str, item: Record) -> None:
        """With the item's type as a parameter if vCard has one for it, and otherwise as a label."""
        kind: str = item.get("type", "")
        types = (PHONE_TYPES if name == "TEL" else _TYPES).get(kind, "")
        preferred = ";TYPE=PREF" if item.get("metadata", {}).get("primary") else ""
        self.add(name + types + preferred, value, "" if types else LABELS.get(kind, kind))


def _work(card: _Card, record: Record) -> None:
    for index, job in enumerate(record.get("organizations", ())):
        group = card.group() if index else ""  # keeps a later title with its company
        keys = ("name", "department") if job.get("department") else ("name",)
        card.add(f"{group}ORG", _parts(job, keys))
        card.add(f"{group}TITLE", _text(job.get("title", "")))
        card.add(f"{group}X-PHONETIC-ORG", _text(job.get("phoneticName", "")))
    if "organizations" in record and "names" not in record:
        card.line("X-ABShowAs", "COMPANY")


def _ways_to_reach(card: _Card, record: Record) -> None:
    for field, key, name in LABELLED:
        for item in record.get(field, ()):
            card.typed(name, _text(item.get(key, "")), item)
    for item in record.get("addresses", ()):
        whole = item.get("formattedValue", "")
        # An address that was typed as one piece has no parts, and few readers show LABEL.
        parts = item if any(map(item.get, ADDRESS)) else {"streetAddress": whole}
        card.typed("ADR", _parts({"country": item.get("countryCode", "")} | parts, ADDRESS), item)
    for field, name in LINKS:
        for item in record.get(field, ()):
            # A URI is not text: readers would keep a backslash before its commas and semicolons.
            link = re.sub(r"[^,;]+", lambda m: _text(m[0]), item.get("value", item.get("url", "")))
            card.typed(name, link, item)
    for item in record.get("imClients", ()):
        protocol, user = item.get("protocol", ""), _text(item.get("username", ""))
        if protocol in MESSENGERS:
            card.typed(MESSENGERS[protocol], user, item)
        else:
            card.add("X-IM", user, label=protocol)


def _dates(card: _Card, record: Record) -> None:
    birthdays = (_date(item.get("date", {})) for item in record.get("birthdays", ()))
    card.add("BDAY", next(filter(None, birthdays), ""))
    for item in record.get("events", ()):
        card.typed("X-ABDATE", _date(item.get("date", {})), item)


def _date(parts: Record) -> str:
    """Empty if it names no day. The year 1604, Apple's stand-in for none, is never written."""
    year = parts.get("year", 0)
    try:
        day = date(year or LEAP_YEAR, parts.get("month", 0), parts.get("day", 0))
    except (ValueError, OverflowError):
        return ""
    return f"--{day:%m-%d}" if year in (0, 1604) else day.isoformat()


def _parts(item: Record, keys: Iterable[str]) -> str:
    return ";".join([_text(item.get(key, "")) for key in keys])


def _text(value: str) -> str:
    """vCard has no way to write a control character. X-GOOGLE-PERSON keeps it."""
    return str(backslashEscape(_CONTROLS.sub("\ufffd", value)))
