"""Contacts' photos. Their addresses need no login, and are outside the API and its quota."""

import hashlib
import re
from contextlib import suppress
from functools import partial

from msgspec import Struct

from desktopsync.connectors.google.api import Declined, GoogleApi, Refused
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.net.http import ReplyStream

LARGEST_BYTES = 10_000_000
_SIDES = 0, 1600  # in pixels; 0 is the original
_AT_GOOGLE = r"https://lh[0-9]+\.(?:googleusercontent|google)\.com"
_SIZE = re.compile(r"(?<==)s\d+(?:-[\w-]+)?\Z|(?<=/)s\d+(?:-[\w-]+)?(?=/[^/]+\Z)")
_IMAGE = re.compile(r"image/([a-z]+)")


class Photo(Struct, frozen=True):
    kind: str
    """Such as JPEG."""
    data: bytes


class _TooLarge(Exception):
    pass


def is_trusted(url: str, api_url: str | None) -> bool:
    own_root = f"|{re.escape(api_url.rstrip('/'))}" if api_url else ""
    return bool(re.fullmatch(f"(?:{_AT_GOOGLE}{own_root})/[!-~]+", url))


def seal_of(url: str, photo: Photo) -> str:
    """Written beside a photo, it later shows without a download that this is still the one."""
    return hashlib.blake2b(url.encode() + photo.data, digest_size=16).hexdigest()


def at_size(url: str, side: int) -> str:
    """The API links to a thumbnail, whose size ends the address or stands before its file name."""
    return _SIZE.sub(f"s{side}", url)


def download(api: GoogleApi, url: str) -> Photo:
    """At full size, or scaled down by Google if that is too large."""
    photos: list[Photo] = []
    try:
        for side in _SIDES:
            with suppress(_TooLarge):
                api.get(at_size(url, side), partial(_read, photos), signed=False)
                return photos[0]
    except (Declined, Refused) as error:
        raise ItemRejected(error.message) from error
    raise ItemRejected(
        msg("It is larger than {largest_bytes} MB.", largest_bytes=LARGEST_BYTES // 10**6)
    )


def _read(photos: list[Photo], body: ReplyStream) -> None:
    image, data = _IMAGE.match(body.headers.get("Content-Type", "").lower()), bytearray()
    for chunk in body:
        data += chunk
        if len(data) > LARGEST_BYTES:
            raise _TooLarge
    if not image or not data:
        raise Transient(msg("What arrived is not a picture."))
    photos.append(Photo(image[1].upper(), bytes(data)))
