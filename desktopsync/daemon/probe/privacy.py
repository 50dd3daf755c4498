"""An error in our own words alone."""

from collections.abc import Container

from desktopsync.config.languages import translations
from desktopsync.core.errors import SyncError
from desktopsync.core.messages import Message, msg, pieces, with_values
from desktopsync.core.status import Fault

_LEFT_OUT = "…"


def without_private_text(error: SyncError) -> str:
    """The catalogue has every sentence of ours, which tells them from a library's."""
    words = _own_words(error.message, translations("zh_CN"))
    return msg("{words} ({kind})", words=words, kind=Fault.of(error).kind)


def _own_words(text: str, ours: Container[str]) -> str:
    if not isinstance(text, Message):
        return _LEFT_OUT
    parts = pieces(text.template)
    if text.template not in ours and any(literal.strip(" :.,") for literal, *_ in parts):
        return _LEFT_OUT
    # Other numbers may be a user's name, or a folder's.
    figures = {name for _, name, spec, _ in parts if spec == "," or name == "status"}
    values = {
        name: value
        if name in figures and value.replace(",", "").isdecimal()
        else _own_words(value, ours)
        for name, value in text.values.items()
    }
    return with_values(text, values)
