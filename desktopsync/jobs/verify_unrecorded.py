"""The files of an archive that its state does not know, as after that was lost."""

from desktopsync.core.registry import Content
from desktopsync.jobs import findings
from desktopsync.jobs.restoring.origin import Origin
from desktopsync.mirror import maildir
from desktopsync.state.job_progress import JobProgress
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.record_file import readable_digest

_READ = findings.INTACT, findings.DAMAGED, findings.CHANGED, findings.UNCONFIRMED


def note_unrecorded(copy: Copy, progress: JobProgress) -> None:
    """A message's name holds the start of its digest. Other files can only be counted."""
    workspace = copy.workspace
    lost = {row.path for row in copy.layout.only_copies.losses()}
    files = 0
    for path in Origin(workspace.root, workspace.folder.root).files(workspace.top):
        if path in lost:
            continue
        files += 1
        named = workspace.content is Content.MAIL and maildir.parse("/".join(path.split("/")[-2:]))
        if not named or ((item := copy.store.item(named.collection, named.id)) and item.name):
            continue
        copy.context.check_halt()
        if not readable_digest(f"{workspace.root}/{path}").startswith(named.digest_start):
            progress.note(findings.DAMAGED, path, findings.HARMS["damaged"], workspace.title(path))
    counts = progress.counts()
    if (rest := files - sum(counts.get(label, 0) for label in _READ)) > 0:
        progress.count(findings.UNRECORDED, rest)
