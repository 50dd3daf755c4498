"""Verifying, importing and restoring, in the words of both the window and the command line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from desktopsync.core import registry, status
from desktopsync.core.messages import count, msg
from desktopsync.core.registry import Content
from desktopsync.core.status import Finding, Report, TaskStatus, Verification
from desktopsync.core.tasks import State
from desktopsync.text import words
from desktopsync.text.language import joined, listed, shown, tr

IMPORTS = msg(
    "A Google Takeout, the mail of Outlook, Thunderbird or Apple Mail, an mbox, a Maildir, or "
    ".eml, .ics, .vcf and .lakebook files, also zipped. It is only read."
)
LOSS_REMEDY = msg("If you have a backup of the copy, put those files back and verify again.")
RESTORES = msg(
    "Nothing is deleted, nobody is invited, and what is there already is not added again."
)
_SENDING = "restore", "put back"
_MADE = {Content.EVENTS: "new calendars", Content.CONTACTS: "new address books"}


def needs_repair(task: TaskStatus) -> bool:
    return words.work(task) == "verify" and bool(task.report and task.report.repairing)


def counts(reports: Iterable[Report]) -> dict[str, int]:
    """Summed, the largest first."""
    total: Counter[str] = Counter()
    for report in reports:
        total.update(report.counts)
    return dict((+total).most_common())


def outcome(tasks: Sequence[TaskStatus]) -> str:
    """Of finished jobs of one kind, as in "12 intact, 1 missing. A repair was queued." """
    found = counts(task.report for task in tasks if task.report)
    stops = [
        shown(str(task.error)) if task.error else tr("It was cancelled.")
        for task in tasks
        if task.state is not State.COMPLETED
    ]
    sent = words.work(tasks[0]) in _SENDING
    counted = listed(
        tally(label_in(key, tasks), number, sent=sent) for key, number in found.items()
    )
    if list(found) == ["intact"] and not stops:
        counted = tr("all {number:,} intact", number=found["intact"])
    said = [_summed(words.work(tasks[0]), counted or tr("no items"))] if found or not stops else []
    repair = [tr("A repair was queued.")] * any(map(needs_repair, tasks))
    return joined([*said, *dict.fromkeys(stops), *repair, *forecasts(tasks)])


def forecasts(tasks: Iterable[TaskStatus]) -> list[str]:
    return [shown(task.report.forecast) for task in tasks if task.report and task.report.forecast]


class ImportCount(Struct, frozen=True):
    """The first is the sum of the others."""

    found: int
    imported: int
    already_there: int
    skipped: int


def import_count(tasks: Iterable[TaskStatus]) -> ImportCount:
    """A label that starts otherwise is a remark, such as on a part that is missing."""
    found = counts(task.report for task in tasks if task.report)
    imported, there, skipped = (
        sum(number for label, number in found.items() if label.startswith(start))
        for start in ("imported", "skipped as already", "skipped")
    )
    return ImportCount(imported + skipped, imported, there, skipped - there)


def import_total(tasks: Sequence[TaskStatus]) -> str:
    counted = import_count(tasks)
    total = tr(
        "{found:,} found: {imported:,} imported, {already_there:,} already there, "
        "{skipped:,} skipped.",
        found=counted.found,
        imported=counted.imported,
        already_there=counted.already_there,
        skipped=counted.skipped,
    )
    if all(task.report for task in tasks):
        return total
    return joined([total, tr("That leaves out the part of the import that did not finish.")])


def label_in(label: str, tasks: Iterable[TaskStatus]) -> str:
    """What a report's label is called for those tasks' services."""
    if label != status.MADE:
        return label
    makers = (task for task in tasks if task.report and task.report.counts.get(label))
    labels = {_MADE.get(registry.content_of(task.service), label) for task in makers}
    return labels.pop() if len(labels) == 1 else label


def tally(label: str, number: int, *, sent: bool = False) -> str:
    """One of a report's counts, as in "12 intact". The key is "{number} intact"."""
    items = count(number, "item")
    worded = {
        status.MOVED: msg("{items} moved back", items=items),
        status.RELABELLED: msg("the labels of {items} put back", items=items),
        status.REFLAGGED: msg("the flags of {items} put back", items=items),
        status.REPLACED: msg("{versions} put back", versions=count(number, "older version")),
    }
    if sent:
        worded[status.NEW] = msg("{items} uploaded", items=items)
    if number == 1:
        worded[status.MADE] = msg("1 new folder or label")
        worded[_MADE[Content.EVENTS]] = msg("1 new calendar")
        worded[_MADE[Content.CONTACTS]] = msg("1 new address book")
    return shown(worded.get(label) or count(number, label, plural=""))


def _summed(work: str, counted: str) -> str:
    if work == "preview":
        return tr("the preview found {counts}.", counts=counted)
    if work in _SENDING:
        return tr("finished with {counts}.", counts=counted)
    return tr("{counts}.", counts=counted)


def went_well(tasks: Iterable[TaskStatus]) -> bool:
    return all(task.report and not task.report.faults for task in tasks)


def verified(last: Verification, now: float) -> str:
    span = words.span(now - last.at)
    if not last.faults and last.dismissed:
        return tr(
            "Verified {span} ago: {intact:,} intact, {others:,} not copied and dismissed.",
            span=span,
            intact=last.intact,
            others=last.dismissed,
        )
    if not last.faults and last.unrecorded:
        return tr(
            "Verified {span} ago: {intact:,} intact, {others:,} with no record to check against.",
            span=span,
            intact=last.intact,
            others=last.unrecorded,
        )
    if not last.faults and last.unconfirmed:
        return tr(
            "Verified {span} ago: {intact:,} intact, {waiting:,} imported and not yet confirmed.",
            span=span,
            intact=last.intact,
            waiting=last.unconfirmed,
        )
    if not (last.faults or last.intact):
        return tr("Verified {span} ago: the copy was empty.", span=span)
    if not last.faults:
        return tr("Verified {span} ago: all {intact:,} intact.", span=span, intact=last.intact)
    said = tr("Verified {span} ago: {intact:,} intact.", span=span, intact=last.intact)
    if harmed := last.faults - last.unlisted:
        said = tr(
            "Verified {span} ago: {intact:,} intact, {faults:,} missing or damaged.",
            span=span,
            intact=last.intact,
            faults=harmed,
        )
    partly = [tr("Not everything could be compared with the service.")] * bool(last.unlisted)
    return joined([said, *partly, *[tr("A repair was queued.")] * last.repairing])


def every_finding(report: Report, *, templates: bool = False) -> Iterator[Finding]:
    """Of a job that has just ended: the next of its kind replaces the file."""
    if not report.file:
        yield from report.findings
        return
    with open(report.file, "rb") as lines:
        yield from (Finding.from_line(line, templates=templates) for line in lines)


def place(finding: Finding) -> str:
    """A message is named by its subject and its folder."""
    where = finding.path
    if finding.title:
        folder = re.sub(r"(/(new|cur))?/[^/]*\Z", "", finding.path)
        where = tr("“{title}” in {folder}", title=finding.title, folder=folder)
    return tr("{name}: {state}", name=where, state=finding.detail) if finding.detail else where
