"""What verify can say of an item."""

from desktopsync.core.messages import msg, sentences
from desktopsync.core.status import Finding
from desktopsync.state.job_progress import JobProgress
from desktopsync.state.only_copies import OnlyCopy
from desktopsync.state.rows import Item

INTACT = "intact"
MISSING = "missing"
DAMAGED = "damaged"
UNLISTED = "not listed"
CHANGED = "changed here"
LOST = "beyond repair"
ACCEPTED = "accepted as lost"
NEW = "new since the last sync"
DISMISSED = "not copied and dismissed"
UNRECORDED = "with no record to check against"
UNCONFIRMED = "imported and not yet confirmed"

Verdicts = dict[Item, tuple[str, str]]
"""Each item's label and detail."""

HARMS = {
    "gone": msg("Its file is gone."),
    "damaged": msg("It is not as it was stored."),
    "unreadable": msg("It cannot be read."),
}


def note(progress: JobProgress, finding: Finding) -> None:
    """One without a path is only counted."""
    if finding.path:
        progress.note(finding.label, finding.path, finding.detail, finding.title)
    else:
        progress.count(finding.label)


def of_loss(row: OnlyCopy) -> Finding:
    detail = sentences(HARMS[row.harm or "gone"], msg("The service does not have it."))
    return Finding(LOST, row.path, detail, row.title)


def count_repairs(progress: JobProgress) -> int:
    """The faults that a sync can repair."""
    counts = progress.counts()
    return sum(counts.get(label, 0) for label in (MISSING, DAMAGED, UNLISTED))
