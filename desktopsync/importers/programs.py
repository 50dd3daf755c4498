"""Finds where Thunderbird, Apple Mail and Outlook keep their mail on this computer."""

import configparser
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from desktopsync.core.messages import msg
from desktopsync.core.old_mail import OldMail
from desktopsync.core.status import Fault

_THUNDERBIRD = (
    ".thunderbird",
    ".mozilla-thunderbird",
    ".icedove",
    ".config/thunderbird",
    "snap/thunderbird/common/.thunderbird",
    ".var/app/*[Tt]hunderbird*/.thunderbird",
    "Library/Thunderbird",
)
_OUTLOOK = "Documents/*Outlook*", "OneDrive*/*/*Outlook*"
"""The folder's name is translated: Outlook Files, Outlook-Dateien, Fichiers Outlook."""


def old_mail() -> list[OldMail]:
    """What Thunderbird, Apple Mail and Outlook keep for this user."""
    return find(Path.home(), os.environ, sys.platform)


def find(home: Path, environ: Mapping[str, str], platform: str) -> list[OldMail]:
    roots = [root for pattern in _THUNDERBIRD for root in _glob(home, pattern)]
    outlook: list[Path] = []
    if platform == "win32":  # on macOS, a look into Documents would ask for permission
        roots.append(Path(environ.get("APPDATA") or home / "AppData/Roaming", "Thunderbird"))
        local = Path(environ.get("LOCALAPPDATA") or home / "AppData/Local", "Microsoft/Outlook")
        outlook = [*(folder for pattern in _OUTLOOK for folder in _glob(home, pattern)), local]
    found = [
        *(profile for root in roots for profile in _thunderbird(root)),
        *_apple_mail(home / "Library/Mail"),
        *(
            OldMail("Outlook", file.name, str(file))
            for folder in outlook
            for file in _glob(folder, "*.[PpOo][Ss][Tt]")
        ),
    ]
    distinct: dict[str, OldMail] = {}
    for each in found:  # one of Thunderbird's folders is often a link to another
        distinct.setdefault(os.path.realpath(each.path), each)
    return list(distinct.values())


def _thunderbird(root: Path) -> Iterator[OldMail]:
    """Beside the profile in use there is usually one that has never held mail."""
    profiles = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(OSError, configparser.Error):  # what was read before a bad line is kept
        profiles.read_string((root / "profiles.ini").read_text("utf-8-sig", "replace"))
    for section in profiles.values():
        if section.name.lower().startswith("profile") and (path := section.get("Path")):
            folder = root / path  # a whole path replaces the root
            if any(os.path.isdir(folder / store) for store in ("Mail", "ImapMail")):
                yield OldMail("Thunderbird", section.get("Name") or folder.name, str(folder))


def _apple_mail(root: Path) -> Iterator[OldMail]:
    """An upgrade of macOS may leave the older V folders behind, with the same mail."""
    try:
        versions = [name for name in os.listdir(root) if re.fullmatch("V[0-9]+", name)]
    except PermissionError:
        remedy = msg(
            "In System Settings, open Privacy & Security, then Full Disk Access, and switch "
            "DesktopSync on. Then quit DesktopSync and start it again."
        )
        denied = Fault("BadInput", msg("macOS does not let DesktopSync read Apple Mail."), remedy)
        yield OldMail("Apple Mail", "", str(root), denied)
    except OSError:
        return
    else:
        if versions:
            yield OldMail("Apple Mail", "", str(root / max(versions, key=lambda v: int(v[1:]))))


def _glob(folder: Path, pattern: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern))
    except OSError:
        return []
