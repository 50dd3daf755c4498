"""Deletes what was stored in an account's folder. After a crash it can be run again."""

import os
import stat
from collections.abc import Container, Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

import msgspec

from desktopsync.core import registry
from desktopsync.core.registry import Content, content_of
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import (
    ERASING_FILE,
    LOCK_FILE,
    NAMES_FILE,
    RECORDS,
    REMOVED,
    AccountFolder,
    is_note,
)
from desktopsync.mirror.summary_file import is_generated
from desktopsync.mirror.tree import delete, prune, walk
from desktopsync.state.db import DAMAGE
from desktopsync.state.store import Store
from desktopsync.sync.layouts.opening import state_file

_TOPS = tuple(content.value for content in Content)
_PATIENCE_S = 30


def erase(folder: AccountFolder, services: Container[str]) -> None:
    """The person's own files and the documents that they edited stay, and so does the marker."""
    if not folder.is_being_erased():
        folder.marker()
    with folder.exclusive(_PATIENCE_S):
        if not folder.is_being_erased():
            folder.rename_marker(ERASING_FILE)
        root = folder.root
        for path in chain(_imported(root), _known_by_name(root)):
            delete(path)
        _erase_repositories(root / Content.PAGES.value)
        for service in registry.services():
            if service in services or state_file(folder, service).exists():
                _erase_stored(folder, service)
        prune(root, (*_TOPS, REMOVED, RECORDS))
        # The state goes last, and only once the files cannot come back after a power cut.
        folder.disk.flush([*_directories_left(root)])
        for path in folder.private.iterdir():
            if path.name not in (ERASING_FILE, LOCK_FILE):
                delete(path)


def erase_marker(folder: AccountFolder) -> None:
    """The last step. The folder goes too, if that leaves it empty."""
    for name in LOCK_FILE, ERASING_FILE:
        delete(folder.private / name)
    for directory in folder.private, folder.root:
        with suppress(OSError):
            directory.rmdir()


def _known_by_name(root: Path) -> Iterator[Path]:
    yield from (root / REMOVED / top for top in _TOPS)
    for record in "only-copies", "changes":
        yield from [*root.glob(f"{RECORDS}/{record}.*.jsonl")]
    yield root / maildir.TOP / maildir.LABELS_FILE
    yield root / Content.FILES.value / NAMES_FILE
    for top in Content.EVENTS.value, Content.CONTACTS.value:
        yield from [p for p in root.glob(f"{top}/*/*") if is_note(p.relative_to(root).as_posix())]
    # Mail programs also file messages in hidden folders of their own.
    for name, entry in walk(root / maildir.TOP):
        if maildir.parse(f"cur/{entry.name.encode('ascii', 'replace').decode()}"):
            yield root / maildir.TOP / name


class _OnlyCopy(msgspec.Struct):
    path: str
    sha256: str


def _imported(root: Path) -> Iterator[Path]:
    """Events, contacts and files that are no items, and are still as they were imported."""
    tops = [root / content.value for content in (Content.EVENTS, Content.CONTACTS, Content.FILES)]
    for record in [*root.glob(f"{RECORDS}/only-copies.*.jsonl")]:
        with record.open("rb") as lines:
            for text in lines:
                with suppress(ValueError):
                    line = msgspec.json.decode(text, type=_OnlyCopy)
                    path = Path(os.path.normpath(root / line.path))
                    inside = any(map(path.is_relative_to, tops))
                    if inside and digest_of(str(path)) == bytes.fromhex(line.sha256):
                        yield path


class _Import(msgspec.Struct):
    page: str
    digest: bytes


def _erase_repositories(top: Path) -> None:
    """With the pages that were imported, and the service's own form of every page."""
    from desktopsync.mirror.git.notes import RAW  # its package loads Git's library

    for book in [path for path in top.glob("*") if path.is_dir() and not path.is_symlink()]:
        for seed in book.glob(f"{RAW}/*.json"):
            with suppress(msgspec.DecodeError):
                imported = msgspec.json.decode(seed.read_bytes(), type=_Import)
                page = Path(os.path.normpath(top.parent / imported.page))
                if page.is_relative_to(book) and digest_of(str(page)) == imported.digest:
                    delete(page)
        delete(book / RAW)
        for path in [*book.iterdir()]:
            if is_generated(top.parent, path.relative_to(top.parent).as_posix()):
                delete(path)
        if (ours := book / ".git/desktopsync").is_dir():  # which says whose it is, so it goes last
            for path in {*ours.parent.iterdir()} - {ours}:
                delete(path)
            delete(ours.parent)


def _erase_stored(folder: AccountFolder, service: str) -> None:
    is_complete = False
    fine = (folder.private / LOCK_FILE).stat().st_mtime_ns % 10**9 != 0  # are this disk's times
    if (state := state_file(folder, service)).exists():
        with suppress(*DAMAGE, ValueError), closing(Store(state)) as store:
            arriving = [(move.target, move.digest) for move in store.intents()]
            for files in store.written(), arriving:
                for name, digest in files:
                    path = f"{folder.root}/{name}"
                    if (fine and _is_as_downloaded(path)) or (digest and digest_of(path) == digest):
                        delete(Path(path))
            is_complete = _is_complete(store)
    if content_of(service) is not Content.MAIL and fine and not is_complete:
        for name, entry in walk(top := folder.root / content_of(service).value):
            if ".git" not in name.split("/") and _is_as_downloaded(entry.path):
                delete(top / name)


def _is_complete(store: Store) -> bool:
    """A state that was lost knows every file again only once each has been tried."""
    keys = store.remote.positions()
    return store.local.count() > 0 and not store.remaining(keys, now=0).items


def _is_as_downloaded(path: str) -> bool:
    """A download is for its owner alone, and dated to a whole second, which an edit undoes."""
    with suppress(FileNotFoundError, NotADirectoryError):
        found = os.lstat(path)
        return found.st_mode == stat.S_IFREG | 0o600 and found.st_mtime_ns % 10**9 == 0
    return False


def _directories_left(root: Path) -> Iterator[str]:
    yield str(root)
    for top in (*_TOPS, REMOVED, RECORDS):
        yield from (directory for directory, _, _ in os.walk(root / top))
