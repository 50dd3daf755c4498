"""Wording about search that the window and the command line share."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from desktopsync.core import words
from desktopsync.core.hits import Hit

EXAMPLES = (
    ("from:billing", "Who sent it; to: for who received it"),
    ("subject:invoice", "Words in the subject or title"),
    ("label:receipts", "A label or folder"),
    ("account:work", "One account"),
    ("kind:file", "mail, event, contact, file or page"),
    ("has:attachment", "Mail with something attached"),
    ("after:2024-06-30", "From that day on; before: for earlier"),
    ('"annual report"', "These words, in this order"),
    ("-newsletter", "Without this word; works on operators too"),
)


def title(hit: Hit) -> str:
    return hit.title.strip() or ("(no subject)" if hit.kind == "mail" else "(untitled)")


def local_time(date: float) -> datetime:
    """Senders write any date they like, and some systems have no local time for the odd ones."""
    try:
        return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=date)).astimezone()
    except (OverflowError, OSError, ValueError):
        return datetime.fromtimestamp(0, UTC)


def tally(found: int, limit: int) -> str:
    if not found:
        return "Nothing found"
    return (
        f"The newest {words.count(found, 'hit')}" if found >= limit else words.count(found, "hit")
    )


def growing(left: int) -> str:
    waiting = f", with {words.count(left, 'item')} to go" if left else ""
    return f"Still indexing{waiting}. More may turn up."


def skipped(account: str) -> str:
    return (
        f"The folder of {account} cannot be read, so hits may be missing."
        " If its disk is not connected, connect it."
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
