"""Hands a synced file to the desktop. These calls may be slow: keep them off the GUI thread."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from PySide6.QtCore import QMimeDatabase

from desktopsync.core.errors import BadInput, SyncError
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.locating import locate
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
    path = locate(Path(file))
    try:
        if not mail:  # an edit of the sync's own checkout would be published without a commit
            return Path(shutil.copy(path, new_folder())) if ".git" in path.parts else path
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


def new_folder() -> str:
    """For an attachment that is to be opened under its own name."""
    try:
        return tempfile.mkdtemp(dir=scratch().name)
    except OSError as error:
        raise disk_error(error, tempfile.gettempdir()) from error


def check_opened(path: Path, accepted: bool) -> None:
    """Linux accepts any file, and then does nothing if it has no program for it."""
    if not accepted or (sys.platform == "linux" and not _has_program(path)):
        raise SyncError(
            tr("No program on this computer is set up to open “{name}”.", name=path.name),
            remedy=tr("Install one, or choose one for this type of file in your file manager."),
        )


def reveal(file: str) -> Path | None:
    """Select the file in the file manager. If none will, gives the folder to open instead."""
    path = locate(Path(file))
    if sys.platform == "darwin":
        subprocess.run(["open", "-R", path], check=False)
    elif sys.platform == "win32":
        subprocess.run(f'explorer /select,"{path}"', check=False)  # no path there holds a quote
    elif not _show_item(path):
        return path.parent
    return None


def save_as(file: str, to: str, copies: Iterable[str]) -> None:
    """Never into one of the `copies`, where it would damage an item or be sent as an edit.

    A file that is there already stays until the new one is whole.
    """
    target = Path(to).resolve()
    if any(target.is_relative_to(Path(copy).resolve()) for copy in copies):
        raise BadInput(
            tr("That folder is part of an account's copy."),
            remedy=tr("Choose another folder."),
        )
    try:
        with tempfile.TemporaryDirectory(prefix=".desktopsync-", dir=target.parent) as folder:
            with locate(Path(file)).open("rb") as old, Path(folder, "new").open("wb") as new:
                shutil.copyfileobj(old, new)
                new.flush()
                os.fsync(new.fileno())
            os.replace(new.name, target)
    except OSError as error:
        raise disk_error(error, target) from error


def _has_program(path: Path) -> bool:
    kind = QMimeDatabase().mimeTypeForFile(str(path))
    for name in kind.name(), *kind.aliases(), *kind.allAncestors():
        try:
            query = ["xdg-mime", "query", "default", name]
            if subprocess.run(query, capture_output=True, timeout=5, check=False).stdout.strip():
                return True
        except (OSError, subprocess.TimeoutExpired):  # there is no telling
            return True
    return False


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


@cache
def scratch() -> tempfile.TemporaryDirectory[str]:
    """Only its owner can enter it, and it goes when the app ends."""
    return tempfile.TemporaryDirectory(prefix="desktopsync-", ignore_cleanup_errors=True)
