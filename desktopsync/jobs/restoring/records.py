"""Events and contacts. A service rewrites them, so its codec says which are the same."""

import re
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial

from msgspec.structs import replace

from desktopsync.core.change import Body, Create, Relocate
from desktopsync.core.change_log import Line
from desktopsync.core.codec import Identity, dropped_text
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import File
from desktopsync.core.status import MOVED
from desktopsync.formats.identity import event_identity, first_uid_digest, uid_by_content, with_uid
from desktopsync.jobs.restoring.former_folders import former_folders, passing_names
from desktopsync.jobs.restoring.new_collections import owner_of
from desktopsync.jobs.restoring.record_places import MAIN, RecordPlaces, name_of
from desktopsync.jobs.restoring.restorer import (
    LEFT_OUT,
    RENAMED,
    Correction,
    RestoreContext,
    Restorer,
    Skipped,
)
from desktopsync.jobs.restoring.versions import is_downloaded, overwrite
from desktopsync.mirror.names import title_of
from desktopsync.state.restore_past import Wanted
from desktopsync.state.restore_plan import Fingerprint, RestoreItem, key_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.copy import FileCopy

_LARGEST = 50_000_000
_ONE_SYNC_S = 600
_KIND = re.compile(rb"(?im)^BEGIN:(VEVENT|VTODO|VJOURNAL)")


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        content = file.read(_LARGEST + 1)
    if len(content) > _LARGEST:
        raise ItemRejected(msg("The file is larger than {size} MB.", size=_LARGEST // 10**6))
    return content


class _Prepared:
    """A Body that is rewritten at each read, so that a batch holds no photos in memory."""

    def __init__(self, body: Body, prepare: Callable[[bytes], bytes], size: int) -> None:
        self.size, self.modified_at = size, body.modified_at
        self._body, self._prepare = body, prepare

    def read(self, offset: int = 0, length: int = -1) -> bytes:
        return self._prepare(self._body.read())[offset : None if length < 0 else offset + length]

    @property
    def note(self) -> str:
        return self._body.note

    @note.setter
    def note(self, text: str) -> None:
        self._body.note = text


class Records(Restorer):
    _copy: FileCopy

    def __init__(self, restore: RestoreContext) -> None:
        super().__init__(restore)
        self._passing: set[str] = set()
        self._renamed: dict[str, int] = {}
        """The former directories of calendars and books that still exist."""
        self._taken: set[tuple[int, frozenset[bytes]]] = set()
        """Collections, with the kinds of item that each was seen to take."""

    def hints(self) -> Iterator[tuple[str, list[str]]]:
        """The ids of items that have left one calendar or book as they arrived in another.

        And for each directory of a renamed one, its first directory.
        """
        yield MAIN, self._places.find_main()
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
        was_in = self._places.was_in
        self._renamed = {each.path[:-1]: keys[0] for each in wanted if (keys := was_in(each))}

    def held(self, item: Item) -> Fingerprint | None:
        if not item.name:
            return None
        return self._held(item, read(f"{self._copy.workspace.root}/{item.path}"))

    def fingerprint(self, wanted: Wanted) -> Fingerprint:
        content = read(self.file(wanted))
        identity = self._identity(content)
        if identity.skip and not self._origin.narrowed:
            raise Skipped(identity.skip)
        self._screen(wanted, content)
        place = self._place(self._collection(wanted, content))
        id = wanted.before.id if wanted.before else ""
        like = self._placed(content, identity, place, id, wanted.path)
        if self._origin.narrowed and not id:
            # It may be an old version of an item that the log does not name.
            like = Fingerprint(key_of(identity.whole), place)
        return replace(like, mark=like.id)

    def address(self, item: RestoreItem) -> tuple[int, Create]:
        wanted, places = item.wanted, self._places
        content = self.body(wanted).read()
        found = self._collection(wanted, content)
        directory = item.path.rpartition("/")[0]
        key = places.new.make(found, directory) if isinstance(found, str) else found
        name = self._copy.workspace.collections[key].name or self._copy.workspace.top
        is_own = found in (name_of(directory), *places.namesakes(directory), *places.was_in(wanted))
        if not is_own and (said := self._goes_elsewhere(directory, name)):
            self._note(RENAMED, directory, said)
        with suppress(ItemRejected):  # a file that cannot be sent is named when it is refused
            for said in self._losses(directory, content):
                self._note(LEFT_OUT, wanted.path, said)
        return key, self._create(wanted, content, item.id)

    def corrections(self, wanted: Wanted, held: Item) -> list[Correction]:
        corrections = []
        if wanted.overwrites and not (is_downloaded(held) and self._is_same(wanted, held)):
            content = read(self.file(wanted))
            corrections.append(overwrite(self._copy, held, self._body(wanted, content), content))
        before = wanted.before if self._origin.own else None
        if wanted.moves and before and before.collection != held.collection:
            directory = wanted.path.rpartition("/")[0]
            keys = self._places.was_in(wanted) or self._places.namesakes(directory)
            if (
                held.collection not in keys
                and self._copy.workspace.collections[held.collection].path
            ):
                key = keys[0] if keys else self._places.new.make(name_of(directory), directory)
                file = self._copy.store.files.file(held.collection, held.id)
                move = Relocate(held.entry(file), self._copy.workspace.collections[key], file)
                corrections.append(Correction(MOVED, move))
        return corrections

    def make_directory(self, path: str) -> None:
        if path in self._passing:
            return
        if (key := self._renamed.get(path)) is None:
            self._places.make_if_empty(path)
        elif (name := self._copy.workspace.collections[key].name) not in ("", name_of(path)):
            self._places.new.keep_name(path, name)

    def is_rewritten(self, sent: str, held: str) -> bool:
        with suppress(OSError, ItemRejected):
            return self._say_same(read(self._origin.whole(sent)), read(self._origin.whole(held)))
        return False

    @abstractmethod
    def _standard_identity(self, content: bytes) -> Identity: ...

    @abstractmethod
    def _origin_of(self, content: bytes, identity: Identity) -> str:
        """What it is known by in every account, although some have given it another UID."""

    @abstractmethod
    def _screen(self, wanted: Wanted, content: bytes) -> None:
        """Raises Skipped for a kind of item that the service does not have."""

    @abstractmethod
    def _goes_elsewhere(self, directory: str, name: str) -> str:
        """What the report says of that, if anything."""

    def _losses(self, directory: str, content: bytes) -> Iterator[str]:
        if names := self._codec.dropped(content):
            yield dropped_text(names)

    def _preparer(self, content: bytes) -> Callable[[bytes], bytes]:
        """What makes the file into the one to send. It is called on other threads."""
        return with_uid

    @cached_property
    def _places(self) -> RecordPlaces:
        return RecordPlaces(self)

    def _identity(self, content: bytes) -> Identity:
        return self._codec.identity(content) or self._standard_identity(content)

    def _held(self, item: Item, content: bytes) -> Fingerprint:
        place = self._place(item.collection)
        return self._placed(content, self._identity(content), place, item.id, item.path)

    def _place(self, found: int | str) -> str:
        """Empty where the service has only one."""
        if isinstance(found, str):
            return found
        collection = self._copy.workspace.collections[found]
        return collection.id if collection.path else ""

    def _placed(
        self, content: bytes, identity: Identity, place: str, id: str, path: str
    ) -> Fingerprint:
        """In its own account, an invitation in one calendar does not stand for that in another."""
        key = identity.key or (identity.whole,)
        like = Fingerprint(key_of(*key), place, identity.create_id, identity.uid)
        if place and identity.uid and not identity.key:  # cards that differ only in their UIDs
            like = replace(like, place=key_of(place, self._origin_of(content, identity)))
        if not self._origin.own:
            return replace(like, alias=self._origin_of(content, identity))
        if not place:
            return like
        if self._plan.hint(id):
            return replace(like, print=like.id, alias=key_of(id))
        home = self._plan.hint(path.rpartition("/")[0]) or place
        return replace(
            like, print=like.id, alias=key_of(like.alias or uid_by_content(content), home)
        )

    def _is_same(self, wanted: Wanted, held: Item) -> bool:
        if wanted.before and wanted.before.sha256 == held.digest.hex():
            return True
        old = read(self.file(wanted))
        now = read(f"{self._copy.workspace.root}/{held.path}")
        return self._say_same(self._preparer(old)(old), now)

    def _say_same(self, old: bytes, now: bytes) -> bool:
        if not self._copy.workspace.spec.codec:
            return self._standard_identity(old).whole == self._standard_identity(now).whole
        guest = "" if self._origin.own else owner_of(self._copy.workspace.folder.identity).lower()
        return self._codec.is_same(old, now, guest)

    def _collection(self, wanted: Wanted, content: bytes) -> int | str:
        takes = partial(self._takes, wanted, content)
        return self._places.choose(wanted, takes, partial(self._is_sound, content))

    def _takes(self, wanted: Wanted, content: bytes, key: int) -> bool:
        if (asked := (key, kinds_in(content))) not in self._taken:
            with suppress(ItemRejected):
                change = self._create(wanted, content)
                self.writable.check(self._copy.workspace.collections[key], change)
                self._taken.add(asked)
        return asked in self._taken

    def _is_sound(self, content: bytes) -> bool:
        with suppress(ItemRejected):
            self._codec.dropped(content)
            return True
        return False

    def _create(self, wanted: Wanted, content: bytes, id: str = "none") -> Create:
        file = File(title_of(wanted.path.rpartition("/")[2]))
        return Create(id, self._body(wanted, content, id), file)

    def _body(self, wanted: Wanted, content: bytes, id: str = "none") -> Body:
        body, prepare = self.body(wanted, id), self._preparer(content)
        return (
            body if (ready := prepare(content)) == content else _Prepared(body, prepare, len(ready))
        )


class EventRestorer(Records):
    def _standard_identity(self, content: bytes) -> Identity:
        return event_identity(content)

    def _origin_of(self, content: bytes, identity: Identity) -> str:
        return first_uid_digest((identity.uid or uid_by_content(content)).strip())

    def _screen(self, wanted: Wanted, content: bytes) -> None:
        kinds = kinds_in(content)
        if kinds and b"VEVENT" not in kinds and not self._codec.has_tasks:
            said = msg(
                "It is a task or a journal entry, and this account's calendars hold neither."
            )
            raise Skipped(LEFT_OUT, said)

    def _goes_elsewhere(self, directory: str, name: str) -> str:
        return msg(
            "This account cannot write to a calendar of that name. The events go to {name}.",
            name=name,
        )


def kinds_in(content: bytes) -> frozenset[bytes]:
    return frozenset(_KIND.findall(content.upper()))
