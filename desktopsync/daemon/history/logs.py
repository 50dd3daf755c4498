"""Finds the log that an account, the id of a change or a path belongs to."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from desktopsync.core import registry
from desktopsync.core.change_log import Line
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.messages import msg, with_command
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.engine import Engine
from desktopsync.mirror.folder import PRIVATE
from desktopsync.search.changes import ChangeIndex, Summary, emptied_key


class FoundChange(Struct, frozen=True):
    account: LiveAccount
    index: ChangeIndex
    summary: Summary

    @property
    def service(self) -> str:
        return self.index.service

    def old_files(self, lines: list[tuple[int, Line]]) -> Iterator[str]:
        """For each line, the whole path of the bytes that it kept. Empty if they are not there."""
        trashed = [line for _, line in lines if line.kind == "deleted" and line.after]
        later = self.index.with_keys(map(emptied_key, trashed)) if trashed else []
        emptied = {emptied_key(line): line.kept for _, line in later}
        for _, line in lines:
            file = whole_path(self.account, emptied.get(emptied_key(line)) or line.kept)
            yield file if os.path.isfile(file) else ""


class Logs:
    def __init__(self, engine: Engine, directory: Path) -> None:
        """`directory` is where the profile keeps its indexes."""
        self._engine = engine
        self._directory = directory

    def accounts(self, name: str | None = None) -> list[LiveAccount]:
        with self._engine.state.lock:
            return self._engine.state.named(name)

    def index(self, account: LiveAccount, service: str) -> ChangeIndex:
        return ChangeIndex(self._directory, account.id, account.path, service)

    def indexes(self, name: str | None) -> list[tuple[LiveAccount, ChangeIndex]]:
        """Also of services that are off. It raises if no copy is within reach."""
        accounts = self.accounts(name)
        troubles = [self.trouble(account) for account in accounts]
        if accounts and all(troubles):
            raise next(filter(None, troubles))
        return [
            (account, self.index(account, service))
            for account, trouble in zip(accounts, troubles, strict=True)
            for service in services_of(account)
            if not trouble
        ]

    def trouble(self, account: LiveAccount) -> SyncError | None:
        """Why its copy cannot be read, if it has had one."""
        if os.path.isdir(account.path / PRIVATE):
            return None
        return account.setup.folder_error() if self._engine.record_of(account).claimed else None

    def find(self, ids: Iterable[str]) -> list[FoundChange]:
        if not (wanted := dict.fromkeys(id.strip().lower() for id in ids)):
            raise BadInput(msg("No change was named."), remedy=_listing())
        indexes = self.indexes(None)
        return [self._find(id, indexes) for id in wanted]

    def owner(self, path: str) -> tuple[LiveAccount, Path] | None:
        """The account whose copy holds it, and its path from that copy's root."""
        for whole in Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path)), path:
            for account in self.accounts():
                for root in account.path.resolve(), account.path:
                    if Path(whole).is_relative_to(root):
                        return account, Path(whole).relative_to(root)
        return None

    def _find(self, id: str, indexes: list[tuple[LiveAccount, ChangeIndex]]) -> FoundChange:
        for account, index in indexes:
            if summary := index.summary(id):
                return FoundChange(account, index, summary)
        for account in self.accounts():
            reviews = (r for source in account.record.sources.values() for r in source.reviews)
            if any(review.id == id for review in reviews) and (trouble := self.trouble(account)):
                raise trouble
        raise BadInput(msg("There is no change {id!r}.", id=id[:80]), remedy=_listing())


def services_of(account: LiveAccount) -> list[str]:
    """All that it may have had, those that are on first."""
    offered = registry.providers()[account.config.kind].services
    return list(dict.fromkeys([*account.config.services, *(spec.name for spec in offered)]))


def whole_path(account: LiveAccount, path: str) -> str:
    """Of a path in a line. Empty if it would lead out of the copy."""
    whole = Path(os.path.normpath(account.path / path))
    return str(whole) if Path(os.path.normpath(account.path)) in whole.parents else ""


def _listing() -> str:
    return with_command(msg("To list them, run: desktopsync changes"))
