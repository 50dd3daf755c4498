"""When a source is verified by itself, and what is still shown of the last verify."""

from msgspec.structs import replace

from desktopsync.core.status import Report, Verification
from desktopsync.engine.account import SourceRecord
from desktopsync.jobs.findings import DAMAGED, DISMISSED, INTACT, UNCONFIRMED, UNLISTED, UNRECORDED

_SPREAD = 1 / 30
"""The accounts are spread over this share of the interval: a day in a month."""
_TRY_AGAIN_S = 86_400


def is_due(record: SourceRecord, interval_s: float | None, offset: float, now: float) -> bool:
    """`offset` is the account's place among all, from 0 to 1."""
    since = record.verified.at if record.verified else record.first_synced_at
    if interval_s is None or since is None:
        return False
    # Times that lie ahead come from a clock that was wrong, and must not put it off.
    tried = abs(now - record.verify_tried_at) < min(interval_s, _TRY_AGAIN_S)
    return not tried and abs(now - since) >= interval_s * (1 + offset * _SPREAD)


def note_report(record: SourceRecord, report: Report, *, repairing: bool, now: float) -> None:
    intact, *others = (
        report.counts.get(c, 0) for c in (INTACT, UNCONFIRMED, UNLISTED, UNRECORDED, DISMISSED)
    )
    record.verified = Verification(now, intact, report.faults, repairing, report.lost, *others)
    # Any sync lists, and fetches what is missing. Damaged files stay unless they were moved.
    record.repairable = repairing or not report.counts.get(DAMAGED)


def note_sync(record: SourceRecord) -> None:
    """A whole sync has stored everything but its problems, so only those can still be faults."""
    if not (last := record.verified):
        return
    lost, others = min(last.lost, record.lost), last.faults - last.lost
    left, dismissed = others, min(last.dismissed, len(record.dismissed_problems))
    if record.repairable or last.repairing:
        lacking = min(others + last.dismissed, record.not_copied)
        left = min(lacking, record.not_copied - len(record.dismissed_problems))
        dismissed = lacking - left
    unlisted = min(last.unlisted, left)
    repaired = (others - last.unlisted) - (left - unlisted) + last.dismissed - dismissed
    intact = max(last.intact, min(last.intact + repaired, record.items))
    record.verified = replace(
        last,
        intact=intact,
        faults=lost + left,
        lost=lost,
        unlisted=unlisted,
        dismissed=dismissed,
        repairing=False,
    )
