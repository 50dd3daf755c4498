"""Brings the local view up to date with the disk. It changes no file."""

import os
import time
from contextlib import suppress
from functools import partial

from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of, stamp_of
from desktopsync.state.doubts import former_id
from desktopsync.state.rows import IMPORTED, NEW
from desktopsync.sync.layouts.only_copies import OnlyCopyRecord
from desktopsync.sync.layouts.pairing import BY_CONTENT, pairs
from desktopsync.sync.layouts.workspace import Workspace


def scan(
    workspace: Workspace, only_copies: OnlyCopyRecord, *, thorough: bool, rebuilding: bool
) -> None:
    """Notice files that are gone, renamed or new, and adopt those that the state has lost."""
    store = workspace.store
    local = workspace.store.local
    known = local.tokens()
    found = {
        name: maildir.token(f"{workspace.root}/{name}")
        for name in maildir.directories(workspace.root)
    }
    gone = known.keys() - found.keys()
    changed = {
        name: token
        for name, token in found.items()
        if thorough or token is None or token != known.get(name)
    }
    names, lost_at = (
        (maildir.all_names, time.time()) if workspace.sending else (maildir.names, None)
    )
    if changed or gone:
        local.begin_scan()
        for directory in (*changed, *gone):
            workspace.context.check_halt()
            workspace.folder.marker()  # a disk that was just unplugged looks empty
            local.compare(directory, partial(names, f"{workspace.root}/{directory}"), lost_at)
        for strays in local.strays(5000):
            workspace.context.check_halt()
            with store.transaction():
                for directory, name in strays:
                    if (
                        not _adopt(
                            workspace,
                            only_copies,
                            directory,
                            name,
                            rebuilding or not workspace.sending,
                        )
                        and workspace.sending
                    ):
                        store.outgoing.add(
                            directory, name, *_read(workspace, f"{directory}/{name}")
                        )
    with store.transaction():
        if workspace.sending:
            _pair_newcomers(workspace)
        local.save_tokens(changed, gone)


def _adopt(
    workspace: Workspace, only_copies: OnlyCopyRecord, directory: str, name: str, unlisted_too: bool
) -> bool:
    """Returns False if the file is not, by its name, an item's."""
    if not (parsed := maildir.parse(name)):
        return False
    key = parsed.collection
    item = workspace.store.item(key, parsed.id)
    if not (item and item.digest and item.digest.startswith(parsed.digest_start)):
        item = workspace.store.item(key, former_id(parsed.id, parsed.digest_start)) or item
    imported = parsed.collection == IMPORTED
    if item.name if item else not (unlisted_too or imported):
        return False  # someone's spare copy, or one that was brought here
    if item and item.directory == directory and item.digest:
        digest: bytes | None = item.digest  # renamed by a mail program
    else:
        digest = digest_of(f"{workspace.root}/{directory}/{name}")
    if not (digest and digest.startswith(parsed.digest_start)):
        return False
    if imported and item and item.base_tags and item.directory != directory:
        workspace.store.set_stale(True)
    if not item or item.version is None:
        only_copies.note_adoption()
    id = item.id if item else parsed.id
    moves = workspace.sending is not None
    workspace.store.local.link(key, id, directory, name, digest, moves=moves)
    return True


def _read(workspace: Workspace, path: str) -> tuple[str, bytes, bytes | None]:
    """Its stamp, its digest, and its digest as a server would have it."""
    stamp = _stamp(workspace, path)
    path = f"{workspace.root}/{path}"
    if os.path.islink(path) or not (digest := digest_of(path)):
        return "", b"", None
    return stamp, digest, maildir.plain_digest(path)


def _stamp(workspace: Workspace, path: str) -> str:
    with suppress(OSError):
        return stamp_of(os.lstat(f"{workspace.root}/{path}"))
    return ""


def _pair_newcomers(workspace: Workspace) -> None:
    outgoing = workspace.store.outgoing
    for item in outgoing.newcomers():
        if _stamp(workspace, item.path) != item.stamp:  # no directory's time shows a write
            stamp, digest, plain = _read(workspace, item.path)
            outgoing.change(item, stamp=stamp, digest=digest, edited=plain)
    for newcomer, item in pairs(workspace.store, [BY_CONTENT]):
        plain = newcomer.edited if item.collection == NEW else None
        outgoing.hand_over(newcomer, item, digest=newcomer.digest, edited=plain, moved=1)
