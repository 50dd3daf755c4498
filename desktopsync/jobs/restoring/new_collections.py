"""Makes the calendars and books that an account no longer has."""

import os
import re
from contextlib import suppress

from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.core.status import MADE
from desktopsync.jobs.restoring.restorer import LEFT_OUT, Restorer
from desktopsync.mirror.maildir import collection_key
from desktopsync.sync.layouts.files.notes import dropped_notes


class NewCollections:
    """For one slice."""

    def __init__(self, restorer: Restorer) -> None:
        self._restorer = restorer
        self._restore = restorer.restore
        self._workspace = restorer.restore.copy.workspace
        self._outcomes: dict[str, int | ItemRejected] = {}

    @property
    def owner(self) -> str:
        return owner_of(self._workspace.folder.identity)

    def named(self, name: str) -> list[int]:
        """The person's own, where the service says whose they are."""
        return [
            key
            for key, each in self._workspace.collections.items()
            if each.id
            and each.path == (name,)
            and each.address.partition("/")[0].lower() in ("", self.owner)
        ]

    def make(self, name: str, directory: str = "") -> int:
        """Gives its key. In a dry run, only this slice knows of it.

        It gets the colour that `directory` has in the copy.
        """
        if name not in self._outcomes:
            try:
                self._outcomes[name] = self._make(name, directory)
            except ItemRejected as error:
                self._outcomes[name] = error
        if isinstance(outcome := self._outcomes[name], ItemRejected):
            raise outcome.with_traceback(None)
        return outcome

    def keep_name(self, directory: str, name: str) -> None:
        said = msg(
            "It is now called {name}, and keeps that name. Rename it in a browser.", name=name
        )
        self._restore.progress.note(LEFT_OUT, directory, said)

    def _make(self, name: str, directory: str) -> int:
        workspace = self._workspace
        if not workspace.choice.selects(name):
            raise ItemRejected(msg("{name} is not chosen for syncing.", name=name))
        if self._restore.dry_run:
            key = collection_key(workspace.folder.identity, f"new {name}")
            workspace.collections[key] = Collection("", (name,))
        else:
            for _, refusal in self._restorer.writable.make_folders([(name,)]):
                if refusal:
                    raise refusal
            self._restorer.list_collections()
            if not (made := self.named(name)):
                raise Transient(msg("{name} was made, but is not listed yet.", name=name))
            key = made[0]
            if directory and (colour := self._colour(directory)):
                self._restorer.writable.set_notes(workspace.collections[key], {"color": colour})
        self._restore.progress.note(MADE, name)
        return key

    def _colour(self, directory: str) -> str:
        origin, path = self._restore.origin, f"{directory}/color"
        text = dropped_notes(self._workspace).get(path, "") if origin.own else ""
        if os.path.isfile(whole := origin.whole(path)):
            with suppress(OSError), open(whole, encoding="ascii", errors="replace") as file:
                text = file.read(7)
        return text if re.fullmatch(r"#[0-9A-Fa-f]{6}", text) else ""


def owner_of(identity: str) -> str:
    return identity.rpartition(" at ")[0]
