"""What verify can say of an item."""

from desktopsync.core.status import Finding
from desktopsync.state.ledger import JobProgress
from desktopsync.state.only_copies import OnlyCopy

INTACT, MISSING, DAMAGED, UNLISTED = "intact", "missing", "damaged", "not listed"
CHANGED, LOST, ACCEPTED = "changed here", "beyond repair", "accepted as lost"
NEW, UNCONFIRMED = "new since the last sync", "imported and not yet confirmed"

HARMS = {
    "gone": "Its file is gone.",
    "damaged": "It is not as it was stored.",
    "unreadable": "It cannot be read.",
}


def note(ledger: JobProgress, finding: Finding) -> None:
    """One without a path is only counted."""
    if finding.path:
        ledger.note(finding.label, finding.path, finding.detail, finding.title)
    else:
        ledger.count(finding.label)


def of_loss(row: OnlyCopy) -> Finding:
    detail = f"{HARMS[row.harm or 'gone']} The service does not have it."
    return Finding(LOST, row.path, detail, row.title)


def count_repairs(ledger: JobProgress) -> int:
    """The faults that a sync can mend."""
    counts = ledger.counts()
    return sum(counts.get(label, 0) for label in (MISSING, DAMAGED, UNLISTED))
