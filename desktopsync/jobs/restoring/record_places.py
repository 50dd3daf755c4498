"""Which calendar or address book of the account gets each event or contact."""

import re
from collections.abc import Callable
from functools import cached_property

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.core.registry import Content
from desktopsync.jobs.restoring import restorer
from desktopsync.jobs.restoring.new_collections import NewCollections, owner_of
from desktopsync.mirror.names import folded, title_of
from desktopsync.state.restore_past import Wanted
from desktopsync.sync.layouts.files.copy import FileCopy
from desktopsync.sync.layouts.files.roots import SUFFIX

MAIN = "/main"
"""The key of the hint with the collection that was the main one before any was made."""

_ADDRESS = re.compile(r"[^\s@]+@[^\s@.]+\.[^\s@]+")
_USUAL = "default", "personal", "home", "calendar", "contacts", "card", "addressbook"
"""What servers call the one that an account starts with, in its path or its name."""


class RecordPlaces:
    """For one slice."""

    def __init__(self, owner: restorer.Restorer) -> None:
        assert isinstance(owner.restore.copy, FileCopy)
        self.new = NewCollections(owner)
        self._copy = owner.restore.copy
        self._workspace = self._copy.workspace
        self._origin = owner.restore.origin
        self._plan = owner.restore.plan
        self._of_events = self._workspace.spec.content is Content.EVENTS

    def find_main(self) -> list[str]:
        """Its key, if there is one. No other calendar stands in, since it may be shared."""
        workspace = self._workspace
        keys = list[int]()
        for word in _USUAL:
            keys += [
                key for key in workspace.selected if word in _words(workspace.collections[key])
            ]
        if not self._of_events and len(workspace.selected) == 1:
            keys += workspace.selected
        return list(map(str, keys[:1]))

    def choose(
        self, wanted: Wanted, takes: Callable[[int], bool], sound: Callable[[], bool]
    ) -> int | str:
        """Its key, or the name of one to make. One that is not `sound` is refused everywhere."""
        workspace = self._workspace
        directory = wanted.path.rpartition("/")[0]
        keys = self.was_in(wanted) or self.namesakes(directory)
        for key in keys:
            if key in workspace.selected and takes(key):
                return key
        if not keys and self._is_missing(directory):
            return name_of(directory)
        own = [key for key, each in workspace.collections.items() if self._is_accounts_own(each)]
        main = own or [k for k in map(int, self._plan.hint(MAIN)) if k in workspace.collections]
        if main and main[0] not in workspace.selected:
            raise self._not_chosen()
        if main and (own or takes(main[0])):
            return main[0]
        if workspace.spec.makes_collections and sound():
            name = name_of(directory) + restorer.SUFFIX * bool(keys)
            return next(iter(self.new.named(name)), name)
        if not workspace.selected:
            raise self._not_chosen()
        return next(filter(takes, workspace.selected), workspace.selected[0])  # which says why not

    def make_if_empty(self, directory: str) -> None:
        """Any other is made for its first item, so never for what the account has elsewhere."""
        name = name_of(directory)
        # One that is named after an address is that person's, and here it shows nothing.
        if directory.count("/") != 1 or _ADDRESS.fullmatch(name) or not self._is_missing(directory):
            return
        if self._origin.own or not (name.lower() in _USUAL or any(self._origin.files(directory))):
            self.new.make(name, directory)

    def was_in(self, wanted: Wanted) -> list[int]:
        """Its own, which may have been renamed since."""
        key = wanted.before.collection if wanted.before and self._origin.own else 0
        return [key] if key in self._workspace.collections else []

    def namesakes(self, directory: str) -> list[int]:
        names = folded(directory), folded(directory.removesuffix(SUFFIX))
        roots = self._copy.layout.folders.roots.items()
        same = [key for key, root in roots if folded(root) in names]
        return same or self.new.named(name_of(directory))

    def _is_missing(self, directory: str) -> bool:
        """Another account's main calendar, which is named after its address, is this one's.

        Imported contacts are named after their file, which was no address book.
        """
        is_main = name_of(directory).lower() == self._origins_address or "/" not in directory
        is_main |= not self._of_events and directory.endswith(SUFFIX)
        return self._workspace.spec.makes_collections and not (is_main or self.namesakes(directory))

    def _is_accounts_own(self, collection: Collection) -> bool:
        """Google's main calendar has the account's address as its id, and its one book no name."""
        return collection.id.lower() == self.new.owner or not collection.path

    def _not_chosen(self) -> ItemRejected:
        if self._of_events:
            return ItemRejected(msg("The account's main calendar is not chosen for syncing."))
        return ItemRejected(msg("No address book of the account is chosen for syncing."))

    @cached_property
    def _origins_address(self) -> str | None:
        owner = owner_of(self._origin.identity()).lower()
        return owner if _ADDRESS.fullmatch(owner) else None  # a feed's is its calendar's name


def name_of(directory: str) -> str:
    return title_of(directory.rpartition("/")[2].removesuffix(SUFFIX))


def _words(collection: Collection) -> tuple[str, str]:
    return collection.id.rstrip("/").rpartition("/")[2].lower(), collection.name.lower()
