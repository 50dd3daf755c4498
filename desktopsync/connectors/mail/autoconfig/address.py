"""Mail addresses and host names, checked before they go into a URL or a query."""

import re
from typing import Self

import idna
from msgspec import Struct

_HOST = re.compile(r"(?=.{1,253}\Z)[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*")


def host_name(text: str) -> str | None:
    """In lower-case ASCII, so that no letter can pose as another."""
    try:
        name = text.strip().removesuffix(".")
        name = name.lower() if name.isascii() else idna.encode(name, uts46=True).decode()
    except UnicodeError:
        return None
    return name if _HOST.fullmatch(name) else None


def lies_under(host: str, domains: tuple[str, ...]) -> bool:
    return any(f".{host.lower().removesuffix('.')}".endswith(f".{domain}") for domain in domains)


class Address(Struct, frozen=True):
    text: str
    local_part: str
    domain: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        local_part, _, rest = text.strip().rpartition("@")
        domain = host_name(rest)
        return cls(text.strip(), local_part, domain) if local_part and domain else None
