"""Compares one account's folder with the index, and records all that takes no parsing."""

import logging
from collections.abc import Callable, Collection

from desktopsync.core.errors import SyncError
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.folder import AccountFolder
from desktopsync.search import walk
from desktopsync.search.database import IndexedAccount
from desktopsync.search.labels import MessageLabels
from desktopsync.search.writer import IndexWriter

log = logging.getLogger(__name__)


class FolderScan:
    """`check` is called often, and may raise to end the work."""

    def __init__(
        self, writer: IndexWriter, account: IndexedAccount, check: Callable[[], None]
    ) -> None:
        self._writer, self._check = writer, check
        self._folder = AccountFolder(account.root, account.name, account.identity, Disk())
        self.root = str(account.root)
        self.id, self._labels_stamp = writer.account(account.key)
        self.directories: dict[str, int] = {}
        self.waiting: list[walk.FoundFile] = []
        """New and edited files."""
        self.tokens: dict[str, str | None] = {}
        """To be saved once those files are indexed, so that a kill leaves nothing out."""
        self.refused: list[OSError] = []
        """Why some directories were passed over."""
        self._gone: dict[str, list[int]] = {}

    def run(self, tops: Collection[str]) -> bool:
        """False, with nothing changed, if the copy is not there or cannot be read."""
        try:
            with self._writer.transaction():
                self._folder.marker()
                self.labels = MessageLabels(self.id, self.root)
                vanished = self._compare(tops)
                self._folder.marker()  # the disk may have left meanwhile
                self._follow_moves()
                for directory in vanished:
                    self._writer.drop_directory(directory)
                if maildir.TOP in tops and self.labels.stamp != self._labels_stamp:
                    self._relabel()
        except SyncError:  # the account's status says so
            return False
        except OSError as error:
            log.warning("%s is not indexed for now: %s", self.root, error)
            return False
        for refusal in self.refused[:1]:
            log.warning("Part of %s is not indexed for now: %s", self.root, refusal)
        return True

    def _compare(self, tops: Collection[str]) -> list[int]:
        """Returns the directories that are no more."""
        sql = "SELECT path, id, token FROM directories WHERE account = ?"
        known = {path: (id, token) for path, id, token in self._writer.rows(sql, self.id)}
        for top in tops:
            for path, token in walk.directories(self.root, top, self.refused.append):
                self._check()
                id, had = known.pop(path, None) or (self._writer.add_directory(self.id, path), None)
                if token is None or token != had:
                    self.directories[path], self.tokens[path] = id, token
                    try:
                        self._compare_files(id, path, walk.inodes(self.root, path))
                    except PermissionError as error:
                        self.refused.append(error)
                        self.tokens[path] = None
        vanished = {
            path: id
            for path, (id, _) in known.items()
            if walk.top_of(path) in tops and not walk.is_closed(self.root, path)
        }
        for path, id in vanished.items():
            self._compare_files(id, path, {})
        return list(vanished.values())

    def _compare_files(self, directory: int, path: str, found: dict[str, int]) -> None:
        sql = "SELECT name, inode FROM files WHERE directory = ?"
        known = dict(self._writer.rows(sql, directory))
        # A message is never edited in place, which spares a look at each one of a large folder.
        is_mail = walk.top_of(path) == maildir.TOP
        for name in found.keys() | known.keys():
            if is_mail and found.get(name) == known.get(name):
                continue
            self._check()
            entry = walk.entry(self.root, path, name, found[name]) if name in found else None
            if name in known:
                sql = "SELECT id, stamp FROM files WHERE directory = ? AND name = ?"
                ((id, stamp),) = self._writer.rows(sql, directory, name)
                if entry and (entry.stamp, entry.inode) == (stamp, known[name]):
                    continue
                self._gone.setdefault(stamp, []).append(id)
            if entry:
                self.waiting.append(entry)

    def _follow_moves(self) -> None:
        new = []
        for entry in self.waiting:
            if (ids := self._gone.get(entry.stamp)) and walk.top_of(entry.directory) == maildir.TOP:
                labels = self.labels.of(entry.directory, entry.name)
                self._writer.move(ids.pop(), self.directories[entry.directory], entry, labels)
            else:
                new.append(entry)
        self.waiting = new
        self._writer.drop(id for ids in self._gone.values() for id in ids)

    def _relabel(self) -> None:
        sql = """SELECT files.id, path, name, labels FROM directories
            JOIN files ON directory = directories.id WHERE account = ?"""
        changes = []
        for id, path, name, had in self._writer.db.execute(sql, (self.id,)):
            self._check()
            if (labels := self.labels.of(path, name)) != had:
                changes.append((id, labels))
        for id, labels in changes:
            self._writer.relabel(id, labels)
        sql = "UPDATE accounts SET labels_stamp = ? WHERE id = ?"
        self._writer.rows(sql, self.labels.stamp, self.id)
