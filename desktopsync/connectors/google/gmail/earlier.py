"""Finding out whether Gmail has a message already, so that none is added twice or lost.

Gmail keeps its own copy of mail sent through it, so a new file in Sent is first looked for there.
After a lost reply, a message is looked for by its Message-ID, in the history, and by its date or
size. Up to 20 finds of each are downloaded and compared with it.
"""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC
from email.message import Message
from email.parser import BytesHeaderParser
from email.utils import parsedate_to_datetime
from hashlib import sha256
from typing import NoReturn

from desktopsync.connectors.google.api import Denied, GoogleApi, Refused
from desktopsync.connectors.google.gmail.raw import fetch_raw, summary_of
from desktopsync.connectors.google.gmail.replies import History, Listing
from desktopsync.core.change import damaged, lost
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.fingerprint import Print, is_damaged, print_of
from desktopsync.core.model import Entry, Failed, Fetched, Staged

_HEADER_END = re.compile(rb"\r?\n\r?\n|\Z")
# Without anything that would end a term of Gmail's search, or start another.
_MESSAGE_ID = re.compile(r'<((?:(?!["(){}<>])[!-~]){1,900})>')
_MOST_COMPARED = 20
_ADDED_HEADERS = 2_000
_LARGE = 100_000
_LINE = 78


def by_message_id(api: GoogleApi, raw: bytes, label: str | None = None) -> list[str]:
    """A draft does not count: it has the Message-ID of what it will become."""
    if not (found := _MESSAGE_ID.search(str(parts_of(raw)[0]["message-id"]))):
        return []
    return _search(api, f"rfc822msgid:{found[1]} -in:draft", label)


def ids_in(header: object) -> list[str]:
    return _MESSAGE_ID.findall(str(header))


def date_of(headers: Message) -> int:
    """0 if it has none that Gmail could search by."""
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(str(headers["date"]))
        if (at := int(date.replace(tzinfo=date.tzinfo or UTC).timestamp())) > 1:
            return at
    return 0


def by_date_or_size(api: GoogleApi, raw: bytes, *, draft: bool) -> list[str]:
    """For when the history has expired, is crowded, or leaves out our own uploads."""
    if not draft and (at := date_of(parts_of(raw)[0])):
        return _search(api, f"after:{at - 1} before:{at + 1}")
    # It was dated by its arrival, so it is among the newest.
    least, most = len(raw) - raw.count(b"\r"), len(raw) + raw.count(b"\n") + _ADDED_HEADERS
    return _search(api, f"larger:{least - 1} smaller:{most}", "DRAFT" if draft else None)


def added_since(api: GoogleApi, history_id: str) -> list[str]:
    """The first of them. This needs no Message-ID, and does not wait for Gmail's search."""
    added: list[str] = []
    since = {"userId": "me", "startHistoryId": history_id, "historyTypes": "messageAdded"}
    token = None
    while len(added) < _MOST_COMPARED:
        try:
            page = api.call("history.list", History, pageToken=token, **since)
        except Refused:
            break  # it has expired
        added += (change.message.id for record in page.history for change in record.messages_added)
        if not (token := page.next_page_token):
            break
    return added


def same_among(api: GoogleApi, ids: list[str], raw: bytes, *, draft: bool) -> str | None:
    """A Message-ID proves nothing: a list's copy, an edit and a careless sender all repeat one."""
    headers = parts_of(raw)[0]
    # Gmail may add a date or an id to a message that has none, and replace those of a draft.
    stamps = [name for name in ("date", "message-id") if name in headers and not draft]
    sink = _Essences(["subject", "to", "cc", *(["bcc"] if draft else []), *stamps])
    wanted = sink.stage([raw]).digest
    for id in ids[:_MOST_COMPARED]:
        outcome = fetch_raw(api, Entry(id), sink)
        if isinstance(outcome, Fetched) and outcome.body.digest == wanted:
            return id
        if isinstance(outcome, Failed) and isinstance(outcome.error, Transient):
            raise outcome.error
    return None


def read_back(api: GoogleApi, id: str, raw: bytes) -> Transient | ItemRejected | None:
    """What is wrong with the message that Gmail says it has made of `raw`, if anything."""
    with suppress(Denied):
        if _has_size_of(api, id, raw):
            return None
    sink, sent = _Printer(), print_of([raw])
    outcome = fetch_raw(api, Entry(id), sink)
    if isinstance(outcome, Failed) and isinstance(outcome.error, Transient):
        raise outcome.error
    if not isinstance(outcome, Fetched):
        return lost()
    stored = sink.print
    if is_damaged(stored, sent, [raw]):
        return damaged()
    # Gmail may give it another Message-ID, or encode its text anew.
    named = stored.message_id == sent.message_id or not sent.message_id
    return None if named or stored.text == sent.text else lost()


def _has_size_of(api: GoogleApi, id: str, raw: bytes) -> bool:
    """At a third of the price of its bytes. Downloading all large mail would spend the day's.

    Gmail may add headers. They must then account for the difference.
    """
    summary = summary_of(api, id, headers=len(raw) > _LARGE)
    if summary.size_estimate == len(raw):
        return True
    own = Counter(name.lower() for name in parts_of(raw)[0].keys())  # noqa: SIM118
    added = []
    for field in reversed(summary.payload.headers):  # its own come first
        own[field.name.lower()] -= 1
        if own[field.name.lower()] < 0:
            added.append(len(f"{field.name}: {field.value}\r\n".encode()))
    folds = sum(size // _LINE for size in added)  # which Gmail does not show
    return 0 <= summary.size_estimate - len(raw) - sum(added) <= 2 * folds


class _Sink:
    def resumable(self, entry: Entry) -> NoReturn:
        raise AssertionError("Gmail sends a message whole.")


class _Printer(_Sink):
    """A sink that keeps the print of one message."""

    print: Print

    def stage(self, chunks: Iterable[bytes | memoryview]) -> Staged:
        self.print = print_of(map(bytes, chunks))
        return Staged("", 0, b"")


class _Essences(_Sink):
    """A sink that keeps a digest of what survives an upload: some headers, and the lines."""

    def __init__(self, names: list[str]) -> None:
        self._names = names

    def stage(self, chunks: Iterable[bytes | memoryview]) -> Staged:
        headers, text = parts_of(b"".join(chunks))
        digest = sha256(ascii([str(headers.get(n, "")).split() for n in self._names]).encode())
        digest.update(text.replace(b"\r", b"").rstrip())
        return Staged("", 0, digest.digest())


def _search(api: GoogleApi, query: str, label: str | None = None) -> list[str]:
    return [message.id for message in listing_of(api, query, label).messages]


def listing_of(api: GoogleApi, query: str, label: str | None = None) -> Listing:
    return api.call(
        "messages.list", Listing, userId="me", q=query, labelIds=label, includeSpamTrash=True
    )


def parts_of(raw: bytes) -> tuple[Message, bytes]:
    head, text = _HEADER_END.split(raw, 1)
    return BytesHeaderParser().parsebytes(head), text
