"""Files the service's version of a file in Removed/, before it is overwritten."""

import os
from contextlib import closing
from typing import TYPE_CHECKING

from desktopsync.core import tracing
from desktopsync.core.change import Update
from desktopsync.core.errors import Interrupted, ItemRejected, Transient, Unreachable
from desktopsync.core.model import Failed, Fetched, Gone, Outcome
from desktopsync.core.source import Source
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import REMOVED
from desktopsync.state.rows import NEW, Item, Move
from desktopsync.sync.layouts.sender import PendingChange

if TYPE_CHECKING:
    from desktopsync.sync.layouts.files.copy import FileCopy


def keep_versions(
    copy: "FileCopy", source: Source, pending_changes: list[PendingChange]
) -> list[PendingChange]:
    """Durably. Returns the jobs that may go on. The others are postponed, or their items gone."""
    due = [j.item for j in pending_changes if not _is_kept(copy, j.item)]
    moves, unkept = {}, set(due)
    for item, outcome in _obtain(
        copy, source, [pending for pending in pending_changes if pending.item in unkept]
    ):
        copy.context.check_halt()  # our own hanging up is no item's fault
        if isinstance(outcome, Gone):
            copy.store.remote.remove(item.collection, [item.id])
        elif isinstance(outcome, Failed):
            copy.postpone(item, outcome.error)
        else:
            moves[item] = _filing(copy, item, outcome)
    copy.disk.flush([f"{copy.root}/{move.origin}" for move in moves.values()])
    if not copy.clearer.retire([], moves.values())[1]:
        unkept -= moves.keys()
    return [pending for pending in pending_changes if pending.item not in unkept]


def _is_kept(copy: "FileCopy", item: Item) -> bool:
    """As after a conflict, or an earlier try."""
    filed = (f.path for f in copy.store.spare_files(item.digest) if not f.id)
    own = f"{REMOVED}/{os.path.splitext(item.path)[0]}"
    return any(p.startswith(own) and digest_of(f"{copy.root}/{p}") == item.digest for p in filed)


def _obtain(
    copy: "FileCopy", source: Source, pending_changes: list[PendingChange]
) -> list[tuple[Item, Outcome]]:
    """What is remembered for merging takes no download."""
    found: list[tuple[Item, Outcome]] = []
    wanted = []
    for pending in pending_changes:
        if content := copy.store.memos.base(pending.item):
            body = copy.staging.stage([content])
            found.append(
                (pending.item, Fetched(pending.item.entry(), body, copy.context.clock.now()))
            )
        else:
            wanted.append(pending)
    stopping, copy.staging.stopping = copy.staging.stopping, copy.context.should_yield
    try:
        with tracing.thread_pool(source.concurrency, "fetch") as pool:
            fetches = [
                (pending.item, pool.submit(_fetch, copy, source, pending)) for pending in wanted
            ]
    finally:
        copy.staging.stopping = stopping
    return found + [(item, outcome) for item, done in fetches if (outcome := done.result())]


def _fetch(copy: "FileCopy", source: Source, pending: PendingChange) -> Outcome | None:
    """Runs in a lane. None if it gave way."""
    assert isinstance(pending.change, Update)
    id, entries = pending.item.id, [pending.change.entry]
    copy.context.check_halt()
    try:
        with (
            tracing.span("fetch").items([id]),
            closing(source.fetch(copy.collections[pending.key], entries, copy.staging)) as outcomes,
        ):
            outcome = next(outcomes, Failed(id, ItemRejected("The server sent nothing.")))
    except Interrupted:
        return None
    except Unreachable:
        raise
    except (Transient, ItemRejected) as error:
        outcome = Failed(id, error)
    if not isinstance(outcome, Failed):
        return outcome
    kind = ItemRejected if isinstance(outcome.error, ItemRejected) else Transient
    cause = "The service's version cannot be kept, so it is not overwritten."
    return Failed(id, kind(f"{cause} {outcome.error}"))


def _filing(copy: "FileCopy", item: Item, fetched: Fetched) -> Move:
    for part in fetched.attachments:  # they stay in the copy
        if isinstance(part, Fetched):
            os.unlink(part.body.path)
    body, directory = fetched.body, f"{REMOVED}/{item.directory}"
    copy.set_time(origin := body.path[len(copy.root) + 1 :], fetched.arrived_at)
    return Move(NEW, "", origin, directory, item.name or "", body.digest, size=body.size)
