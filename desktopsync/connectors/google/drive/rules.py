"""The changes that Drive cannot take, as far as that is plain without asking it."""

from desktopsync.connectors.google.drive.changes import BACKUPS, NOWHERE, OWN, SHARED
from desktopsync.connectors.google.drive.forms import facts_of
from desktopsync.core.change import Change, Create, Discard, Relocate, Update
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, File

ASK_FOR_ACCESS = msg("Ask the owner for access as an editor, or keep a copy in My Drive.")
_LARGEST_FILE = 5 * 2**40


def check(collection: Collection, change: Change) -> None:
    match change:
        case Create(file=File() as file, body=body):
            _check_place(collection, file)
            if body and body.size > _LARGEST_FILE:
                raise ItemRejected(msg("Drive takes no file above 5 TB."), remedy=msg("Split it."))
        case Update(entry=entry):
            _check_edit(entry)
        case Relocate(entry=Entry(file=File() as old) as entry, file=File() as new):
            _check_right(collection, entry, "rename" if new.title != old.title else "")
            if (change.to.id, new.parent) != (collection.id, old.parent):
                _check_place(change.to, new)
        case Discard(entry=entry):
            _check_right(collection, entry, "delete")
        case _:
            raise ItemRejected(msg("Drive holds only files and folders."))


def _check_place(collection: Collection, file: File) -> None:
    if collection.id == OWN.id and file.parent in (None, SHARED, BACKUPS, NOWHERE):
        raise ItemRejected(
            msg("Drive has no such place: this folder only gathers what lies elsewhere."),
            remedy=msg("Move it into My Drive, a shared drive or a shared folder."),
        )


def _check_edit(entry: Entry) -> None:
    facts = facts_of(entry)
    if facts.export:
        raise ItemRejected(
            msg("This is an export of a Google document, and is never sent over its original."),
            remedy=msg(
                "Make the edit in a browser, or copy the file: a copy is uploaded as it is."
            ),
        )
    if facts.pointer:
        raise ItemRejected(
            msg("This file only points to an item in Drive, so an edit of it is not sent."),
            remedy=msg("Open it, and make the change in a browser."),
        )
    if "edit" in facts.may_not:
        raise ItemRejected(
            msg("This account may not edit the file in Drive."), remedy=ASK_FOR_ACCESS
        )


def _check_right(collection: Collection, entry: Entry, right: str) -> None:
    if collection.id == OWN.id and entry.file and entry.file.parent is None:
        raise ItemRejected(
            msg(
                "{title} is part of Drive itself, and cannot be renamed, moved or deleted.",
                title=entry.file.title,
            ),
            remedy=msg("Put the folder back."),
        )
    if right in facts_of(entry).may_not:
        raise ItemRejected(
            msg("This account may not rename it in Drive.")
            if right == "rename"
            else msg("This account may not delete it in Drive."),
            remedy=msg("Ask its owner to, or put it back."),
        )
