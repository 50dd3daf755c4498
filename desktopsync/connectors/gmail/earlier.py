"""Finding out whether Gmail has a message already, so that none is added twice."""

import hashlib
import re
from collections.abc import Iterable
from email.parser import BytesHeaderParser
from typing import NoReturn

from desktopsync.connectors.gmail.raw import fetch_raw
from desktopsync.connectors.gmail.replies import History, Listing
from desktopsync.connectors.google_api import GoogleApi, Refused
from desktopsync.core.errors import Transient
from desktopsync.core.model import Entry, Failed, Fetched, Staged

_HEADER_END = re.compile(rb"\r?\n\r?\n|\Z")
# Without anything that would end a term of Gmail's search, or start another.
_MESSAGE_ID = re.compile(r'<((?:(?!["(){}<>])[!-~]){1,900})>')
_MOST_COMPARED = 20


def by_message_id(api: GoogleApi, raw: bytes, label: str | None = None) -> str | None:
    """A draft does not count: it has the Message-ID of what it will become."""
    if not (found := _MESSAGE_ID.search(_parts(raw)[0]["message-id"])):
        return None
    query = f"rfc822msgid:{found[1]} -in:draft"
    listing = api.call(
        "messages.list", Listing, userId="me", q=query, labelIds=label, includeSpamTrash=True
    )
    return listing.messages[0].id if listing.messages else None


def by_content(api: GoogleApi, raw: bytes, history_id: str) -> str | None:
    """Among the first messages added since `history_id`. This needs no Message-ID, and does not
    wait for Gmail's search to catch up."""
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
    wanted = _essence(raw)
    for id in added[:_MOST_COMPARED]:
        outcome = fetch_raw(api, Entry(id), _Essences())
        if isinstance(outcome, Fetched) and outcome.body.digest == wanted:
            return id
        if isinstance(outcome, Failed) and isinstance(outcome.error, Transient):
            raise outcome.error
    return None


class _Essences:
    """A sink that keeps nothing."""

    def stage(self, chunks: Iterable[bytes | memoryview]) -> Staged:
        return Staged("", 0, _essence(b"".join(chunks)))

    def resumable(self, entry: Entry) -> NoReturn:
        raise AssertionError("Gmail sends a message whole.")


def _essence(raw: bytes) -> bytes:
    """What survives an upload, at which Gmail may add headers and change line ends."""
    headers, text = _parts(raw)
    words = f"{headers['subject']} {headers['to']}".split()
    return hashlib.sha256(ascii(words).encode() + text.replace(b"\r", b"").rstrip()).digest()


def _parts(raw: bytes) -> tuple[dict[str, str], bytes]:
    head, *text = _HEADER_END.split(raw, 1)
    message = BytesHeaderParser().parsebytes(head)
    return {name: str(message.get(name, "")) for name in ("message-id", "subject", "to")}, text[0]
