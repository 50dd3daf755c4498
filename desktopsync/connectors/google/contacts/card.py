"""What a vCard says, in the People API's terms."""

import re
from base64 import b64decode
from collections import Counter
from contextlib import suppress
from datetime import date

import msgspec
from msgspec import Struct

from desktopsync.connectors.google.contacts import vcard
from desktopsync.connectors.google.contacts.labels import is_preferred, kind_of, protocol_of
from desktopsync.connectors.google.contacts.person import MALFORMED, Contact, Record, display_name
from desktopsync.connectors.google.contacts.photos import LARGEST_BYTES, Photo
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats.identity import ORIGIN
from desktopsync.formats.vcard import Property, cards_in, unreadable

Fields = dict[str, list[Record]]

SINGLE = "names", "birthdays", "biographies", "genders"
"""Google takes one entry of each."""

_PLAIN = {name: (field, key) for field, key, name in vcard.PLAIN} | {
    "GENDER": ("genders", "value"),
    "X-EVOLUTION-FILE-AS": ("fileAses", "value"),
}
_TYPED = (
    {name.partition(";")[0]: (field, key) for field, key, name in vcard.LABELLED}
    | dict.fromkeys(("CALURI", "FBURL"), ("calendarUrls", "url"))
    | {"X-MS-TEL": ("phoneNumbers", "value"), "URL": ("urls", "value")}
    | {"RELATED": ("relations", "person")}
)
_MESSENGERS = {name: protocol for protocol, name in vcard.MESSENGERS.items()}
_JOB = {"ORG": "name", "TITLE": "title", "X-PHONETIC-ORG": "phoneticName"}
_GENDERS = {"M": "male", "F": "female", "O": "other", "N": "", "U": ""}
_VENDOR = re.compile(r"\AX-(?:MS-|EVOLUTION-)?(?=(?:SPOUSE|MANAGER|ASSISTANT|ANNIVERSARY)\Z)")
_DAY = re.compile(r"(\d{4}|-)-?(\d\d)-?(\d\d)(?:T.*)?")
_PART_OF_A_DAY = re.compile(r"\d{4}(-\d\d)?|---?\d\d")
_UNSENT = {"AGENT", "GEO", "KEY", "LOGO", "MEMBER", "SOUND", "TZ", "X-ANDROID-CUSTOM"} | {
    "X-ADDRESSBOOKSERVER-MEMBER",
    "X-SOCIALPROFILE",
}
_SYSTEM_LABELS = {"my contacts": "", "mycontacts": "", "starred in android": "starred"}


class Card(Struct):
    fields: Fields = {}
    """Without empty fields, entries or values."""
    preferred: dict[str, Record] = {}
    """For a field, the entry that is marked so."""
    categories: frozenset[str] = frozenset()
    photo: Photo | None = None
    seal: str = ""
    """Present if the card was written with a photo, and is not showing one by a link."""
    exact: Record | None = None
    """X-GOOGLE-PERSON. A program that has dropped it may have dropped anything else."""
    origin: str = ""


def read(data: bytes) -> list[Card]:
    """At least one, or ItemRejected."""
    return list(map(_card, cards_in(data)))


def dropped(data: bytes) -> list[str]:
    """The properties that Google has no place for, or only for the first. Raises as `read`."""
    names = set()
    for lines in cards_in(data):
        card = _card(lines)
        said = Counter(line.name for line in lines if line.raw.strip() and not card.exact)
        names |= said.keys() & _UNSENT
        names |= {"PHOTO"} if said["PHOTO"] > bool(card.photo) else set()
        names |= {"LABEL"} if said["LABEL"] > said["ADR"] else set()
    return sorted(names)


