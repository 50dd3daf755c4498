"""The files below a folder that are worth reading, each with the folder that the person knows."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from desktopsync.core.messages import msg
from desktopsync.formats.mail.saved_mail import BOOKKEEPING, NOT_MAIL, Skip
from desktopsync.importers import apple, gmvault, imap_backup, maildirs, takeout_parts, thunderbird
from desktopsync.importers.entries import Entry, OnDisk
from desktopsync.importers.steps import OTHER_PRODUCT
from desktopsync.mirror.names import as_text

Names = tuple[str, ...]
_LITTER = "__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini"
_PROGRAMS = maildirs, apple, thunderbird, gmvault, imap_backup
_MBOX_ENDING = re.compile(r"(?<=.)\.(?:mbox|mbx|mbs)\Z", re.I)
_ARCHIVE_ENDING = re.compile(r"\.(?:zip|tgz|tar|tar\.gz)\Z", re.I)


class Listed(Struct, frozen=True, gc=False):
    entry: Entry
    folder: Names = ()
    skip: Skip | None = None
    """If it is not read, and is counted as this."""
    in_drive: bool = False


def listed(top: Entry, besides: Path | None) -> Iterator[Listed]:
    """Of the path that was given, leaving out the directory `besides`."""
    above = [top, *top.above()]
    if not top.is_folder:
        yield Listed(top, _given_names(above[1:], False))
        if top.parent and takeout_parts.is_part(top):
            yield from _remarks(takeout_parts.missing(top.parent, top))
    elif takeout_parts.is_takeout(top.parent) and takeout_parts.is_drive(top):
        yield from _drive(top, ())
    else:
        yield from _below(top, _given_names(above, True), besides)


def unpacked(top: Entry, archive: Listed) -> Iterator[Listed]:
    """Of an archive's top folder."""
    if top.find("[Content_Types].xml") or top.find("mimetype"):  # a document
        yield Listed(top, skip=Skip(NOT_MAIL, top.where))
        return
    inner = [one for one in top.children.values() if not _is_litter(one)]
    # Packing a folder puts its name on the archive, and again inside.
    if [one.name for one in inner if one.is_folder] == [
        _ARCHIVE_ENDING.sub("", archive.entry.name)
    ]:
        only = inner[0]
        if len(inner) == 1 and not any(name.lower().endswith(".eml") for name in only.children):
            yield from _below(only, archive.folder + _given_names([only], True), None)
            return
    yield from _below(top, archive.folder, None)


def own_folder(entry: Entry, folder: Names) -> Names:
    """Of a file that is a mail folder."""
    if entry.name == "mbox" and folder and apple.mailbox_name(entry.parent):
        return folder
    return *folder, _MBOX_ENDING.sub("", as_text(entry.name))


def _given_names(folders: list[Entry], is_given: bool) -> Names:
    """The given folder's name is left out, unless it is a mailbox or a part of one."""
    for folder in folders:
        if name := apple.mailbox_name(folder):
            return (as_text(name),)
        if is_given and maildirs.is_part(folder):
            return _names(folder, ())
        if not apple.is_packaging(folder):
            break
    return ()


def _is_litter(entry: Entry) -> bool:
    return entry.name in _LITTER or entry.name.startswith("._")


def _remarks(skips: Iterator[Skip]) -> Iterator[Listed]:
    return (Listed(Entry(None, "", skip.where, False), skip=skip) for skip in skips)


