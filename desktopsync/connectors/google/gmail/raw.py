"""Downloading one message through the API, streamed from the reply to the sink."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from urllib.parse import quote

from msgspec.structs import replace

from desktopsync.connectors.google.api import Declined, GoogleApi, Refused, Unusable
from desktopsync.connectors.google.gmail.chats import fetch_chat, is_chat
from desktopsync.connectors.google.gmail.labels import tags_of
from desktopsync.connectors.google.gmail.replies import GmailMessage, RawMessage, Summary
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Failed, Fetched, Gone, Outcome, Staged
from desktopsync.core.source import Sink

COST_PER_BYTE = 4 / 3
_CALL = "messages.get"
_RAW = re.compile(rb'"raw"\s*:\s*"')  # inside a string, the quotes would be escaped
_ENDS = (b'"', b"=", b"\\")  # Google may pad, and may write "=" as an escape
_LONGEST_ENVELOPE = 1_000_000


class _IsChat(Exception):
    """The reply shows what the listing did not."""


def fetch_raw(api: GoogleApi, entry: Entry, sink: Sink, expected_size: int = 0) -> Outcome:
    try:
        message, body = _staged(api, entry, sink, expected_size)
    except Declined as error:
        return Failed(entry.id, Transient(error.message))
    except (Refused, Unusable) as error:
        if isinstance(error, Refused) and error.status == 404:
            return Gone(entry.id)
        return Failed(entry.id, ItemRejected(error.message))
    fresh = replace(entry, tags=tags_of(message.label_ids), revision=int(message.history_id))
    return Fetched(fresh, body, message.internal_date / 1000)


def summary_of(api: GoogleApi, id: str, *, headers: bool = False) -> Summary:
    form = "metadata" if headers else "minimal"  # at one price
    path = f"/gmail/v1/users/me/messages/{quote(id, safe='')}?format={form}"
    reply = api.request(f"{_CALL}/minimal", "GET", path, {})
    return api.decode(_CALL, Summary, reply.body)


def _staged(api: GoogleApi, entry: Entry, sink: Sink, size: int) -> tuple[GmailMessage, Staged]:
    if not is_chat(entry.tags):
        with suppress(_IsChat):
            return _streamed(api, entry, sink, size)
    chat, file = fetch_chat(api, entry)
    return chat, sink.stage([file])


def _streamed(api: GoogleApi, entry: Entry, sink: Sink, size: int) -> tuple[RawMessage, Staged]:
    messages: list[RawMessage] = []
    bodies: list[Staged] = []

    def checked(reply: Iterator[bytes]) -> Iterator[bytes]:
        """Raises through the sink, so that it keeps no file."""
        envelope = bytearray()
        yield from _decoded(_sifted(reply, envelope))
        messages.append(message := api.decode(_CALL, RawMessage, bytes(envelope)))
        if message.id != entry.id:
            raise Unusable(msg("Gmail sent another message than the one asked for."))
        if is_chat(tags_of(message.label_ids)):
            raise _IsChat
        if message.raw is None:
            raise Unusable(msg("Gmail sent a reply with no message in it."))

    api.stream(
        _CALL,
        lambda reply: bodies.append(sink.stage(checked(reply))),
        backlog=entry.rank > 0,
        expected_size=size,
        userId="me",
        id=entry.id,
        format="raw",
    )
    return messages[0], bodies[0]


def _sifted(reply: Iterator[bytes], envelope: bytearray) -> Iterator[bytes]:
    """The base64 of the member "raw", in pieces. The JSON around it is left in `envelope`."""

    def keep(chunk: bytes) -> None:
        envelope.extend(chunk)
        if len(envelope) > _LONGEST_ENVELOPE:
            raise Unusable(msg("Gmail sent a long reply that is not a message."))

    for chunk in reply:
        keep(chunk)
        if start := _RAW.search(envelope):
            first = bytes(envelope[start.end() :])
            del envelope[start.end() :]
            break
    else:
        return
    for chunk in chain([first], reply):
        end = min((at for at in map(chunk.find, _ENDS) if at >= 0), default=len(chunk))
        yield chunk[:end]
        if end < len(chunk):
            keep(chunk[end:])
            break
    for chunk in reply:
        keep(chunk)


def _decoded(pieces: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        text = rest + piece
        whole = len(text) - len(text) % 4
        rest = text[whole:]
        yield _decode(text[:whole])
    yield _decode(rest + b"=" * (-len(rest) % 4))


def _decode(text: bytes) -> bytes:
    try:
        return b64decode(text, altchars=b"-_", validate=True)
    except ValueError as error:
        raise Unusable(msg("Gmail sent a message that is not valid base64.")) from error
