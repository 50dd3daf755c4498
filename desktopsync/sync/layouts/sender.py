"""Turns the planner's sends into changes for a connector. Each layout is a subclass."""

import os
import time
from abc import ABC, abstractmethod
from typing import Literal

from msgspec import Struct

from desktopsync.core.change import Change, Pushed
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.plan import Send, Step
from desktopsync.core.source import Source
from desktopsync.mirror.disk import stamp_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.body import LocalBody, changed, quiet_at, unreadable
from desktopsync.sync.layouts.workspace import Workspace

Harm = Literal["delete", "overwrite"]


class NotYet(Exception):
    """The change is due, but something else must happen first."""


class NewFolder(Exception):
    """The change needs this folder or label on the service."""

    def __init__(self, path: tuple[str, ...]) -> None:
        self.path = path


class PendingChange(Struct, frozen=True):
    item: Item
    key: int
    """Of the collection that gets the change."""
    change: Change
    sent: str | None = None
    """To be recorded first, for the case that the reply is lost."""
    harm: Harm | None = None
    directory: str | None = None
    """What a deletion thins out. None for an empty folder, which only follows its files."""
    suspect: bool = False
    """Its harm waits for a yes, however few there are."""
    after_downloads: bool = False
    """One of them may turn out to be this file."""


class Sender(ABC):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = workspace.store

    def prepare(self, items: list[Item]) -> None:  # noqa: B027
        """Before their changes are asked for."""

    def begin_round(self) -> None:  # noqa: B027
        """Whether or not anything is to be sent."""

    def keep_versions(
        self, source: Source, pending_changes: list[PendingChange]
    ) -> list[PendingChange]:
        """File what these would destroy in Removed/. Returns those that may then go on."""
        return pending_changes

    @abstractmethod
    def pending(self, item: Item, send: Send, step: Step) -> PendingChange | None:
        """None if it needs no sending after all. Raises ItemRejected, NotYet or NewFolder."""

    @abstractmethod
    def detail(self, item: Item, send: Send, step: Step) -> str:
        """For a preview."""

    @abstractmethod
    def confirm(self, done: list[tuple[PendingChange, Pushed]]) -> None:
        """Make the base what the service now has. What it said is in the remote view already."""

    @abstractmethod
    def undo(self, items: list[Item]) -> None:
        """Take back changes that the guard has held."""

    def approve(self, items: list[Item]) -> None:
        """Let changes pass that the guard has held."""
        self._store.outgoing.set(items, approved=1, held=None)

    def mark_clean(self, items: list[Item]) -> None:
        self._store.outgoing.mark_clean(items)

    def _body(self, item: Item, digest: bytes | None, *, may_be_empty: bool = False) -> LocalBody:
        workspace = self._workspace
        if not digest:
            raise unreadable()
        try:
            stat = os.lstat(path := workspace.at(item.path))
        except OSError:
            raise changed() from None
        if (ready_at := quiet_at(stat, workspace.context.settings.sync.settle_s)) > time.time():
            workspace.request_rescan(ready_at)
            raise NotYet
        if stamp_of(stat) != item.stamp:
            raise changed()
        if not (stat.st_size or may_be_empty):
            raise ItemRejected(msg("The file is empty."), remedy=msg("Fill it, or delete it."))
        note_file = workspace.staging.note_file(item.id, digest)
        return LocalBody(path, stat, note_file, workspace.context.should_yield)

    def _owner(self, pending: PendingChange, pushed: Pushed) -> Item | None:
        """The item that a Create has made, if it needs a file.

        If not, the copy has or will get what was made, and the person's file is filed.
        """
        made = self._store.item(pending.key, pushed.made) if pushed.made else None
        return made if made and not made.name else None
