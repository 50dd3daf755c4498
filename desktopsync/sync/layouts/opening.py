"""Opens a source's copy, with the layout that its content has."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from desktopsync.core.accounts import Sending
from desktopsync.core.registry import Content
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.store import Store
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.layout import SENDING
from desktopsync.sync.layouts.workspace import Workspace


def state_file(folder: AccountFolder, service: str) -> Path:
    return folder.private / f"{service}.db"


@contextmanager
def open_copy(folder: AccountFolder, service: str, context: SyncContext) -> Iterator[Copy]:
    with folder.locked(), closing(Store(state_file(folder, service))) as store:
        yield _assemble(Workspace(folder, service, store, context))


def is_two_way(folder: AccountFolder, service: str) -> bool:
    """As whoever last worked on the state had it. Hold the folder's lock."""
    with closing(Store(state_file(folder, service))) as store:
        return store.facts.get(SENDING, Sending) is not None


@contextmanager
def open_scratch_copy(
    folder: AccountFolder, service: str, context: SyncContext, scratch: Path
) -> Iterator[Copy]:
    """It writes only to `scratch`, where the state is copied unless it is there already."""
    state = state_file(folder, service)
    if not (scratch / state.name).exists():
        for name in (f"{state.name}-wal", state.name):
            with suppress(FileNotFoundError):
                shutil.copyfile(state.with_name(name), scratch / name)
    with closing(Store(scratch / state.name)) as store:
        yield _assemble(Workspace(folder, service, store, context))


def _assemble(workspace: Workspace) -> Copy:
    """Only the layout that is needed is loaded."""
    if workspace.content is Content.MAIL:
        from desktopsync.sync.layouts.maildir.copy import mail_copy

        return mail_copy(workspace)
    if workspace.content is Content.PAGES:
        from desktopsync.sync.layouts.git.copy import book_copy

        return book_copy(workspace)
    from desktopsync.sync.layouts.files.copy import file_copy

    return file_copy(workspace)
