"""The Gmail API's routes, and its calls that read mail."""

import re
from base64 import urlsafe_b64encode
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from email import message_from_bytes
from itertools import islice

from msgspec import Struct

from desktopsync.demo.google import gmail_writes
from desktopsync.demo.google.errors import invalid, not_found
from desktopsync.demo.google.gmail_writes import Json, stub
from desktopsync.demo.google.mailbox import SYSTEM_LABELS, Body, Mailbox, Record
from desktopsync.demo.google.search import parse_query
from desktopsync.demo.server import Request

WRITE_SCOPES = frozenset(
    {"https://mail.google.com/", "https://www.googleapis.com/auth/gmail.modify"}
)
SCOPES = WRITE_SCOPES | {"https://www.googleapis.com/auth/gmail.readonly"}
_PATH = re.compile(
    r"(?:/upload)?/gmail/v1/users/([^/]+)/([a-z]+)(?:/(?!batchModify)([^/]+))?"
    r"(/[a-zA-Z]+)?(?:(?<=/attachments)/[^/]+)?"
)
_HISTORY_FIELDS = {
    "messageAdded": "messagesAdded",
    "messageDeleted": "messagesDeleted",
    "labelAdded": "labelsAdded",
    "labelRemoved": "labelsRemoved",
}


class Call(Struct, frozen=True):
    name: str
    priced_as: str
    user: str
    item: str
    answer: Callable[[Mailbox, Request], Json | None]
    scopes: frozenset[str]


def route(request: Request) -> Call | None:
    if not (match := _PATH.fullmatch(request.path)):
        return None
    user, resource, item, verb = match.groups("")
    found = _CALLS.get(f"{request.method} {resource}{'/ID' if item else ''}{verb}")
    variant = "/minimal" if request.get("format") in ("minimal", "metadata") else ""
    scopes = SCOPES if request.method == "GET" else WRITE_SCOPES
    return found and Call(found[0], found[0] + variant, user, item, found[1], scopes)


def _profile(box: Mailbox, request: Request) -> Json:
    return {
        "emailAddress": box.address,
        "messagesTotal": len(box.messages),
        "threadsTotal": len(box.messages),
        "historyId": str(box.history_id),
    }


def _labels(box: Mailbox, request: Request) -> Json:
    return {
        "labels": [
            {"id": id, "name": name, "type": "system" if id in SYSTEM_LABELS else "user"}
            for id, name in box.labels.items()
        ]
    }


def _messages(box: Mailbox, request: Request) -> Json:
    wanted = frozenset(request.params.get("labelIds", ()))
    if unknown := wanted - (box.labels.keys() - box.refused_labels):
        raise invalid(f"Invalid label: {min(unknown)}")
    hidden = set() if request.get("includeSpamTrash") == "true" else {"SPAM", "TRASH"} - wanted
    places = box.places[min(wanted, default=None)]
    end = len(places)
    if token := _page_token(box, request, r"(-?\d+):(\w+)"):
        end = bisect_left(places, (int(token[1]), token[2]))
    if box.search_lags and re.search("rfc822msgid:|subject:", request.get("q")):
        end = 0
    older = (box.messages[places[index][1]] for index in reversed(range(end)))
    found = filter(parse_query(request.get("q"), box), older)
    matching = (m for m in found if wanted <= m.labels and not hidden & m.labels)
    page = list(islice(matching, _page_size(request)))
    reply: Json = {"resultSizeEstimate": min(len(places), 201)}  # Google's is no count either
    if page:
        reply["messages"] = [stub(box, message.id) for message in page]
    if next(matching, None):
        reply["nextPageToken"] = f"{box.generation}:{page[-1].arrived_ms}:{page[-1].id}"
    return reply


