"""Gives items their files: the bodies just downloaded, or files that are here already."""

import os
import time
from collections import defaultdict

from msgspec.structs import replace

from desktopsync.core.codec import codec_of
from desktopsync.core.model import Fetched
from desktopsync.core.tasks import Phase
from desktopsync.core.turns import in_turn
from desktopsync.mirror.disk import digest_of, stamp_of
from desktopsync.mirror.staging import checksum
from desktopsync.state.rows import NEW, NO_VERSION, Item, Move
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.conflicts import Conflicts
from desktopsync.sync.layouts.files.contents import content_at
from desktopsync.sync.layouts.files.views import FileViews
from desktopsync.sync.layouts.workspace import Workspace

_QUIET_S = 2


class FileArrivals:
    def __init__(
        self, workspace: Workspace, views: FileViews, clearer: PathClearer, conflicts: Conflicts
    ) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._views = views
        self._clearer = clearer
        self._conflicts = conflicts

    def receive(self, arrivals: list[tuple[Item, Fetched]]) -> int:
        for item, fetched in arrivals:
            if fetched.title:
                self._store.files.retitle(item.collection, item.id, fetched.title)
        with in_turn(len(arrivals)):
            self.put_in_place(arrivals)
        return sum(item.name is None for item, _ in arrivals)

    def reuse_local_files(self, keys: list[int]) -> None:
        """Takes the file at the item's place, or that of one that has vanished."""
        if not self._workspace.executor.exists(self._workspace.top):
            return
        vanished: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for version, collection, id in self._store.vanished_versions():
            vanished[version].append((collection, id))
        for items in self._store.wanted(keys, self._workspace.context.clock.now(), 500):
            self._workspace.context.check_halt()
            codec = codec_of(self._workspace.service)  # only now: an idle sync need not load it
            moves: list[Move] = []
            for item in items:
                twins = vanished.get(item.version or "", [])
                if not ((sum_ := checksum(item.version)) or codec.versions_content):
                    # An export has none, but keeps its id and version in another drive.
                    plain = not (
                        item.name or self._workspace.collections[item.collection].extension
                    )
                    twins = [twin for twin in twins if plain and twin[1] == item.id]
                if not (item.place and (sum_ or twins or codec.versions_content)):
                    continue
                if item.name:  # its last upload may have arrived after all
                    if item.path != item.place or (item.base_version and item.edited is None):
                        continue
                    origin = item.place
                    twin = None
                elif self._workspace.executor.exists(item.place):
                    origin = item.place
                    twin = self._clearer.owner(item.place)
                elif twins and (twin := self._store.item(*twins.pop())):
                    origin = twin.path
                else:
                    continue
                path = self._workspace.at(origin)
                free = not twin or (
                    twin.version is None and origin not in (m.origin for m in moves)
                )
                if not sum_ and twin and (twin.id, twin.base_version) == (item.id, item.version):
                    sum_ = "sha256", (twin.digest or b"").hex()
                if free and self._has_version(origin, item.version, sum_):
                    replaces = (twin.collection, twin.id) if twin else None
                    move = _move(item, origin, item.place, digest_of(path) or b"", item.version)
                    moves.append(replace(move, replaces=replaces))
            if not self._clearer.clear(move.directory for move in moves):
                self._workspace.context.report(Phase.PROCESSING, done=len(self._commit(moves)))

    def _has_version(self, path: str, version: str | None, sum_: tuple[str, str] | None) -> bool:
        root, codec = self._workspace.root, codec_of(self._workspace.service)
        if sum_:
            return (digest_of(self._workspace.at(path), sum_[0]) or b"").hex() == sum_[1]
        return codec.versions_content and codec.version_of(content_at(root, path)) == version

    def take_back(self, keys: list[int]) -> None:
        """The same item in the same version, or any with the same checksum."""
        removed = self._store.removed
        for items in self._store.wanted(keys, self._workspace.context.clock.now(), 500):
            self._workspace.context.check_halt()
            moves: dict[str, Move] = {}
            for item in items:
                if item.name or not item.place or self._workspace.executor.exists(item.place):
                    continue
                alike = removed.with_version(item.version or "") if checksum(item.version) else []
                for twin in filter(None, [removed.last_of(item), *alike]):
                    if (
                        twin.path not in moves
                        and digest_of(self._workspace.at(twin.path)) == twin.digest
                    ):
                        self._conflicts.remember(item, twin.path, twin.digest)
                        move = _move(item, twin.path, item.place, twin.digest, item.version)
                        stamp = stamp_of(os.lstat(self._workspace.at(twin.path)))
                        moves[twin.path] = replace(move, replaces=(NEW, ""), stamp=stamp)
                        break
            if not self._clearer.clear(move.directory for move in moves.values()):
                done = self._commit(list(moves.values()))
                self._workspace.context.report(Phase.PROCESSING, done=len(done))

    def put_in_place(self, arrivals: list[tuple[Item, Fetched]]) -> None:
        moves = []
        staged = []
        replaced = []
        merged = []
        agreed = []
        self._clearer.clear({self._views.target(item).rpartition("/")[0] for item, _ in arrivals})
        for item, fetched in arrivals:
            item = self._store.reread(item)
            body = self._conflicts.meet(item, fetched) if self._workspace.sending else fetched.body
            if not body:
                continue
            if self._workspace.sending:
                item = self._store.reread(item)
            target = self._views.target(item)
            version = NO_VERSION if fetched.lacking else item.version
            move = _move(item, target, target, fetched.body.digest, version)
            if body is fetched.body and self._holds(item, target, body.digest):
                agreed.append((item, target, body.digest))
                os.unlink(body.path)
            else:
                staged.append(body.path)
                move = replace(move, origin=body.path[len(self._workspace.root) + 1 :])
                if body is fetched.body:
                    self._workspace.set_time(move.origin, fetched.arrived_at)
                    agreed.append((item, move.origin, body.digest))
                else:
                    self._workspace.set_time(move.origin, time.time() - _QUIET_S)
                    merged.append(item.path)
                    if body.digest != move.digest:
                        move = replace(move, edited=body.digest, touched=True)
                move = replace(move, stamp=stamp_of(os.lstat(body.path)))
                if item.name and not self._drop_if_rewritten(item, move.origin):
                    replaced.append(item)
            moves.append(replace(move, moved=True, touched=True) if target != item.place else move)
        self._conflicts.remember_all(agreed)
        self._workspace.disk.flush(staged)
        self._workspace.changes.announce(moves)
        self._clearer.retire(replaced)  # durably, before the new version takes its name
        self._clearer.clear((), (move.target for move in moves if move.origin != move.target))
        self._commit(moves)
        self._workspace.changes.announce([])
        for path in merged:  # only a crash in between would have left the edit out
            self._store.notices.take_back(path)

    def _commit(self, moves: list[Move]) -> list[Move]:
        return self._workspace.executor.commit(moves, stale=True)

    def _drop_if_rewritten(self, item: Item, new: str) -> bool:
        """A file that was sent need not be kept if the service's form of it says all the same."""
        if not (item.sent and item.base_version == NO_VERSION):
            return False
        theirs = self._conflicts.content(new)
        ours = self._conflicts.content(item.path)
        if not (ours and theirs and codec_of(self._workspace.service).says_all(theirs, ours)):
            return False
        if digest_of(path := self._workspace.at(item.path)) != item.digest:
            return False
        os.unlink(path)
        self._store.outgoing.set([item], name=None)
        return True

    def _holds(self, item: Item, place: str, digest: bytes) -> bool:
        """Whether the file there needs no replacing: no new content, or an equal stray."""
        if not self._workspace.executor.exists(place):
            return False
        if item.name:
            return item.digest == digest and item.path == place
        return not self._clearer.owner(place) and digest_of(self._workspace.at(place)) == digest


def _move(item: Item, origin: str, target: str, digest: bytes, version: str | None) -> Move:
    directory, _, name = target.rpartition("/")
    return Move(item.collection, item.id, origin, directory, name, digest, version, spot=item.spot)
