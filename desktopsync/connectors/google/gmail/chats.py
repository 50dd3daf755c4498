"""Old Talk and Hangouts chats. Their raw form may be empty, so a file is made of their parts."""

import re
from base64 import encodebytes, urlsafe_b64decode
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from email.utils import formatdate
from hashlib import sha256
from urllib.parse import quote

from desktopsync.connectors.google.api import GoogleApi, Unusable
from desktopsync.connectors.google.gmail.replies import Chat, Part, PartBody
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Tags
from desktopsync.formats.mail.gmail_labels import CHAT, CHAT_LINE

_CALL = "messages.get"
_KEPT_HEADER = re.compile(r"(?!content-|mime-version|x-gmail-labels)[!-9;-~]+", re.I)
_TYPE = re.compile(r"(?!multipart/)[\w.+-]+/[\w.+-]+", re.ASCII)


def is_chat(tags: Tags | None) -> bool:
    return CHAT in (tags or ())


def fetch_chat(api: GoogleApi, entry: Entry) -> tuple[Chat, bytes]:
    """With the bytes of its file, which are the same every time."""
    reply: list[bytes] = []
    api.stream(_CALL, reply.extend, backlog=entry.rank > 0, userId="me", id=entry.id, format="full")
    chat = api.decode(_CALL, Chat, b"".join(reply))
    if chat.id != entry.id:
        raise Unusable(msg("Gmail sent another message than the one asked for."))
    contents = ((part, _content(api, chat.id, part.body)) for part in _leaves(chat.payload))
    entities = [_entity(part, content) for part, content in contents if content]
    body = _joined(entities or [_entity(Part("text/html"), chat.snippet.encode())])
    return chat, b"".join([CHAT_LINE, *_headers(chat), body])


def _headers(chat: Chat) -> Iterator[bytes]:
    kept = [(h.name, h.value) for h in chat.payload.headers if _KEPT_HEADER.fullmatch(h.name)]
    if not any(name.lower() == "date" for name, _ in kept):
        with suppress(ValueError, OverflowError, OSError):
            kept.append(("Date", formatdate(chat.internal_date / 1000, usegmt=True)))
    for name, value in (*kept, ("MIME-Version", "1.0")):
        yield f"{name}: {' '.join(value.split())}\r\n".encode()


def _leaves(part: Part) -> Iterator[Part]:
    if not part.parts:
        yield part
    for inner in part.parts:
        yield from _leaves(inner)


def _content(api: GoogleApi, id: str, body: PartBody) -> bytes:
    if body.attachment_id:
        body = api.call(
            "messages.attachments.get", PartBody, userId="me", messageId=id, id=body.attachment_id
        )
    try:
        return urlsafe_b64decode(f"{body.data}==")
    except ValueError as error:
        raise Unusable(msg("Gmail sent a message that is not valid base64.")) from error


def _entity(part: Part, content: bytes) -> bytes:
    kind = part.mime_type if _TYPE.fullmatch(part.mime_type) else "text/plain"
    if kind.startswith("text/") and not part.filename:
        head = f"Content-Type: {kind}; charset=utf-8\r\nContent-Transfer-Encoding: 8bit\r\n\r\n"
        return (head + _text(part, content)).encode(errors="replace")
    head = (
        f"Content-Type: {kind}\r\nContent-Transfer-Encoding: base64\r\n"
        f"Content-Disposition: attachment; filename*=utf-8''{quote(part.filename, safe='')}\r\n\r\n"
    )
    return head.encode() + encodebytes(content).replace(b"\n", b"\r\n")


def _text(part: Part, content: bytes) -> str:
    """Gmail does not say whether it leaves text in the charset that the part names."""
    stated = Message()
    for header in part.headers:
        if header.name.lower() == "content-type":
            stated["Content-Type"] = header.value
    for charset in ("utf-8", stated.get_content_charset("")):
        with suppress(ValueError, LookupError):
            return content.decode(charset)
    return content.decode("latin-1")


def _joined(entities: list[bytes]) -> bytes:
    if len(entities) == 1:
        return entities[0]
    line = sha256(b"".join(entities)).hexdigest().encode()
    parts = b"".join(b"\r\n--%b\r\n%b" % (line, entity) for entity in entities)
    return b"Content-Type: multipart/mixed; boundary=%b\r\n%b\r\n--%b--\r\n" % (line, parts, line)
