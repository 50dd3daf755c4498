"""A probe's report in words."""

from itertools import groupby

from desktopsync.core import registry
from desktopsync.core.messages import msg, sentences, series, term
from desktopsync.core.probing import ITEM_NAME, ProbeReport, ProbeRow, Verdict
from desktopsync.text.language import shown

WRITING = msg(
    "In each service, one item called “{name}” is made, changed and moved to the trash, or "
    "deleted where there is none. Nothing else is touched, and nobody is invited. "
    "Meanwhile the account does not sync.",
    name=ITEM_NAME,
)
NEEDS_WRITE = msg("Writing was not asked for.")
SHAREABLE = msg("The table holds no name, address or text of yours, so it is fit for a bug report.")


def title(service: str) -> str:
    return term(registry.service(service).title)


def verdict(row: ProbeRow) -> str:
    if row.verdict is Verdict.FAILED:
        return msg("FAILED") if row.needed else msg("failed, but handled")
    return msg("held") if row.verdict is Verdict.HELD else msg("not checked")


def statement(row: ProbeRow) -> str:
    return sentences(row.assumption, row.note and msg("[{note}]", note=row.note))


def rows_to_show(report: ProbeReport, service: str) -> list[ProbeRow]:
    """Failures come first, and a run of checks that one obstacle kept back takes one row."""
    rows: list[ProbeRow] = []
    own = (row for row in report.rows if row.service == service)
    for (result, note), group in groupby(own, lambda row: (row.verdict, row.note)):
        run = list(group)
        if result is Verdict.NOT_CHECKED and len(run) > 2:
            said = msg(
                "These {number} checks: {ids}.", number=len(run), ids=series(r.id for r in run)
            )
            run = [ProbeRow(service, "…", said, result, needed=False, note=note)]
        rows += run
    return sorted(rows, key=lambda row: row.verdict is not Verdict.FAILED)


def conclusions(report: ProbeReport) -> list[str]:
    verdicts = [row.verdict for row in report.rows]
    handled = sum(row.verdict is Verdict.FAILED and not row.needed for row in report.rows)
    said: list[str] = [
        msg(
            "{held} held, {failed} failed, {unchecked} not checked.",
            held=verdicts.count(Verdict.HELD),
            failed=verdicts.count(Verdict.FAILED),
            unchecked=verdicts.count(Verdict.NOT_CHECKED),
        )
    ]
    if handled and handled == verdicts.count(Verdict.FAILED):
        said.append(msg("Syncs do not depend on what failed."))
    if names := series(map(title, report.stopped)):
        said.append(msg("The probe could not be finished for {services}.", services=names))
    if names := series(map(title, report.read_only)):
        said.append(
            msg("Nothing was written to {services}: the login may only read.", services=names)
        )
    return said + leftovers(report)


def leftovers(report: ProbeReport) -> list[str]:
    return [
        msg(
            "{service} may still have an item called “{name}”. Delete it there.",
            service=title(each.service),
            name=each.name,
        )
        for each in report.left
    ]


def as_markdown(report: ProbeReport) -> list[str]:
    """Its lines, in the reader's language. The ids are the same in every one."""
    lines = [f"DesktopSync {report.version}, {report.provider}"]
    head = msg("Result"), msg("Check"), msg("Assumption")
    for service in dict.fromkeys(row.service for row in report.rows):
        rows = [(verdict(r), r.id, statement(r)) for r in rows_to_show(report, service)]
        cells = [[shown(cell) for cell in row] for row in (head, *rows)]
        widths = [max(len(row[at].encode("gb18030")) for row in cells) for at in (0, 1)]
        cells.insert(1, ["-" * widths[0], "-" * widths[1], "---"])
        lines += ["", f"### {shown(title(service))}", ""]
        lines += [f"| {_padded(a, widths[0])} | {_padded(b, widths[1])} | {c}" for a, b, c in cells]
    return [*lines, "", *map(shown, conclusions(report))]


def _padded(text: str, width: int) -> str:
    """In that encoding, a Chinese character has as many bytes as it takes columns."""
    return text + " " * (width - len(text.encode("gb18030")))
