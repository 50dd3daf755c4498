"""Gives messages their files: the bodies just downloaded, or files that are here already."""

import os
from collections.abc import Callable, Container

from msgspec.structs import replace

from desktopsync.core.model import Entry, Fetched, Staged
from desktopsync.core.plan import Policy, View, inherited_tags, merge_place
from desktopsync.mirror import maildir
from desktopsync.state.rows import IMPORTED, NEW, Item, Move, join_tags, pad_revision
from desktopsync.sync.layouts.maildir import imported
from desktopsync.sync.layouts.maildir.directories import Directories
from desktopsync.sync.layouts.maildir.renames import Renames, any_labels
from desktopsync.sync.layouts.maildir.sent import Sent
from desktopsync.sync.layouts.maildir.views import MailViews
from desktopsync.sync.layouts.workspace import Workspace


class MailArrivals:
    def __init__(
        self,
        workspace: Workspace,
        directories: Directories,
        views: MailViews,
        renames: Renames,
        rescan: Callable[[], object],
    ) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._directories = directories
        self._views = views
        self._renames = renames
        self._rescan = rescan

    def receive(self, arrivals: list[tuple[Item, Fetched]]) -> int:
        """A body that a vanished item already has on disk was moved or renumbered on the server.

        That file is renamed, and is not filed as removed. If it already was, it comes back.
        """
        moves = []
        staged = []
        pairing = self._store.has_spare_files()
        paired = set[Item]()
        if pairing and self._workspace.sending and self._has_lost_a_twin(arrivals):
            self._rescan()  # or its new flags or folder would be lost with it
        any_imports = pairing and self._store.imports.exist()
        outdone = set[Item]()
        for item, fetched in arrivals:
            body = fetched.body
            twin = self._twin(item, fetched, paired) if pairing else None
            if twin:
                os.unlink(body.path)
            else:
                staged.append(body.path)
                if any_imports:
                    home = self._directories.of(item.collection, fetched.entry.tags or frozenset())
                    outdone.update(imported.superseded(self._workspace, fetched, home, outdone))
            moves.append(self._arrival(item, fetched.entry, twin or body, fetched.arrived_at))
        self._workspace.disk.flush(staged)
        self._renames.commit(moves, relabelled=any_labels(moves, paired))
        return len(staged) - self._renames.retire(list(outdone - paired))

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
            if self._renames.is_intact(twin)
        ]
        return len(self._renames.commit(moves, relabelled=any_labels(moves, (p[1] for p in pairs))))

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
        sends = self._workspace.sending is not None
        tags = remote.tags
        old_name = None
        replaces = None
        if isinstance(file, Staged):
            origin = file.path[len(self._workspace.root) + 1 :]
        else:
            origin = file.path
            old_name = file.name
            replaces = (file.collection, file.id)
            base, local, _ = self._views.of(file)
            if file.collection == NEW and file.sent and local:  # our upload, whose reply was lost
                base = View(remote.version, Sent.of(file).tags)
                local = replace(local, tags=local.tags | maildir.labels(base.tags))
            keeps = self._views.policy(item).keeps_absent
            if file.collection == IMPORTED:
                keeps = not self._workspace.spec.flags
            tags = inherited_tags(base, local, remote, Policy(keeps, sends=sends))
            if keeps and (parsed := maildir.parse(old_name or "")):
                arrived_at = parsed.arrived_at  # POP3 may know no better time than the present
        when = self._workspace.set_time(origin, arrived_at)
        stem = maildir.stem(when, item.collection, item.id, file.digest)
        stem += maildir.UNCONFIRMED * unconfirmed
        home = directory = self._directories.of(item.collection, tags)
        if isinstance(file, Item):  # the person may have moved it on since it was sent
            directory = merge_place(
                Sent.of(file).directory, file.directory, home, Policy(moves=sends)
            )
        return Move(
            item.collection,
            item.id,
            origin,
            directory,
            maildir.file_name(stem, tags, self._directories.separator, old_name),
            file.digest,
            remote.version,
            join_tags(remote.tags),
            pad_revision(entry.revision),
            replaces,
            moved=directory != home,
            touched=tags != remote.tags or directory != home,
        )

    def _has_lost_a_twin(self, arrivals: list[tuple[Item, Fetched]]) -> bool:
        twins = (t for _, fetched in arrivals for t in self._store.spare_files(fetched.body.digest))
        return any(twin.id and not self._workspace.executor.exists(twin.path) for twin in twins)

    def _twin(self, wanted: Item, fetched: Fetched, paired: set[Item]) -> Item | None:
        home = self._directories.of(wanted.collection, fetched.entry.tags or frozenset())
        for item in self._store.spare_files(fetched.body.digest):
            if item.collection == NEW and item.id and not item.sent and item.directory != home:
                continue  # the person wants it there too
            if item not in paired and self._renames.is_intact(item):
                paired.add(item)
                return item
        return None
