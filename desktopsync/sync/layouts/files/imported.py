"""Imported events, contacts and files. They lie apart and are no items, so no sync sends them."""

import os
import posixpath
import time
from collections.abc import Iterator
from contextlib import suppress

from desktopsync.core.registry import Content
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.names import as_text, file_name, is_temporary
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.contents import content_at, synced_items
from desktopsync.sync.layouts.files.roots import SUFFIX, known_roots
from desktopsync.sync.layouts.only_copies import OnlyCopyRecord
from desktopsync.sync.layouts.workspace import Workspace

_PAIRED = "imports paired"
_CLOCK_SLACK_S = 5
_BATCH = 1000


def imported_root(workspace: Workspace, name: str) -> str:
    root = f"{workspace.top}/{file_name(name[:100], folder=True)}{SUFFIX}"
    while root in known_roots(workspace.store):
        root += SUFFIX
    return root


def imported_files(workspace: Workspace) -> Iterator[str]:
    for root in _roots(workspace):
        for directory, _, names in os.walk(f"{workspace.root}/{root}"):
            above = os.path.relpath(directory, workspace.root).replace(os.sep, "/")
            is_drive = workspace.content is Content.FILES
            paths = (f"{above}/{name}" for name in names if is_drive or not is_temporary(name))
            yield from (path for path in paths if as_text(path) == path)


def synced_twin(path: str) -> str:
    """Where a drive has an imported file, if it has it."""
    top, root, rest = path.split("/", 2)
    return f"{top}/{root.removesuffix(SUFFIX)}/{rest}"


def pair_imports(workspace: Workspace, only_copies: OnlyCopyRecord, clearer: PathClearer) -> None:
    """What has been downloaded since it was imported is in the copy once.

    A file goes if it has the same bytes. An event or a contact is filed in Removed/.
    """
    store = workspace.store
    count, since = store.facts.get(_PAIRED, tuple[int, float]) or (0, 0)
    if not _roots(workspace) or count == store.local.count():
        return
    began_at = time.time() - _CLOCK_SLACK_S
    recent = [i for i in synced_items(workspace) if _is_recent(workspace, i, since)]
    is_drive = workspace.content is Content.FILES
    paired = sorted(set((_same_files if is_drive else _same_records)(workspace, recent)))
    for some in (paired[at : at + _BATCH] for at in range(0, len(paired), _BATCH)):
        if is_drive:
            only_copies.strike(some)
            for path in some:
                os.unlink(f"{workspace.root}/{path}")
        else:
            clearer.set_aside([Item.untracked(*posixpath.split(path)) for path in some])
    for directory in sorted({up for path in paired for up in levels(path)[1:-1]}, reverse=True):
        with suppress(OSError):  # it is not empty
            os.rmdir(f"{workspace.root}/{directory}")
    store.facts.put(_PAIRED, (store.local.count(), began_at))


def _roots(workspace: Workspace) -> list[str]:
    with suppress(FileNotFoundError), os.scandir(f"{workspace.root}/{workspace.top}") as entries:
        names = (e.name for e in entries if e.name.endswith(SUFFIX) and not e.is_symlink())
        return sorted({f"{workspace.top}/{n}" for n in names} - known_roots(workspace.store))
    return []


def _is_recent(workspace: Workspace, item: Item, since: float) -> bool:
    with suppress(OSError):
        changed_at = os.lstat(f"{workspace.root}/{item.path}").st_ctime
        return item.version is not None and item.edited is None and changed_at >= since
    return False


def _same_files(workspace: Workspace, items: list[Item]) -> Iterator[str]:
    digests = {item.path: item.digest for item in items}
    for path in imported_files(workspace) if items else ():
        workspace.context.check_halt()
        if digest := digests.get(twin := synced_twin(path)):
            with suppress(OSError):
                if all(digest_of(f"{workspace.root}/{each}") == digest for each in (path, twin)):
                    yield path


def _same_records(workspace: Workspace, items: list[Item]) -> Iterator[str]:
    from desktopsync.sync.layouts.files.matching import RecordIndex

    index = RecordIndex(workspace)
    index.read(workspace, imported_files(workspace) if items else (), by_meaning=True)
    for item in items:
        workspace.context.check_halt()
        yield from index.covered_by(content_at(workspace.root, item.path))
