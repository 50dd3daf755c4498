"""Names for exported files, which people read and which every disk takes."""

import os
import re

from desktopsync.mirror.names import file_name
from desktopsync.text.hits import local_time

_LONGEST_TITLE = 80  # Windows allows 260 characters for the whole path
_LONGEST_EXTENSION = 10
# With the marks that reorder text, which can make "fdp.exe" look like "exe.pdf".
_UNWANTED = re.compile(
    r'[<>:"/\\|?*\s\x00-\x1f\x7f-\x9f\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+'
)


def dated_name(title: str, date: float, extension: str) -> str:
    return _name(f"{local_time(date).date().isoformat()} {title}", extension)


def own_name(name: str) -> str:
    """For a name that a sender chose. Some programs send the whole path."""
    start, extension = os.path.splitext(_tidy(re.split(r"[/\\]", name)[-1]) or "attachment")
    if len(extension) > _LONGEST_EXTENSION:
        start, extension = start + extension, ""
    return _name(start, extension)


def with_date(name: str, date: float) -> str:
    start, extension = os.path.splitext(name)
    return f"{start} {local_time(date).date().isoformat()}{extension}"


def numbered(name: str, number: int) -> str:
    start, extension = os.path.splitext(name)
    return name if number == 1 else f"{start} ({number}){extension}"


def _name(title: str, extension: str) -> str:
    return file_name(_tidy(_tidy(title)[:_LONGEST_TITLE]) + extension, folder=False)


def _tidy(text: str) -> str:
    return _UNWANTED.sub(" ", text).strip(" .")
