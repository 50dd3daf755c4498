"""A contact or a list of them as a vCard ([MS-OXOCNTC])."""

import hashlib
from base64 import b64encode
from datetime import timedelta
from urllib.parse import quote

from desktopsync.core.messages import msg
from desktopsync.formats.ical.lines import Lines, escaped
from desktopsync.importers.outlook.losses import Losses
from desktopsync.importers.outlook.people import people_in, smtp_address
from desktopsync.importers.outlook.properties import (
    ADDRESS,
    CATEGORIES,
    DISPLAY_NAME,
    SEARCH_KEY,
    Item,
    Key,
)

_IS_PHOTO, _CERTIFICATES = 0x7FFF, 0x3A70
_NAME = 0x3A11, 0x3A06, 0x3A44, 0x3A45, 0x3A05
_TEXTS: dict[Key, str] = {
    0x3A4F: "NICKNAME",
    0x3A17: "TITLE",
    0x3A46: "ROLE",
    0x3A48: "X-SPOUSE",
    0x3A4E: "X-MANAGER",
    0x3A30: "X-ASSISTANT",
    0x3A19: "X-OFFICE",
    0x3A43: "X-HOBBIES",
    0x3A08: "TEL;TYPE=WORK",
    0x3A1B: "TEL;TYPE=WORK",
    0x3A57: "TEL;TYPE=WORK",
    0x3A09: "TEL;TYPE=HOME",
    0x3A2F: "TEL;TYPE=HOME",
    0x3A1C: "TEL;TYPE=CELL",
    0x3A24: "TEL;TYPE=WORK,FAX",
    0x3A25: "TEL;TYPE=HOME,FAX",
    0x3A23: "TEL;TYPE=FAX",
    0x3A21: "TEL;TYPE=PAGER",
    0x3A1E: "TEL;TYPE=CAR",
    0x3A2D: "TEL;TYPE=ISDN",
    **dict.fromkeys((0x3A1A, 0x3A1F, 0x3A02, 0x3A1D, 0x3A2E, 0x3A2C, 0x3A4B), "TEL"),
    (ADDRESS, 0x8062): "X-IM",
    (ADDRESS, 0x802C): "X-PHONETIC-FIRST-NAME",
    (ADDRESS, 0x802D): "X-PHONETIC-LAST-NAME",
    **{(ADDRESS, 0x804F + number): f"X-CUSTOM{number + 1}" for number in range(4)},
}
_ADDRESSES: dict[str, tuple[Key, ...]] = {
    "HOME": (0x3A5E, 0, 0x3A5D, 0x3A59, 0x3A5C, 0x3A5B, 0x3A5A),
    "WORK": ((ADDRESS, 0x804A), 0, *((ADDRESS, key) for key in range(0x8045, 0x804A))),
    "OTHER": (0x3A64, 0, 0x3A63, 0x3A5F, 0x3A62, 0x3A61, 0x3A60),
}
_URLS: tuple[Key, ...] = 0x3A51, 0x3A50, (ADDRESS, 0x802B)
_MAILING_ADDRESS = 0x3A2B, 0, 0x3A29, 0x3A27, 0x3A28, 0x3A2A, 0x3A26
_DATES = {"BDAY": (0x80DE, 0x3A42), "X-ANNIVERSARY": (0x80DF, 0x3A41)}


def _name(item: Item) -> str:
    return item.text(DISPLAY_NAME, (ADDRESS, 0x8053)) or item.subject or item.text(0x3A16)


def card_of(item: Item, losses: Losses) -> bytes:
    lines = Lines()
    lines.text("FN", _name(item))
    if is_list := item.is_a("ipm.distlist"):
        members = _members(item, lines, losses)
    else:
        members = []
        _details(item, lines, losses)
    if note := "\n".join([*members, losses.bodies(item).plain]).strip():
        lines.text("NOTE", note)
    if categories := item.texts(CATEGORIES):
        lines.add("CATEGORIES", ",".join(map(escaped, categories)))
    for attachment in losses.attachments(item):
        if not attachment.number(_IS_PHOTO):
            losses.add(msg("The attachment {name} is not kept.", name=attachment.name))
        elif photo := losses.content(attachment):
            kind = "PNG" if photo.startswith(b"\x89PNG") else "JPEG"
            lines.add(f"PHOTO;ENCODING=b;TYPE={kind}", b64encode(photo).decode())
    uid = hashlib.sha256(item.data(SEARCH_KEY) + b"".join(lines.written)).hexdigest()[:32]
    start = f"BEGIN:VCARD\r\nVERSION:{4 if is_list else 3}.0\r\nUID:{uid}".encode()
    return b"\r\n".join([start, *lines.written, b"END:VCARD\r\n"])


def _details(item: Item, lines: Lines, losses: Losses) -> None:
    def joined(keys: tuple[Key, ...]) -> str:
        return ";".join(escaped(item.text(key)) for key in keys)

    lines.add("N", joined(_NAME))
    if company := joined((0x3A16, 0x3A18)).removesuffix(";"):
        lines.add("ORG", company)
    for first in 0x8080, 0x8090, 0x80A0:
        address, original = (item.text((ADDRESS, first + step)) for step in (3, 4))
        if usable := smtp_address(address) or smtp_address(original):
            lines.text("EMAIL;TYPE=INTERNET", usable)
        elif address:
            lines.text("X-ADDRESS", address)
    for key, name in _TEXTS.items():
        if text := item.text(key):
            lines.text(name, text)
    places = {kind: joined(keys) for kind, keys in _ADDRESSES.items()}
    if not "".join(places.values()).strip(";"):
        places = {"POSTAL": joined(_MAILING_ADDRESS)}
    for kind, place in places.items():
        if place.strip(";"):
            lines.add(f"ADR;TYPE={kind}", place)
    for url in dict.fromkeys(map(item.text, _URLS)):
        if url:
            lines.uri("URL", url)
    for name, (local, universal) in _DATES.items():
        if time := item.time((ADDRESS, local)):
            lines.add(name, time.date().isoformat())
        elif time := item.time(universal):  # midnight where it was typed, or else 11:59 UTC
            is_noon = (time.hour, time.minute) in ((11, 59), (10, 59))
            lines.add(name, (time + timedelta(hours=0 if is_noon else 13)).date().isoformat())
    for child in item.texts(0x3A58):
        lines.text("X-CHILD", child)
    if item.value(_CERTIFICATES):
        losses.add(msg("Its certificates are not kept."))


def _members(item: Item, lines: Lines, losses: Losses) -> list[str]:
    """Returns them as text, for the programs that know no groups."""
    lines.add("KIND", "group")
    listed = item.data((ADDRESS, 0x8064)) or item.data((ADDRESS, 0x8054))
    members = list(dict.fromkeys(people_in(listed or item.data((ADDRESS, 0x8055)), item)))
    for member in members:
        if member.address:
            lines.uri("MEMBER", "mailto:" + quote(member.address, safe="@+"))
    if not listed and len(item.several((ADDRESS, 0x8055))) > len(members):
        losses.add(msg("Some of its members cannot be read."))
    return [f"{name} <{address}>" if address else name for name, address in members]
