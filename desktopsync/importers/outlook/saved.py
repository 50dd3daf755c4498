"""A worker's result as what an import stores."""

from collections.abc import Callable
from contextlib import suppress

from desktopsync.core.registry import Content
from desktopsync.formats.mail.saved_mail import INCOMPLETE, UNREADABLE, Remark, SavedMessage, Skip
from desktopsync.formats.saved_items import SavedContact, SavedEvent
from desktopsync.importers.outlook.results import Converted
from desktopsync.importers.steps import Found
from desktopsync.workers import WorkerLost


def lost(error: WorkerLost, classify: Callable[[], Converted]) -> Converted:
    """Its class is asked for alone, so that exactly one task of an import counts it."""
    content = Content.MAIL
    with suppress(WorkerLost):
        content = classify().content
    return Converted(content, skipped_as=UNREADABLE, detail=error.message)


def saved(item: Converted, where: str, folder: tuple[str, ...]) -> Found:
    if item.skipped_as:
        return Skip(item.skipped_as, where, item.detail)
    remark = Remark(INCOMPLETE, item.detail) if item.detail else None
    if item.content is Content.EVENTS:
        return SavedEvent(where, item.data, folder[-1], item.title, remark=remark)
    if item.content is Content.CONTACTS:
        return SavedContact(where, item.data, item.title, remark=remark)
    marks = item.flags, item.labels, item.arrived_at
    return SavedMessage(where, item.data, folder, *marks, rebuilt=True, remark=remark)
