"""One source's copy while a slice has it open."""

from dataclasses import dataclass

from desktopsync.state.store import Store
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.layout import Layout
from desktopsync.sync.layouts.sender import Sender
from desktopsync.sync.layouts.workspace import Workspace


@dataclass(frozen=True)
class Copy:
    workspace: Workspace
    layout: Layout
    sender: Sender

    @property
    def store(self) -> Store:
        return self.workspace.store

    @property
    def context(self) -> SyncContext:
        return self.workspace.context
