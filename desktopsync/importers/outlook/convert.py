"""An item as a message, an event or a contact, by its class. This runs in a worker."""

from collections.abc import Callable

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg, sentences
from desktopsync.core.registry import Content
from desktopsync.formats.mail import saved_mail
from desktopsync.importers.outlook import mail, mime
from desktopsync.importers.outlook.headers import DELIVERED, SENT
from desktopsync.importers.outlook.losses import Losses, TooLarge, is_full
from desktopsync.importers.outlook.properties import (
    APPOINTMENTS,
    CATEGORIES,
    CONTACTS,
    CREATED,
    Item,
)
from desktopsync.importers.outlook.results import LARGE, Converted

_BOOKKEEPING = "ipm.microsoft", "ipm.configuration", "ipm.rule", "ipm.extendedrule", "ipc"


def convert(
    load: Callable[[], Item], wanted: Content | None, overflow: bytes = b"", in_trash: bool = False
) -> Converted:
    """What is too damaged to show its class counts as mail."""
    result = Converted(Content.MAIL)
    try:
        item = load()
        if item.is_a(*APPOINTMENTS):
            result.content = Content.EVENTS
        elif item.is_a(*CONTACTS):
            result.content = Content.CONTACTS
        if result.content is wanted:
            result.title = item.subject
            if item.is_a(*_BOOKKEEPING):
                result.skipped_as = saved_mail.BOOKKEEPING
            elif in_trash and wanted is not Content.MAIL:
                result.skipped_as = saved_mail.DELETED_THERE
            else:
                _fill(result, item, overflow)
    except TooLarge:
        result.skipped_as, result.detail = saved_mail.TOO_LARGE, saved_mail.too_large("").detail
    except ItemRejected as error:
        result.skipped_as, result.detail = saved_mail.UNREADABLE, error.message
    except Exception as error:  # damage shows as any kind of error
        if is_full(error):
            raise
        result.skipped_as, result.detail = saved_mail.UNREADABLE, msg("It is damaged.")
    return result


def _fill(result: Converted, item: Item, overflow: bytes) -> None:
    losses = Losses()
    if result.content is Content.MAIL:
        time = item.time(DELIVERED, SENT, CREATED)
        result.arrived_at = time.timestamp() if time else None
        result.flags, result.labels = mail.flags_of(item), frozenset(item.texts(CATEGORIES))
        message = mail.message_of(item, losses)
        size = sum(len(piece) if isinstance(piece, bytes) else piece.size for piece in message)
        chunks = mime.chunks(message)
        if overflow and size > LARGE:
            result.data, result.overflows = next(chunks), True
            with open(overflow, "wb") as file:
                file.writelines(chunks)
        else:
            result.data = b"".join(chunks)
    else:
        result.data = mail.record_of(item, losses)
        result.title = item.text(0x3001) or result.title
    if item.is_damaged():
        losses.sentences.insert(0, msg("Part of it is damaged, and is kept as it was found."))
    if losses.sentences:
        result.detail = sentences(*losses.sentences[:10])
