"""Files the service's version of a file in Removed/, before it is overwritten or deleted."""

import os
from contextlib import closing

from desktopsync.core import tracing
from desktopsync.core.change import Discard, Update
from desktopsync.core.errors import Interrupted, ItemRejected, Transient, Unreachable
from desktopsync.core.messages import msg, sentences
from desktopsync.core.model import Failed, Fetched, Gone, Outcome
from desktopsync.core.source import Source
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import REMOVED
from desktopsync.state.rows import NEW, Item, Move
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.sender import PendingChange
from desktopsync.sync.layouts.workspace import Workspace


def keep_versions(
    workspace: Workspace, clearer: PathClearer, source: Source, pending_changes: list[PendingChange]
) -> list[PendingChange]:
    """Durably. Returns those that may go on. The others are postponed, or their items gone."""
    due = [pending.item for pending in pending_changes if not _is_kept(workspace, pending.item)]
    moves = {}
    unkept = set(due)
    for item, outcome in _obtain(
        workspace, source, [pending for pending in pending_changes if pending.item in unkept]
    ):
        workspace.context.check_halt()  # our own disconnecting is no item's fault
        if isinstance(outcome, Gone):
            workspace.store.remote.remove(item.collection, [item.id])
        elif isinstance(outcome, Failed):
            workspace.postpone(item, outcome.error)
        else:
            moves[item] = _filing(workspace, item, outcome)
    workspace.disk.flush([workspace.at(move.origin) for move in moves.values()])
    if not clearer.retire([], moves.values())[1]:
        unkept -= moves.keys()
    return [pending for pending in pending_changes if pending.item not in unkept]


def _is_kept(workspace: Workspace, item: Item) -> bool:
    """As after a conflict, or an earlier try."""
    filed = (f.path for f in workspace.store.spare_files(item.digest) if not f.id)
    own = f"{REMOVED}/{os.path.splitext(item.shown)[0]}"
    return any(p.startswith(own) and digest_of(workspace.at(p)) == item.digest for p in filed)


def _obtain(
    workspace: Workspace, source: Source, pending_changes: list[PendingChange]
) -> list[tuple[Item, Outcome]]:
    """What is remembered for merging takes no download."""
    found: list[tuple[Item, Outcome]] = []
    wanted = []
    for pending in pending_changes:
        if content := workspace.store.bases.get(pending.item):
            body = workspace.staging.stage([content])
            found.append(
                (pending.item, Fetched(pending.item.entry(), body, workspace.context.clock.now()))
            )
        else:
            wanted.append(pending)
    stopping = workspace.staging.stopping
    workspace.staging.stopping = workspace.context.should_yield
    try:
        with tracing.thread_pool(source.concurrency, "fetch") as pool:
            fetches = [
                (pending.item, pool.submit(_fetch, workspace, source, pending))
                for pending in wanted
            ]
    finally:
        workspace.staging.stopping = stopping
    return found + [(item, outcome) for item, done in fetches if (outcome := done.result())]


def _fetch(workspace: Workspace, source: Source, pending: PendingChange) -> Outcome | None:
    """Runs in a worker thread. None if it yielded."""
    assert isinstance(pending.change, Update | Discard)
    id = pending.item.id
    entries = [pending.change.entry]
    workspace.context.check_halt()
    try:
        with (
            tracing.span("fetch").items([id]),
            closing(
                source.fetch(workspace.collections[pending.key], entries, workspace.staging)
            ) as outcomes,
        ):
            outcome = next(outcomes, Failed(id, ItemRejected(msg("The server sent nothing."))))
    except Interrupted:
        return None
    except Unreachable:
        raise
    except (Transient, ItemRejected) as error:
        outcome = Failed(id, error)
    if not isinstance(outcome, Failed):
        return outcome
    kind = ItemRejected if isinstance(outcome.error, ItemRejected) else Transient
    cause = msg("The service's version cannot be kept, so it is not overwritten.")
    return Failed(id, kind(sentences(cause, str(outcome.error))))


def _filing(workspace: Workspace, item: Item, fetched: Fetched) -> Move:
    for part in fetched.attachments:  # they stay in the copy
        if isinstance(part, Fetched):
            os.unlink(part.body.path)
    body = fetched.body
    directory, _, name = f"{REMOVED}/{item.shown}".rpartition("/")
    workspace.set_time(origin := body.path[len(workspace.root) + 1 :], fetched.arrived_at)
    return Move(NEW, "", origin, directory, name, body.digest, size=body.size)