def _message(box: Mailbox, request: Request) -> Json:
    message = box.messages.get(request.path.rpartition("/")[2])
    if message is None:
        raise not_found()
    reply = stub(box, message.id, message.labels) | {
        "sizeEstimate": len(message.raw) + box.size_error,
        "historyId": str(message.history_id),
        "internalDate": str(message.arrived_ms),
    }
    if request.get("format") == "raw":
        box.downloads[message.id] += 1
        raw = urlsafe_b64encode(bytes(message.raw)).decode()
        if raw or message.id not in box.chats:
            reply["raw"] = raw if box.always_pads or message.id < "8" else raw.rstrip("=")
    elif request.get("format") == "full" and message.id in box.chats:
        box.downloads[message.id] += 1
        body = _part_body(box.chats[message.id])
        if body["size"] > box.longest_inline:
            body = {"size": body["size"], "attachmentId": "text"}
        reply["payload"] = {"mimeType": "text/html", "headers": _fields(message.raw), "body": body}
    elif request.get("format") == "metadata":
        reply["payload"] = {"headers": _fields(message.raw)}
    elif request.get("format") != "minimal":
        raise invalid("The simulator has the format full only for chats.")
    return reply


def _fields(raw: Body) -> list[Json]:
    fields = message_from_bytes(bytes(raw)).items()
    return [{"name": name, "value": re.sub(r"\r?\n", "", str(value))} for name, value in fields]


def _attachment(box: Mailbox, request: Request) -> Json:
    if (id := request.path.split("/")[-3]) not in box.chats:
        raise not_found()
    return _part_body(box.chats[id])


def _part_body(content: bytes) -> Json:
    return {"size": len(content), "data": urlsafe_b64encode(content).decode()}


def _history(box: Mailbox, request: Request) -> Json:
    after = _number(request, "startHistoryId")
    if not box.oldest_history_id <= after <= box.history_id:
        raise not_found()
    reply: Json = {"historyId": str(box.history_id)}
    token = _page_token(box, request, r"(\d+)(!?)")
    after = int(token[1]) if token else after
    if box.sparse_history and not (token and token[2]):
        return reply | {"nextPageToken": f"{box.generation}:{after}!"}
    start = bisect_right(box.history, after, key=lambda record: record.id)
    end = start + _page_size(request)
    kinds = request.params.get("historyTypes", _HISTORY_FIELDS)
    if records := [_record(box, r) for r in box.history[start:end] if r.kind in kinds]:
        reply["history"] = records
    if end < len(box.history):
        reply["nextPageToken"] = f"{box.generation}:{box.history[end - 1].id}"
    return reply


def _record(box: Mailbox, record: Record) -> Json:
    labels = None if box.bare_history else record.labels
    change: Json = {"message": stub(box, record.message, labels)}
    if record.changed:
        change["labelIds"] = sorted(record.changed)
    return {
        "id": str(record.id),
        "messages": [stub(box, record.message)],
        _HISTORY_FIELDS[record.kind]: [change],
    }


def _page_token(box: Mailbox, request: Request, pattern: str) -> re.Match[str] | None:
    token = request.get("pageToken")
    match = re.fullmatch(f"{box.generation}:{pattern}", token)
    if token and not match:
        raise invalid("Invalid pageToken")
    return match


def _page_size(request: Request) -> int:
    return min(500, _number(request, "maxResults", "100") or 100)


def _number(request: Request, name: str, default: str = "") -> int:
    if not re.fullmatch(r"[0-9]{1,20}", text := request.get(name, default)):
        raise invalid(f"Invalid {name}")
    return int(text)


_CALLS: dict[str, tuple[str, Callable[[Mailbox, Request], Json | None]]] = {
    "GET profile": ("getProfile", _profile),
    "GET labels": ("labels.list", _labels),
    "GET messages": ("messages.list", _messages),
    "GET messages/ID": ("messages.get", _message),
    "GET messages/ID/attachments": ("messages.attachments.get", _attachment),
    "GET history": ("history.list", _history),
    "POST labels": ("labels.create", gmail_writes.create_label),
    "POST drafts": ("drafts.create", gmail_writes.create_draft),
    "POST messages": ("messages.insert", gmail_writes.insert),
    "POST messages/batchModify": ("messages.batchModify", gmail_writes.batch_modify),
    "POST messages/ID/modify": ("messages.modify", gmail_writes.modify),
    "POST messages/ID/trash": ("messages.trash", gmail_writes.trash),
}
