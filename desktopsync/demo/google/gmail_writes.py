"""The calls of the Gmail API that change mail."""

from contextlib import suppress
from email.message import Message as Headers
from email.parser import BytesHeaderParser
from email.utils import parseaddr, parsedate_to_datetime
from typing import Any

from desktopsync.demo.google.api import json_body, multipart
from desktopsync.demo.google.errors import api_error, invalid, not_found
from desktopsync.demo.google.mailbox import SYSTEM_LABELS, Mailbox
from desktopsync.demo.server import Refusal, Request

Json = dict[str, Any]

_GMAILS_OWN = frozenset({"SENT", "DRAFT", "CHAT"})
_PLACES = frozenset({"INBOX", "SPAM", "TRASH"})
_RESERVED = {*SYSTEM_LABELS, "DRAFTS", "CHATS", "BIN", "ALL MAIL", "SENT MAIL"}


def modify(box: Mailbox, request: Request) -> Json:
    id = _id_in_path(box, request)
    _relabel(box, [id], _body(request.body, "ModifyMessageRequest"))
    return _stub(box, id)


def batch_modify(box: Mailbox, request: Request) -> None:
    body = _body(request.body, "BatchModifyMessagesRequest")
    if not 0 < len(ids := body.get("ids", [])) <= 1000:
        raise invalid("Number of ids must be between 1 and 1000")
    if box.batch_needs_all and not box.messages.keys() >= set(ids):
        raise invalid("Invalid id value")
    _relabel(box, [id for id in ids if id in box.messages], body)


def trash(box: Mailbox, request: Request) -> Json:
    id = _id_in_path(box, request)
    box.relabel(id, ["TRASH"], ["INBOX", "SPAM"])
    return _stub(box, id)


def insert(box: Mailbox, request: Request) -> Json:
    message, raw = _upload(request, "Message")
    return _stub(box, _add(box, request, message, raw))


def _thread(box: Mailbox, message: Json, raw: bytes) -> str:
    """One that is asked for counts only if the headers lead to it too."""
    return next((thread for thread in box.related(raw) if thread == message.get("threadId")), "")


def _add(box: Mailbox, request: Request, message: Json, raw: bytes) -> str:
    labels = set(message.get("labelIds", ()))
    _check_labels(box, labels - {"SENT"} if box.inserts_sent else labels, set())
    headers, arrived_at = _headers(raw), None
    for twin in box.messages.values() if box.drops_duplicates else ():
        if bytes(twin.raw) == raw:
            return twin.id
    if parseaddr(str(headers["From"]))[1] == box.address:
        labels.add("SENT")
    if request.get("internalDateSource") == "dateHeader":
        with suppress(ValueError):
            arrived_at = parsedate_to_datetime(str(headers["Date"])).timestamp()
    return box.deliver(box.adds_header + raw, labels, arrived_at, _thread(box, message, raw))


def create_draft(box: Mailbox, request: Request) -> Json:
    draft, raw = _upload(request, "Draft")
    _headers(raw)
    id = box.deliver(raw, ["DRAFT"], thread=_thread(box, draft.get("message", {}), raw))
    return {"id": f"r{int(id, 16)}", "message": _stub(box, id)}


def create_label(box: Mailbox, request: Request) -> Json:
    name = _body(request.body, "Label").get("name", "")
    if not name.strip() or name.upper() in _RESERVED:
        raise invalid("Invalid label name")
    if name.lower() in map(str.lower, box.labels.values()):
        raise Refusal(api_error(409, "aborted", "Label name exists or conflicts"))
    return {"id": box.create_label(name), "name": name, "type": "user"}


def _relabel(box: Mailbox, ids: list[str], body: Json) -> None:
    add, remove = set(body.get("addLabelIds", ())), set(body.get("removeLabelIds", ()))
    if not add | remove:
        raise invalid("No label add or removes specified")
    if max(len(add), len(remove)) > 100:
        raise invalid("Too many labels")
    _check_labels(box, add, remove)
    if add - {"STARRED"} and any("DRAFT" in box.messages[id].labels for id in ids):
        raise invalid("Drafts take no other label")
    for id in ids:
        box.relabel(id, add, remove)


def _check_labels(box: Mailbox, add: set[str], remove: set[str]) -> None:
    if wrong := (add | remove) - (box.labels.keys() - _GMAILS_OWN):
        raise invalid(f"Invalid label: {min(wrong)}")
    if add & remove or len(add & _PLACES) > 1:
        raise invalid("Invalid combination of labels")


def _id_in_path(box: Mailbox, request: Request) -> str:
    if (id := request.path.split("/")[-2]) not in box.messages:
        raise not_found()
    return id


def _upload(request: Request, schema: str) -> tuple[Json, bytes]:
    if request.get("uploadType") != "multipart":
        raise invalid("The simulator takes only multipart uploads of mail.")
    json, kind, raw = multipart(request)
    if not kind.startswith("message/"):
        raise invalid("Media type is not supported. Valid media types: [message/*]")
    return _body(json, schema), raw


def _body(body: bytes, schema: str) -> Json:
    return json_body(body, "gmail", "v1", schema)


def _headers(raw: bytes) -> Headers:
    headers = BytesHeaderParser().parsebytes(raw[:100_000])
    senders = headers.get_all("From", [])
    if len(senders) > 1 or any("@" not in str(sender) for sender in senders):
        raise invalid("Invalid From header")
    return headers


def _stub(box: Mailbox, id: str) -> Json:
    return stub(box, id, box.messages[id].labels)


def stub(box: Mailbox, id: str, labels: frozenset[str] | None = None) -> Json:
    """Google leaves out every empty list."""
    return {"id": id, "threadId": box.thread_of(id)} | (
        {"labelIds": sorted(labels)} if labels else {}
    )
