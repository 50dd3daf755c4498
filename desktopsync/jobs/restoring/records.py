"""Events and contacts. A service rewrites them, so its codec says which are the same."""

from abc import abstractmethod
from contextlib import suppress

from msgspec.structs import replace

from desktopsync.core.change import Create
from desktopsync.core.codec import Identity
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import File
from desktopsync.formats.identity import contact_identity, event_identity
from desktopsync.jobs.restoring.restorer import RENAMED, Restorer, Skipped
from desktopsync.mirror.names import folded, title_of
from desktopsync.state.restore_plan import Fingerprint, RestoreItem, key_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.files.copy import FileCopy

_LARGEST = 50_000_000


class _Records(Restorer):
    """A restore makes no calendar or address book: permission to write may not cover that."""

    _copy: FileCopy

    @abstractmethod
    def _standard_identity(self, content: bytes) -> Identity: ...

    def _identity(self, path: str) -> Identity:
        with open(path, "rb") as file:
            content = file.read(_LARGEST + 1)
        if len(content) > _LARGEST:
            raise ItemRejected(msg("The file is larger than {size} MB.", size=_LARGEST // 10**6))
        return self._codec.identity(content) or self._standard_identity(content)

    def _fingerprint(self, identity: Identity) -> Fingerprint:
        if self._origin.only:  # the item as it is now does not stand for its old version
            return Fingerprint(key_of(identity.whole))
        key = identity.key or (identity.whole,)
        return Fingerprint(key_of(*key), mark=identity.create_id, alias=identity.uid)

    def _of_same_name(self, path: str) -> int | None:
        copy = self._copy
        directory = folded(path.rpartition("/")[0])
        named = [
            key
            for key in copy.workspace.selected
            if folded(copy.layout.folders.roots[key]) == directory
        ]
        return self._first_writable(named, path)

    def _first_writable(self, keys: list[int], path: str) -> int | None:
        for key in keys:
            with suppress(ItemRejected):
                self.writable.check(self._copy.workspace.collections[key], self._create(path))
                return key
        return None

    def _create(self, path: str, id: str = "none") -> Create:
        return Create(id, self.body(path, id), File(title_of(path.rpartition("/")[2])))


class EventRestorer(_Records):
    def held(self, item: Item) -> Fingerprint | None:
        if not item.name:
            return None
        identity = self._identity(f"{self._copy.workspace.root}/{item.path}")
        place = self._copy.workspace.collections[item.collection].id
        return replace(self._fingerprint(identity), place=place, mark=identity.create_id)

    def fingerprint(self, path: str) -> Fingerprint:
        identity = self._identity(f"{self._origin.root}/{path}")
        if identity.skip and not self._origin.only:
            raise Skipped(identity.skip)
        place = self._copy.workspace.collections[self._calendar(path)].id
        like = replace(self._fingerprint(identity), place=place)
        return replace(like, mark=like.id)

    def address(self, restore_item: RestoreItem) -> tuple[int, Create]:
        key = self._calendar(restore_item.path)
        directory = restore_item.path.rpartition("/")[0]
        if folded(self._copy.layout.folders.roots[key]) != folded(directory):
            name = self._copy.workspace.collections[key].name
            said = msg(
                "This account cannot write to a calendar of that name. The events go to {name}.",
                name=name,
            )
            self._note(RENAMED, directory, said)
        return key, self._create(restore_item.path, restore_item.id)

    def _standard_identity(self, content: bytes) -> Identity:
        return event_identity(content)

    def _calendar(self, path: str) -> int:
        """The main one has the account's address as its id. Without one, any may stand in."""
        if (key := self._of_same_name(path)) is not None:
            return key
        copy = self._copy
        owner = copy.workspace.folder.identity.rpartition(" at ")[0]
        main = [key for key, each in copy.workspace.collections.items() if each.id.lower() == owner]
        if main and main[0] in copy.workspace.selected:
            return main[0]
        if main or not copy.workspace.selected:
            raise ItemRejected(msg("The account's main calendar is not chosen for syncing."))
        key = self._first_writable(copy.workspace.selected, path)
        return copy.workspace.selected[0] if key is None else key  # which then says why it refuses


class ContactRestorer(_Records):
    def held(self, item: Item) -> Fingerprint | None:
        if not item.name:
            return None
        return self._fingerprint(self._identity(f"{self._copy.workspace.root}/{item.path}"))

    def fingerprint(self, path: str) -> Fingerprint:
        like = self._fingerprint(self._identity(f"{self._origin.root}/{path}"))
        return replace(like, mark=like.id)

    def address(self, restore_item: RestoreItem) -> tuple[int, Create]:
        return self._book(restore_item.path), self._create(restore_item.path, restore_item.id)

    def _standard_identity(self, content: bytes) -> Identity:
        return contact_identity(content)

    def _book(self, path: str) -> int:
        books = self._copy.workspace.selected
        if not books:
            raise ItemRejected(msg("No address book of the account is chosen for syncing."))
        if len(books) == 1:
            return books[0]
        key = self._of_same_name(path)
        if key is None:
            key = self._first_writable(books, path)
        return books[0] if key is None else key
