"""Which format each service's copy has."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from desktopsync.core.registry import Content, content_of
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.store import Store
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.copy import Copy


def state_file(folder: AccountFolder, service: str) -> Path:
    return folder.private / f"{service}.db"


@contextmanager
def open_copy(folder: AccountFolder, service: str, context: SyncContext) -> Iterator[Copy]:
    with folder.locked(), closing(Store(state_file(folder, service))) as store:
        yield _kind(service)(folder, service, store, context)


@contextmanager
def open_scratch_copy(
    folder: AccountFolder, service: str, context: SyncContext, scratch: Path
) -> Iterator[Copy]:
    """On a read-only disk. The state is copied to `scratch`, unless it is there already."""
    state = state_file(folder, service)
    if not (scratch / state.name).exists():
        for name in (f"{state.name}-wal", state.name):
            with suppress(FileNotFoundError):
                shutil.copyfile(state.with_name(name), scratch / name)
    with closing(Store(scratch / state.name)) as store:
        yield _kind(service)(folder, service, store, context)


def _kind(service: str) -> type[Copy]:
    kind: type[Copy]
    if content_of(service) is Content.PAGES:
        from desktopsync.sync.layouts.git.copy import BookCopy as kind
    elif content_of(service) is not Content.MAIL:
        from desktopsync.sync.layouts.files.copy import FileCopy as kind
    else:
        from desktopsync.sync.layouts.maildir.copy import MailCopy as kind
    return kind
