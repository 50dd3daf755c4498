"""Erases the files that chosen changes have left in Removed/."""

import os
from collections import defaultdict
from collections.abc import Iterator

from desktopsync.core.registry import Content
from desktopsync.core.source import Source
from desktopsync.core.tasks import Phase
from desktopsync.jobs.base import Job
from desktopsync.mirror.folder import REMOVED
from desktopsync.mirror.tree import prune
from desktopsync.state.job_progress import JobProgress
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.record_file import readable_digest
from desktopsync.sync.layouts.workspace import Workspace
from desktopsync.sync.results import Result

_BATCH = 2000


class Purge(Job):
    """It asks nothing of the service. After a crash it starts again, and finds less to do."""

    def _slice(self, copy: Copy, source: Source, progress: JobProgress) -> Result:
        workspace, store, context = copy.workspace, copy.store, copy.context
        changes = workspace.changes
        ids = set(self.errand.changes)
        unneeded = list(_unneeded(workspace, ids))
        changes.log.mark(store.changes.unpurged(ids), "purged")
        changes.log.write()
        changes.tally.forget()
        for start in range(0, len(unneeded), _BATCH):
            context.check_halt()
            copy.layout.only_copies.strike(batch := unneeded[start : start + _BATCH])
            there = [
                f"{workspace.root}/{path}" for path in filter(workspace.executor.exists, batch)
            ]
            for file in there:
                os.unlink(file)
            workspace.disk.flush({os.path.dirname(file) for file in there})
            context.report(Phase.PROCESSING, done=len(there))
        if workspace.content is not Content.MAIL:  # a Maildir needs its empty directories
            prune(workspace.folder.root, [f"{REMOVED}/{workspace.top}"])
        store.removed.keep_only(workspace.executor.exists)
        lost = copy.layout.only_copies.count_losses()
        context.report(Phase.PROCESSING, removed_bytes=store.removed.size(), lost=lost)
        context.report_changes(store.changes.reviews())
        context.report_holdings(changes.tally.holdings())
        return self._done(copy, progress)


def _unneeded(workspace: Workspace, ids: set[str]) -> Iterator[str]:
    """Two changes can rest on one file, as when a message was deleted from two folders in turn."""
    log = workspace.changes.log.file
    lines = (line for _, _, line in log.forwards() if line.change in ids)
    contents = {line.before.sha256 for line in lines if line.before and line.before.sha256}
    filed_by: dict[str, dict[str, str]] = defaultdict(dict)
    for _, _, line in log.forwards():
        if line.before and line.before.sha256 in contents and line.kept.startswith(f"{REMOVED}/"):
            filed_by[line.before.sha256][line.kept] = line.change
    for sha256, files in filed_by.items():
        workspace.context.check_halt()
        held = [path for path in files if _is_filed(workspace, path, sha256)]
        if not (needed_by := workspace.store.changes.unpurged_losses(sha256) - ids):
            yield from (p for p in held if files[p] in ids or _is_purged(workspace, files[p]))
            continue
        own = [path for path in held if files[path] in ids]
        others = (f"{workspace.root}/{path}" for path in held if files[path] in needed_by)
        if any(readable_digest(file).hex() == sha256 for file in others):
            yield from own


def _is_purged(workspace: Workspace, id: str) -> bool:
    return bool(id) and not workspace.store.changes.unpurged([id])


def _is_filed(workspace: Workspace, path: str, sha256: str) -> bool:
    """The name may have gone to another file since, and no path may lead out of Removed/."""
    directory = os.path.realpath(os.path.dirname(f"{workspace.root}/{path}"))
    if not f"{directory}{os.sep}".startswith(
        os.path.realpath(f"{workspace.root}/{REMOVED}") + os.sep
    ):
        return False
    if recorded := workspace.store.only_copies.digests(path):
        return {digest.hex() for digest in recorded} == {sha256}
    return readable_digest(f"{workspace.root}/{path}").hex() == sha256
