"""A Google Takeout's numbered parts, and its folders, whose names are in the account's language."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from desktopsync.core.messages import msg
from desktopsync.formats.mail.saved_mail import Skip
from desktopsync.importers import archives
from desktopsync.importers.entries import Entry
from desktopsync.importers.steps import MISSING_PART

_TOP = re.compile(r"Takeout(?:[ -]\(?\d+\)?)?")
_INDEX = "archive_browser.html"
_DRIVE = {
    *("drive", "google drive", "disk", "dysk", "диск", "云端硬盘", "雲端硬碟", "ドライブ"),
    *("드라이브", "ไดรฟ์", "ड्राइव"),
}
_DRIVE_IN_INDEX = re.compile(r'data-english-name="DRIVE"\s+data-folder-name="([^"]{1,100})"')
_LONGEST_INDEX = 20_000_000
_READ = re.compile(r".*\.(?:mbox|ics|vcf|eml|emlx|pst)(?:\.gz)?|takeout-.*", re.I | re.S)
_PART = re.compile(r"(takeout-.*?)-(\d{3})(?: ?\(\d+\))?(\.zip|\.tgz|\.tar\.gz)", re.I)
_UNPACKED_PART = re.compile(r".*-(\d{3})(?:\.\w+)?")


def is_takeout(folder: Entry | None) -> bool:
    if not folder or not (_TOP.fullmatch(folder.name) or folder.find(_INDEX)):
        return False
    return not any(_TOP.fullmatch(name) for name in folder.children)


def is_index(entry: Entry) -> bool:
    return entry.name.endswith(".html") and not entry.is_folder


def _drive_names(takeout: Entry) -> set[str]:
    names = set(_DRIVE)
    for index in filter(is_index, takeout.children.values()):
        with suppress(*archives.DAMAGE), index.open() as file:
            text = file.read(_LONGEST_INDEX).decode(errors="replace")
            names.update(html.unescape(name).lower() for name in _DRIVE_IN_INDEX.findall(text))
    return names


def is_drive(product: Entry) -> bool:
    """Any file may be in it, so this one product cannot be told by its content."""
    name = product.name.lower().replace("\xa0", " ")
    takeout = product.parent
    return bool(takeout and {name, name.removeprefix("google ")} & takeout.fact(_drive_names))


def is_read(entry: Entry) -> bool:
    """Whether a file of any other product may hold mail, events or contacts."""
    return bool(_READ.fullmatch(entry.name))


def missing(folder: Entry, given: Entry | None = None) -> Iterator[Skip]:
    """The gaps in the parts' numbers, and the parts that lie beside the `given` one.

    Nothing shows that the last part is missing.
    """
    series: dict[tuple[str, str], dict[int, Entry]] = defaultdict(dict)
    unpacked = set()
    for name, entry in folder.children.items():
        if part := _PART.fullmatch(name):
            series[part[1], part[3]][int(part[2])] = entry
        elif part := _UNPACKED_PART.fullmatch(name):  # a file too large for a part is sent as it is
            unpacked.add(int(part[1]))
    for (start, ending), parts in series.items():
        if given and given.name not in [part.name for part in parts.values()]:
            continue
        for number in range(1, max(parts) + 1):
            if number not in parts.keys() | unpacked:
                why = msg("Download this part from Google Takeout, and import it too.")
                yield Skip(MISSING_PART, f"{folder.where}/{start}-{number:03}{ending}", why)
            elif given and number in parts and parts[number].name != given.name:
                why = msg("Import this part too, or the folder that holds all the parts.")
                yield Skip(MISSING_PART, parts[number].where, why)


def parts_among(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(path for path in paths if _PART.fullmatch(os.path.basename(path)))


def is_covered(found: object, origin: str, parts: Sequence[str]) -> bool:
    """Whether it is a missing part that is one of `parts`, or that the first of them reports."""
    if not (isinstance(found, Skip) and found.label == MISSING_PART):
        return False
    series = found.where.rpartition("-")[0]
    first = next((part for part in parts if part.rpartition("-")[0] == series), origin)
    return found.where in parts or first != origin


def is_part(entry: Entry) -> bool:
    return bool(_PART.fullmatch(entry.name))
