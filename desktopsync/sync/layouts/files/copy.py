"""Turns the planner's steps into renames in a tree of ordinary files."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

import msgspec
from msgspec.structs import replace

from desktopsync.core.accounts import DriveOptions
from desktopsync.core.codec import codec_of
from desktopsync.core.errors import DiskError
from desktopsync.core.merge import LARGEST_TEXT
from desktopsync.core.model import Collection, Fetched
from desktopsync.core.plan import Action, Step
from desktopsync.core.registry import Content
from desktopsync.core.source import Source
from desktopsync.core.status import Conflict
from desktopsync.core.tasks import Phase
from desktopsync.mirror.disk import digest_of, stamp_of
from desktopsync.mirror.folder import NAMES_FILE, AccountFolder
from desktopsync.mirror.staging import checksum
from desktopsync.state.rows import Item, Move, ProblemRow, Remaining
from desktopsync.state.store import Store
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.backups import has_size_and_time
from desktopsync.sync.layouts.files.clearing import PathClearer, carried
from desktopsync.sync.layouts.files.conflicts import Conflicts
from desktopsync.sync.layouts.files.identity import by_identity
from desktopsync.sync.layouts.files.layout import FolderMap
from desktopsync.sync.layouts.files.places import Tree
from desktopsync.sync.layouts.files.roots import lasting_roots
from desktopsync.sync.layouts.files.scan import UNREAD, Scan, is_own, scan_names
from desktopsync.sync.layouts.files.sender import FileSender
from desktopsync.sync.layouts.files.tidy import cap_removed, tidy_directories
from desktopsync.sync.layouts.pairing import BY_CONTENT, BY_PLACE, BY_STAMP, Matcher
from desktopsync.sync.layouts.sender import Sender
from desktopsync.sync.pins import resolved
from desktopsync.text import words

_SPARE_BYTES = 50_000_000
_SETTLED_S = 2


class FileCopy(Copy):
    follows_files = False
    """An item goes with its file when that is renamed and another takes its name. Otherwise it
    stays with the name, as when an editor keeps the old file as a backup."""

    def __init__(
        self, folder: AccountFolder, service: str, store: Store, context: SyncContext
    ) -> None:
        super().__init__(folder, service, store, context)
        self.clearer = PathClearer(self, self.top)
        self.conflicts = Conflicts(self)
        self.roots: dict[int, str] = {}
        self.folder_map = FolderMap(self)

    @property
    def poll_s(self) -> float:
        return self.context.settings.sync.interval_s  # each look breaks off the large downloads

    def selects(self, collection: Collection) -> bool:
        start = f"{collection.name}/".casefold().lstrip("/")
        holds_one = any(name.casefold().startswith(start) for name in self.choice.only)
        return holds_one or super().selects(collection)

    def use(self, collections: dict[int, Collection]) -> None:
        self.choice = resolved(self.context.choice, collections.values(), self.folder, self.service)
        super().use(collections)
        self.roots = self.find_roots(collections)

    def find_roots(self, collections: dict[int, Collection]) -> dict[int, str]:
        return lasting_roots(self.store, self.top, collections, self.retitle)

    def retitle(self, title: str) -> str:
        """Before it is made safe for the disk."""
        return title

    def folder_names(self) -> Iterator[str]:
        yield from super().folder_names()
        yield from (name for key in self.selected for _, _, name in self._tree(key).walk())

    def digest_listing(self) -> bool:
        self.folder_map.expire()
        positions = self.store.remote.positions()
        complete = [
            self._tree(key).place(self.choice, self.context.check_halt)
            for key in self.selected
            if positions[key].cursor and not positions[key].paging
        ]
        return all(complete)

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self.store.memos.put(UNREAD, None)
        if self.conflicts.keeps_bases:
            self.store.local.forget_stamps(LARGEST_TEXT)
        self.digest_listing()

    def _scan(self, *, thorough: bool, rebuilding: bool) -> bool:
        if self.sending:
            return Scan(self).run()
        scan_names(self, thorough=thorough)
        return True

    def sender(self) -> Sender:
        return FileSender(self)

    def is_own_work(self, item: Item, digest: bytes | None) -> bool:
        """Damage changes neither a file's size nor its time."""
        if digest in (None, item.digest):
            return False
        if digest == item.edited:
            return self.store.outgoing.suspects.reason(item) != "damage"
        with suppress(OSError):
            return not has_size_and_time(item.stamp, os.lstat(f"{self.root}/{item.path}"))
        return False

    def set_aside(self, items: list[Item]) -> None:
        self.clearer.retire([], [replace(self.retirement(item), precious=True) for item in items])

    def complaints(self) -> list[ProblemRow]:
        return self.store.memos.get(UNREAD, list[ProblemRow]) or []

    def take_answers(self) -> None:
        self.conflicts.take_answers()

    def questions(self) -> Iterable[Conflict]:
        return chain(super().questions(), self.conflicts.waiting())

    def takes(self, directory: str, name: str | None) -> bool:
        """Whether a new file of this name counts, or with None the new directory itself."""
        if is_own(directory, name or "", self.top):
            return False
        kind = next(iter(self.collections.values()), None)
        if kind and kind.extension and not (name is None and kind.nested):
            return name is not None and name.lower().endswith(kind.extension)
        above = (self.folder_map.homes().get(level) for level in reversed(levels(directory)))
        return name is not None or next((home.selected for home in above if home), False)

    def enters(self, directory: str) -> bool:
        """Whether a scan looks there."""
        return True

    def matchers(self) -> list[Matcher]:
        """The surest first."""
        return [BY_STAMP, BY_PLACE, BY_CONTENT, self._by_identity]

    def _by_identity(self, newcomers: list[Item], lost: list[Item]) -> Iterator[tuple[Item, Item]]:
        """Not into another drive: the edit would reach the old one's members before the move."""
        for newcomer, item in by_identity(self.root, newcomers, lost):
            homes = filter(
                None, map(self.folder_map.homes().get, reversed(levels(newcomer.directory)))
            )
            home, was = next(homes, None), self.collections.get(item.collection)
            if home and was and (was.extension or home.key == item.collection):
                yield newcomer, item

    def may_delete(self, item: Item, is_folder: bool) -> bool:
        return True

    def step(self, item: Item) -> Step:
        return self.folder_map.step(item)

    def merge(
        self, source: Source | None, item: Item, base: bytes, local: bytes, remote: bytes
    ) -> bytes | None:
        return codec_of(self.service).merge(base, local, remote)

    def spare_downloads(self, source: Source, keys: list[int]) -> None:
        """Takes the file at the item's place, or that of one that has vanished."""
        vanished: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for version, collection, id in self.store.vanished_versions():
            vanished[version].append((collection, id))
        for items in self.store.wanted(keys, self.context.clock.now(), 500):
            self.context.check_halt()
            moves: list[Move] = []
            for item in items:
                twins = vanished.get(item.version or "", [])
                if not (sum_ := checksum(item.version)):
                    # An export has none, but keeps its id and version in another drive.
                    plain = not (item.name or self.collections[item.collection].extension)
                    twins = [twin for twin in twins if plain and twin[1] == item.id]
                if not (item.place and (sum_ or twins)):
                    continue
                if item.name:  # its last upload may have arrived after all
                    if item.path != item.place or (item.base_version and item.edited is None):
                        continue
                    origin, twin = item.place, None
                elif self.executor.exists(item.place):
                    origin, twin = item.place, self.clearer.owner(item.place)
                elif twins and (twin := self.store.item(*twins.pop())):
                    origin = twin.path
                else:
                    continue
                path = f"{self.root}/{origin}"
                free = not twin or (
                    twin.version is None and origin not in (m.origin for m in moves)
                )
                if not sum_ and twin and (twin.id, twin.base_version) == (item.id, item.version):
                    sum_ = "sha256", (twin.digest or b"").hex()
                if free and sum_ and (digest_of(path, sum_[0]) or b"").hex() == sum_[1]:
                    replaces = (twin.collection, twin.id) if twin else None
                    move = _move(item, origin, item.place, digest_of(path) or b"", item.version)
                    moves.append(replace(move, replaces=replaces))
            if not self.clearer.clear(move.directory for move in moves):
                self.context.report(Phase.PROCESSING, done=len(self._commit(moves)))

    def check_space(self, remaining: Remaining) -> None:
        needed, free = remaining.size - self.staging.parts_size(), shutil.disk_usage(self.root).free
        if remaining.size and needed + _SPARE_BYTES > free:
            raise DiskError(
                f"{self.top} needs {words.size(needed + _SPARE_BYTES)}, and the disk that holds"
                f" {self.root} has {words.size(free)} free.",
                remedy="Free some space, or choose fewer folders. Nothing is lost.",
            )

    def receive(self, source: Source, arrivals: list[tuple[Item, Fetched]]) -> int:
        self.put_in_place(source, arrivals)
        return sum(item.name is None for item, _ in arrivals)

    def put_in_place(self, source: Source | None, arrivals: list[tuple[Item, Fetched]]) -> None:
        moves, staged, replaced, merged = [], [], [], []
        self.clearer.clear(os.path.dirname(self.folder_map.target(item)) for item, _ in arrivals)
        for item, fetched in arrivals:
            item = self.afresh(item)
            body = self.conflicts.meet(source, item, fetched) if self.sending else fetched.body
            if not body:
                continue
            if self.sending:
                item = self.afresh(item)
            target = self.folder_map.target(item)
            version = "" if fetched.lacking else item.version
            move = _move(item, target, target, fetched.body.digest, version)
            if body is fetched.body and self._holds(item, target, body.digest):
                self.conflicts.remember(item, target, body.digest)
                os.unlink(body.path)
            else:
                staged.append(body.path)
                move = replace(move, origin=body.path[len(self.root) + 1 :])
                if body is fetched.body:
                    self.set_time(move.origin, fetched.arrived_at)
                    self.conflicts.remember(item, move.origin, body.digest)
                else:
                    self.set_time(move.origin, time.time() - _SETTLED_S)
                    merged.append(item.path)
                    if body.digest != move.digest:
                        move = replace(move, edited=body.digest, touched=True)
                move = replace(move, stamp=stamp_of(os.lstat(body.path)))
                if item.name and not self._drop_if_rewritten(source, item, move.origin):
                    replaced.append(item)
            moves.append(replace(move, moved=True, touched=True) if target != item.place else move)
        self.disk.flush(staged)
        self.clearer.retire(replaced)  # durably, before the new version takes its name
        self.clearer.clear((), (move.target for move in moves if move.origin != move.target))
        self._commit(moves)
        for path in merged:  # only a crash in between would have left the edit out
            self.store.memos.take_back(path)

    def settle(self, items: list[Item]) -> tuple[int, int]:
        steps: dict[Action, list[Item]] = defaultdict(list)
        for item in items:
            steps[self.step(item).action].append(item)
        self.store.forget(steps[Action.FORGET])
        losers = self.conflicts.outlive(steps[Action.RECONCILE])
        made, missed = self.clearer.retire(steps[Action.RETIRE] + losers)
        for folder in (item for item in steps[Action.ARRANGE] if not item.name):
            stays, made = self.folder_map.stays(folder), made + 1
            self.store.outgoing.set([folder], base_spot=folder.spot, moved=stays)
            self.store.files.unplace([folder])
        moving = [item for item in steps[Action.ARRANGE] if item.name]
        targets = [
            target for item in moving if (target := self.folder_map.target(item)) != item.path
        ]
        if self.clearer.clear(map(os.path.dirname, targets), targets):
            moving = [now for now in map(self.afresh, moving) if now.name]
        moves = [
            carried(item, self.folder_map.target(item), moved=self.folder_map.stays(item))
            for item in moving
        ]
        done = len(self._commit(moves))
        return made + done, missed + len(moves) - done

    def tidy(self) -> None:
        tidy_directories(self)
        self.conflicts.tidy()
        wanted = chain.from_iterable(self.store.wanted(self.selected, float("inf"), 500))
        unsent = chain.from_iterable(self.store.outgoing.touched(500))
        self.staging.keep_parts(
            (item.entry() for item in wanted), ((i.id, i.edited or i.digest or b"") for i in unsent)
        )
        if isinstance(choice := self.context.choice, DriveOptions) and choice.removed_cap_bytes:
            cap_removed(self, choice.removed_cap_bytes)

    def write_derived(self) -> None:
        if self.content is Content.FILES and self.store.is_stale():
            lines = (
                msgspec.json.encode({"path": path.partition("/")[2], "name": title}) + b"\n"
                for path, title in self.store.files.renamed()
            )
            self.executor.make_directories([self.top])
            self.replace_derived(f"{self.top}/{NAMES_FILE}", lines)

    def _tree(self, key: int) -> Tree:
        return Tree(self.store, key, self.collections[key], self.roots[key], self.retitle)

    def _commit(self, moves: list[Move]) -> list[Move]:
        return self.executor.commit(moves, stale=True)

    def afresh(self, item: Item) -> Item:
        return self.store.item(item.collection, item.id) or item

    def _drop_if_rewritten(self, source: Source | None, item: Item, new: str) -> bool:
        """A file that was sent need not be kept if the service's form of it says all the same."""
        if not (item.sent and item.base_version == ""):
            return False
        theirs, ours = self.conflicts.content(new), self.conflicts.content(item.path)
        if not (ours and theirs and codec_of(self.service).says_all(theirs, ours)):
            return False
        if digest_of(path := f"{self.root}/{item.path}") != item.digest:
            return False
        os.unlink(path)
        self.store.outgoing.set([item], name=None)
        return True

    def _holds(self, item: Item, place: str, digest: bytes) -> bool:
        """Whether the file there needs no replacing: no new content, or an equal stray."""
        if not self.executor.exists(place):
            return False
        if item.name:
            return item.digest == digest and item.path == place
        return not self.clearer.owner(place) and digest_of(f"{self.root}/{place}") == digest


def _move(item: Item, origin: str, target: str, digest: bytes, version: str | None) -> Move:
    directory, _, name = target.rpartition("/")
    return Move(item.collection, item.id, origin, directory, name, digest, version, spot=item.spot)
