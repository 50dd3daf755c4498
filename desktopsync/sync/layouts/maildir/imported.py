"""Knows an imported message and the service's for the same one, though their bytes differ."""

import hashlib
import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from desktopsync.core.model import Fetched
from desktopsync.formats.mail import likeness, saved_mail
from desktopsync.formats.mail.saved_mail import SavedMessage
from desktopsync.formats.mail.spool import CHUNK
from desktopsync.mirror.disk import digest_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.workspace import Workspace

IMPORT_ID = re.compile(r"g([0-9a-f]+)-[0-9a-f]+(-x)?")
_REBUILT = "-r"
_BATCH = 2000


def id_for(found: SavedMessage, digest: bytes, directory: str) -> str:
    """It is in the file's name, so it carries all that pairing needs through a loss of state."""
    own = hashlib.sha256(digest + directory.encode()).hexdigest()[:16]
    if found.service_id:
        return f"g{found.service_id}-{own[:8]}{'-x' * found.doubtful}"
    return own + _REBUILT * found.rebuilt


def superseded(
    workspace: Workspace, fetched: Fetched, home: str, taken: Container[Item]
) -> list[Item]:
    """The imports of this very message that differ from it, as in their quoting.

    Those in its `home` directory, or else one that is elsewhere: each other folder's may have
    a message of its own on the server.
    """
    imports = workspace.store.imports
    path = fetched.body.path
    header = _head(path)[0]
    if own := saved_mail.message_id(header):
        for item in imports.starting(f"g{fetched.entry.id.lstrip('0')}-"):
            if saved_mail.message_id(head_of(workspace, item)[0]) == own:
                return [item]
    forms = [
        item
        for item in imports.with_head(*likeness.near(likeness.mark(header)), imported=True)
        if item not in taken
        and likeness.alike(
            _chunks(path),
            _chunks(f"{workspace.root}/{item.path}"),
            rebuilt=item.id.endswith(_REBUILT),
        )
    ]
    if workspace.spec.labels:  # such a service keeps a message once
        return forms
    return [item for item in forms if item.directory == home] or forms[:1]


def index_heads(workspace: Workspace, *, imported: bool) -> Iterator[None]:
    """Of imports or of downloads. Yields between batches. Each header is read only once."""
    for items in workspace.store.imports.without_heads(_BATCH, imported=imported):
        workspace.context.check_halt()
        heads = ((item, head_of(workspace, item)[0]) for item in items)
        marks = [(item.collection, item.id, likeness.mark(head)) for item, head in heads if head]
        workspace.store.imports.add_heads(marks)
        yield


def index_all_heads(workspace: Workspace, *, imported: bool) -> None:
    for _ in index_heads(workspace, imported=imported):
        pass


def has_another_form(workspace: Workspace, found: SavedMessage, homes: Container[object]) -> bool:
    """Whether the copy has the service's version of this message, or has an earlier import of it
    in one of the directories `homes`. Either may differ from it."""
    imports = workspace.store.imports
    header = saved_mail.header_of(found.content[: saved_mail.LONGEST_HEADER])
    if found.service_id and (own := saved_mail.message_id(header)):
        for item in imports.downloaded(found.service_id):
            if saved_mail.message_id(head_of(workspace, item)[0]) == own and _intact(
                workspace, item
            ):
                return True
    near = likeness.near(likeness.mark(header))
    candidates = imports.with_head(*near, imported=False)
    if not found.service_id:
        candidates += (
            item
            for item in imports.with_head(*near, imported=True)
            if item.directory in homes and not item.id.endswith(_REBUILT)
        )
    return any(
        likeness.alike(
            found.chunks(), _chunks(f"{workspace.root}/{item.path}"), rebuilt=found.rebuilt
        )
        and _intact(workspace, item)
        for item in candidates
    )


def head_of(workspace: Workspace, item: Item) -> tuple[bytes, int]:
    """Its header and its size."""
    return _head(f"{workspace.root}/{item.path}")


def content_of_file(workspace: Workspace, item: Item) -> bytes:
    with suppress(OSError):
        return Path(workspace.root, item.path).read_bytes()
    return b""


def _intact(workspace: Workspace, item: Item) -> bool:
    return digest_of(f"{workspace.root}/{item.path}") == item.digest


def _head(path: str) -> tuple[bytes, int]:
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(saved_mail.LONGEST_HEADER)
        return saved_mail.header_of(start), os.fstat(file.fileno()).st_size
    return b"", 0


def _chunks(path: str) -> Iterator[bytes]:
    with suppress(OSError), open(path, "rb") as file:
        while chunk := file.read(CHUNK):
            yield chunk
