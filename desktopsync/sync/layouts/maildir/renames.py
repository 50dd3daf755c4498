"""Turns the planner's steps into renames in a Maildir."""

import os
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from desktopsync.core.model import Tags
from desktopsync.core.plan import Step
from desktopsync.mirror import maildir
from desktopsync.mirror.arrival import arrival_time
from desktopsync.mirror.disk import digest_of
from desktopsync.state.rows import Item, Move, split_tags
from desktopsync.sync.layouts.maildir.directories import Directories
from desktopsync.sync.layouts.maildir.views import MailViews
from desktopsync.sync.layouts.workspace import Workspace


class Renames:
    def __init__(self, workspace: Workspace, directories: Directories, views: MailViews) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._directories = directories
        self._views = views

    def arrange(self, steps: list[tuple[Item, Step]], retiring: Sequence[Item] = ()) -> int:
        """Give files the tags and places of their steps. Returns how many were there."""
        moves = [self._arrangement(item, step) for item, step in steps]
        stale = any(
            (had := _labels(item.base_tags)) != _labels(item.tags)
            or (had and move.origin != move.target and self._workspace.sending)
            for (item, _), move in zip(steps, moves, strict=True)
        ) or any(_labels(item.base_tags) for item in retiring)
        moves += map(self._workspace.retirement, retiring)
        return len(self.commit(moves, relabelled=stale))

    def retire(self, items: Sequence[Item]) -> int:
        return self.arrange([], items)

    def mark_confirmed(self, items: list[Item]) -> None:
        moves = [self._arrangement(item, self._views.step(item)) for item in items]
        moves = [replace(m, name=m.name.replace(maildir.UNCONFIRMED, "")) for m in moves]
        self.commit(moves, relabelled=any_labels(moves, items))

    def commit(self, moves: list[Move], *, relabelled: bool) -> list[Move]:
        return self._workspace.executor.commit(
            list(map(self._beside_any_other, moves)), stale=relabelled
        )

    def drop_if_doubled(self, retiring: list[Item]) -> list[Item]:
        """Programs without MOVE copy a message and delete the original later. Returns the rest."""
        others = self._store.live_files({item.digest for item in retiring}) if retiring else {}
        doubled = [
            item
            for item in retiring
            if item.digest in others
            and self.is_intact(item)
            and self.is_intact(others[item.digest])
        ]
        for item in doubled:
            os.unlink(f"{self._workspace.root}/{item.path}")
        self._workspace.disk.flush(
            {os.path.dirname(f"{self._workspace.root}/{i.path}") for i in doubled}
        )
        with self._store.transaction():
            self._workspace.changes.note_doubled({item: others[item.digest] for item in doubled})
            self._store.forget(doubled)
        return list(set(retiring) - set(doubled))

    def is_intact(self, item: Item) -> bool:
        return digest_of(f"{self._workspace.root}/{item.path}") == item.digest

    def _arrangement(self, item: Item, step: Step) -> Move:
        parsed = maildir.parse(item.name or "")
        if parsed and (parsed.collection, parsed.id) == (item.collection, item.id):
            stem = parsed.stem
        else:
            arrived_at = int(arrival_time(item.path, self._workspace.file_time(item.path)))
            stem = maildir.stem(arrived_at, item.collection, item.id, item.digest)
            stem += maildir.UNCONFIRMED * maildir.is_unconfirmed(item.name)
        name = maildir.file_name(stem, step.tags, self._directories.separator, item.name)
        tags = item.tags or ""
        moved = step.place != self._directories.home(item)
        move = Move(
            item.collection, item.id, item.path, step.place, name, item.digest, item.version, tags
        )
        if moved or item.relabel or step.tags != split_tags(tags):
            return replace(move, moved=moved, touched=True)
        return move

    def _beside_any_other(self, move: Move) -> Move:
        while move.origin != move.target and self._workspace.executor.exists(move.target):
            move = replace(move, name=maildir.beside(move.name))
        return move


def any_labels(moves: list[Move], twins: Iterable[Item]) -> bool:
    every = {move.tags for move in moves} | {twin.base_tags or "" for twin in twins}
    return any(map(_labels, every))


def _labels(tags: str | None) -> Tags:
    return maildir.labels(split_tags(tags or ""))