def _card(lines: list[Property]) -> Card:
    last = {line.name: line for line in lines}
    card = Card(exact=_exact(last.get("X-GOOGLE-PERSON")))
    card.origin = last[ORIGIN].text if ORIGIN in last else ""
    labels = {line.group: line.text for line in lines if line.name == "X-ABLABEL" and line.group}
    for line in lines:
        field, items = _entries(line, labels.get(line.group, ""))
        for item in map(_filled, items):
            if item.keys() - {"type", "protocol", "key"}:
                card.fields.setdefault(field, []).append(item)
                if is_preferred(line):
                    card.preferred.setdefault(field, item)
    if notes := [note["value"] for note in card.fields.get("biographies", ())]:
        card.fields["biographies"] = [{"value": "\n".join(dict.fromkeys(notes))}]
    card.fields["organizations"] = _jobs(lines, labels)
    card.fields["names"] = [name] if (name := _name(card, last)) else []
    card.fields = {
        f: items[:1] if f in SINGLE else items for f, items in card.fields.items() if items
    }
    named = (name for line in lines if line.name == "CATEGORIES" for name in line.split(","))
    card.categories = frozenset(_SYSTEM_LABELS.get(name.lower(), name) for name in named) - {""}
    card.photo = next(filter(None, (_photo(line) for line in lines if line.name == "PHOTO")), None)
    if card.exact and "X-GOOGLE-PHOTO" in last and (card.photo or "PHOTO" not in last):
        card.seal = last["X-GOOGLE-PHOTO"].text
    return card


def _entries(line: Property, label: str) -> tuple[str, list[Record]]:
    name, kind = _VENDOR.sub("", line.name), kind_of(line, label)
    match name:
        case "NICKNAME":
            return "nicknames", [{"value": value} for value in line.split(",")]
        case "GENDER" | "X-GENDER":
            sex, *identity = line.split(";")
            return "genders", [{"value": "".join(identity) or _GENDERS.get(sex.upper(), sex)}]
        case "ADR":
            parts = dict(zip(vcard.ADDRESS, line.split(";"), strict=False))
            return "addresses", [parts | {"type": kind}]
        case "BDAY":
            vague = line.param("VALUE").lower() == "text" or _PART_OF_A_DAY.fullmatch(line.text)
            return "birthdays", [{"text": line.text} if vague else {"date": _date(line)}]
        case "X-ABDATE":
            return "events", [{"date": _date(line), "type": kind}]
        case "ANNIVERSARY":
            return "events", [{"date": _date(line), "type": "anniversary"}]
        case "SPOUSE" | "MANAGER" | "ASSISTANT":
            return "relations", [{"person": line.text, "type": name.lower()}]
        case "X-CUSTOM":
            return "userDefined", [{"key": label or "Custom", "value": line.text}]
        case "X-CUSTOM1" | "X-CUSTOM2" | "X-CUSTOM3" | "X-CUSTOM4":  # Thunderbird's
            return "userDefined", [{"key": f"Custom {name[-1]}", "value": line.text}]
        case "X-IM" | "X-MS-IMADDRESS":
            return "imClients", [{"username": line.text, "protocol": label}]
        case "IMPP":
            scheme, _, user = line.text.partition(":") if ":" in line.text else ("", "", line.text)
            protocol = protocol_of(line.param("X-SERVICE-TYPE") or scheme)
            return "imClients", [{"username": user, "protocol": protocol, "type": kind}]
    if name in _MESSENGERS:
        return "imClients", [{"username": line.text, "protocol": _MESSENGERS[name], "type": kind}]
    if name in _TYPED:
        field, key = _TYPED[name]
        value = (
            re.sub("(?i)^(tel|mailto):", "", line.text) if name in ("TEL", "EMAIL") else line.text
        )
        return field, [{key: value, "type": "freeBusy" if name == "FBURL" else kind}]
    if name in _PLAIN:
        field, key = _PLAIN[name]
        return field, [{key: line.text}]
    return "", []


