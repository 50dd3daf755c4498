"""Adding a message to the mailbox, in its conversation.

It goes by `messages.insert`, which only stores it. `messages.import` would treat it as new mail,
for the account's filters to forward, trash or answer.
"""

from contextlib import suppress
from typing import TypeVar

from desktopsync.connectors.google.api import Denied, GoogleApi, Refused
from desktopsync.connectors.google.gmail.chats import is_chat
from desktopsync.connectors.google.gmail.conversations import Conversations
from desktopsync.connectors.google.gmail.earlier import (
    added_since,
    by_date_or_size,
    by_message_id,
    ids_in,
    parts_of,
    read_back,
    same_among,
)
from desktopsync.connectors.google.gmail.labels import labels_of
from desktopsync.connectors.google.gmail.raw import summary_of
from desktopsync.connectors.google.gmail.replies import Draft, GmailProfile, Made
from desktopsync.connectors.google.multipart import multipart
from desktopsync.core.change import Body, Create, Pushed, Receipt, unanswered
from desktopsync.core.errors import ItemRejected, Throttled, UploadsSpent
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Failed, Tags
from desktopsync.net.quota import Meter

T = TypeVar("T")

_LARGEST_MESSAGE_MIB, _LARGEST_DRAFT_MIB = 150, 35
_UPLOAD = "/upload/gmail/v1/users/me"
_PATHS = {
    "messages.insert": f"{_UPLOAD}/messages?uploadType=multipart&internalDateSource=dateHeader",
    "drafts.create": f"{_UPLOAD}/drafts?uploadType=multipart",
}


def check_create(change: Create) -> None:
    if change.body is None:
        raise ItemRejected(msg("Gmail has labels, and no folders."))
    if is_chat(change.tags):
        raise ItemRejected(
            msg("Gmail takes no chats."), remedy=msg("Move it out of the Mail folder.")
        )
    most = _LARGEST_DRAFT_MIB if _is_draft(change) else _LARGEST_MESSAGE_MIB
    if change.body.size > most << 20:
        raise ItemRejected(
            msg("Gmail takes no draft of over {most} MB.", most=most)
            if _is_draft(change)
            else msg("Gmail takes no message of over {most} MB.", most=most),
            remedy=msg("Move it out of the Mail folder."),
        )


def create(
    api: GoogleApi,
    meter: Meter,
    conversations: Conversations,
    collection: Collection,
    change: Create,
) -> Receipt:
    assert change.body
    try:
        raw, labels = change.body.read(), labels_of(collection, change.tags)
        with conversations.turn_of(raw):
            if found := _earlier(api, change, change.body, raw):
                if change.body.note:  # the search may not know of it yet
                    with suppress(Denied):
                        conversations.note(raw, summary_of(api, found).thread_id)
                return Pushed(change.id, found, found=True)
            if change.under_way:
                return Failed(change.id, unanswered())
            _check_room(meter, len(raw))
            thread = conversations.thread_for(raw)
            change.body.note = api.call("getProfile", GmailProfile, userId="me").history_id
            try:
                made = _add(api, meter, raw, None if _is_draft(change) else labels, thread)
            except Throttled:
                change.body.note = ""  # not taken, so the next try need not download look-alikes
                raise
            conversations.note_sent(raw, made.thread_id, thread)
        fault = read_back(api, made.id, raw)
        return Failed(change.id, fault) if fault else Pushed(change.id, made.id)
    except Denied as error:
        return Failed(change.id, ItemRejected(error.message))
    except ItemRejected as error:
        return Failed(change.id, error)


def _check_room(meter: Meter, size: int) -> None:
    """Only if the settings have a cap. Throttled would stop the downloads too."""
    most = getattr(meter.limits, "user_upload_bytes_per_day", None)
    if most and meter.sent() + size > most:
        raise UploadsSpent(
            msg("Gmail's daily limit for uploads is reached."),
            remedy=msg("The message is sent once the limit has lifted, within a day."),
        )


def _is_draft(change: Create) -> bool:
    return "DRAFT" in change.tags and change.tags.isdisjoint({"TRASH", "SPAM"})


def _earlier(api: GoogleApi, change: Create, body: Body, raw: bytes) -> str | None:
    # Gmail keeps its own copy of what a mail program sends through it, and may rewrite that.
    for sent in by_message_id(api, raw, "SENT") if "SENT" in change.tags else ():
        if not read_back(api, sent, raw):
            return sent
    if not change.again:
        return None
    draft = _is_draft(change)
    found = same_among(api, [] if draft else by_message_id(api, raw), raw, draft=draft)
    if not found and body.note:
        found = same_among(api, added_since(api, body.note), raw, draft=draft)
    if not found and (body.note or draft or not ids_in(parts_of(raw)[0]["message-id"])):
        found = same_among(api, by_date_or_size(api, raw, draft=draft), raw, draft=draft)
    return found


def _add(api: GoogleApi, meter: Meter, raw: bytes, labels: Tags | None, thread: str | None) -> Made:
    """With no `labels` it is a draft. No call takes an arrival time."""
    place = {"threadId": thread} if thread else {}
    try:
        if labels is None:
            draft = {"message": place} if place else {}
            return _upload(api, meter, "drafts.create", Draft, draft, raw).message
        message = {"labelIds": sorted(labels), **place}
        return _upload(api, meter, "messages.insert", Made, message, raw)
    except Refused as error:
        # Gmail adds it to what is from its owner.
        if labels and "SENT" in labels and "SENT" in error.words:
            return _add(api, meter, raw, labels - {"SENT"}, thread)
        if thread:  # the message matters more
            return _add(api, meter, raw, labels, None)
        raise


def _upload(
    api: GoogleApi, meter: Meter, call: str, kind: type[T], metadata: object, raw: bytes
) -> T:
    _check_room(meter, len(raw))  # the other threads have gone on meanwhile
    meter.sent(len(raw))
    reply = api.request(call, "POST", _PATHS[call], *multipart(metadata, "message/rfc822", raw))
    return api.decode(call, kind, reply.body)
