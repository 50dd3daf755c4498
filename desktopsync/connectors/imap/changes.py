"""What a folder holds: a delta where the server can prove one, and otherwise a snapshot.

Only advertised extensions are used. Without CONDSTORE every reading is a snapshot, but for new mail
that the server has announced. Without QRESYNC, a folder is listed again after a deletion. A page
has `page_size` messages, or the server's MESSAGELIMIT if that is lower.
"""

import itertools
import re

from msgspec.structs import replace

from desktopsync.connectors.imap.folders import examine
from desktopsync.connectors.imap.labels import naming
from desktopsync.connectors.imap.link import FolderView, Link
from desktopsync.connectors.imap.mark import (
    EXPUNGE,
    Mark,
    is_renumbered,
    page_to,
    read_mark,
    row_items,
    row_tags,
)
from desktopsync.connectors.imap.newest import Newest
from desktopsync.connectors.imap.snapshots import snapshot, snapshot_by_uid
from desktopsync.connectors.imap.syntax import parse_fetch, uid_ranges
from desktopsync.core.errors import CursorExpired
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor, Entry, Page, Tags

_MOST_ARRIVALS = 100  # more have probably been moved here
_LIMIT = re.compile(r"MESSAGELIMIT=([1-9][0-9]{0,9})")
_VANISHED = b"* VANISHED (EARLIER) "
_NO_MODSEQ = re.compile(rb"MODSEQ \((0|-\d+)\)", re.I)


def next_page(
    link: Link, folder: Collection, cursor: Cursor | None, count: int | None, page_size: int
) -> Page:
    """`count` is a guess at the number of messages, which saves a round trip."""
    mark = read_mark(folder, cursor)
    page_size = min([page_size, *map(int, _LIMIT.findall(" ".join(link.offers)))])
    if mark and mark.unlisted and bool(mark.listed) != link.uids_only:
        raise CursorExpired(msg("The server has changed how it lists {name}.", name=folder.name))
    if link.uids_only:
        return snapshot_by_uid(link, folder, mark, page_size)
    # No delta tells of old mail that comes into view.
    hides = link.quirks.hides_old_mail or (folder.keeps_absent and folder.shortfall)
    tracked = "CONDSTORE" in link.offers and not hides and count != 0
    if tracked and mark and _leads_on(mark, folder):
        if isinstance(found := _delta(link, folder, mark, page_size), Page):
            return found
        mark, count = found, link.view.count if link.view else None
    elif mark and count is None:
        count = mark.count
    page, missing = snapshot(link, folder, mark, count, page_size)
    # A row is also missing for a moment after another program has deleted its message.
    if missing and not (mark and mark.missing):
        page, _ = snapshot(link, folder, mark, None, page_size)
    return page


def arrivals(link: Link, folder: Collection, cursor: Cursor | None, count: int) -> Page | None:
    """Only the new messages of a folder that is said to have `count`. None if they do not add up.

    The MODSEQ stays, so the next delta repeats them along with any other change.
    """
    mark = read_mark(folder, cursor)
    if not mark or mark.unlisted or link.uids_only or not 0 <= count - mark.count <= _MOST_ARRIVALS:
        return None
    if count == mark.count:
        return page_to(folder, mark)
    newest = Newest(mark.newest)
    request = b"UID FETCH %d:* %b" % (mark.top + 1, row_items(folder))
    left_open = link.view if link.view and link.view.folder == folder.id else None
    if left_open:
        view, sent = left_open, link.send([request], [newest.request])
    else:
        view, sent = examine(link, folder, request, newest.request)
    rows: dict[int, tuple[int, Tags]] = {}
    sound, changed = view.validity == mark.validity, set[int]()
    for answer in newest.answers(link, sent):
        sound = sound and len(rows) <= _MOST_ARRIVALS
        fetch = parse_fetch(answer) if sound else None
        # This connection was the watch's, and is the only one to hear of what followed the mail.
        if EXPUNGE.match(answer) or (fetch and fetch.position <= mark.count):
            changed.add(fetch.position if fetch else 0)
        if fetch and fetch.uid > mark.top and (tags := row_tags(fetch, folder)) is not None:
            rows[fetch.position] = fetch.uid, tags
    expected = range(mark.count + 1, max(count, mark.count + len(rows)) + 1)
    if not (link.reply(sent[0]).ok and sound and sorted(rows) == [*expected]):
        if not left_open or changed - {mark.count}:
            return None
        link.view = None  # it may be behind, and has then sent its last message for the `*`
        return arrivals(link, folder, cursor, count)
    if changed:
        return None
    new = dict(rows.values())
    view.next_uid = max(view.next_uid, max(new) + 1)
    after = replace(mark, count=expected[-1], top=max(new), newest=newest.now)
    if mark.top_at_modseq is None:
        after = replace(after, top_at_modseq=mark.top)
    return page_to(folder, after, entries=_changed(mark, new), doubtful=newest.doubtful)


