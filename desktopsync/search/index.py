"""The index of a profile. Any number of threads and processes may use it at once."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from desktopsync.core.errors import BadInput
from desktopsync.core.hits import Hit, HitPreview
from desktopsync.mirror.disk import disk_error
from desktopsync.search import database, find
from desktopsync.search.database import UNUSABLE, Account
from desktopsync.search.query import Query, parse
from desktopsync.search.survey import Survey
from desktopsync.search.walk import TOPS
from desktopsync.search.writer import Writer
from desktopsync.state.db import DISK_TROUBLE

log = logging.getLogger(__name__)

Scope = Mapping[str, Collection[str]]
"""By an account's key, the directories at the top of its folder to look at."""


class Index:
    """Methods raise DiskError if the profile's disk fails."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / "index.db"
        self._damaged = False
        self.interrupt: Callable[[], None] = lambda: None
        """From another thread: makes `catch_up` raise Interrupted if it waits for a slow file."""

    def search(
        self, accounts: Sequence[Account], query: Query | None, limit: int
    ) -> list[Hit] | None:
        """None if the index has to be built first."""
        with self._reading(), database.opened(self._path) as db:
            return find.find(db, accounts, query, limit) if query else []
        return None

    def preview(self, accounts: Sequence[Account], path: str) -> HitPreview:
        with self._reading(), database.opened(self._path) as db:
            return find.preview(db, accounts, path)
        raise find.not_indexed(path)

    def catch_up(
        self,
        accounts: Sequence[Account],
        scope: Scope | None = None,
        progress: Callable[[int, int], None] = lambda done, total: None,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        """`progress` and `check` may raise to end it early. What was done by then stays."""
        try:
            with self._locked(check):
                try:
                    if not self._damaged:
                        return self._catch_up(accounts, scope, progress, check)
                except UNUSABLE as error:
                    log.info("The search index is built anew (%s)", type(error).__name__)
                database.create(self._path)
                self._damaged = False
                return self._catch_up(accounts, None, progress, check)
        except (OSError, *DISK_TROUBLE) as error:
            raise disk_error(error, self._path.parent) from error

    def _catch_up(
        self,
        accounts: Sequence[Account],
        scope: Scope | None,
        progress: Callable[[int, int], None],
        check: Callable[[], None],
    ) -> None:
        with database.opened(self._path) as db:
            writer = Writer(db)
            _forget_others(writer, {account.key for account in accounts})
            surveys = [
                survey
                for account in accounts
                if (tops := TOPS if scope is None else scope.get(account.key))
                and (survey := Survey(writer, account, check)).run(tops)
            ]
            if any(survey.waiting for survey in surveys):
                from desktopsync.search.extract import Extractors
                from desktopsync.search.intake import take_in

                with closing(Extractors()) as extractors:
                    self.interrupt = extractors.close
                    check()
                    take_in(writer, extractors, surveys, progress, check)
            with db:
                for survey in surveys:
                    for path, token in survey.tokens.items():
                        writer.set_token(survey.directories[path], token)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Ends quietly if the index is of no use."""
        try:
            yield
        except database.Outdated:
            pass
        except UNUSABLE:
            self._damaged = True
        except (OSError, *DISK_TROUBLE) as error:
            raise disk_error(error, self._path.parent) from error

    @contextmanager
    def _locked(self, check: Callable[[], None]) -> Iterator[None]:
        lock = FileLock(self._path.with_suffix(".lock"), timeout=0.2, mode=0o600)
        while not lock.is_locked:
            check()
            with suppress(Timeout):
                lock.acquire()
        try:
            yield
        finally:
            lock.release()


def request(query: str, limit: int) -> Query | None:
    """Raises BadInput, before any work is done."""
    if limit < 1:
        raise BadInput(f"A search cannot give {limit} hits.", remedy="Ask for 1 or more.")
    return parse(query)


def _forget_others(writer: Writer, keys: set[str]) -> None:
    if gone := [id for id, key in writer.rows("SELECT id, key FROM accounts") if key not in keys]:
        with writer.db:
            for id in gone:
                writer.drop_account(id)
        writer.rows("VACUUM")  # so that none of their text stays in the file
        writer.db.pragma("wal_checkpoint", "TRUNCATE")
