"""A message's header: the one that it arrived with, and what that lacks from its properties."""

import re
from base64 import b64encode
from collections.abc import Iterable
from email.utils import format_datetime
from urllib.parse import quote

from desktopsync.importers.outlook import people
from desktopsync.importers.outlook.people import Person
from desktopsync.importers.outlook.properties import CREATED, MESSAGE_ID, MODIFIED, Item

SENT, DELIVERED = 0x0039, 0x0E06
_ORIGINAL, _REPLY_TO, _IMPORTANCE = 0x007D, 0x004F, 0x0017
_SENSITIVITY, _SENSITIVITIES = 0x0036, {1: "Personal", 2: "Private", 3: "Company-Confidential"}
_FIELD = re.compile(r"^([!-9;-~]+):.*(?:\n[ \t].*)*", re.M)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]+")
_ID = re.compile(r"[!-;=?-~]{1,900}")
_RECIPIENTS = {"To": (people.TO, 0x0E04), "Cc": (people.CC, 0x0E03), "Bcc": (people.BCC, 0x0E02)}


def header_of(item: Item) -> tuple[bytes, bool]:
    """Without the fields that describe the body; and whether it has a Message-ID."""
    original = item.text(_ORIGINAL).replace("\r\n", "\n").replace("\r", " ").replace("\0", "")
    lines, present = [], {"mime-version"}
    for field in _FIELD.finditer(original.lstrip().partition("\n\n")[0]):
        name = field[1].lower()
        if name != "mime-version" and not name.startswith("content-"):
            lines.append(field[0])
            present.add(name)

    def add(name: str, value: str) -> None:
        if value and name.lower() not in present:
            lines.append(f"{name}: {value}")
            present.add(name.lower())

    if "date" not in present and (date := item.time(SENT, DELIVERED, CREATED, MODIFIED)):
        add("Date", format_datetime(date))
    if "from" not in present:
        author, sender = people.author(item), people.sender(item)
        add("From", _addresses([author]))
        if sender.address and sender.address.lower() != author.address.lower():
            add("Sender", _addresses([sender]))
        add("Reply-To", _addresses(people.people_in(item.data(_REPLY_TO), item)))
    if "to" not in present or item.text(_RECIPIENTS["Bcc"][1]):
        rows = [people.recipient(row) for row in item.recipients()]
        for name, (kind, shown) in _RECIPIENTS.items():
            listed = [person for each, person in rows if each == kind]
            names = (each.strip() for each in item.text(shown).split(";"))
            add(name, _addresses(listed or (Person(n, people.smtp_address(n)) for n in names)))
    if "subject" not in present:
        add("Subject", words(item.subject))
    for name, key in ("Message-ID", MESSAGE_ID), ("In-Reply-To", 0x1042), ("References", 0x1039):
        add(name, "\n ".join(f"<{id}>" for id in _ID.findall(item.text(key)) if id != ","))
    if item.value(_IMPORTANCE):
        add("Importance", {0: "low", 2: "high"}.get(item.number(_IMPORTANCE), ""))
    add("Sensitivity", _SENSITIVITIES.get(item.number(_SENSITIVITY), ""))
    text = "\n".join([*lines, ""]).replace("\n", "\r\n")
    return text.encode(), "message-id" in present


def words(text: str) -> str:
    text = _CONTROLS.sub(" ", text).strip()
    if _is_plain(text):
        return text
    pieces = (text[start : start + 11].encode() for start in range(0, len(text), 11))
    return "\n ".join(f"=?utf-8?b?{b64encode(piece).decode()}?=" for piece in pieces)


def parameter(name: str, value: str) -> str:
    value = _CONTROLS.sub(" ", value)
    if _is_plain(value) and '"' not in value and "\\" not in value:
        return f';\r\n {name}="{value}"'
    pieces = [quote(value[start : start + 60], safe="") for start in range(0, len(value), 60)]
    pieces[0] = "utf-8''" + pieces[0]
    return "".join(f";\r\n {name}*{number}*={piece}" for number, piece in enumerate(pieces))


def _is_plain(text: str) -> bool:
    return text.isascii() and "=?" not in text and len(text) < 400


def _addresses(persons: Iterable[Person]) -> str:
    return ",\n ".join(_address(person) for person in persons if any(person))


def _address(person: Person) -> str:
    if person.address and person.name.strip("'") in ("", person.address):
        return person.address
    name = words(person.name)
    if not name.startswith("=?"):
        name = '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return f"{name} <{person.address}>" if person.address else name
