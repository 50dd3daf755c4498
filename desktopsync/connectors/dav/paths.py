"""Ids, which are paths in one spelling: servers differ in what they escape, even between calls."""

import re
from urllib.parse import quote, unquote_to_bytes

_PLAIN = re.compile(r"[A-Za-z0-9_.~@/-]*")
_ORIGIN = re.compile(r"\Ahttps?://[^/]*", re.IGNORECASE)


def quoted(name: str | bytes) -> str:
    return quote(name, safe="@")


def path_of(href: str) -> str:
    if _PLAIN.fullmatch(href):
        return href
    parts = _ORIGIN.sub("", href).split("/")
    return "/".join(quoted(unquote_to_bytes(part)) for part in parts)


def collection_id(url: str) -> str:
    """Without the host, since iCloud moves accounts from one to another."""
    return path_of(url).rstrip("/") + "/"


def item_id(href: str) -> str:
    """Empty for a collection, and for a name that would lead out of one."""
    name = path_of(href).rpartition("/")[2]
    return "" if name in (".", "..") else name
