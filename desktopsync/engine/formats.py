"""Which format each service's copy has."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from desktopsync.engine.copy import Copy
from desktopsync.engine.turn import Turn
from desktopsync.mirror.folder import FILE_TOPS, AccountFolder
from desktopsync.state.store import Store


def state_file(folder: AccountFolder, service: str) -> Path:
    return folder.private / f"{service}.db"


@contextmanager
def open_copy(folder: AccountFolder, service: str, turn: Turn) -> Iterator[Copy]:
    with folder.locked(), closing(Store(state_file(folder, service))) as store:
        yield _kind(service)(folder, service, store, turn)


@contextmanager
def open_scratch_copy(
    folder: AccountFolder, service: str, turn: Turn, scratch: Path
) -> Iterator[Copy]:
    """On a read-only disk. The state is copied to `scratch`, unless it is there already."""
    state = state_file(folder, service)
    if not (scratch / state.name).exists():
        for name in (f"{state.name}-wal", state.name):
            with suppress(FileNotFoundError):
                shutil.copyfile(state.with_name(name), scratch / name)
    with closing(Store(scratch / state.name)) as store:
        yield _kind(service)(folder, service, store, turn)


def _kind(service: str) -> type[Copy]:
    kind: type[Copy]
    if service == "yuque":
        from desktopsync.engine.books.copy import BookCopy as kind
    elif service in FILE_TOPS:
        from desktopsync.engine.files.copy import FileCopy as kind
    else:
        from desktopsync.engine.mail.copy import MailCopy as kind
    return kind
