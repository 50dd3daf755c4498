"""A message that has a file to itself."""

import re

from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.saved_mail import SavedMessage, Skip
from desktopsync.importers.entries import Entry
from desktopsync.importers.takeout import names_in

_FIELD = re.compile(saved_mail.FIELD)


def read(entry: Entry, folder: tuple[str, ...]) -> SavedMessage | Skip:
    if entry.size > saved_mail.LARGEST_MESSAGE:
        return saved_mail.too_large(entry.where)
    return message(entry.read(), entry.where, folder)


def message(content: bytes, where: str, folder: tuple[str, ...]) -> SavedMessage | Skip:
    """With what its own header says of it. The caller adds what the saving program kept apart."""
    if skip := saved_mail.too_long(content, where):
        return skip
    content, fields = saved_mail.restored(content, saved_mail.BY_SYNCERS)
    if not (_FIELD.match(content) or content.startswith((b"From ", b">From "))):
        return Skip(saved_mail.NOT_MAIL if content.strip() else saved_mail.EMPTY, where)
    labels = frozenset(names_in(fields.get("x-keywords", "")))
    # Nothing would show that the file was cut short.
    return SavedMessage(where, content, folder, frozenset(), labels, None, doubtful=True)
