"""Brings the local view up to date with the disk. It changes no file."""

import os
import time
from contextlib import suppress
from functools import partial

from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of, stamp_of
from desktopsync.state.doubts import former_id
from desktopsync.state.rows import IMPORTED, NEW
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.pairing import BY_CONTENT, pairs


def scan(copy: Copy, *, thorough: bool, rebuilding: bool) -> None:
    """Notice files that are gone, renamed or new, and adopt those that the state has lost."""
    store, local = copy.store, copy.store.local
    known = local.tokens()
    found = {name: maildir.token(f"{copy.root}/{name}") for name in maildir.directories(copy.root)}
    gone = known.keys() - found.keys()
    changed = {
        name: token
        for name, token in found.items()
        if thorough or token is None or token != known.get(name)
    }
    names, lost_at = (maildir.all_names, time.time()) if copy.sending else (maildir.names, None)
    if changed or gone:
        local.begin_scan()
        for directory in (*changed, *gone):
            copy.context.check_halt()
            copy.folder.marker()  # a disk that was just unplugged looks empty
            local.compare(directory, partial(names, f"{copy.root}/{directory}"), lost_at)
        for strays in local.strays(5000):
            copy.context.check_halt()
            with store.transaction():
                for directory, name in strays:
                    if (
                        not _adopt(copy, directory, name, rebuilding or not copy.sending)
                        and copy.sending
                    ):
                        store.outgoing.add(directory, name, *_read(copy, f"{directory}/{name}"))
    with store.transaction():
        if copy.sending:
            _pair_newcomers(copy)
        local.save_tokens(changed, gone)


def _adopt(copy: Copy, directory: str, name: str, unlisted_too: bool) -> bool:
    """Returns False if the file is not, by its name, an item's."""
    if not (parsed := maildir.parse(name)):
        return False
    former = former_id(parsed.id, parsed.digest_start)
    key = parsed.collection
    item = copy.store.item(key, former) or copy.store.item(key, parsed.id)
    imported = parsed.collection == IMPORTED
    if item.name if item else not (unlisted_too or imported):
        return False  # someone's spare copy, or one that was brought here
    if item and item.directory == directory and item.digest:
        digest: bytes | None = item.digest  # renamed by a mail program
    else:
        digest = digest_of(f"{copy.root}/{directory}/{name}")
    if not (digest and digest.startswith(parsed.digest_start)):
        return False
    if imported and item and item.base_tags and item.directory != directory:
        copy.store.set_stale(True)
    if not item or item.version is None:
        copy.only_copies.note_adoption()
    id, moves = item.id if item else parsed.id, copy.sending is not None
    copy.store.local.link(key, id, directory, name, digest, moves=moves)
    return True


def _read(copy: Copy, path: str) -> tuple[str, bytes, bytes | None]:
    """Its stamp, its digest, and its digest as a server would have it."""
    stamp, path = _stamp(copy, path), f"{copy.root}/{path}"
    if os.path.islink(path) or not (digest := digest_of(path)):
        return "", b"", None
    return stamp, digest, maildir.plain_digest(path)


def _stamp(copy: Copy, path: str) -> str:
    with suppress(OSError):
        return stamp_of(os.lstat(f"{copy.root}/{path}"))
    return ""


def _pair_newcomers(copy: Copy) -> None:
    outgoing = copy.store.outgoing
    for item in outgoing.newcomers():
        if _stamp(copy, item.path) != item.stamp:  # no directory's time shows a write
            stamp, digest, plain = _read(copy, item.path)
            outgoing.change(item, stamp=stamp, digest=digest, edited=plain)
    for newcomer, item in pairs(copy.store, [BY_CONTENT]):
        plain = newcomer.edited if item.collection == NEW else None
        outgoing.hand_over(newcomer, item, digest=newcomer.digest, edited=plain, moved=1)