def _jobs(lines: list[Property], labels: dict[str, str]) -> list[Record]:
    """In each group, the second title goes with the second company."""
    jobs: dict[tuple[str, int], Record] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for line in lines:
        if line.name in _JOB:
            group = "" if line.group in labels else line.group  # that one only holds a label
            seen[group, line.name] += 1
            value, *units = line.split(";") if line.name == "ORG" else [line.text]
            parts = {_JOB[line.name]: value, "department": ", ".join(filter(None, units))}
            jobs.setdefault((group, seen[group, line.name]), {}).update(_filled(parts))
    return list(filter(None, jobs.values()))


def _name(card: Card, last: dict[str, Property]) -> Record:
    """N counts. FN does where N is empty, or where it alone was edited."""
    sounds = {key: value for item in card.fields.get("names", ()) for key, value in item.items()}
    parts = _filled(
        dict(zip(vcard.NAME, last["N"].split(";") if "N" in last else (), strict=False))
    )
    shown = " ".join(last["FN"].text.split()) if "FN" in last else ""
    was = (card.exact or {}).get("names", [{}])[0]
    as_written = card.exact is not None and shown == display_name(card.exact)
    if parts:
        same_parts = parts == _filled({key: was.get(key, "").strip() for key in vcard.NAME})
        if not shown or as_written or not same_parts or spells(shown, parts):
            return parts | sounds
    elif not was:
        others = (display_name({field: items}) for field, items in card.fields.items())
        if as_written or shown in others:  # the company or address that stands in for a name
            return sounds
    return _filled({"unstructuredName": shown}) | sounds


def spells(shown: str, parts: Record) -> bool:
    """Programs differ in order and punctuation, and in whether they show titles."""

    def letters(*texts: str) -> Counter[str]:
        return Counter(filter(str.isalnum, "".join(texts)))

    least = letters(parts.get("givenName", ""), parts.get("familyName", ""))
    return least <= letters(shown) <= letters(*parts.values())


def _date(line: Property) -> Record:
    if not line.text:
        return {}
    if match := _DAY.fullmatch(line.text):
        no_year = match[1] in ("-", "0000", "1604", line.param("X-APPLE-OMIT-YEAR"))
        year, month, day = 0 if no_year else int(match[1]), int(match[2]), int(match[3])
        with suppress(ValueError):
            date(year or vcard.LEAP_YEAR, month, day)
            return _filled({"year": year, "month": month, "day": day})
    raise ItemRejected(
        msg("The {name} on line {number} is not a date.", name=line.name, number=line.number),
        remedy=msg("Write it as 1990-06-20, or as --06-20 without a year."),
    )


def _photo(line: Property) -> Photo | None:
    """A link is never followed."""
    text = re.sub(r"(?i)\Adata:[^,]*,", "", line.text)
    if not text or ":" in text or line.param("VALUE").lower() == "url":
        return None
    digits = "".join(text.split()).rstrip("=")
    if len(digits) % 4 == 1:  # half a byte too many. Google judges the picture
        digits = digits[:-1]
    try:
        data = b64decode(digits + "==")
    except ValueError:
        raise unreadable(
            msg("The photo on line {number} is damaged.", number=line.number)
        ) from None
    if len(data) > LARGEST_BYTES:
        raise ItemRejected(
            msg(
                "The photo on line {number} is larger than {largest_bytes} MB.",
                number=line.number,
                largest_bytes=LARGEST_BYTES // 10**6,
            ),
            remedy=msg("Use a smaller one."),
        )
    return Photo("PNG" if data.startswith(b"\x89PNG") else "JPEG", data)


def _exact(line: Property | None) -> Record | None:
    """One that an editor has mangled is as good as dropped."""
    with suppress(*MALFORMED, RecursionError):
        if line:
            record = msgspec.json.decode(line.text, type=Record)
            msgspec.convert([v for v in record.values() if isinstance(v, list)], list[list[Record]])
            vcard.render(Contact(record))
            return record
    return None


def _filled(item: Record) -> Record:
    return {key: value for key, value in item.items() if value}
