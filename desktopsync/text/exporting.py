"""Wording about an export that the window and the command line share."""

from desktopsync.core.exporting import Exported, ExportProgress, Format, Omission
from desktopsync.core.messages import count, msg
from desktopsync.text import hits, words

_LONGEST_TITLE = 100


def doing(progress: ExportProgress) -> str:
    if progress.indexing:
        return msg("Waiting for the search index, so that nothing is missed…")
    if not progress.total:
        return msg("Looking at it…")
    if progress.done == progress.total:
        return msg("Making sure that it is on the disk…")
    return msg("Exporting {done:,} of {total:,}…", done=progress.done, total=progress.total)


def outcome(result: Exported, format: Format) -> str:
    if not result.path:
        return msg("Nothing was exported.") if result.found else msg("Nothing was found to export.")
    items: str
    match format:
        case "attachments":
            files, mail = count(result.files, "attachment"), count(result.exported, "message")
            items = msg("{files} from {mail}", files=files, mail=mail)
        case "pdf":
            items = count(result.exported, "item")
        case _:
            items = _counted(
                "event" if format == "ics" else "contact" if format == "vcf" else "mail",
                result.exported,
            )
    return msg(
        "Exported {items} ({size}) to {path}",
        items=items,
        size=words.size(result.size),
        path=result.path,
    )


def remarks(result: Exported) -> list[str]:
    """What is as it should be, but may surprise."""
    return [*result.notes, *(_left_out(why, number) for why, number in result.left_out.items())]


def faults(result: Exported, most: int | None = None) -> list[str]:
    """Names `most` of the items that failed by their titles, or else all by their paths."""
    lines = [hits.skipped(account) for account in result.skipped]
    if result.failed:
        named = result.failures[:most]
        lines.append(msg("{items} could not be exported:", items=count(result.failed, "item")))
        for each in named:
            name = each.title[:_LONGEST_TITLE] if most else each.path
            lines.append(msg("{name}: {state}", name=name, state=each.reason))
        if more := result.failed - len(named):
            lines.append(msg("And {items} more.", items=f"{more:,}"))
    return lines


def _left_out(why: Omission, number: int) -> str:
    items = _counted(why, number)
    if why == "no attachments":
        return msg("Left out: {items} with no attachment.", items=items)
    if why == "duplicate":
        return msg("Left out: {items} already in the export from elsewhere.", items=items)
    return msg("Left out: {items}, which this format cannot hold.", items=items)


def _counted(kind: Omission, number: int) -> str:
    match kind:
        case "mail" | "no attachments":
            return count(number, "message")
        case "event" | "duplicate":
            return count(number, "event")
        case "contact":
            return count(number, "contact")
        case "page":
            return count(number, "page")
    return count(number, "file")
