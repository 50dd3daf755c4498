"""Tells mail that was put back from an older backup from mail that a person has filed.

A mail program renames files and leaves the others alone. A backup brings names that the service
no longer has, and writes the unchanged files anew or sets the time of their directory back.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from desktopsync.mirror import maildir
from desktopsync.mirror.disk import stamp_of
from desktopsync.state.doubts import former_id
from desktopsync.state.rows import IMPORTED, NEW, Item
from desktopsync.sync.layouts import backups
from desktopsync.sync.layouts.workspace import Workspace

_SAMPLES = 8
"""So many files of each directory have a stamp, and stand for the rest."""
_FAT_TICK_S = 2


def notice_backup(workspace: Workspace, *, rebuilding: bool) -> None:
    """After a scan of a two-way copy."""
    store = workspace.store
    outgoing = workspace.store.outgoing
    with store.transaction():
        since = outgoing.earlier.last_change()
        is_first = store.facts.get(backups.STATE_FILES, tuple[str, int, int]) is None
        whole = bool(backups.state_copied_at(workspace))
        changed, thinned = store.local.take_compared()
        samples = store.local.samples(changed, _SAMPLES)
        put_back: set[str] = set()
        if not rebuilding and (whole or changed):
            put_back = {*_copied(workspace, samples, 0 if is_first else since)} | {
                part.rpartition("/")[0]
                for part in thinned
                if backups.is_backdated(f"{workspace.root}/{part}", since)
            }
            old = _outdated(workspace)
            if whole or put_back or old:
                outgoing.suspects.mark(old, "backup")
                backups.suspect_the_rest(workspace, lambda item: whole or _is_old(item, put_back))
        if thinned or put_back or whole:
            outgoing.earlier.note_change(time.time())
        _stamp(workspace, samples)


def stamp_samples(workspace: Workspace) -> None:
    """Of the files that we have just written."""
    local = workspace.store.local
    written = [directory for directory, token in local.tokens().items() if token is None]
    _stamp(workspace, [item for item in local.samples(written, _SAMPLES) if not item.stamp])


def has_other_name(item: Item) -> bool:
    """Whether its file is named as that of another item."""
    if f".{item.collection:012x}-{item.id}." in (item.name or ""):  # as usual, and much quicker
        return False
    parsed = maildir.parse(item.name or "")
    return parsed is not None and (parsed.collection, parsed.id) != (item.collection, item.id)


def _original(workspace: Workspace, item: Item) -> Item | None:
    """The item that the name of this one's file stands for."""
    if not (parsed := maildir.parse(item.name or "")):
        return None
    former = workspace.store.item(parsed.collection, former_id(parsed.id, parsed.digest_start))
    named = former or workspace.store.item(parsed.collection, parsed.id)
    return named if named and (named.digest or b"").startswith(parsed.digest_start) else None


def rival(workspace: Workspace, item: Item) -> Item | None:
    """The item of which this new file is a second one, where the service can have only one."""
    named = _original(workspace, item) if item.collection == NEW else None
    if not (named and named.name and (collection := workspace.collections.get(named.collection))):
        return None
    return named if collection.routes or named.directory == item.directory else None


def _outdated(workspace: Workspace) -> list[Item]:
    """The files, not yet marked, whose names are those of an earlier time."""
    store = workspace.store
    outgoing = workspace.store.outgoing
    found = []
    doubles = []
    for item in chain.from_iterable(outgoing.touched(10_000)):
        if not (has_other_name(item) and (parsed := maildir.parse(item.name or ""))):
            continue
        if item.approved or item.sent or outgoing.suspects.reason(item) == "backup":
            continue
        if rival(workspace, item):
            doubles.append(item)
        elif not (
            parsed.collection == IMPORTED
            or _original(workspace, item)
            or backups.came_from_removed(workspace, item)
        ):
            found.append(
                (item, parsed.collection in workspace.collections or item.collection != NEW)
            )
    # Any other is from a folder that is gone, or from the copy of another account.
    unsure = {item.digest for item, ours in found if not ours}
    known = store.live_files(unsure) if unsure else {}
    old = [
        item
        for item, ours in found
        if ours or item.digest in known or any(not f.id for f in store.spare_files(item.digest))
    ]
    return old + doubles if len(doubles) > 1 else old


def _is_old(item: Item, put_back: set[str]) -> bool:
    if item.directory in put_back or (put_back and (item.moved or item.relabel)):
        return True
    return item.collection == NEW and maildir.parse(item.name or "") is not None


def _copied(workspace: Workspace, samples: list[Item], since: float) -> Iterator[str]:
    """The directories in which most samples were written anew."""
    verdicts = defaultdict(list)
    for item, stat in _stats(workspace, samples):
        if not (parsed := maildir.parse(item.name or "")):
            continue
        if item.stamp and not item.moved:  # some programs move a message by copying it
            copied = backups.was_copied(stat, item.stamp)
        else:
            copied = stat.st_mtime > max(since, parsed.arrived_at + _FAT_TICK_S)
        if copied or not item.moved:
            verdicts[item.directory].append(copied)
    return (directory for directory, found in verdicts.items() if 2 * sum(found) > len(found))


def _stamp(workspace: Workspace, items: list[Item]) -> None:
    with workspace.store.transaction():
        for item, stat in _stats(workspace, items):
            if (stamp := stamp_of(stat)) != item.stamp:
                workspace.store.outgoing.set([item], stamp=stamp)


def _stats(workspace: Workspace, items: list[Item]) -> Iterator[tuple[Item, os.stat_result]]:
    for item in items:
        with suppress(OSError):
            yield item, os.lstat(f"{workspace.root}/{item.path}")
