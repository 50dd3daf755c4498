"""The control protocol: JSON frames on an owner-only socket, or a named pipe on Windows.

A connection carries one request. It gets one reply, or for `subscribe` a reply per update.
"""

from pathlib import Path
from typing import Any, TypeVar

from msgspec import Raw, Struct

from desktopsync.config.profile import Profile
from desktopsync.core import messages
from desktopsync.core.status import Fault

T = TypeVar("T")

MAX_REQUEST_BYTES = 1_000_000


class Contact(Struct, frozen=True):
    """How to reach the running engine. Only the profile's owner can read the file."""

    address: str
    key: str
    pid: int


class Request(Struct, frozen=True):
    key: str
    method: str
    params: dict[str, Any] = {}


class Reply(Struct, frozen=True):
    result: Raw = Raw(b"null")
    error: Fault | None = None


def unwrap(frame: bytes, kind: type[T], *, templates: bool = True) -> T:
    """The result in a reply. Raises its error, if it has one."""
    reply = messages.decode(frame, Reply, templates=templates)
    if reply.error:
        raise reply.error.as_error()
    return messages.decode(reply.result, kind, templates=templates)


def contact_file(profile: Profile) -> Path:
    return profile.data_dir / "engine.json"
