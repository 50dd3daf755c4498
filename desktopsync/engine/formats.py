"""Which format each service's copy has."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from desktopsync.engine.copy import Copy
from desktopsync.engine.turn import Turn
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import FILE_TOPS, AccountFolder
from desktopsync.state.store import Store


def state_file(folder: AccountFolder, service: str) -> Path:
    return folder.private / f"{service}.db"


@contextmanager
def open_copy(folder: AccountFolder, service: str, turn: Turn) -> Iterator[Copy]:
    kind: type[Copy]
    if service == "yuque":
        from desktopsync.engine.books.copy import BookCopy as kind
    elif service in FILE_TOPS:
        from desktopsync.engine.files.copy import FileCopy as kind
    else:
        from desktopsync.engine.mail.copy import MailCopy as kind
    with folder.locked(), closing(Store(state_file(folder, service))) as store:
        yield kind(folder, service, store, turn)


def erase(folder: AccountFolder) -> None:
    """Delete the copy. Files that we did not write, and documents that were edited, stay."""
    with folder.locked():
        for service in FILE_TOPS:
            if (path := state_file(folder, service)).exists():
                with closing(Store(path)) as store:
                    for written, digest in store.written():
                        if digest_of(f"{folder.root}/{written}") == digest:
                            os.unlink(folder.root / written)
    folder.erase()
