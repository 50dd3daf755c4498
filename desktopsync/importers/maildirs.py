"""The Maildirs of mbsync, offlineimap, lieer and mail servers."""

import os
import re
from contextlib import suppress

from desktopsync.core.messages import msg, term
from desktopsync.core.model import DELETED
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.folder_names import decode_name
from desktopsync.formats.mail.saved_mail import SavedMessage, Skip
from desktopsync.importers.steps import Place, Steps
from desktopsync.importers.takeout import ARCHIVE, names_in
from desktopsync.mirror import maildir
from desktopsync.mirror.arrival import arrival_time
from desktopsync.mirror.names import as_text

_LIEER = re.compile(r"([0-9a-f]{11,16})(?:[:;!]2,[A-Za-z]*)?")
_DOWNLOADED = re.compile(r"([0-9]{1,12})[._].*,U=\d")
_FIELD = re.compile(saved_mail.FIELD)


def files(path: str) -> list[tuple[bytes, str]]:
    """(name, path), in an order that reading a message in a mail program does not change."""
    found = []
    for part in maildir.PARTS[:2]:
        with suppress(FileNotFoundError):
            names = (name for name in os.listdir(f"{path}/{part}") if name[0] != ".")
            found += [(os.fsencode(name), f"{path}/{part}/{name}") for name in names]
    return sorted(found)


def read(path: str, folder: tuple[str, ...]) -> SavedMessage | Skip:
    name = os.path.basename(path)
    if os.path.islink(path) or not os.path.isfile(path):
        gone = not os.path.lexists(path)
        why = msg("Another program has just moved it.") if gone else msg("It is no ordinary file.")
        return Skip(saved_mail.UNREADABLE, path, why)
    try:
        with open(path, "rb") as file:
            if (stat := os.fstat(file.fileno())).st_size > saved_mail.LARGEST_MESSAGE:
                return saved_mail.too_large(path)
            content = file.read()
    except OSError as error:
        return Skip(saved_mail.UNREADABLE, path, msg("{reason}.", reason=term(error.strerror)))
    if skip := saved_mail.too_long(content, path):
        return skip
    content, fields = saved_mail.restored(content, saved_mail.BY_SYNCERS)
    if not (_FIELD.match(content) or content.startswith((b"From ", b">From "))):
        return Skip(saved_mail.NOT_MAIL if content.strip() else saved_mail.EMPTY, path)
    # Unless they are told otherwise, mbsync and offlineimap leave the time of the download.
    arrived_at = arrival_time(name, stat.st_mtime)
    named = _DOWNLOADED.match(name)
    lieer = _LIEER.fullmatch(name)
    return SavedMessage(
        path,
        content,
        (ARCHIVE,) if lieer else folder,
        maildir.flags(name) - {DELETED},  # with it, a mail program would erase the file
        frozenset(names_in(fields.get("x-keywords", ""))),
        None if named and abs(int(named[1]) - arrived_at) < 60 else arrived_at,
        f"{int(lieer[1], 16):x}" if lieer else "",
        doubtful=True,  # nothing would show that the file was cut short
    )


def steps(path: str, folder: tuple[str, ...], after: Place) -> Steps:
    if not folder:
        own = as_text(os.path.basename(path)).lstrip(".")
        folder = ("INBOX" if own.lower() in ("maildir", "mail", "") else own,)
    names = files(path)
    for number, (name, file) in enumerate(names, 1):
        if name > after.name:
            yield Place(after.source, name=name), number / len(names), read(file, folder)


def decoded_folder(folder: tuple[str, ...]) -> tuple[str, ...]:
    """Programs name a directory as the server spells the folder."""
    return tuple(decode_name(name.encode()) if name.isascii() else name for name in folder)
