"""Turns the planner's steps into renames in a Maildir."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from desktopsync.core.model import DELETED, FLAGGED, SEEN, Collection, Entry, Fetched, Staged, Tags
from desktopsync.core.plan import Action, Policy, Step, View, plan
from desktopsync.core.source import Source
from desktopsync.formats.mail.titles import mail_title, read_header
from desktopsync.mirror import maildir
from desktopsync.mirror.arrival import arrival_time
from desktopsync.mirror.disk import digest_of, directory_stamp
from desktopsync.mirror.folder import AccountFolder
from desktopsync.mirror.names import FolderNames, folded
from desktopsync.state.rows import (
    IMPORTED,
    NEW,
    Item,
    Move,
    ProblemRow,
    join_tags,
    pad_revision,
    split_tags,
)
from desktopsync.state.store import Store
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.maildir import imported
from desktopsync.sync.layouts.maildir.backups import notice_backup
from desktopsync.sync.layouts.maildir.labels import Labels, relabelled
from desktopsync.sync.layouts.maildir.recognise import recognise
from desktopsync.sync.layouts.maildir.reused_ids import ReusedIds
from desktopsync.sync.layouts.maildir.routes import Routes
from desktopsync.sync.layouts.maildir.scan import scan
from desktopsync.sync.layouts.maildir.sent import Sent
from desktopsync.sync.layouts.sender import Sender

_NO_LABEL = maildir.FLAG_TAGS - {SEEN, FLAGGED}
"""The flags that a service with labels has no place for."""


class MailCopy(Copy):
    parts = maildir.PARTS

    def __init__(
        self, folder: AccountFolder, service: str, store: Store, context: SyncContext
    ) -> None:
        super().__init__(folder, service, store, context)
        self.confirmed: set[tuple[int, str]] = set()
        """The items that the server has shown, in this slice, to be what their files hold."""

    @property
    def poll_s(self) -> float:
        return self.context.settings.sync.poll_s

    def use(self, collections: dict[int, Collection]) -> None:
        super().use(collections)
        for derived in ("_surely_deleted", "routes"):
            vars(self).pop(derived, None)
        known = len(self._names.known)
        self._live_directories()
        if len(self._names.known) > known:
            self.store.local.save_folders(self._names.known)

    def _scan(self, *, thorough: bool, rebuilding: bool) -> bool:
        before = self._times()
        scan(self, thorough=thorough, rebuilding=rebuilding)
        at_rest = self._times() == before
        for key in self.store.remote.positions() if rebuilding else ():
            self.store.doubts.doubt(key)
        if rebuilding and self.store.imports.exist():
            Labels(self).take_imported()
        Labels(self).take_edits()
        if self.sending:
            notice_backup(self, rebuilding=rebuilding)
        return at_rest

    def scan_without_listing(self) -> None:
        self.scan(thorough=True)
        self.only_copies.enter_kept()

    def _times(self) -> dict[str, str | None]:
        """Only a two-way copy acts on an absence."""
        found = maildir.directories(self.root) if self.sending else ()
        paths = (f"{self.root}/{name}/{part}" for name in found for part in maildir.PARTS[:2])
        return {path: directory_stamp(path) for path in paths}

    def sender(self) -> Sender:
        from desktopsync.sync.layouts.maildir.sender import MailSender

        return MailSender(self)

    def whereabouts(self, item: Item) -> str:
        if item.name or item.version is None or item.collection not in self.collections:
            return item.shown
        return f"{self.home(item)}/{item.id}"

    def title(self, path: str) -> str:
        named = maildir.parse("/".join(path.split("/")[-2:]))
        return mail_title(read_header(f"{self.root}/{path}"), named.arrived_at if named else 0)

    def set_aside(self, items: list[Item]) -> None:
        self.rename([], items)

    def complaints(self) -> list[ProblemRow]:
        return list(filter(None, [Labels(self).take_edits()]))

    def spare_downloads(self, source: Source, keys: list[int]) -> None:
        self.executor.make_directories(self._live_directories())
        recognise(source, self, keys, self.inherit)

    def check_ids(self, source: Source, keys: list[int]) -> bool:
        if not source.reuses_ids:
            for key in self.store.doubts.among(keys):
                self.store.doubts.narrow(key, None)
            return False
        (ids := ReusedIds(self, source)).check(keys)
        return ids.found

    def check_touched_ids(self, source: Source, keys: set[int]) -> tuple[set[int], bool]:
        if not source.reuses_ids:
            return keys, False
        ids = ReusedIds(self, source)
        return set(filter(ids.confirm_touched, keys)), ids.found

    def confirm_imports(self, source: Source, keys: list[int]) -> bool:
        return imported.confirm(source, self, keys)

    def mark_confirmed(self, items: list[Item]) -> None:
        moves = [self._arrangement(item, self.step(item)) for item in items]
        moves = [replace(m, name=m.name.replace(maildir.UNCONFIRMED, "")) for m in moves]
        self.commit(moves, relabelled=_any_labels(moves, items))

    def forget(self, items: list[Item]) -> None:
        with self.store.transaction():
            self.only_copies.note_forgotten(items)
            self.store.forget(items)

    def pair_imports(self, source: Source, keys: list[int]) -> bool:
        return not self.store.imports.exist() or imported.pair(source, self, keys)

    def receive(self, source: Source, arrivals: list[tuple[Item, Fetched]]) -> int:
        """A body that a vanished item already has on disk was moved or renumbered on the server.

        That file is renamed, and is not filed as removed. If it already was, it comes back.
        """
        moves, staged = [], []
        pairing, paired = self.store.has_spare_files(), set[Item]()
        if pairing and self.sending and self._has_lost_a_twin(arrivals):
            self.scan(thorough=False)  # or its new flags or folder would be lost with it
        any_imports, outdone = pairing and self.store.imports.exist(), set[Item]()
        for item, fetched in arrivals:
            body, twin = fetched.body, self._twin(item, fetched, paired) if pairing else None
            if twin:
                os.unlink(body.path)
            else:
                staged.append(body.path)
                if any_imports and (variant := imported.superseded(self, fetched)):
                    outdone.add(variant)
            moves.append(self._arrival(item, fetched.entry, twin or body, fetched.arrived_at))
        self.disk.flush(staged)
        self.commit(moves, relabelled=_any_labels(moves, paired))
        return len(staged) - self._rename([], list(outdone - paired))

    def inherit(self, pairs: list[tuple[Item, Item, float]], unproved: Container[Item] = ()) -> int:
        """Give wanted items the files of their vanished twins, where those are intact.

        The `unproved` twins may differ from the service's messages.
        """
        moves = [
            self._arrival(
                item,
                item.entry(),
                twin,
                arrived_at,
                unconfirmed=twin in unproved or maildir.is_unconfirmed(twin.name),
            )
            for item, twin, arrived_at in pairs
            if self._is_intact(twin)
        ]
        return len(self.commit(moves, relabelled=_any_labels(moves, (p[1] for p in pairs))))

    def settle(self, items: list[Item]) -> tuple[int, int]:
        steps: dict[Action, list[tuple[Item, Step]]] = defaultdict(list)
        for item in items:
            step = self.step(item)
            steps[step.action].append((item, step))
        retiring = self._drop_if_doubled([item for item, _ in steps[Action.RETIRE]])
        if gone := {(item.directory, item.digest) for item in retiring}:
            # Or a spare copy would be uploaded in its place.
            retiring += [
                i for i in self.store.outgoing.newcomers() if (i.directory, i.digest) in gone
            ]
        self.forget([item for item, _ in steps[Action.FORGET]])
        self.store.keep([item for item, _ in steps[Action.KEEP]])
        self.only_copies.write()
        made = self._rename(steps[Action.ARRANGE], retiring)
        return made, len(steps[Action.ARRANGE]) + len(retiring) - made

    def rename(self, steps: list[tuple[Item, Step]], retiring: Sequence[Item] = ()) -> bool:
        """Give files the tags and places of their steps. Returns whether all were there."""
        return self._rename(steps, retiring) == len(steps) + len(retiring)

    def _rename(self, steps: list[tuple[Item, Step]], retiring: Sequence[Item]) -> int:
        moves = [self._arrangement(item, step) for item, step in steps]
        stale = any(
            (had := _labels(item.base_tags)) != _labels(item.tags)
            or (had and move.origin != move.target and self.sending)
            for (item, _), move in zip(steps, moves, strict=True)
        ) or any(_labels(item.base_tags) for item in retiring)
        return len(self.commit([*moves, *map(self.retirement, retiring)], relabelled=stale))

    def _arrangement(self, item: Item, step: Step) -> Move:
        parsed = maildir.parse(item.name or "")
        if parsed and (parsed.collection, parsed.id) == (item.collection, item.id):
            stem = parsed.stem
        else:
            arrived_at = int(arrival_time(item.path, self.file_time(item.path)))
            stem = maildir.stem(arrived_at, item.collection, item.id, item.digest)
            stem += maildir.UNCONFIRMED * maildir.is_unconfirmed(item.name)
        name = maildir.file_name(stem, step.tags, self.separator, item.name)
        tags, moved = item.tags or "", step.place != self.home(item)
        move = Move(
            item.collection, item.id, item.path, step.place, name, item.digest, item.version, tags
        )
        if moved or item.relabel or step.tags != split_tags(tags):
            return replace(move, moved=moved, touched=True)
        return move

    def step(self, item: Item) -> Step:
        step = plan(*self._views(item), self.policy(item))
        if (
            item.sent
            and item.name
            and step.action is Action.NOTHING
            and item.tags != item.base_tags
        ):
            return replace(step, action=Action.ARRANGE)  # which records the base
        return step

    def home(self, item: Item) -> str:
        """The directory that stands for where the service has it."""
        return self._directory(item.collection, split_tags(item.tags or ""))

    def policy(self, item: Item) -> Policy:
        if item.collection == NEW:
            return Policy(sends=self.sending is not None)
        if item.collection == IMPORTED:
            return Policy(keeps_absent=True)
        if not (collection := self.collections.get(item.collection)):
            # A folder that is gone may have been renamed to one that is not, or not wholly, read.
            return Policy(keeps_absent=item.directory not in self._surely_deleted)
        if not self.sending or item.version is None:
            return Policy(keeps_absent=collection.keeps_absent)
        deletes = self.sending.deletions
        if deletes:  # what is in the trash could only be deleted for good
            trashed = self.routes.trash_tag(item.collection) in split_tags(item.tags or "")
            deletes = not trashed and collection.bin != "trash"
        return Policy(
            keeps_absent=collection.keeps_absent,
            sends=True,
            moves=bool(item.moved) and self._can_move(item),
            deletes=deletes and bool(item.name or item.lost_at),
            private=self.unsent_tags(item.collection),
            conflicts=self.sending.conflicts,
        )

    def unsent_tags(self, key: int) -> Tags:
        return _NO_LABEL if self.collections[key].routes else frozenset()

    def _can_move(self, item: Item) -> bool:
        assert self.sending
        if self.routes.bin(item.directory) and not self.sending.deletions:
            return False
        if not (to := self.routes.destination(item.directory)):
            return True
        tags = split_tags(item.tags or "")
        return to.key != item.collection or any(self.routes.retagging(to, tags))

    def _views(self, item: Item) -> tuple[View | None, View | None, View | None]:
        """Base, local and remote."""
        base = remote = local = None
        tags, agreed = split_tags(item.tags or ""), split_tags(item.base_tags or "")
        place = was = ""
        if item.version is not None:
            if item.sent:  # what the service has of our unconfirmed change is no news
                sent = Sent.of(item).tags
                agreed = (agreed - sent) | (tags & sent)
            place, was = self.home(item), self._directory(item.collection, agreed)
            remote = View(item.version, tags, place)
        if item.base_version is not None:
            base = View(item.base_version, agreed, was)
        if item.name:
            labels = relabelled(agreed, item.relabel, self.collections.get(item.collection))
            here = item.directory if item.moved and place else was
            local = View(item.base_version or "", labels | maildir.flags(item.name), here)
        return base, local, remote

    @cached_property
    def routes(self) -> Routes:
        return Routes(self.collections, self._names.known)

    @cached_property
    def _surely_deleted(self) -> set[str]:
        """The directories whose folders, if they are gone, cannot be hiding under another name."""
        choice = self.context.choice
        if (
            any(collection.keeps_absent for collection in self.collections.values())
            or self.store.remote.any_refused(self.selected)
            or choice.unknown(self.folder_names)
        ):
            return set()
        return {name for path, name in self._names.known.items() if choice.selects("/".join(path))}

    def _drop_if_doubled(self, retiring: list[Item]) -> list[Item]:
        """Programs without MOVE copy a message and delete the original later. Returns the rest."""
        others = self.store.live_files({item.digest for item in retiring}) if retiring else {}
        doubled = [
            item
            for item in retiring
            if item.digest in others
            and self._is_intact(item)
            and self._is_intact(others[item.digest])
        ]
        for item in doubled:
            os.unlink(f"{self.root}/{item.path}")
        self.disk.flush({os.path.dirname(f"{self.root}/{i.path}") for i in doubled})
        self.store.forget(doubled)
        return list(set(retiring) - set(doubled))

    def _arrival(
        self,
        item: Item,
        entry: Entry,
        file: Staged | Item,
        arrived_at: float,
        *,
        unconfirmed: bool = False,
    ) -> Move:
        """The move that gives `item` a new body, or the file of a vanished twin."""
        remote = View(entry.version, entry.tags or frozenset())
        tags, old_name, replaces = remote.tags, None, None
        if isinstance(file, Staged):
            origin = file.path[len(self.root) + 1 :]
        else:
            origin, old_name = file.path, file.name
            replaces, (base, local, _) = (file.collection, file.id), self._views(file)
            if file.collection == NEW and file.sent and local:  # our upload, whose reply was lost
                base = View(remote.version, Sent.of(file).tags)
                local = replace(local, tags=local.tags | maildir.labels(base.tags))
            keeps = self.policy(item).keeps_absent
            if file.collection == IMPORTED:
                keeps = not self.spec.flags
            step = plan(base, local, remote, Policy(keeps))
            if keeps and (parsed := maildir.parse(old_name or "")):
                arrived_at = parsed.arrived_at  # POP3 may know no better time than the present
            tags = step.tags - ({DELETED} - remote.tags) if self.sending else step.tags
        when = self.set_time(origin, arrived_at)
        stem = maildir.stem(when, item.collection, item.id, file.digest)
        stem += maildir.UNCONFIRMED * unconfirmed
        home = directory = self._directory(item.collection, tags)
        if self.sending and isinstance(file, Item) and Sent.of(file).directory == home:
            directory = file.directory  # the person may have moved it on since
        return Move(
            item.collection,
            item.id,
            origin,
            directory,
            maildir.file_name(stem, tags, self.separator, old_name),
            file.digest,
            remote.version,
            join_tags(remote.tags),
            pad_revision(entry.revision),
            replaces,
            moved=directory != home,
            touched=tags != remote.tags or directory != home,
        )

    def _is_intact(self, item: Item) -> bool:
        return digest_of(f"{self.root}/{item.path}") == item.digest

    def _has_lost_a_twin(self, arrivals: list[tuple[Item, Fetched]]) -> bool:
        twins = (t for _, fetched in arrivals for t in self.store.spare_files(fetched.body.digest))
        return any(twin.id and not self.executor.exists(twin.path) for twin in twins)

    def _twin(self, wanted: Item, fetched: Fetched, paired: set[Item]) -> Item | None:
        home = self._directory(wanted.collection, fetched.entry.tags or frozenset())
        for item in self.store.spare_files(fetched.body.digest):
            if item.collection == NEW and item.id and not item.sent and item.directory != home:
                continue  # the person wants it there too
            if item not in paired and self._is_intact(item):
                paired.add(item)
                return item
        return None

    def commit(self, moves: list[Move], *, relabelled: bool) -> list[Move]:
        return self.executor.commit(list(map(self._beside_any_other, moves)), stale=relabelled)

    def _beside_any_other(self, move: Move) -> Move:
        while move.origin != move.target and self.executor.exists(move.target):
            move = replace(move, name=maildir.beside(move.name))
        return move

    def tidy(self) -> None:
        """Remove the empty directories of folders that the service no longer has."""
        live = {path[:depth] for path in self._live_paths() for depth in range(1, len(path) + 1)}
        known = self._names.known
        dead = sorted(known.keys() - live - self._live_paths(), reverse=True)
        for path in dead:
            maildir.remove_if_empty(f"{self.root}/{known[path]}")
        if gone := {path for path in dead if not os.path.exists(f"{self.root}/{known[path]}")}:
            known = {path: name for path, name in known.items() if path not in gone}
            self._names = maildir.folder_names(known)
            self.store.local.save_folders(known)

    def write_derived(self) -> None:
        if (labels := Labels(self)).is_behind():
            self.executor.make_directories([*self._live_directories()])
            labels.write()

    @cached_property
    def _names(self) -> FolderNames:
        return maildir.folder_names(self.store.local.folders())

    @cached_property
    def separator(self) -> str:
        return self.folder.marker().separator

    def directory_like(self, path: tuple[str, ...]) -> str:
        """For imported mail: that of a folder whose name differs only in case, or a new one."""
        if path not in (known := self._names.known):
            name = folded("/".join(path))
            path = next((other for other in known if folded("/".join(other)) == name), path)
        if path not in known:
            self._names.directory(path)
            self.store.local.save_folders(known)
        return known[path]

    def _directory(self, key: int, tags: Tags) -> str:
        collection = self.collections[key]
        for tag, folder in collection.routes:
            if tag in tags:
                return self._names.directory((folder,))
        return self._names.directory(collection.path)

    def _live_directories(self) -> set[str]:
        return {self._names.directory(path) for path in sorted(self._live_paths())}

    def _live_paths(self) -> set[tuple[str, ...]]:
        return {
            path
            for collection in map(self.collections.__getitem__, self.selected)
            for path in (collection.path, *((folder,) for _, folder in collection.routes))
        }


def _any_labels(moves: list[Move], twins: Iterable[Item]) -> bool:
    every = {move.tags for move in moves} | {twin.base_tags or "" for twin in twins}
    return any(map(_labels, every))


def _labels(tags: str | None) -> Tags:
    return maildir.labels(split_tags(tags or ""))
