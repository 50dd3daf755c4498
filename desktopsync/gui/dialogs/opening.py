"""Hands a synced file to the desktop. These calls may be slow: keep them off the GUI thread."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from desktopsync.core.errors import BadInput, SyncError
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import disk_error
from desktopsync.text.language import tr

# Anyone can share a file, and no list of the types that run code is ever complete.
_DOCUMENTS = """
    csv doc docx eml epub ics json log md numbers odg odp ods odt pages pdf ppt pptx rtf tsv txt vcf
    xls xlsx avif bmp gif heic jpeg jpg png tif tiff webp avi flac m4a mkv mov mp3 mp4 ogg wav webm
    7z gz tar zip
"""


def may_open(file: str, mail: bool = False) -> bool:
    return mail or Path(file).suffix[1:].lower() in _DOCUMENTS.split()


def to_open(file: str, mail: bool = False) -> Path | None:
    """Desktops go by the extension, which a Maildir file lacks, so mail is opened as a copy."""
    if not may_open(file, mail):
        return reveal(file)
    path = _locate(file)
    if not mail:
        return path
    try:
        with (
            path.open("rb") as message,
            tempfile.NamedTemporaryFile(
                prefix="message-", suffix=".eml", dir=scratch().name, delete=False
            ) as copy,
        ):
            shutil.copyfileobj(message, copy)
    except OSError as error:
        raise disk_error(error, path) from error
    return Path(copy.name)


def reveal(file: str) -> Path | None:
    """Select the file in the file manager. If none will, gives the folder to open instead."""
    path = _locate(file)
    if sys.platform == "darwin":
        subprocess.run(["open", "-R", path], check=False)
    elif sys.platform == "win32":
        subprocess.run(f'explorer /select,"{path}"', check=False)  # no path there holds a quote
    elif not _show_item(path):
        return path.parent
    return None


def save_as(file: str, to: str, copies: Iterable[str]) -> None:
    """Never into one of the `copies`, where it would damage an item or be sent as an edit."""
    target = Path(to).resolve()
    if any(target.is_relative_to(Path(copy).resolve()) for copy in copies):
        raise BadInput(
            tr("That folder is part of an account's copy."),
            remedy=tr("Choose another folder, or make this version current instead."),
        )
    try:
        shutil.copyfile(_locate(file), target)
    except OSError as error:
        raise disk_error(error, target) from error


def _show_item(path: Path) -> bool:
    from jeepney import DBusAddress, MessageType, new_method_call
    from jeepney.io.blocking import open_dbus_connection

    name = "org.freedesktop.FileManager1"
    manager = DBusAddress("/org/freedesktop/FileManager1", name, name)
    call = new_method_call(manager, "ShowItems", "ass", ([path.as_uri()], ""))
    try:
        with open_dbus_connection() as bus:
            reply = bus.send_and_get_reply(call, timeout=5)
    except (OSError, KeyError):  # KeyError: the session has no bus
        return False
    return reply.header.message_type is not MessageType.error


def _locate(file: str) -> Path:
    """A message is renamed whenever it is read or starred."""
    path = Path(file)
    try:
        if path.is_file() and not path.is_symlink():
            return path
        if name := maildir.parse(f"{path.parent.name}/{path.name}"):
            for renamed in path.parent.parent.glob(f"*/{name.stem}*"):
                return renamed
    except OSError as error:
        raise disk_error(error, path) from error
    raise SyncError(
        tr("That has been moved or deleted since it was found."),
        remedy=tr(
            "The list catches up after the next sync. If it is on another disk, connect that."
        ),
    )


@cache
def scratch() -> tempfile.TemporaryDirectory[str]:
    """Only its owner can enter it, and it goes when the app ends."""
    return tempfile.TemporaryDirectory(prefix="desktopsync-", ignore_cleanup_errors=True)
