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

from desktopsync.core import words
from desktopsync.core.errors import DiskError
from desktopsync.core.merge import LARGEST_TEXT
from desktopsync.core.model import Collection, Fetched
from desktopsync.core.plan import Action, Policy, Step, View, plan
from desktopsync.core.settings import DriveOptions
from desktopsync.core.source import Source
from desktopsync.core.status import Conflict
from desktopsync.core.tasks import Phase
from desktopsync.engine.copy import Copy
from desktopsync.engine.executor import levels
from desktopsync.engine.files.conflicts import Conflicts
from desktopsync.engine.files.places import Home, Tree, roots
from desktopsync.engine.files.room import Room, carried
from desktopsync.engine.files.scan import UNREAD, Scan, is_own, scan_names
from desktopsync.engine.files.sender import FileSender
from desktopsync.engine.turn import Turn
from desktopsync.engine.up.sender import Sender
from desktopsync.mirror.disk import digest_of, directory_stamp, stamp_of
from desktopsync.mirror.folder import FILE_TOPS, NAMES_FILE, REMOVED, AccountFolder
from desktopsync.mirror.staging import checksum
from desktopsync.state.rows import NEW, Item, Move, Outlook, Trouble
from desktopsync.state.store import Store

_SPARE_BYTES = 50_000_000
_EDITED = "\0edited"
"""The version of an edited file, which no service gives."""
_SETTLED_S = 2


