"""Wording about search that the window and the command line share."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from desktopsync.core.hits import Hit
from desktopsync.core.messages import count, msg
from desktopsync.text.language import shown, tr

EXAMPLES = (
    ("from:billing", msg("Who sent it; to: for who received it")),
    ("subject:invoice", msg("Words in the subject or title")),
    ("filename:pdf", msg("The name of an attachment or file")),
    ("in:sent", msg("Or inbox, drafts, trash, spam, anywhere")),
    ("is:unread", msg("Or read, starred, important, deleted")),
    ("label:receipts", msg("A label or folder")),
    ("account:work", msg("One account")),
    ("kind:file", msg("mail, event, contact, file or page")),
    ("has:attachment", msg("Mail with something attached")),
    ("after:2024-06-30", msg("From that day on; before: for earlier")),
    ("older_than:2y", msg("In d, m or y; newer_than: for later")),
    ("larger:5M", msg("By size; smaller: for less")),
    ("has:problem", msg("What could not be read in full")),
    ("(tax OR vat) 2024", msg("Either word; brackets make a group")),
    ("invoic*", msg("Words that start so")),
    ('"annual report"', msg("These words, in this order")),
    ("-newsletter", msg("Without this word; works on operators too")),
)


def title(hit: Hit) -> str:
    return hit.title.strip() or (tr("(no subject)") if hit.kind == "mail" else tr("(untitled)"))


def local_time(date: float) -> datetime:
    """Senders write any date they like, and some systems have no local time for the odd ones."""
    try:
        return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=date)).astimezone()
    except (OverflowError, OSError, ValueError):
        return datetime.fromtimestamp(0, UTC)


def tally(found: int, limit: int, offset: int = 0) -> str:
    if not found:
        return tr("Nothing found")
    if found < limit and not offset:
        return shown(count(found, "hit"))
    first, last = offset + 1, offset + found
    if found < limit:
        return tr("Hits {first:,} to {last:,}", first=first, last=last)
    return tr(
        "Hits {first:,} to {last:,}. For more, add --offset {next}",
        first=first,
        last=last,
        next=last,
    )


def growing(left: int) -> str:
    if not left:
        return tr("Still indexing. More may turn up.")
    items = count(left, "item")
    return tr("Still indexing, with {items} to go. More may turn up.", items=items)


def skipped(account: str) -> str:
    return tr(
        "All or part of the folder of {account} cannot be read, so hits may be missing."
        " If its disk is not connected, connect it.",
        account=account,
    )


def pieces(text: str, marks: Iterable[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    """All of the text, in runs that are marked or not."""
    at = 0
    for start, end in sorted(marks):
        if end > at:
            yield text[at:start], False
            yield text[max(at, start) : end], True
            at = end
    yield text[at:], False