def _leads_on(mark: Mark, folder: Collection) -> bool:
    """Whether a delta can begin there."""
    whole = not (mark.unlisted or mark.missing or mark.untracked)
    return whole and bool(mark.modseq) and mark.naming == naming(folder)


def _changed(mark: Mark, changed: dict[int, Tags]) -> list[Entry]:
    return [
        Entry(f"{mark.validity}-{uid}", tags, rank=int(uid <= mark.top))
        for uid, tags in changed.items()
    ]


def _delta(link: Link, folder: Collection, mark: Mark, page_size: int) -> Page | Mark:
    """If the changes are too many for one page, or do not add up: the mark for a snapshot."""
    vanished = b" VANISHED" if "QRESYNC" in link.offers else b""
    request = b"UID FETCH 1:* %b (CHANGEDSINCE %d%b)" % (row_items(folder), mark.modseq, vanished)
    newest = Newest(mark.newest)
    view, sent = examine(link, folder, request, newest.request)
    changed: dict[int, Tags] = {}
    gone: set[int] = set()
    for answer in newest.answers(link, sent):
        if len(changed) > page_size:
            continue
        if _NO_MODSEQ.search(answer):
            mark = replace(mark, untracked=True)
        if answer[: len(_VANISHED)].upper() == _VANISHED:
            uids = itertools.chain.from_iterable(uid_ranges(answer, mark.top))
            gone.update(itertools.islice(uids, page_size + 1 - len(gone)))
        fetch = parse_fetch(answer)
        # Arrivals beyond the count are for the next delta.
        counted = fetch and fetch.uid and fetch.position <= view.count
        if fetch and counted and (tags := row_tags(fetch, folder)) is not None:
            changed[fetch.uid] = tags
    reply = link.reply(sent[0])
    link.check_busy(reply)
    # VANISHED may also name UIDs that were never listed, and CONDSTORE alone names none.
    expunged = mark.count + sum(uid > mark.top for uid in changed) - view.count
    if (
        not reply.ok
        or b"[MESSAGELIMIT" in reply.text.upper()
        or mark.untracked
        or is_renumbered(view, mark)
        or view.modseq < mark.modseq
        or max(len(changed), len(gone)) > page_size
    ):
        return mark
    if _leaves_out_arrivals(link, view, mark, changed):
        return replace(mark, untracked=True)
    if expunged not in (0, len(gone)):
        return mark
    top = max([mark.top, *changed])
    after = Mark(view.validity, view.modseq, view.count, top, naming=mark.naming)
    return Page(
        cursor=replace(after, newest=newest.now).cursor,
        doubtful=newest.doubtful,
        entries=_changed(mark, changed),
        removed=[f"{view.validity}-{uid}" for uid in sorted(gone)] if expunged else [],
    )


def _leaves_out_arrivals(
    link: Link, view: FolderView, mark: Mark, changed: dict[int, Tags]
) -> bool:
    """UIDs that were given out and are not in a delta must belong to no message."""
    top = mark.top if mark.top_at_modseq is None else mark.top_at_modseq
    if not view.count or view.next_uid - 1 - top <= sum(uid > top for uid in changed):
        return False
    (tag,) = link.send([b"UID FETCH %d:%d (UID)" % (top + 1, view.next_uid - 1)])
    fetches = filter(None, map(parse_fetch, link.answers(tag)))
    left_out = sum(top < f.uid < view.next_uid and f.uid not in changed for f in fetches)
    link.require(tag, msg("search the folder"))
    return bool(left_out)