class FileCopy(Copy):
    def __init__(self, folder: AccountFolder, service: str, store: Store, turn: Turn) -> None:
        super().__init__(folder, service, store, turn)
        self.top = FILE_TOPS[service]
        self.room = Room(self, self.top)
        self.conflicts = Conflicts(self)
        self._roots: dict[int, str] = {}
        self._homes: dict[str, Home] | None = None

    @property
    def poll_s(self) -> float:
        return self.turn.settings.sync.interval_s  # each look breaks off the large downloads

    def selects(self, collection: Collection) -> bool:
        start = f"{collection.name}/".casefold().lstrip("/")
        holds_one = any(name.casefold().startswith(start) for name in self.turn.choice.only)
        return holds_one or super().selects(collection)

    def use(self, collections: dict[int, Collection]) -> None:
        super().use(collections)
        self._roots = roots(self.top, collections)

    def folder_names(self) -> Iterator[str]:
        yield from super().folder_names()
        yield from (name for key in self.selected for _, _, name in self._tree(key).walk())

    def digest_listing(self) -> bool:
        positions, self._homes = self.store.remote.positions(), None
        complete = [
            self._tree(key).place(self.turn.choice, self.turn.check_halt)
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

    def complaints(self) -> list[Trouble]:
        return self.store.memos.get(UNREAD, list[Trouble]) or []

    def take_answers(self) -> None:
        self.conflicts.take_answers()

    def questions(self) -> Iterable[Conflict]:
        return chain(super().questions(), self.conflicts.waiting())

    def homes(self) -> dict[str, Home]:
        if self._homes is None:
            selects, files = self.turn.choice.selects, self.store.files
            self._homes = homes = {
                root: Home(key, None, selects(self.collections[key].name))
                for key, root in self._roots.items()
            }
            for key in self.selected:
                homes |= {
                    f.place: Home(key, f.id, bool(f.selected))
                    for f in files.folders(key)
                    if f.place
                }
            for key in self.selected:  # until its directory has followed a rename on the service
                homes |= {
                    f.directory: Home(key, f.id, True)
                    for f in files.folder_items(key)
                    if f.directory
                }
        return self._homes

    def takes(self, directory: str, name: str | None) -> bool:
        """Whether a new file of this name counts, or with None the new directory itself."""
        if is_own(directory, name or "", self.top):
            return False
        if extension := next((c.extension for c in self.collections.values()), ""):
            return name is not None and name.lower().endswith(extension)
        above = (self.homes().get(level) for level in reversed(levels(directory)))
        return name is not None or next((home.selected for home in above if home), False)

    def seat(self, folder: Item, directory: str | None = None) -> None:
        """Record which directory is this folder's: by default the one at its place, if any."""
        directory = directory or folder.place
        stamp, self._homes = directory_stamp(f"{self.root}/{directory}"), None
        seated = {"directory": directory if stamp else None, "stamp": stamp, "lost_at": None}
        self.store.outgoing.set([folder], **seated, base_spot=folder.spot)

    def step(self, item: Item) -> Step:
        if item.collection == NEW:
            new = View("") if item.name else None
            return plan(None, new, None, Policy(sends=self.sending is not None))
        is_folder = self._is_folder(item)
        version = item.version or "" if is_folder else item.base_version
        # Only for what was moved or lost does it matter which side moved it, or a folder above it.
        by_spot = bool(item.moved or item.lost_at)
        was = item.base_spot or "" if by_spot else item.place or "" if is_folder else item.path
        base = remote = local = None
        if version is not None:
            base = View(version, place=was)
        if item.version is not None:
            remote = View(item.version, place=(item.spot if by_spot else item.place) or "")
        spot = self._spot(item, is_folder) if item.moved else None
        if item.name or (is_folder and not item.lost_at):
            local = View(version or "" if item.edited is None else _EDITED, place=spot or was)
        if not self.sending or (item.parked and not is_folder):
            return plan(base, local, remote, Policy())
        if item.moved and not spot and local:
            local = View(local.version, place=item.path)
        deletes, rule = self.sending.deletions and bool(item.lost_at), self.sending.conflicts
        policy = Policy(sends=True, moves=bool(spot), deletes=deletes, conflicts=rule)
        return plan(base, local, remote, policy)

    def _is_folder(self, item: Item) -> bool:
        if item.name or not (item.parked and item.version is not None):
            return False
        return self.store.files.file(item.collection, item.id).is_folder

    def _spot(self, item: Item, is_folder: bool) -> str | None:
        """Where it was moved to, in the service's terms. None if it cannot be there."""
        directory, _, name = (item.directory if is_folder else item.path).rpartition("/")
        if is_folder and self._lies_in(directory, item):
            return None
        if not (home := self.homes().get(directory)):
            return f"{directory}//{name}" if self.takes(directory, None) else None
        if home.key != item.collection:
            return f"{directory}//{name}"
        if self.collections[home.key].extension and item.path != item.place:
            return None
        return f"{home.folder or ''}/{name}"

    def _lies_in(self, directory: str, folder: Item) -> bool:
        """Whether the service has meanwhile moved it into the folder that was moved into it."""
        homes = filter(None, map(self.homes().get, levels(directory)))
        above = (self.store.item(home.key, home.folder or "") for home in homes)
        return any(f"{item.place}/".startswith(f"{folder.directory}/") for item in above if item)

    def _stays(self, item: Item) -> bool:
        """Whether it was moved here, and the service is to follow."""
        return bool(item.moved) and self.step(item).place != item.spot

    def _target(self, item: Item) -> str:
        return item.path if item.name and self._stays(item) else item.place or ""

    def spare_downloads(self, source: Source, keys: list[int]) -> None:
        """By checksum: the file at the item's place, or that of one that has vanished."""
        vanished: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for version, collection, id in self.store.vanished_versions():
            vanished[version].append((collection, id))
        for items in self.store.wanted(keys, self.turn.clock.now(), 500):
            self.turn.check_halt()
            moves: list[Move] = []
            for item in items:
                if not ((sum_ := checksum(item.version)) and item.place):
                    continue
                twins = vanished.get(item.version or "")
                if item.name:  # its last upload may have arrived after all
                    if item.path != item.place or (item.base_version and item.edited is None):
                        continue
                    origin, twin = item.place, None
                elif self.executor.exists(item.place):
                    origin, twin = item.place, self.room.owner(item.place)
                elif twins and (twin := self.store.item(*twins.pop())):
                    origin = twin.path
                else:
                    continue
                path = f"{self.root}/{origin}"
                free = not twin or (
                    twin.version is None and origin not in (m.origin for m in moves)
                )
                if free and (digest_of(path, sum_[0]) or b"").hex() == sum_[1]:
                    replaces = (twin.collection, twin.id) if twin else None
                    move = _move(item, origin, item.place, digest_of(path) or b"", item.version)
                    moves.append(replace(move, replaces=replaces))
            if not self.room.clear(move.directory for move in moves):
                self.turn.report(Phase.PROCESSING, done=len(self._commit(moves)))

    def check_room(self, outlook: Outlook) -> None:
        needed, free = outlook.size - self.staging.parts_size(), shutil.disk_usage(self.root).free
        if outlook.size and needed + _SPARE_BYTES > free:
            raise DiskError(
                f"{self.top} needs {words.size(needed + _SPARE_BYTES)}, and the disk that holds"
                f" {self.root} has {words.size(free)} free.",
                remedy="Free some space, or choose fewer folders. Nothing is lost.",
            )

    def receive(self, source: Source, arrivals: list[tuple[Item, Fetched]]) -> int:
        moves, staged, replaced, merged = [], [], [], []
        grown = sum(item.name is None for item, _ in arrivals)
        self.room.clear(os.path.dirname(self._target(item)) for item, _ in arrivals)
        for item, fetched in arrivals:
            item = self._afresh(item)
            body = self.conflicts.meet(source, item, fetched) if self.sending else fetched.body
            if not body:
                continue
            if self.sending:
                item = self._afresh(item)
            target = self._target(item)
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
                replaced += [item] if item.name else []
            moves.append(replace(move, moved=True, touched=True) if target != item.place else move)
        self.disk.flush(staged)
        self.room.retire(replaced)  # durably, before the new version takes its name
        self.room.clear((), (move.target for move in moves if move.origin != move.target))
        self._commit(moves)
        for path in merged:  # only a crash in between would have left the edit out
            self.store.memos.take_back(path)
        return grown

    def settle(self, items: list[Item]) -> tuple[int, int]:
        steps: dict[Action, list[Item]] = defaultdict(list)
        for item in items:
            steps[self.step(item).action].append(item)
        self.store.forget(steps[Action.FORGET])
        losers = self.conflicts.outlive(steps[Action.RECONCILE])
        made, missed = self.room.retire(steps[Action.RETIRE] + losers)
        for folder in (item for item in steps[Action.ARRANGE] if not item.name):
            stays, made = self._stays(folder), made + 1
            self.store.outgoing.set([folder], base_spot=folder.spot, moved=stays)
            self.store.files.unplace([folder])
        moving = [item for item in steps[Action.ARRANGE] if item.name]
        targets = [target for item in moving if (target := self._target(item)) != item.path]
        if self.room.clear(map(os.path.dirname, targets), targets):
            moving = [now for now in map(self._afresh, moving) if now.name]
        moves = [carried(item, self._target(item), moved=self._stays(item)) for item in moving]
        done = len(self._commit(moves))
        return made + done, missed + len(moves) - done

    def tidy(self) -> None:
        live = {root for key, root in self._roots.items() if key in self.selected}
        live.update(
            f.place
            for k in self.selected
            for f in self.store.files.folders(k)
            if f.selected and f.place
        )
        known, kept = self.store.local.tokens(), {top for path in live for top in levels(path)}
        dead = {level for path in known.keys() - kept for level in levels(path)} - kept
        for directory in sorted(dead, reverse=True):
            with suppress(OSError):  # it is not empty
                os.rmdir(f"{self.root}/{directory}")
        folders = (
            [f for key in self.selected for f in self.store.files.folder_items(key)]
            if self.sending
            else []
        )
        # What has become of a directory that was there is for the scan to say.
        seated = {folder.place for folder in folders if folder.directory == folder.place}
        missing = [path for path in live - seated if not os.path.isdir(f"{self.root}/{path}")]
        self.room.clear(missing)
        self.executor.make_directories(missing)
        with self.store.transaction():
            for folder in folders:
                if not (folder.moved or folder.lost_at) and (
                    folder.directory,
                    folder.base_spot,
                ) != (folder.place, folder.spot):
                    self.seat(folder)
        self.conflicts.tidy()
        gone = [path for path in dead if not os.path.isdir(f"{self.root}/{path}")]
        self.store.local.save_tokens(dict.fromkeys(live - known.keys()), gone)
        wanted = chain.from_iterable(self.store.wanted(self.selected, float("inf"), 500))
        unsent = chain.from_iterable(self.store.outgoing.touched(500))
        self.staging.keep_parts(
            (item.entry() for item in wanted), ((i.id, i.edited or i.digest or b"") for i in unsent)
        )
        if isinstance(choice := self.turn.choice, DriveOptions) and choice.removed_cap_bytes:
            self._cap_removed(choice.removed_cap_bytes)

    def write_derived(self) -> None:
        if isinstance(self.turn.choice, DriveOptions) and self.store.is_stale():
            lines = (
                msgspec.json.encode({"path": path.partition("/")[2], "name": title}) + b"\n"
                for path, title in self.store.files.renamed()
            )
            self.executor.make_directories([self.top])
            self.replace_derived(f"{self.top}/{NAMES_FILE}", lines)

    def _tree(self, key: int) -> Tree:
        return Tree(self.store, key, self.collections[key], self._roots[key])

    def _commit(self, moves: list[Move]) -> list[Move]:
        return self.executor.commit(moves, stale=True)

    def _afresh(self, item: Item) -> Item:
        return self.store.item(item.collection, item.id) or item

    def _holds(self, item: Item, place: str, digest: bytes) -> bool:
        """Whether the file there needs no replacing: no new content, or an equal stray."""
        if not self.executor.exists(place):
            return False
        if item.name:
            return item.digest == digest and item.path == place
        return not self.room.owner(place) and digest_of(f"{self.root}/{place}") == digest

    def _cap_removed(self, cap: int) -> None:
        removed = self.store.removed
        if removed.size() <= cap:
            return
        removed.keep_only(self.executor.exists)
        excess = removed.size() - cap
        for path, size, digest in removed.expendable():
            if excess > 0 and digest_of(f"{self.root}/{path}") == digest:
                os.unlink(f"{self.root}/{path}")
                excess -= size
                with suppress(OSError):
                    for directory in reversed(levels(os.path.dirname(path))):
                        if directory != REMOVED:
                            os.rmdir(f"{self.root}/{directory}")
        removed.keep_only(self.executor.exists)


def _move(item: Item, origin: str, target: str, digest: bytes, version: str | None) -> Move:
    directory, _, name = target.rpartition("/")
    return Move(item.collection, item.id, origin, directory, name, digest, version, spot=item.spot)
