"""The index of a profile. Any number of threads and processes may use it at once."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.mirror.disk import disk_error
from desktopsync.search import changes, database
from desktopsync.search.database import UNUSABLE, IndexedAccount
from desktopsync.search.scan import FolderScan
from desktopsync.search.snapshot import Recent, Snapshot
from desktopsync.search.walk import TOPS
from desktopsync.search.writer import IndexWriter
from desktopsync.state.db import DISK_TROUBLE

log = logging.getLogger(__name__)

Scope = Mapping[str, Collection[str]]
"""By an account's key, the directories at the top of its folder to look at."""


class IndexNotBuilt(SyncError):
    """It is missing, damaged or of another version, until the next `catch_up`."""


class Index:
    """Methods raise DiskError if the profile's disk fails."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / "index.db"
        self._damaged = False
        self._recent = Recent()
        self.interrupt: Callable[[], None] = lambda: None
        """From another thread: makes `catch_up` raise Interrupted if it waits for a slow file."""

    @contextmanager
    def snapshot(self, accounts: Sequence[IndexedAccount]) -> Iterator[Snapshot]:
        try:
            with database.opened(self._path) as db, db:
                yield Snapshot(db, accounts, self._recent)
        except UNUSABLE as error:
            self._damaged |= not isinstance(error, database.OutdatedIndex)
            raise IndexNotBuilt(
                msg("The search index is being built anew."), remedy=msg("Try again.")
            ) from error
        except (OSError, *DISK_TROUBLE) as error:
            raise disk_error(error, self._path.parent) from error

    def catch_up(
        self,
        accounts: Sequence[IndexedAccount],
        scope: Scope | None = None,
        progress: Callable[[int, int], None] = lambda done, total: None,
        check: Callable[[], None] = lambda: None,
    ) -> list[IndexedAccount]:
        """Returns the accounts whose folders could not be read, in whole or in part.

        `progress` and `check` may raise to end it early. What was done by then stays.
        """
        if not accounts:
            self.keep_only(accounts)
            return []
        with self._locked(check):
            changes.keep_only(self._path.parent, (account.key for account in accounts))
            try:
                if not self._damaged:
                    return self._catch_up(accounts, scope, progress, check)
            except UNUSABLE as error:
                log.info("The search index is built anew (%s)", type(error).__name__)
            database.create(self._path)
            self._damaged = False
            return self._catch_up(accounts, None, progress, check)

    def keep_only(self, accounts: Sequence[IndexedAccount]) -> None:
        """Erases the text of all others. An index that cannot be edited is deleted."""
        changes.keep_only(self._path.parent, (account.key for account in accounts))
        if not self._path.exists():
            return None
        with self._locked(lambda: None):
            if accounts:
                with suppress(*UNUSABLE), database.opened(self._path) as db:
                    return _forget_others(IndexWriter(db), accounts)
            return database.delete(self._path)

    def _catch_up(
        self,
        accounts: Sequence[IndexedAccount],
        scope: Scope | None,
        progress: Callable[[int, int], None],
        check: Callable[[], None],
    ) -> list[IndexedAccount]:
        with database.opened(self._path) as db:
            writer = IndexWriter(db)
            _forget_others(writer, accounts)
            scans, skipped = [], []
            for account in accounts:
                if tops := TOPS if scope is None else scope.get(account.key):
                    scan = FolderScan(writer, account, check)
                    if present := scan.run(tops):
                        scans.append(scan)
                    if scan.refused or not present:
                        skipped.append(account)
            if any(scan.waiting for scan in scans):
                from desktopsync.search.extract import Extractors
                from desktopsync.search.intake import take_in

                with closing(Extractors()) as extractors:
                    self.interrupt = extractors.close
                    check()
                    take_in(writer, extractors, scans, progress, check)
            with db:
                for scan in scans:
                    for path, token in scan.tokens.items():
                        writer.set_token(scan.directories[path], token)
        return skipped

    @contextmanager
    def _locked(self, check: Callable[[], None]) -> Iterator[None]:
        lock = FileLock(self._path.with_suffix(".lock"), timeout=0.2, mode=0o600)
        try:
            while not lock.is_locked:
                check()
                with suppress(Timeout):
                    lock.acquire()
            yield
        except (OSError, *DISK_TROUBLE) as error:
            raise disk_error(error, self._path.parent) from error
        finally:
            lock.release()


def _forget_others(writer: IndexWriter, accounts: Sequence[IndexedAccount]) -> None:
    keys = {account.key for account in accounts}
    if gone := [id for id, key in writer.rows("SELECT id, key FROM accounts") if key not in keys]:
        writer.db.pragma("secure_delete", True)  # in case the vacuum is cut short
        with writer.transaction():
            for id in gone:
                writer.drop_account(id)
        writer.rows("VACUUM")  # so that none of their text stays in the file
        writer.db.pragma("wal_checkpoint", "TRUNCATE")
