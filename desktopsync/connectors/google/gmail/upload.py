"""Adding a message to the mailbox, in its conversation.

Only `messages.import` finds the conversation by itself, in whatever order its messages come.
It treats mail as if it had just arrived, though: it may add labels, refuse an attachment, or take
a message for another with its Message-ID. So its labels are put right, and what it will not take
goes by `messages.insert`, with the id of its thread. So does all mail of an account that forwards.
"""

from typing import TypeVar

from desktopsync.connectors.google.api import Denied, GoogleApi, Refused
from desktopsync.connectors.google.gmail.chats import is_chat
from desktopsync.connectors.google.gmail.conversations import Conversations
from desktopsync.connectors.google.gmail.earlier import (
    added_since,
    by_date_or_size,
    by_message_id,
    look_at,
    read_back,
    same_among,
)
from desktopsync.connectors.google.gmail.labels import labels_of
from desktopsync.connectors.google.gmail.replies import Draft, GmailProfile, Made, Summary
from desktopsync.connectors.google.multipart import multipart
from desktopsync.core.change import Body, Create, Pushed, Receipt, unanswered
from desktopsync.core.errors import ItemRejected, Throttled, UploadsSpent
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Failed, Tags
from desktopsync.net.quota import Meter

T = TypeVar("T")

_LARGEST_MESSAGE_MIB, _LARGEST_DRAFT_MIB = 150, 35
_UPLOAD = "/upload/gmail/v1/users/me"
_UNCHANGEABLE = frozenset({"SENT", "DRAFT", "CHAT"})
_PATHS = {
    "messages.import": f"{_UPLOAD}/messages/import?uploadType=multipart"
    "&internalDateSource=dateHeader&neverMarkSpam=true&processForCalendar=false",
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
        if found := _earlier(api, change, change.body, raw):
            if change.body.note and not _is_draft(change) and _is_new(api, change.body, found):
                _relabel(api, found, look_at(api, found), labels)
            return Pushed(change.id, found, found=True)
        if change.under_way:
            return Failed(change.id, unanswered())
        _check_room(meter, len(raw))
        change.body.note = api.call("getProfile", GmailProfile, userId="me").history_id
        if _is_draft(change):
            summary = look_at(api, made := _draft(api, meter, raw, conversations.thread_for(raw)))
        elif conversations.may_import() and (done := _import(api, meter, change.body, raw, labels)):
            made, summary = done
        else:
            made = _add(api, meter, "messages.insert", raw, labels, conversations.thread_for(raw))
            if (summary := look_at(api, made)) and summary.thread_id:
                conversations.note(raw, summary.thread_id)
        fault = read_back(api, made, summary, raw)
        return Failed(change.id, fault) if fault else Pushed(change.id, made)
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
        if not read_back(api, sent, look_at(api, sent), raw):
            return sent
    if not change.again:
        return None
    draft = _is_draft(change)
    found = same_among(api, [] if draft else by_message_id(api, raw), raw, draft=draft)
    if found or not body.note:
        return found
    return same_among(api, added_since(api, body.note), raw, draft=draft) or same_among(
        api, by_date_or_size(api, raw, draft=draft), raw, draft=draft
    )


def _import(
    api: GoogleApi, meter: Meter, body: Body, raw: bytes, labels: Tags
) -> tuple[str, Summary | None] | None:
    """None if Gmail refuses it."""
    try:
        made = _add(api, meter, "messages.import", raw, labels)
    except Throttled:
        body.note = ""  # it was not taken, so the next try need not download look-alikes
        raise
    except Refused:
        return None
    summary = look_at(api, made)
    if not summary or (summary.size_estimate == len(raw) and labels == {*summary.label_ids}):
        return made, summary
    if _is_new(api, body, made):
        _relabel(api, made, summary, labels)
    elif summary.size_estimate != len(raw) and not same_among(api, [made], raw, draft=False):
        made = _add(api, meter, "messages.insert", raw, labels, summary.thread_id)
        summary = look_at(api, made)
    return made, summary


def _is_new(api: GoogleApi, body: Body, id: str) -> bool:
    """Whether it came with the upload. One that was there before keeps the labels that it has."""
    return id in added_since(api, body.note)


def _relabel(api: GoogleApi, id: str, summary: Summary | None, labels: Tags) -> None:
    has = frozenset(summary.label_ids) if summary else labels
    add, remove = labels - has - _UNCHANGEABLE, has - labels - _UNCHANGEABLE
    if add | remove:
        change = {"addLabelIds": sorted(add), "removeLabelIds": sorted(remove)}
        api.do("messages.modify", userId="me", id=id, body=change)


def _add(
    api: GoogleApi, meter: Meter, call: str, raw: bytes, labels: Tags, thread: str | None = None
) -> str:
    """No call takes an arrival time."""
    message = {"labelIds": sorted(labels), **({"threadId": thread} if thread else {})}
    try:
        return _upload(api, meter, call, Made, message, raw).id
    except Refused as error:
        if "SENT" in labels and "SENT" in error.words:  # Gmail adds it to what is from its owner
            return _add(api, meter, call, raw, labels - {"SENT"}, thread)
        if thread:  # the message matters more
            return _add(api, meter, call, raw, labels)
        raise


def _draft(api: GoogleApi, meter: Meter, raw: bytes, thread: str | None) -> str:
    draft = {"message": {"threadId": thread}} if thread else {}
    try:
        return _upload(api, meter, "drafts.create", Draft, draft, raw).message.id
    except Refused:
        if thread:
            return _draft(api, meter, raw, None)
        raise


def _upload(
    api: GoogleApi, meter: Meter, call: str, kind: type[T], metadata: object, raw: bytes
) -> T:
    _check_room(meter, len(raw))  # the other threads have gone on meanwhile
    meter.sent(len(raw))
    reply = api.request(call, "POST", _PATHS[call], *multipart(metadata, "message/rfc822", raw))
    return api.decode(call, kind, reply.body)
