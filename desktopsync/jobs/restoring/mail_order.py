"""A reply is uploaded after what it answers, because Gmail never joins two threads later."""

import re
from contextlib import suppress
from email.parser import BytesHeaderParser

from desktopsync.state.restore_plan import RestoreItem, RestorePlan

_ID = re.compile(r"<[^<>]{1,900}>")
_HEAD = 1 << 16
_MOST_FILES = 20


def note_links(plan: RestorePlan, path: str, file: str) -> None:
    """Under its Message-ID its path, and under its path what it answers, the nearest first."""
    with suppress(OSError), open(file, "rb") as opened:
        headers = BytesHeaderParser().parsebytes(opened.read(_HEAD))
        names = "message-id", "in-reply-to", "references"
        own, parents, chain = (_ID.findall(ascii(str(headers[name]))) for name in names)
        plan.keep_hints([(id, [*plan.hint(id)[:_MOST_FILES], path]) for id in own[:1]])
        if answered := list(dict.fromkeys([*parents[:1], *chain[-1:], *chain[:1]])):
            plan.keep_hints([(f"/{path}", answered)])


def firsts(plan: RestorePlan, items: list[RestoreItem], now: float) -> list[RestoreItem]:
    """For each, itself or the earliest message that it follows and that is due too."""
    found, seen = [], set[str]()
    for item in items:
        line: set[str] = set()  # faulty headers may form a ring
        while item.key not in seen:
            line.add(item.key)
            paths = (path for id in plan.hint(f"/{item.path}") for path in plan.hint(id))
            earlier = (each for path in paths for each in plan.uploads_due(path, now))
            if not (parent := next((each for each in earlier if each.key not in line), None)):
                found.append(item)
                break
            item = parent
        seen |= line
    return found
