"""Listing a whole folder, newest first.

A listing proves an absence only if it adds up to the server's own number of messages.
"""

from collections import deque
from collections.abc import Container, Iterator
from itertools import islice

from msgspec.structs import replace

from desktopsync.connectors.imap.folders import INBOX, examine
from desktopsync.connectors.imap.labels import naming
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.mark import (
    EXPUNGE,
    Mark,
    is_renumbered,
    page_to,
    row_items,
    row_tags,
)
from desktopsync.connectors.imap.newest import Newest
from desktopsync.connectors.imap.syntax import parse_fetch
from desktopsync.connectors.imap.witness import sends_others
from desktopsync.core.errors import CursorExpired, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, Page, Part, Tags

_BULKY = 2_000  # messages in a listing
_FEW = 2  # messages: if more are asked for and most are refused, the server is at fault
_MOST_RETRIES = 100


def snapshot(
    link: Link, folder: Collection, mark: Mark | None, count: int | None, page_size: int
) -> tuple[Page, int]:
    """A page, and how many of its rows are missing. Pages run down the sequence numbers.

    A message's number can only fall, so whatever is expunged between two pages, one that has not
    been listed is still below the last page: some may be listed twice, but none is skipped.
    """
    if mark and count and count >= _BULKY:  # a first listing is small beside its bodies
        link.compress()
    newest = Newest(mark.newest if mark else None)
    small = count and count <= page_size
    requests = [b"FETCH 1:* " + row_items(folder), newest.request] if small else []
    view, sent = examine(link, folder, *requests)
    untracked = bool(mark and mark.untracked)
    fallen = bool(mark and (is_renumbered(view, mark) or 0 < view.modseq < mark.modseq))
    if mark and is_renumbered(view, mark):
        mark = None
    opens = not (mark and mark.unlisted)
    high = min(view.count, mark.unlisted) if mark and mark.unlisted else view.count
    low = max(1, high - page_size + 1)
    if high and not sent:
        listing = b"FETCH %d:%d %b" % (low, high, row_items(folder))
        sent = link.send([listing], *[[newest.request]] * opens)
    positions, answers = range(low, high + 1), newest.answers(link, sent)
    rows = _rows(link, folder, sent[0], answers, positions) if sent else {}
    missing = len(positions) - len(rows)

    part = Part.SNAPSHOT
    if opens or not mark:
        part |= Part.OPENS
        known = mark.top if mark else None
        top = max([known or 0, *(uid for uid, _ in rows.values())])
        mark = Mark(view.validity, view.modseq, view.count, top, 0, known, naming(folder))
        mark = replace(mark, newest=newest.now, untracked=untracked)
    mark = replace(mark, unlisted=low - 1, missing=mark.missing + missing)
    doubtful = opens and (fallen or newest.doubtful)
    return page_to(folder, mark, part, entries=_entries(mark, rows), doubtful=doubtful), missing


def snapshot_by_uid(link: Link, folder: Collection, mark: Mark | None, page_size: int) -> Page:
    """Pages run down the UIDs that were in use at the start, and should add up to the count."""
    newest = Newest(mark.newest if mark else None)
    view, sent = examine(link, folder, newest.request)
    for _ in newest.answers(link, sent):
        pass
    if mark and is_renumbered(view, mark):
        mark = None
    part = Part.SNAPSHOT
    if not (mark and mark.unlisted):
        part |= Part.OPENS
        known, top = mark.top if mark else None, max(0, view.next_uid - 1)
        mark = Mark(view.validity, 0, view.count, top, top if view.count else 0, known)
        mark = replace(mark, newest=newest.now)
    found = _highest(link, folder, mark.unlisted, page_size) if mark.unlisted else []
    listed = mark.listed + len(found)
    unlisted = found[-1][0] - 1 if found and (len(found) == page_size or listed < mark.count) else 0
    missing = 0 if unlisted else max(0, mark.count - listed)
    if missing and (view.count, view.next_uid - 1) != (mark.count, mark.top):  # between two pages
        raise CursorExpired(
            msg(
                "The server listed {listed:,} of {count:,} messages in {name}.",
                listed=listed,
                count=mark.count,
                name=folder.name,
            )
        )
    return page_to(
        folder,
        replace(mark, unlisted=unlisted, listed=listed if unlisted else 0, missing=missing),
        part,
        entries=_entries(mark, {mark.count - at: row for at, row in enumerate(found, mark.listed)}),
        doubtful=Part.OPENS in part and newest.doubtful,
    )


