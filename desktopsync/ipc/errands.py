"""Verifying, importing and restoring, in the words of both the window and the command line."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from desktopsync.core import words
from desktopsync.core.status import Finding, Report, TaskStatus, Verification
from desktopsync.core.tasks import State

IMPORTS = (
    "A Google Takeout archive, an mbox file, a Maildir from mbsync, offlineimap or lieer, or a "
    "Yuque .lakebook. It is only read, and the next sync fetches only the rest."
)
RESTORES = "Nothing is deleted, nobody is invited, and what is there already is not added again."
_OPENINGS = {
    "preview": "the preview found ",
    "restore": "finished with ",
    "put back": "finished with ",
}
_REPAIR = "A repair was queued."


def needs_repair(task: TaskStatus) -> bool:
    return words.work(task) == "verify" and bool(
        (found := task.report) and found.faults > found.counts.get("beyond repair", 0)
    )


def counts(reports: Iterable[Report]) -> dict[str, int]:
    """Summed, the largest first."""
    total: Counter[str] = Counter()
    for report in reports:
        total.update(report.counts)
    return dict((+total).most_common())


def outcome(tasks: Sequence[TaskStatus]) -> str:
    """Of finished errands of one kind, as in "12 intact, 1 missing. A repair was queued." """
    found = counts(task.report for task in tasks if task.report)
    stops = [str(t.error or "It was cancelled.") for t in tasks if t.state is not State.COMPLETED]
    counted = ", ".join(f"{number:,} {label}" for label, number in found.items())
    if list(found) == ["intact"] and not stops:
        counted = f"all {counted}"
    opening = _OPENINGS.get(words.work(tasks[0]), "")
    said = [f"{opening}{counted or 'no items'}."] if counted or not stops else []
    return " ".join([*said, *dict.fromkeys(stops), *[_REPAIR] * any(map(needs_repair, tasks))])


def went_well(tasks: Iterable[TaskStatus]) -> bool:
    return all(task.report and not task.report.faults for task in tasks)


def verified(last: Verification, now: float) -> str:
    when = f"Verified {words.span(now - last.at)} ago"
    if not last.faults:
        return f"{when}: all {last.intact:,} intact."
    said = f"{when}: {last.intact:,} intact, {last.faults:,} missing or damaged."
    return f"{said} {_REPAIR}" if last.repairing else said


def every_finding(report: Report) -> Iterator[Finding]:
    """Of an errand that has just ended: the next of its kind replaces the file."""
    decoder = msgspec.json.Decoder(Finding)
    with open(report.file, "rb") as lines:
        yield from map(decoder.decode, lines)


def place(finding: Finding) -> str:
    return f"{finding.path}: {finding.detail}" if finding.detail else finding.path
