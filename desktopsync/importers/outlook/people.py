"""Senders and recipients. Inside Exchange, their address is a directory's name and no SMTP one."""

import re
from typing import NamedTuple

from desktopsync.importers.outlook.properties import COMMON, DISPLAY_NAME, Item, Key, Properties

TO, CC, BCC = 1, 2, 3
_ACCOUNT, _ACCOUNT_STAMP = (COMMON, 0x8580), (COMMON, 0x8581)
_ADDRESS = re.compile(r"(?:smtp:)?'?([^\x00-\x20\x7f-\xa0<>(),;:\"\\@]+@[\w.\[\]-]+)'?", re.I)
_ONE_OFF = bytes.fromhex("812b1fa4bea310199d6e00dd010f5402")


class Person(NamedTuple):
    name: str
    address: str
    """Empty if the item has none."""


def person(properties: Properties, name: Key, *addresses: Key) -> Person:
    shown = properties.text(name)
    for key in (*addresses, name):
        if address := smtp_address(properties.text(key)):
            return Person(shown, address)
    return Person(shown or properties.text(*addresses), "")


def smtp_address(text: str) -> str:
    return found[1] if len(text) < 500 and (found := _ADDRESS.fullmatch(text.strip())) else ""


def sender(item: Item) -> Person:
    """Who sent it, perhaps for someone else."""
    found = person(item, 0x0C1A, 0x5D01, 0x0C1F, 0x5D0A)
    if not found.address and (own := item.text(0x0C1F).lower()):
        # One's own mail names the account that sent it, mostly by its address.
        accounts = item.text(_ACCOUNT_STAMP).lower().split("\x01")
        return Person(found.name, smtp_address(item.text(_ACCOUNT)) if own in accounts else "")
    return found


def author(item: Item) -> Person:
    named, actual = person(item, 0x0042, 0x5D02, 0x0065, 0x5D0B), sender(item)
    return actual if not named.address and named.name in ("", actual.name) else named


def recipient(row: Properties) -> tuple[int, Person]:
    return row.number(0x0C15) & 3, person(row, DISPLAY_NAME, 0x39FE, 0x3003, 0x403E)


def people_in(entry_ids: bytes, item: Properties) -> list[Person]:
    """Those whose entry ids spell out a name and an address ([MS-OXCDATA] 2.2.5.1)."""
    people = []
    for entry in entry_ids.split(_ONE_OFF)[1:]:
        if int.from_bytes(entry[2:4], "little") & 0x8000:
            fields = entry[4:].decode("utf-16-le", "replace").split("\0")
        else:
            fields = [item.narrow(field) for field in entry[4:].split(b"\0")[:3]]
        name, _, address, *_ = *fields, "", ""
        people.append(Person(name, smtp_address(address)))
    return people
