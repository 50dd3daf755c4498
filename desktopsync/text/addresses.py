"""Mail addresses as people type and paste them."""

import re
import unicodedata

_IN_BRACKETS = re.compile(r"[^<>]*<([^<>]*)>")
_ADDRESS = re.compile(r"[^\s@<>,;]+@[\w-]+(\.[\w-]+)+")


def as_meant(typed: str) -> str | None:
    """None if it is not one address. A Chinese keyboard gives full-width signs."""
    text = unicodedata.normalize("NFKC", typed).replace("\N{IDEOGRAPHIC FULL STOP}", ".")
    text = "".join(each for each in text if unicodedata.category(each) != "Cf").strip(" \t\r\n.,;")
    if named := _IN_BRACKETS.fullmatch(text):
        text = named[1].strip()
    text = text.removeprefix("mailto:")
    return text if _ADDRESS.fullmatch(text) else None
