"""Events and contacts. A service rewrites them, so its codec says which are the same."""

import re
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from desktopsync.core.change import Create, Relocate
from desktopsync.core.change_log import Line
from desktopsync.core.codec import Identity, dropped_text
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import File
from desktopsync.core.status import MOVED
from desktopsync.formats.identity import contact_identity, event_identity
from desktopsync.jobs.restoring.former_folders import former_folders, passing_names
from desktopsync.jobs.restoring.new_collections import NewCollections, owner_of
from desktopsync.jobs.restoring.restorer import LEFT_OUT, RENAMED, Correction, Restorer, Skipped
from desktopsync.jobs.restoring.versions import is_downloaded, overwrite
from desktopsync.mirror.names import folded, title_of
from desktopsync.state.restore_past import Wanted
from desktopsync.state.restore_plan import Fingerprint, RestoreItem, key_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.copy import FileCopy
from desktopsync.sync.layouts.files.roots import SUFFIX

_LARGEST = 50_000_000
_ONE_SYNC_S = 600
_ADDRESS = re.compile(r"[^\s@]+@[^\s@.]+\.[^\s@]+")


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        content = file.read(_LARGEST + 1)
    if len(content) > _LARGEST:
        raise ItemRejected(msg("The file is larger than {size} MB.", size=_LARGEST // 10**6))
    return content


def _fingerprint(identity: Identity) -> Fingerprint:
    key = identity.key or (identity.whole,)
    return Fingerprint(key_of(*key), mark=identity.create_id, alias=identity.uid)


class _Records(Restorer):
    _copy: FileCopy

    def corrections(self, wanted: Wanted, held: Item) -> list[Correction]:
        if wanted.overwrites and not (is_downloaded(held) and self._is_same(wanted, held)):
            return [overwrite(self._copy, held, self.body(wanted), _read(self.file(wanted)))]
        return []

    def is_rewritten(self, sent: str, held: str) -> bool:
        with suppress(OSError, ItemRejected):
            return self._say_same(self._origin.whole(sent), self._origin.whole(held))
        return False

    @abstractmethod
    def _standard_identity(self, content: bytes) -> Identity: ...

    def _identity(self, path: str) -> Identity:
        content = _read(path)
        return self._codec.identity(content) or self._standard_identity(content)

    def _is_same(self, wanted: Wanted, held: Item) -> bool:
        if wanted.before and wanted.before.sha256 == held.digest.hex():
            return True
        return self._say_same(self.file(wanted), f"{self._copy.workspace.root}/{held.path}")

    def _say_same(self, *paths: str) -> bool:
        old, now = map(_read, paths)
        if self._codec.identity(old) is None:
            return self._standard_identity(old).whole == self._standard_identity(now).whole
        guest = "" if self._origin.own else owner_of(self._copy.workspace.folder.identity).lower()
        return self._codec.is_same(old, now, guest)

    def _is_old_version(self, wanted: Wanted) -> bool:
        """It may be one, of an item that the log does not name. The item does not stand for it."""
        return self._origin.narrowed and not (wanted.before and wanted.before.id)

    def _of_same_name(self, directory: str) -> list[int]:
        roots = self._copy.layout.folders.roots
        names = folded(directory), folded(directory.removesuffix(SUFFIX))
        return [key for key, root in roots.items() if folded(root) in names]

    def _first_writable(self, keys: list[int], wanted: Wanted) -> int | None:
        workspace = self._copy.workspace
        for key in filter(workspace.selected.__contains__, keys):
            with suppress(ItemRejected):
                self.writable.check(workspace.collections[key], self._create(wanted))
                return key
        return None

    def _note_dropped(self, wanted: Wanted) -> None:
        """A file that cannot be sent is named when it is refused."""
        with suppress(OSError, ItemRejected):
            if names := self._codec.dropped(_read(self.file(wanted))):
                self._note(LEFT_OUT, wanted.path, dropped_text(names))

    def _create(self, wanted: Wanted, id: str = "none") -> Create:
        return Create(id, self.body(wanted, id), File(title_of(wanted.path.rpartition("/")[2])))


class EventRestorer(_Records):
    _passing: set[str]
    _renamed: dict[str, int]
    """The former directories of calendars that still exist."""

    def hints(self) -> Iterator[tuple[str, list[str]]]:
        """The ids of events that have left one calendar as they arrived in another.

        And for each directory of a renamed calendar, its first one.
        """
        log = self._origin.own and self._origin.log(self._copy.workspace.service)
        recent = OrderedDict[str, Line]()
        firsts: dict[str, str] = {}
        for _, _, line in log.forwards() if log else ():
            if line.kind == "moved" and (was := line.before) and (now := line.after):
                old, new = (levels(each.path)[1] for each in (was, now))
                if was.collection == now.collection and old != new:
                    firsts[new] = firsts.setdefault(old, old)
            if line.kind in ("arrived", "deleted") and (filed := line.before or line.after):
                while recent and line.at - next(iter(recent.values())).at >= _ONE_SYNC_S:
                    recent.popitem(last=False)
                if (other := recent.pop(filed.id, None)) and other.kind != line.kind:
                    yield filed.id, ["moved"]
                recent[filed.id] = line
        yield from ((directory, [first]) for directory, first in firsts.items())

    def prepare(self, items: list[RestoreItem]) -> None:
        wanted = [item.wanted for item in items if item.path.endswith("/")]
        self._passing = passing_names(items, former_folders(self._plan) if wanted else {})
        self._renamed = {each.path[:-1]: keys[0] for each in wanted if (keys := self._was_in(each))}

    def held(self, item: Item) -> Fingerprint | None:
        if not item.name:
            return None
        identity = self._identity(f"{self._copy.workspace.root}/{item.path}")
        place = self._copy.workspace.collections[item.collection].id
        return self._placed(identity, place, item.id, item.path)

    def fingerprint(self, wanted: Wanted) -> Fingerprint:
        identity = self._identity(self.file(wanted))
        if identity.skip and not self._origin.narrowed:
            raise Skipped(identity.skip)
        calendar = self._calendar(wanted)
        collections = self._copy.workspace.collections
        place = calendar if isinstance(calendar, str) else collections[calendar].id
        like = self._placed(identity, place, wanted.before.id if wanted.before else "", wanted.path)
        if self._is_old_version(wanted):
            like = Fingerprint(key_of(identity.whole), place)
        return replace(like, mark=like.id)

    def address(self, item: RestoreItem) -> tuple[int, Create]:
        calendar = self._calendar(item.wanted)
        key = self._new.make(calendar) if isinstance(calendar, str) else calendar
        directory = item.path.rpartition("/")[0]
        if not isinstance(calendar, str) and key not in self._namesakes(directory) + self._was_in(
            item.wanted
        ):
            name = self._copy.workspace.collections[key].name
            said = msg(
                "This account cannot write to a calendar of that name. The events go to {name}.",
                name=name,
            )
            self._note(RENAMED, directory, said)
        self._note_dropped(item.wanted)
        return key, self._create(item.wanted, item.id)

    def corrections(self, wanted: Wanted, held: Item) -> list[Correction]:
        corrections = super().corrections(wanted, held)
        before = wanted.before if self._origin.own else None
        if wanted.moves and before and before.collection != held.collection:
            directory = wanted.path.rpartition("/")[0]
            keys = self._was_in(wanted) or self._namesakes(directory)
            if held.collection not in keys:
                key = keys[0] if keys else self._new.make(_name(directory))
                file = self._copy.store.files.file(held.collection, held.id)
                move = Relocate(held.entry(file), self._copy.workspace.collections[key], file)
                corrections.append(Correction(MOVED, move))
        return corrections

    def make_directory(self, path: str) -> None:
        if path in self._passing:
            return
        if (key := self._renamed.get(path)) is None:
            # One that is named after an address is that person's, and here it shows nothing.
            is_anothers = _ADDRESS.fullmatch(_name(path))
            if path.count("/") == 1 and self._is_missing(path) and not is_anothers:
                self._new.make(_name(path))
        elif (name := self._copy.workspace.collections[key].name) != _name(path):
            self._new.keep_name(path, name)

    @cached_property
    def _new(self) -> NewCollections:
        return NewCollections(self)

    def _standard_identity(self, content: bytes) -> Identity:
        return event_identity(content)

    def _placed(self, identity: Identity, place: str, id: str, path: str) -> Fingerprint:
        """In its own account, an invitation in one calendar does not stand for that in another."""
        like = replace(_fingerprint(identity), place=place)
        if not self._origin.own:
            return like
        if self._plan.hint(id):
            return replace(like, print=like.id, alias=key_of(id))
        calendar = self._plan.hint(path.rpartition("/")[0]) or place
        return replace(like, print=like.id, alias=like.alias and key_of(like.alias, calendar))

    def _was_in(self, wanted: Wanted) -> list[int]:
        """Its own calendar, which may have been renamed since."""
        key = wanted.before.collection if wanted.before and self._origin.own else 0
        return [key] if key in self._copy.workspace.collections else []

    def _namesakes(self, directory: str) -> list[int]:
        return self._of_same_name(directory) or self._new.named(_name(directory))

    def _is_missing(self, directory: str) -> bool:
        """Another account's main calendar, which is named after its address, is this one's."""
        is_main = _name(directory).lower() == owner_of(self._origin.identity())
        can_make = self._copy.workspace.spec.makes_collections and "/" in directory
        return can_make and not is_main and not self._namesakes(directory)

    def _calendar(self, wanted: Wanted) -> int | str:
        """Its key, or the name of one to make.

        The main one has the account's address as its id. Without one, any may stand in.
        """
        directory = wanted.path.rpartition("/")[0]
        keys = self._was_in(wanted) or self._namesakes(directory)
        if (key := self._first_writable(keys, wanted)) is not None:
            return key
        if not keys and self._is_missing(directory):
            return _name(directory)
        workspace = self._copy.workspace
        main = [
            k for k, each in workspace.collections.items() if each.id.lower() == self._new.owner
        ]
        if main and main[0] in workspace.selected:
            return main[0]
        if main or not workspace.selected:
            raise ItemRejected(msg("The account's main calendar is not chosen for syncing."))
        key = self._first_writable(workspace.selected, wanted)
        return workspace.selected[0] if key is None else key  # which then says why it refuses


class ContactRestorer(_Records):
    def held(self, item: Item) -> Fingerprint | None:
        if not item.name:
            return None
        return _fingerprint(self._identity(f"{self._copy.workspace.root}/{item.path}"))

    def fingerprint(self, wanted: Wanted) -> Fingerprint:
        like = _fingerprint(self._identity(self.file(wanted)))
        return replace(
            like, mark=like.id, alias=None if self._is_old_version(wanted) else like.alias
        )

    def address(self, item: RestoreItem) -> tuple[int, Create]:
        if item.path.rpartition("/")[0].endswith(SUFFIX):  # only an import can lose anything
            self._note_dropped(item.wanted)
        return self._book(item.wanted), self._create(item.wanted, item.id)

    def _standard_identity(self, content: bytes) -> Identity:
        return contact_identity(content)

    def _book(self, wanted: Wanted) -> int:
        books = self._copy.workspace.selected
        if not books:
            raise ItemRejected(msg("No address book of the account is chosen for syncing."))
        if len(books) == 1:
            return books[0]
        named = self._of_same_name(wanted.path.rpartition("/")[0])
        key = self._first_writable([*named, *books], wanted)
        return books[0] if key is None else key


def _name(directory: str) -> str:
    return title_of(directory.rpartition("/")[2].removesuffix(SUFFIX))
