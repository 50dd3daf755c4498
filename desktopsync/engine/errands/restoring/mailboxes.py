"""The folders or labels of the account that gets mail. Those that it lacks are made."""

from desktopsync.connectors.imap.syntax import encode_name
from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import Collection
from desktopsync.core.source import Foldered
from desktopsync.engine.errands.restoring.cargo import MADE, RENAMED, SUFFIX, Cargo
from desktopsync.engine.errands.restoring.mail_names import (
    SPAM,
    TRASH,
    Names,
    role_of,
    spellings,
)
from desktopsync.mirror.names import folded

_BINS = {TRASH: "trash", SPAM: "spam"}

Place = tuple[int, str | None]
"""A collection, and the tag that files a message within it."""


class Mailboxes:
    def __init__(self, cargo: Cargo) -> None:
        self._cargo, self._trip, self._copy = cargo, cargo.trip, cargo.trip.copy
        self._routed = next((k for k, c in self._copy.collections.items() if c.routes), None)
        self.labelled = self._routed is not None
        self._found: dict[Names, Place | ItemRejected] = {}
        self._roles: dict[str, Place] = {}

    def of_role(self, role: str) -> Place:
        if role not in self._roles:
            self._roles[role] = self._counterpart(role) or self.named((role,))
        return self._roles[role]

    def named(self, path: Names) -> Place:
        """Raises ItemRejected if the server takes no spelling of it."""
        if path not in self._found:
            self._found[path] = self._resolve(path)
        if isinstance(found := self._found[path], ItemRejected):
            raise ItemRejected(found.message)
        return found

    def exactly(self, path: Names) -> Place | None:
        if self._routed is None:
            return next(((k, None) for k, c in self._each() if c.path == path), None)
        names, name = self._copy.collections[self._routed].tag_names, folded("/".join(path))
        return next(((self._routed, t) for t, n in names.items() if folded(n) == name), None)

    def _each(self) -> list[tuple[int, Collection]]:
        return list(self._copy.collections.items())

    def _counterpart(self, role: str) -> Place | None:
        if binned := [key for key, c in self._each() if c.bin == _BINS.get(role)]:
            return binned[0], None
        if self._routed is not None:
            routes = self._copy.collections[self._routed].routes
            return self._routed, next((tag for tag, name in routes if name == role), None)
        alike = sorted((c.path, key) for key, c in self._each() if role_of(c.path) == role)
        return (alike[0][1], None) if alike else None

    def _resolve(self, path: Names) -> Place | ItemRejected:
        refusal = ItemRejected("The server does not show the folder that it has made.")
        best, *others = spellings(path, self._delimiter(), label=self.labelled)
        earlier = [name for name in others if name[-1].endswith(SUFFIX) and self.exactly(name)]
        for name in [best] if self.exactly(best) else earlier or [best, *others]:
            try:
                found = self.exactly(name) or self._make(name)
            except ItemRejected as error:
                refusal = error
                continue
            if found and name != path:
                said = f"The server cannot take that name, so it becomes {'/'.join(name)}."
                self._trip.ledger.note(RENAMED, "/".join(path), said)
            return found or refusal
        return refusal

    def _make(self, name: Names) -> Place | None:
        found: Place | None = self._routed or next(iter(self._copy.collections)), None
        if not self._trip.dry_run:
            assert isinstance(self._trip.source, Foldered)
            self._trip.source.make_folder(name)
            self._cargo.list_collections()
            found = self.exactly(name) or self._in_other_case(name)
        self._trip.ledger.note(MADE, "/".join(name))
        return found

    def _in_other_case(self, name: Names) -> Place | None:
        wanted = folded("/".join(name))
        return next(((k, None) for k, c in self._each() if folded(c.name) == wanted), None)

    def _delimiter(self) -> str:
        """A nested folder's id shows it."""
        for _, folder in self._each():
            above = folder.id.removesuffix(encode_name(folder.path[-1]).decode())
            if above not in ("", folder.id) and not self.labelled:
                return above[-1]
        return "/"
