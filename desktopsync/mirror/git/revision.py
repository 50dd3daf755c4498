"""What is to be recorded, and how a server's text is made fit for Git."""

import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg

NAME, EMAIL = "DesktopSync", "desktopsync@localhost"
_LATEST = 2**32 - 1  # libgit2 and the commit graph hold no more
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNSEEN_BY_MACOS = re.compile(r"[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_DOT_GIT = re.compile(r"(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])", re.IGNORECASE)
_NO_PATH = re.compile(r"(^|/)\.{0,2}(/|\Z)|[\x00\ud800-\udfff]")


class BlobId(bytes):
    """The 20 bytes that name stored content, as opposed to the content itself."""


class Revision(Struct, frozen=True):
    """Paths start at the book's root. `removes` names files, and is applied first."""

    author: str
    email: str
    at: float
    message: str
    writes: Mapping[str, bytes | Path]
    """A Path is a large file, which is streamed."""
    removes: Sequence[str]


def split_path(path: str) -> list[bytes]:
    if _NO_PATH.search(path) or _DOT_GIT.search(_UNSEEN_BY_MACOS.sub("", path)):
        raise ItemRejected(
            msg("Git cannot hold a file at {path!r}.", path=path),
            remedy=msg("Give it another name."),
        )
    return path.encode().split(b"/")


def commit_object(
    tree: bytes, parents: Sequence[bytes], author: str, email: str, at: float, message: str
) -> bytes:
    seconds = int(min(at, _LATEST)) if at > 0 else 0
    lines = [
        f"tree {tree.hex()}",
        *(f"parent {parent.hex()}" for parent in parents),
        f"author {_one_line(author) or 'Unknown'} <{_one_line(email)}> {seconds} +0000",
        f"committer {NAME} <{EMAIL}> {int(time.time())} +0000",
        "",
        _CONTROLS.sub("", message).strip() or "Update",
        "",
    ]
    return "\n".join(lines).encode(errors="replace")


def _one_line(text: str) -> str:
    return " ".join(re.sub("[<>]", " ", _CONTROLS.sub(" ", text)).split())[:200]
