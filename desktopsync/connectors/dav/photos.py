"""Photos that a card only links to, on the account's own server, as at iCloud.

Such a link needs the login and ends with the account, so the picture takes its place in the file.
A link to anywhere else is never followed. An edit that leaves the picture alone sends the link.
"""

import base64
import re

from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.errors import error_of
from desktopsync.connectors.dav.settings import DavAccount
from desktopsync.core.errors import ItemRejected, NeedsLogin, Transient
from desktopsync.core.messages import msg

_PHOTO = re.compile(rb"(?<=\n)(?:[\w-]+\.)?PHOTO[;:].*\n(?:[ \t].*\n)*+", re.IGNORECASE)
_LINK = re.compile(rb'([^;:]+)((?:;(?:"[^"]*"|[^;:"])*+)*+):(https?://\S+)\s*', re.IGNORECASE)
_OF_LINK = re.compile(rb";(?:VALUE|TYPE|MEDIATYPE)=[^;]*", re.IGNORECASE)
_FOLD = re.compile(rb"\r?\n[ \t]")
_KINDS = {b"\xff\xd8\xff": b"jpeg", b"\x89PNG": b"png", b"GIF8": b"gif", b"RIFF": b"webp"}
_MOST_PHOTOS = 3
_WIDTH = 74


def with_photos(
    card: bytes, client: Client, account: DavAccount
) -> tuple[bytes, ItemRejected | None]:
    """And why one is lacking, if so."""
    lacking = None

    def embedded(line: re.Match[bytes]) -> bytes:
        nonlocal lacking
        link = _LINK.fullmatch(_FOLD.sub(b"", line[0]))
        if not (link and account.approves(url := link[3].decode(errors="replace"))):
            return line[0]
        try:
            picture = _picture(client, url)
        except (ItemRejected, Transient, NeedsLogin) as error:  # the login has just worked
            said = msg("Its photo was not copied. {message}", message=error.message)
            lacking = ItemRejected(said, remedy=error.remedy, soon=True)
            return line[0]
        if not picture:
            return line[0]
        return _line(link[1] + _OF_LINK.sub(b"", link[2]), *picture, b"\nVERSION:4" in card)

    return _PHOTO.sub(embedded, card, _MOST_PHOTOS) if b"://" in card else card, lacking


def with_links(card: bytes, held: bytes, client: Client, account: DavAccount) -> bytes:
    """With the links of the server's version in place of the pictures that they stand for."""
    links: dict[str, bytes] = {}
    for line in _PHOTO.findall(held)[:_MOST_PHOTOS]:
        if not _pictures(line):
            embedded, _ = with_photos(b"\n" + line, client, account)
            links |= dict.fromkeys(_pictures(embedded[1:]), line)

    def linked(line: re.Match[bytes]) -> bytes:
        return next((links[data] for data in _pictures(line[0]) & links.keys()), line[0])

    return _PHOTO.sub(linked, card) if links else card


def _pictures(line: bytes) -> set[str]:
    from desktopsync.formats.records import photos  # a sync that only reads needs no parser

    return photos(b"BEGIN:VCARD\r\nVERSION:3.0\r\n%bEND:VCARD\r\n" % line)


def _picture(client: Client, url: str) -> tuple[bytes, bytes] | None:
    """Its kind and its bytes. None if the link leads nowhere."""
    answer = client.request("GET", url)
    if answer.status in (404, 410):
        return None
    if answer.status != 200:
        raise error_of(answer)
    for start, kind in _KINDS.items():
        if answer.body.startswith(start):
            return kind, answer.body
    media_type = answer.headers.get("Content-Type", "").lower().encode()
    if stated := re.match(rb"image/([a-z0-9.+-]+)", media_type):
        return stated[1], answer.body
    raise ItemRejected(msg("The server sent something that is no picture."))


def _line(start: bytes, kind: bytes, picture: bytes, is_version_4: bool) -> bytes:
    form = b":data:image/%b;base64," % kind
    form = form if is_version_4 else b";ENCODING=b;TYPE=%b:" % kind.upper()
    data = base64.b64encode(picture)
    pieces = (data[at : at + _WIDTH] for at in range(0, len(data), _WIDTH))
    return b"\r\n ".join([start + form, *pieces]) + b"\r\n"
