"""The client's calls about the copy's past: changes, versions, and putting things back.

A time is seconds since the epoch, or text: ISO 8601, or an age such as `3d`.
"""

import os
from collections.abc import Sequence

from desktopsync.core.history import ChangedItem, ItemVersion, LoggedChange, Purged
from desktopsync.core.status import SignIn, TaskStatus
from desktopsync.ipc.calling import Caller, StrPath


class HistoryCalls(Caller):
    def changes(
        self,
        name: str | None = None,
        since: float | str | None = None,
        *,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[LoggedChange]:
        """What was deleted, replaced, moved and relabelled, newest first."""
        asked = {"name": name, "since": since, "offset": offset, "limit": limit}
        return self._ask(list[LoggedChange], "changes", **asked)

    def change(self, id: str) -> LoggedChange:
        return self._ask(LoggedChange, "change", id=id)

    def change_items(self, id: str, offset: int = 0, limit: int = 200) -> list[ChangedItem]:
        """In the order of the log. A page that is short is the last."""
        return self._ask(list[ChangedItem], "change_items", id=id, offset=offset, limit=limit)

    def dismiss_change(self, id: str) -> None:
        """It was meant, so it needs no review. It can still be undone."""
        self._tell("dismiss_change", id=id)

    def undo(
        self, ids: Sequence[str], dry_run: bool = False, items: Sequence[int] | None = None
    ) -> list[TaskStatus]:
        """Put the items of these changes back as they were. Each task ends with a report.

        `items` are keys from `change_items`, and narrow it to those.
        """
        return self._ask(list[TaskStatus], "undo", ids=_each(ids), dry_run=dry_run, items=items)

    def purge(self, ids: Sequence[str], dry_run: bool = False) -> Purged:
        """Erase the old files that these changes keep, for good. Returns once they are gone.

        A change that needs review has to be dismissed first.
        """
        return self._ask(Purged, "purge", ids=_each(ids), dry_run=dry_run)

    def only_copies(self, name: str) -> int:
        """How many items erasing the copy of an account or a domain would lose for good."""
        return self._ask(int, "only_copies", name=name)

    def versions(self, path: StrPath) -> list[ItemVersion]:
        """Newest first. `path` is where the item is or was, or one of its files in Removed/."""
        return self._ask(list[ItemVersion], "versions", path=_whole(path))

    def restore(
        self,
        origin: StrPath,
        to: str,
        *,
        dry_run: bool = False,
        writes: Sequence[str] | None = None,
        as_of: float | str | None = None,
        query: str | None = None,
    ) -> list[TaskStatus]:
        """Upload a copy into the account `to`, which may be its own.

        `origin` is an account's name, or a copy's folder. `as_of` takes the copy as it was then,
        and `query` narrows it to what that search finds.

        Each task syncs its source first, and ends with a report. A dry run changes no service.
        `writes` are the services that a preview found work for: others are left out if read-only.
        """
        asked = {"origin": os.fspath(origin), "path": _whole(origin), "to": to, "dry_run": dry_run}
        return self._ask(
            list[TaskStatus], "restore", **asked, writes=writes, as_of=as_of, query=query
        )

    def put_back(self, path: StrPath) -> TaskStatus:
        """Put one file of an account's Removed/ where it was. An old version becomes current."""
        return self._ask(TaskStatus, "put_back", path=_whole(path))

    def put_back_all(self, paths: Sequence[StrPath], dry_run: bool = False) -> list[TaskStatus]:
        """The same for several files or folders, with a task for each source."""
        whole = [*map(_whole, paths)]
        return self._ask(list[TaskStatus], "put_back_all", paths=whole, dry_run=dry_run)

    def begin_allow_restore(self, to: str, services: Sequence[str] | None = None) -> SignIn | None:
        """Ask Google for permission to write to `services`, or to all, without two-way sync.

        None if the account has it.
        """
        return self._allow("begin_allow_restore", to=to, services=services)

    def begin_allow_put_back(self, path: StrPath, *more: StrPath) -> SignIn | None:
        """The same, for the services that these files or folders belong to.

        It is for the first account that lacks the permission, so ask until the answer is None.
        """
        return self._allow("begin_allow_put_back", path=_whole(path), more=[*map(_whole, more)])

    def begin_allow_undo(self, ids: Sequence[str]) -> SignIn | None:
        """The same, for the services of these changes."""
        return self._allow("begin_allow_undo", ids=_each(ids))

    def _allow(self, method: str, /, **params: object) -> SignIn | None:
        sign_in: SignIn | None = self._ask(SignIn | None, method, **params)
        return sign_in


def _each(ids: Sequence[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(ids)


def _whole(path: StrPath) -> str:
    return os.path.abspath(os.path.expanduser(path))
