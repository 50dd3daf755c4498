"""Commits the saved edits of an account's books, for people who do not use Git."""

from pathlib import Path

from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.core.status import TaskStatus
from desktopsync.daemon.accounts.manager import AccountManager
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.engine import Engine
from desktopsync.sync.layouts.git.unpublished import publish, unpublished


class Publishing:
    def __init__(self, manager: AccountManager, engine: Engine) -> None:
        self._manager = manager
        self._engine = engine

    def unpublished(self, name: str) -> list[str]:
        return unpublished(_books(self._manager.with_server(name)))

    def publish(self, name: str, message: str = "") -> list[TaskStatus]:
        live = self._manager.with_server(name)
        top = _books(live)
        if not any(map(live.config.sending, live.config.services)):
            raise BadInput(
                msg("Publishing needs two-way sync, which is off."),
                remedy=msg("Turn it on for {name}, and publish again.", name=live.name),
            )
        publish(top, message)
        return self._engine.sync(live.name)


def _books(live: LiveAccount) -> Path:
    if Content.PAGES not in map(registry.content_of, live.config.services):
        raise BadInput(
            msg("{name} has no books to publish.", name=live.name),
            remedy=msg("Name a Yuque account."),
        )
    if error := live.setup.folder_error():
        raise error
    return live.path / Content.PAGES.value