def _below(top: Entry, names: Names, besides: Path | None) -> Iterator[Listed]:
    waiting = [(top, names)]
    while waiting:
        folder, names = waiting.pop()
        if besides and os.path.realpath(folder.where) == str(besides):
            continue
        inner = [one for one in folder.children.values() if _is_wanted(one)]
        if isinstance(folder, OnDisk) and folder.refusal:
            yield Listed(folder)
        elif thunderbird.is_profile(folder):
            if folder.find("prefs.js"):
                why = msg(
                    "Only a profile's mail is read. Export its address books and calendars from"
                    " Thunderbird, and import those files."
                )
                yield Listed(folder, skip=Skip(BOOKKEEPING, folder.where, why))
                inner = [one for one in inner if one.name in thunderbird.STORES]
            if folder is not top:
                names = _profile_names(folder)
        elif takeout_parts.is_takeout(folder):
            products = [one for one in inner if one.is_folder]
            for product in products:
                is_drive = takeout_parts.is_drive(product)
                yield from _drive(product, ()) if is_drive else _product(product)
            inner = [one for one in inner if not (one.is_folder or takeout_parts.is_index(one))]
        if isinstance(folder, OnDisk) and any(map(takeout_parts.is_part, inner)):
            yield from _remarks(takeout_parts.missing(folder))
        for one in inner:
            if not one.is_folder:
                yield Listed(one, names)
            elif apple.is_store(one) and apple.is_outdated(one):
                why = msg("Apple Mail has moved on to a folder with a higher number.")
                yield Listed(one, skip=Skip(BOOKKEEPING, one.where, why))
            else:
                waiting.append((one, _names(one, names)))


def _is_wanted(entry: Entry) -> bool:
    if _is_litter(entry) or (entry.name[0] == "." and not entry.is_folder):
        return False
    if entry.name == "tmp" and maildirs.is_part(entry):
        return False
    return not any(program.is_bookkeeping(entry) for program in _PROGRAMS)


def _profile_names(profile: Entry) -> Names:
    others = profile.parent.children.values() if profile.parent else ()
    if sum(one.is_folder and thunderbird.is_profile(one) for one in others) > 1:
        return (as_text(profile.name).rpartition(".")[2],)
    return ()


def _names(folder: Entry, names: Names) -> Names:
    """Of a folder, from the `names` of the one that it is in."""
    name, parent = as_text(folder.name), folder.parent
    assert parent
    if maildirs.is_part(folder):
        own = as_text(parent.name).lstrip(".")
        if own.lower() in ("maildir", "") or (own.lower() == "mail" and not names):
            return *names, "INBOX"
        return names or (own,)
    if name.lower().lstrip(".") == "maildir" and maildirs.is_maildir(folder):
        return names
    if apple.is_store(folder):
        return ()
    if apple.is_store(parent):
        return *names, *map(as_text, apple.account_names(folder))
    if mailbox := apple.mailbox_name(folder):
        return *names, as_text(mailbox)
    if apple.is_packaging(folder):
        return names
    if name in thunderbird.STORES and thunderbird.is_profile(parent):
        return names
    if (
        parent.name in thunderbird.STORES
        and parent.parent
        and thunderbird.is_profile(parent.parent)
    ):
        return *names, as_text(thunderbird.account_name(folder))
    more = name.split(".") if name[0] == "." else [name.removesuffix(".sbd")]  # Maildir++
    return *names, *filter(None, more)


def _files(top: Entry, names: Names) -> Iterator[tuple[Entry, Names]]:
    """And the folders that cannot be listed."""
    waiting = [(top, names)]
    while waiting:
        folder, names = waiting.pop()
        for one in folder.children.values():
            if _is_litter(one):
                continue
            if one.is_folder:
                waiting.append((one, (*names, as_text(one.name))))
            else:
                yield one, names
        if isinstance(folder, OnDisk) and folder.refusal:
            yield folder, names


def _drive(top: Entry, names: Names) -> Iterator[Listed]:
    return (Listed(file, folder, in_drive=True) for file, folder in _files(top, names))


def _product(top: Entry) -> Iterator[Listed]:
    others = 0
    for file, names in _files(top, ()):
        if file.is_folder or takeout_parts.is_read(file):
            yield Listed(file, names)
        else:
            others += 1
    if others:
        why = msg("Files that are no mail, events or contacts: {number:,}.", number=others)
        yield Listed(top, skip=Skip(OTHER_PRODUCT, top.where, why))
