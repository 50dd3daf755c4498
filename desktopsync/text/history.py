"""Changes, and what a copy holds, in the words that every interface and alert shares.

What returns a Message may be used by the engine too. The rest is translated already.
"""

import math
import posixpath
import time
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.change_log import ChangeKind, Filed, Line
from desktopsync.core.history import LoggedChange
from desktopsync.core.messages import Message, count, msg, sentences, series
from desktopsync.core.registry import Content, content_of
from desktopsync.core.status import AccountStatus
from desktopsync.text import words
from desktopsync.text.language import joined, tr

_NOUNS = {
    Content.MAIL: "message",
    Content.EVENTS: "event",
    Content.CONTACTS: "contact",
    Content.FILES: "file",
    Content.PAGES: "page",
}
_TAGS = {
    "\\Seen": msg("marked as read"),
    "\\Flagged": msg("starred"),
    "\\Answered": msg("marked as answered"),
    "INBOX": msg("Inbox"),
    "SENT": msg("Sent mail"),
    "DRAFT": msg("Drafts"),
    "TRASH": msg("Trash"),
    "SPAM": msg("Spam"),
    "CHAT": msg("Chats"),
    "IMPORTANT": msg("Important"),
    "CATEGORY_PERSONAL": msg("Primary"),
    "CATEGORY_SOCIAL": msg("Social"),
    "CATEGORY_PROMOTIONS": msg("Promotions"),
    "CATEGORY_UPDATES": msg("Updates"),
    "CATEGORY_FORUMS": msg("Forums"),
}
"""Flags, and the labels that Gmail names only by an id."""


class Containers(Struct, frozen=True):
    """The folders, labels, calendars or books of a change. `what` and `title` are of the first."""

    number: int
    what: str
    title: str

    def named(self) -> Message:
        if self.number > 1 or not self.title:
            return _things(self.number, self.what)
        return {
            "folder": msg("The folder “{title}”", title=self.title),
            "label": msg("The label “{title}”", title=self.title),
            "calendar": msg("The calendar “{title}”", title=self.title),
            "book": msg("The book “{title}”", title=self.title),
        }[self.what]


def worded(
    change: LoggedChange,
    now: float,
    containers: Containers | None = None,
    *,
    has_items: bool = True,
    folders: Sequence[str] = (),
) -> LoggedChange:
    """`folders` are named as where its items lay."""
    kind, number = change.kind, change.count
    things = _things(number, _NOUNS[content_of(change.service)])
    if folders:
        things = msg("{things} in {folders}", things=things, folders=series(folders))
    if containers and containers.number:
        if lost_label := (kind, containers.what) == ("relabelled", "label"):
            kind = "deleted"
        if not has_items:
            things, number = containers.named(), containers.number
        elif lost_label:
            things = msg("{labels}, on {messages},", labels=containers.named(), messages=things)
            number = containers.number
        elif kind == "deleted" and containers.what in ("calendar", "book"):
            things = msg("{wholes} and {things}", wholes=containers.named(), things=things)
            number += containers.number
    summary = _summary(kind, number, things)
    name, when = change.account, _when(change.at, now)
    if kind == "deleted":
        message = msg("{summary} from {account} {when}.", summary=summary, account=name, when=when)
    else:
        message = msg("{summary} in {account} {when}.", summary=summary, account=name, when=when)
    return replace(change, summary=summary, message=message)


def _summary(kind: ChangeKind, number: int, things: str) -> Message:
    if number == 1:
        return {
            "deleted": msg("{things} was deleted", things=things),
            "replaced": msg("{things} was replaced", things=things),
            "moved": msg("{things} was moved", things=things),
            "relabelled": msg("{things} had its labels or flags changed", things=things),
        }[kind]
    return {
        "deleted": msg("{things} were deleted", things=things),
        "replaced": msg("{things} were replaced", things=things),
        "moved": msg("{things} were moved", things=things),
        "relabelled": msg("{things} had their labels or flags changed", things=things),
    }[kind]


def _things(number: int, noun: str) -> Message:
    return {
        "message": count(number, "message"),
        "event": count(number, "event"),
        "contact": count(number, "contact"),
        "file": count(number, "file"),
        "page": count(number, "page"),
        "folder": count(number, "folder"),
        "label": count(number, "label"),
        "calendar": count(number, "calendar"),
        "book": count(number, "book"),
    }[noun]


def _when(at: float, now: float) -> Message:
    clock = time.strftime("%H:%M", time.localtime(at))
    if day(at) == day(now):
        return msg("at {clock}", clock=clock)
    return msg("on {day} at {clock}", day=day(at), clock=clock)


def day(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(at))


def second_after(at: float) -> str:
    """In a form that can be typed again, and is then not before `at`."""
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(math.ceil(at)))


def place(item: Filed | None) -> str:
    """Its folder, and the labels that a person gave it."""
    if not item:
        return ""
    own = [name for name in item.labels if name not in _TAGS and not name.startswith("$")]
    return ", ".join(["/".join(item.folder) or posixpath.dirname(item.path), *own])


def outcome(line: Line) -> str:
    """What became of an item's place, labels and flags."""
    before, after = line.before, line.after
    if not (before and after) or line.kind == "replaced":
        return ""
    if line.kind != "relabelled":
        if before.folder == after.folder or line.what == "label":
            name = posixpath.basename(after.path) or "/".join(after.folder)
            if line.kind == "moved":
                return msg("Renamed to {name}.", name=name)
        return msg("Moved to {place}.", place="/".join(after.folder) or place(after))
    had, has = {*before.labels, *before.flags}, {*after.labels, *after.flags}
    return sentences(
        msg("Gained: {tags}.", tags=_tags(has - had)) if has - had else "",
        msg("Lost: {tags}.", tags=_tags(had - has)) if had - has else "",
    )


def _tags(tags: set[str]) -> Message:
    return series(_TAGS.get(tag, tag) for tag in sorted(tags))


def only_copies(number: int) -> str:
    """For every question about erasing. Empty if there is none."""
    if number == 1:
        return tr("1 item exists nowhere else, and cannot be downloaded again.")
    said = tr("{number:,} items exist nowhere else, and cannot be downloaded again.", number=number)
    return said if number else ""


def holdings(account: AccountStatus) -> str:
    """As in "Holds 1,761 items since 2009-04-02, in 2.1 GB. 80 GB is free on its disk." """
    items = count(account.items or account.only_copies, "item")
    size, free = words.size(account.size), account.free_bytes
    if not account.size:
        held = ""
    elif account.since is None:
        held = tr("Holds {items}, in {size}.", items=items, size=size)
    else:
        since = day(account.since)
        held = tr("Holds {items} since {day}, in {size}.", items=items, day=since, size=size)
    room = "" if free is None else tr("{size} is free on its disk.", size=words.size(free))
    return joined([said for said in (held, room) if said])


def recent_deletions(account: AccountStatus) -> str:
    """Empty if there are none."""
    said = tr(
        "Deleted in the last 30 days: {items}.", items=count(account.recently_deleted, "item")
    )
    return said if account.recently_deleted else ""
