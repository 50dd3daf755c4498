"""Knows an imported message and the service's for the same one, though their bytes differ."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from desktopsync.core.model import Fetched
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.saved_mail import SavedMessage
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.workspace import Workspace

IMPORT_ID = re.compile(r"g([0-9a-f]+)-[0-9a-f]+(-x)?")
_BATCH = 2000


def id_for(found: SavedMessage, digest: bytes, directory: str) -> str:
    """It is in the file's name, so it carries all that pairing needs through a loss of state."""
    own = hashlib.sha256(digest + directory.encode()).hexdigest()[:16]
    return f"g{found.service_id}-{own[:8]}{'-x' * found.doubtful}" if found.service_id else own


def superseded(workspace: Workspace, fetched: Fetched) -> Item | None:
    """An import of this very message that differs from it, as in its line ends."""
    if fetched.body.size > saved_mail.LARGEST_MESSAGE:
        return None
    imports = workspace.store.imports
    content = Path(fetched.body.path).read_bytes()
    if own := saved_mail.message_id(saved_mail.header_of(content)):
        for item in imports.starting(f"g{fetched.entry.id.lstrip('0')}-"):
            if saved_mail.message_id(head_of(workspace, item)[0]) == own:
                return item
    saved = content.replace(b"\r\n", b"\n")
    forms = {
        saved_mail.restored(saved, added)[0] for added in (saved_mail.BY_SYNCERS, saved_mail.BY_ANY)
    }
    digests = (hashlib.sha256(form).digest() for form in forms - {content})
    return next((item for digest in digests for item in imports.with_content(digest)), None)


def index_downloads(workspace: Workspace) -> None:
    """For `is_downloaded`. Each header is read only once."""
    for items in workspace.store.imports.without_heads(_BATCH):
        workspace.context.check_halt()
        heads = ((item, head_of(workspace, item)[0]) for item in items)
        workspace.store.imports.add_heads([(i.collection, i.id, _print(h)) for i, h in heads if h])


def is_downloaded(workspace: Workspace, found: SavedMessage) -> bool:
    """Whether the copy has the service's version of this message, which may differ from it."""
    imports = workspace.store.imports
    header = saved_mail.header_of(found.content[: saved_mail.LONGEST_HEADER])
    if found.service_id and (own := saved_mail.message_id(header)):
        for item in imports.downloaded(found.service_id):
            intact = (
                hashlib.sha256(content := content_of_file(workspace, item)).digest() == item.digest
            )
            if intact and saved_mail.message_id(saved_mail.header_of(content)) == own:
                return True
    return any(
        saved_mail.normal(content_of_file(workspace, item)) == saved_mail.normal(found.content)
        for item in imports.with_head(_print(header))
    )


def head_of(workspace: Workspace, item: Item) -> tuple[bytes, int]:
    """Its header and its size."""
    with suppress(OSError), open(f"{workspace.root}/{item.path}", "rb") as file:
        return saved_mail.header_of(file.read(saved_mail.LONGEST_HEADER)), os.fstat(
            file.fileno()
        ).st_size
    return b"", 0


def content_of_file(workspace: Workspace, item: Item) -> bytes:
    with suppress(OSError):
        return Path(workspace.root, item.path).read_bytes()
    return b""


def _print(header: bytes) -> bytes:
    return hashlib.sha256(saved_mail.normal(header)).digest()[:8]
