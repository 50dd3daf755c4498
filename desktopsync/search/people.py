"""The addresses in a line of names and addresses."""

import re

_ADDRESS = re.compile(
    r"(?<![^\s<>,;:\"“”„\uff02()])[^\s<>,;:\"“”„\uff02()@]+@[^\s<>,;:\"“”„\uff02()]+"
)
_QUOTES = re.compile('["“”„\uff02]')


def addresses(line: str) -> list[str]:
    return _ADDRESS.findall(line.lower())


def sender_key(sender: str) -> str:
    """Sorts by the name that a list shows."""
    return _QUOTES.sub("", sender).lower().lstrip("' ")


def address_of(sender: str) -> str:
    """The last one, since a name may look like an address too. With none, the name stands in."""
    key = sender_key(sender)
    return found[-1] if (found := addresses(key)) else key
