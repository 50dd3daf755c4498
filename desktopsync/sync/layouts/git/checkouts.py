"""Keeps the sync out of a working tree that the person uses.

A book that nobody has touched is synced where it lies. From the first save, commit or checkout on,
the sync has a checkout of its own, where commits are the only changes that a scan can find.
"""

import os
import shutil
import time
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

from desktopsync.core.accounts import Books
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.mirror.disk import digest_of, directory_stamp, stamp_of
from desktopsync.mirror.git import BRANCH, Repository
from desktopsync.mirror.git.checkout import Merge
from desktopsync.mirror.git.notes import RAW, is_on_branch, is_owed, loose_tip
from desktopsync.state.rows import NEW, Item
from desktopsync.sync.layouts.files.contents import synced_items
from desktopsync.sync.layouts.git.history import REWOUND, BookHistory
from desktopsync.sync.layouts.workspace import Workspace


def saves_rest_s(workspace: Workspace) -> float | None:
    """How long a save rests before it is sent. None if only commits are."""
    books = workspace.context.choice
    return books.send_saves_after_s if isinstance(books, Books) else None


class Checkouts:
    def __init__(self, workspace: Workspace, merge: Merge) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._merge = merge
        self._apart = workspace.paths.apart
        self._sends_commits = bool(workspace.sending) and saves_rest_s(workspace) is None

    def look(self, key: int, root: str) -> None:
        """Take in what Git has done since the last look."""
        book = Path(self._workspace.root, root)
        if self._workspace.read_only or not (book / ".git").is_dir():
            self._workspace.paths.check(root)
            return
        history = BookHistory(self._workspace, key, root)
        known = history.known_tip
        has_moved = known and known != (loose_tip(book, BRANCH) or Repository(book).tip())
        if root not in self._apart:
            if not is_on_branch(book, BRANCH) or (has_moved and self._sends_commits):
                self.set_apart(key, root)
            elif is_owed(book):
                Repository(book).follow()
        elif has_moved or not known or is_owed(book):
            history.take_commits(partial(self._merge_at, root))

    def set_apart(self, key: int, root: str) -> None:
        history = BookHistory(self._workspace, key, root)
        known = history.known_tip
        history.catch_up()
        history.make_checkout(known)
        if key in (self._store.facts.get(REWOUND, list[int]) or []):
            history.doubt_all()
        self._adopt(key, root)
        history.take_commits(partial(self._merge_at, root))

    def is_in_use(self, root: str) -> bool:
        """Whether a book that is synced where it lies has edits that must not be sent."""
        book = Path(self._workspace.root, root)
        if not self._sends_commits or root in self._apart or not book.is_dir():
            return False
        if not (book / ".git").is_dir() or Repository(book).uncommitted():
            return True
        moved = (item for item in self._touched() if item.moved and not item.name)
        return any(book_of(item.directory or "") == root for item in moved)  # an empty folder

    def touched_books(self) -> set[str]:
        """Damage is nobody's work, and an attachment is fetched again."""
        suspects = self._store.outgoing.suspects
        return {
            book_of(item.directory)
            for item in self._touched()
            if not item.owner and item.directory and suspects.reason(item) != "damage"
        }

    def after_scan(self, roots: dict[int, str]) -> None:
        """A commit is meant, even if it brings an old version back, unless history was lost."""
        suspects = self._store.outgoing.suspects
        rewound: list[int] = self._store.facts.get(REWOUND, list[int]) or []
        books = {root for key, root in roots.items() if key not in rewound} & self._apart
        items = [i for i in self._touched() if not i.owner and book_of(i.directory or "") in books]
        with self._store.transaction():
            suspects.clear([item for item in items if suspects.reason(item) != "missing"])

    def before_scan(self, root: str) -> None:
        """Edits may have been undone, or have rested."""
        book = Path(self._workspace.root, root)
        if root not in self._apart or self._workspace.read_only:
            return
        rest_s = saves_rest_s(self._workspace)
        with suppress(Transient, ItemRejected):  # it is tried again at the next scan
            if is_owed(book, or_behind=True):
                Repository(book).follow()
            if rest_s is not None and self._workspace.sending and is_on_branch(book, BRANCH):
                self._commit_saves(book, rest_s)

    def _commit_saves(self, book: Path, rest_s: float) -> None:
        repository = Repository(book)
        if not (paths := repository.uncommitted()):
            return
        files = (next(filter(Path.exists, [book / p, *(book / p).parents])) for p in paths)
        rest_s = max(rest_s, self._workspace.context.settings.sync.settle_s)
        rested_at = max(file.stat().st_mtime for file in files) + rest_s
        if 0 < rested_at - time.time() <= rest_s:
            self._workspace.request_rescan(rested_at)
        else:
            repository.save("")

    def _touched(self) -> list[Item]:
        return list(chain.from_iterable(self._store.outgoing.touched(10_000)))

    def _merge_at(self, root: str, path: str, *sides: bytes) -> bytes:
        return self._merge(f"{root}/{path}", *sides)

    def _adopt(self, key: int, root: str) -> None:
        """The new files and directories stand for the items, and none of them is news."""
        workspace, outgoing = self._workspace, self._store.outgoing
        folders = [folder for folder in self._store.files.folder_items(key) if folder.directory]
        items = [item for item in synced_items(workspace) if item.collection == key]
        workspace.executor.make_directories({item.directory for item in (*folders, *items)})
        with self._store.transaction():
            for item in (item for item in items if item.directory != f"{root}/{RAW}"):
                path, theirs = workspace.at(item.path), f"{workspace.root}/{item.path}"
                if not os.path.exists(path) and (item.sent or item.moved or item.owner):
                    with suppress(OSError):  # Git has not recorded it yet
                        shutil.copy2(theirs, path)
                is_same = item.edited is None and digest_of(path) == item.digest
                outgoing.set([item], stamp=stamp_of(os.lstat(path)) if is_same else None)
            for folder in folders:
                outgoing.set([folder], stamp=directory_stamp(workspace.at(folder.directory)))
            outgoing.drop(
                item
                for item in self._touched()
                if item.collection == NEW and not item.sent and book_of(item.directory) == root
            )


def book_of(directory: str) -> str:
    return "/".join(directory.split("/")[:2])
