"""Drive's two small languages: searches in `q`, and masks in `fields`."""

import re
from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from desktopsync.demo.google.drive_store import ROOT, DriveStore, Item
from desktopsync.demo.google.errors import invalid

Mask = dict[str, "Mask"]
"""An empty one takes everything."""

_WORD = re.compile(r"'(?:[^'\\]|\\.)*'|!=|\w+|\S")


class Search(Struct, frozen=True):
    matches: Callable[[Item], bool]
    parents: list[str] | None = None
    """If given, nothing outside these folders matches."""


def parse_search(text: str, store: DriveStore) -> Search:
    words = deque(_WORD.findall(text))
    fields: dict[str, Callable[[Item], str]] = {
        "name": lambda item: item.name,
        "mimeType": lambda item: item.mime_type,
        "trashed": lambda item: str(store.is_trashed(item.id)).lower(),
        "sharedWithMe": lambda item: str(item.shared_with_me).lower(),
    }

    def series(joint: str, part: Callable[[], Search]) -> list[Search]:
        parts = [part()]
        while words and words[0] == joint:
            words.popleft()
            parts.append(part())
        return parts

    def either() -> Search:
        parts = series("or", both)
        narrow = all(part.parents for part in parts)
        parents = [id for part in parts for id in part.parents or ()] if narrow else None
        return Search(lambda item: any(part.matches(item) for part in parts), parents)

    def both() -> Search:
        parts = series("and", term)
        parents = next((part.parents for part in parts if part.parents), None)
        return Search(lambda item: all(part.matches(item) for part in parts), parents)

    def term() -> Search:
        if (left := words.popleft()) == "(":
            inner = either()
            if words.popleft() != ")":
                raise LookupError
            return inner
        operator, right = words.popleft(), words.popleft()
        if (left, operator, right) == ("appProperties", "has", "{"):
            match [words.popleft() for _ in range(8)]:
                case ["key", "=", key, "and", "value", "=", text, "}"]:
                    pair = _unquoted(key), _unquoted(text)
                    return Search(lambda item: pair in item.app_properties.items())
        if (operator, right) == ("in", "parents"):
            parent = ROOT if left == "'root'" else _unquoted(left)
            return Search(lambda item: item.parent == parent, [parent])
        read, equal, value = fields[left], {"=": True, "!=": False}[operator], _unquoted(right)
        return Search(lambda item: (read(item) == value) == equal)

    try:
        search = either() if words else Search(lambda item: True)
    except LookupError:
        raise invalid("Invalid Value") from None
    if words:
        raise invalid("Invalid Value")
    return search


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word.startswith("'") else word


def parse_mask(text: str) -> Mask:
    open_masks: list[Mask] = [{}]
    last = open_masks[0]
    for word in re.findall(r"[\w/*]+|[()]", text):
        if word == "(":
            open_masks.append(last)
        elif word == ")":
            open_masks[1:] = open_masks[1:-1]
        else:
            last = open_masks[-1]
            for name in word.split("/"):
                last = last.setdefault(name, {})
    return open_masks[0]


def check_mask(mask: Mask, schema: dict[str, Any], schemas: dict[str, Any]) -> None:
    """Refuses a field that the discovery document does not have, as Google does."""
    schema = schema.get("items", schema)
    known = schemas.get(schema.get("$ref", ""), schema).get("properties", {})
    for name in mask.keys() - {"*"}:
        if name not in known:
            raise invalid(f"Invalid field selection {name}")
        check_mask(mask[name], known[name], schemas)


def masked(value: Any, mask: Mask) -> Any:
    """Also leaves out the fields that are None."""
    if isinstance(value, list):
        return [masked(element, mask) for element in value]
    if not isinstance(value, dict):
        return value
    names = value if not mask or "*" in mask else mask
    return {n: masked(value[n], mask.get(n, {})) for n in names if value.get(n) is not None}