def _highest(link: Link, folder: Collection, top: int, size: int) -> list[tuple[int, Tags]]:
    """The `size` highest UIDs up to `top`, in falling order, with their tags (RFC 9394)."""
    (tag,) = link.send([b"UID FETCH 1:%d %b (PARTIAL -1:-%d)" % (top, row_items(folder), size)])
    found: dict[int, Tags] = {}
    for fetch in filter(None, map(parse_fetch, link.answers(tag))):
        if 0 < fetch.uid <= top and (tags := row_tags(fetch, folder)) is not None:
            found[fetch.uid] = tags
        if len(found) > size + _BULKY:  # some may be news that was not asked for
            raise link.wire.fail(msg("listed far more messages than it was asked for"))
    reply = link.reply(tag)
    link.check_busy(reply)
    if not reply.ok:
        raise Transient(
            msg(
                "The server would not list {name}: {text}.",
                name=folder.name,
                text=link.words(reply.text),
            )
        )
    return sorted(found.items(), reverse=True)[:size]


def _entries(mark: Mark, rows: dict[int, tuple[int, Tags]]) -> list[Entry]:
    return [
        Entry(
            f"{mark.validity}-{uid}",
            tags,
            rank=0 if mark.new_above is not None and uid > mark.new_above else mark.count - at + 1,
        )
        for at, (uid, tags) in rows.items()
        if uid <= mark.top
    ]


def _rows(
    link: Link, folder: Collection, tag: bytes, answers: Iterator[bytes], positions: range
) -> dict[int, tuple[int, Tags]]:
    """The UID and tags at each of `positions` that the server has a row for."""
    rows: dict[int, tuple[int, Tags]] = {}
    shifted = False

    def take(answers: Iterator[bytes]) -> None:
        nonlocal shifted
        for answer in answers:
            if not (fetch := parse_fetch(answer)):
                shifted = shifted or bool(EXPUNGE.match(answer))
            elif fetch.position in positions and (tags := row_tags(fetch, folder)) is not None:
                if fetch.uid:
                    rows[fetch.position] = fetch.uid, tags
                elif fetch.position in rows:
                    rows[fetch.position] = rows[fetch.position][0], tags

    take(answers)
    reply = link.reply(tag)
    link.check_busy(reply)
    if not reply.ok:
        for low, high in islice(_smaller_ranges(positions, rows), _MOST_RETRIES):
            (retry,) = link.send([b"FETCH %d:%d %b" % (low, high, row_items(folder))])
            take(link.answers(retry))
            link.check_busy(link.reply(retry))
    if not (reply.ok or rows or folder.id == INBOX.id or sends_others(link, INBOX, ())):
        raise link.unavailable(reply.text)
    listed = len({uid for uid, _ in rows.values()})
    refused = not reply.ok and len(positions) > max(_FEW, 2 * listed)
    if refused or listed != len(rows):
        why = "" if reply.ok else f": {link.words(reply.text)}"
        raise Transient(
            msg(
                "The server listed {listed:,} of {number:,} messages in {name}{why}.",
                listed=listed,
                number=len(positions),
                name=folder.name,
                why=why,
            )
        )
    if shifted:
        raise Transient(
            msg("The folder {name} changed while it was being listed.", name=folder.name)
        )
    return rows


def _smaller_ranges(positions: range, listed: Container[int]) -> Iterator[tuple[int, int]]:
    """What to ask for after a refusal, while the answers add to `listed`.

    A server may stop at a message that it cannot list, or refuse every range that has one. A busy
    one is told from it by two single messages.
    """
    left = [at for at in positions if at not in listed]
    if len(left) <= 1:
        return
    for witness in left[-1], left[(len(left) - 1) // 2]:
        yield witness, witness
        if witness in listed:
            break
    else:
        return
    parts = deque([left])
    while parts:
        part = parts.popleft()
        for whole in part[len(part) // 2 :], part[: len(part) // 2]:
            if half := [at for at in whole if at not in listed]:
                yield half[0], half[-1]
                if len(half) > 1:
                    parts.append(half)
