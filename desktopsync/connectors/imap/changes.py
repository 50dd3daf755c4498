"""What a folder holds: a delta where the server can prove one, and otherwise a snapshot.

Only advertised extensions are used. Without CONDSTORE every reading is a snapshot, but for new mail
that the server has announced. Without QRESYNC, a folder is listed again after a deletion.

A listing proves an absence only if it adds up to the server's own number of messages. Large folders
are listed newest first, in pages of `page_size`, or of the server's MESSAGELIMIT if that is lower.
"""

import itertools
import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from desktopsync.connectors.imap.folders import examine
from desktopsync.connectors.imap.labels import labelled, naming
from desktopsync.connectors.imap.link import FolderView, Link
from desktopsync.connectors.imap.newest import Newest, Print
from desktopsync.connectors.imap.syntax import Fetch, parse_fetch, uid_ranges
from desktopsync.core.errors import CursorExpired, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor, Entry, Page, Part, Tags

_BULKY = 2_000  # messages in a listing
_MOST_ARRIVALS = 100  # more have probably been moved here
_FEW = 2  # messages: if more are asked for and most are refused, the server is at fault
_LIMIT = re.compile(r"MESSAGELIMIT=([1-9][0-9]{0,9})")
_VANISHED = b"* VANISHED (EARLIER) "
_NO_MODSEQ = re.compile(rb"MODSEQ \((0|-\d+)\)", re.I)
_EXPUNGE = re.compile(rb"\* (\d+ EXPUNGE|VANISHED)", re.I)


class _Mark(Struct, frozen=True):
    """The cursor: the folder as it was before the listing began."""

    validity: int
    modseq: int
    count: int
    top: int
    """The highest UID listed."""
    unlisted: int = 0
    """An unfinished snapshot has yet to cover the sequence numbers, or UIDs, up to this one."""
    new_above: int | None = None
    """In a snapshot, higher UIDs are new arrivals. None if the folder was not known before."""
    naming: int = 0
    listed: int = 0
    """How many messages an unfinished snapshot has covered, if it goes by UID."""
    newest: Print | None = None
    missing: int = 0
    """Messages that the server counts, and that the last snapshot had no row for."""
    untracked: bool = False
    """The server has been seen to leave messages out of its MODSEQs, as Zoho does."""

    @property
    def cursor(self) -> Cursor:
        return msgspec.json.encode(self).decode()


def next_page(
    link: Link, folder: Collection, cursor: Cursor | None, count: int | None, page_size: int
) -> Page:
    """`count` is a guess at the number of messages, which saves a round trip."""
    mark = _read_mark(folder, cursor)
    page_size = min([page_size, *map(int, _LIMIT.findall(" ".join(link.offers)))])
    if mark and mark.unlisted and bool(mark.listed) != link.uids_only:
        raise CursorExpired(msg("The server has changed how it lists {name}.", name=folder.name))
    if link.uids_only:
        return _snapshot_by_uid(link, folder, mark, page_size)
    # No delta tells of old mail that comes into view.
    hides = link.quirks.hides_old_mail or (folder.keeps_absent and folder.shortfall)
    tracked = "CONDSTORE" in link.offers and not hides and count != 0
    if tracked and mark and _leads_on(mark, folder):
        if isinstance(found := _delta(link, folder, mark, page_size), Page):
            return found
        mark, count = found, link.view.count if link.view else None
    elif mark and count is None:
        count = mark.count
    page, missing = _snapshot(link, folder, mark, count, page_size)
    # A row is also missing for a moment after another program has deleted its message.
    if missing and not (mark and mark.missing):
        page, _ = _snapshot(link, folder, mark, None, page_size)
    return page


def arrivals(link: Link, folder: Collection, cursor: Cursor | None, count: int) -> Page | None:
    """Only the new messages of a folder that is said to have `count`. None if they do not add up.

    The MODSEQ stays, so the next delta repeats them along with any other change.
    """
    mark = _read_mark(folder, cursor)
    if not mark or mark.unlisted or link.uids_only or not 0 <= count - mark.count <= _MOST_ARRIVALS:
        return None
    if count == mark.count:
        return _page(folder, mark)
    newest = Newest(mark.newest)
    request = b"UID FETCH %d:* %b" % (mark.top + 1, _items(folder))
    left_open = link.view if link.view and link.view.folder == folder.id else None
    if left_open:
        view, sent = left_open, link.send([request], [newest.request])
    else:
        view, sent = examine(link, folder, request, newest.request)
    rows: dict[int, tuple[int, Tags]] = {}
    sound = view.validity == mark.validity
    for answer in newest.answers(link, sent):
        sound = sound and len(rows) <= _MOST_ARRIVALS and not _EXPUNGE.match(answer)
        fetch = parse_fetch(answer) if sound else None
        if fetch and fetch.uid > mark.top and (tags := _tags(fetch, folder)) is not None:
            rows[fetch.position] = fetch.uid, tags
    expected = range(mark.count + 1, max(count, mark.count + len(rows)) + 1)
    if not (link.reply(sent[0]).ok and sound and sorted(rows) == [*expected]):
        if not left_open:
            return None
        link.view = None  # it may be behind
        return arrivals(link, folder, cursor, count)
    new = dict(rows.values())
    view.next_uid = max(view.next_uid, max(new) + 1)
    after = replace(mark, count=expected[-1], top=max(new), newest=newest.now)
    return _page(folder, after, entries=_changed(mark, new), doubtful=newest.doubtful)


def _read_mark(folder: Collection, cursor: Cursor | None) -> _Mark | None:
    try:
        return None if cursor is None else msgspec.json.decode(cursor, type=_Mark)
    except msgspec.DecodeError as error:
        raise CursorExpired(
            msg("The saved position in {name} cannot be read.", name=folder.name)
        ) from error


def _leads_on(mark: _Mark, folder: Collection) -> bool:
    """Whether a delta can begin there."""
    whole = not (mark.unlisted or mark.missing or mark.untracked)
    return whole and bool(mark.modseq) and mark.naming == naming(folder)


def _page(
    folder: Collection,
    mark: _Mark,
    part: Part = Part.DELTA,
    *,
    entries: list[Entry] | None = None,
    doubtful: bool = False,
) -> Page:
    """The one that leads to `mark`. A snapshot with rows missing never closes (RFC 2180, 4.1)."""
    if part and not (mark.unlisted or mark.missing):
        part |= Part.CLOSES
    shortfall = mark.missing and msg(
        "The server counts {count:,} messages in {name}, but will not list {missing:,} of them. "
        "The others are copied, and nothing is removed from this folder's copy meanwhile. Look "
        "for them in your provider's webmail.",
        count=mark.count,
        name=folder.name,
        missing=mark.missing,
    )
    return Page(
        cursor=mark.cursor,
        part=part,
        entries=entries or [],
        more=bool(mark.unlisted),
        shortfall=shortfall or "",
        doubtful=doubtful,
        rough=mark.untracked or bool(mark.missing),
    )


def _changed(mark: _Mark, changed: dict[int, Tags]) -> list[Entry]:
    return [
        Entry(f"{mark.validity}-{uid}", tags, rank=int(uid <= mark.top))
        for uid, tags in changed.items()
    ]


def _delta(link: Link, folder: Collection, mark: _Mark, page_size: int) -> Page | _Mark:
    """If the changes are too many for one page, or do not add up: the mark for a snapshot."""
    vanished = b" VANISHED" if "QRESYNC" in link.offers else b""
    request = b"UID FETCH 1:* %b (CHANGEDSINCE %d%b)" % (_items(folder), mark.modseq, vanished)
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
        if fetch and counted and (tags := _tags(fetch, folder)) is not None:
            changed[fetch.uid] = tags
    reply = link.reply(sent[0])
    link.check_busy(reply)
    # VANISHED may also name UIDs that were never listed, and CONDSTORE alone names none.
    expunged = mark.count + sum(uid > mark.top for uid in changed) - view.count
    if (
        not reply.ok
        or b"[MESSAGELIMIT" in reply.text.upper()
        or mark.untracked
        or _is_renumbered(view, mark)
        or view.modseq < mark.modseq
        or max(len(changed), len(gone)) > page_size
    ):
        return mark
    if _leaves_out_arrivals(link, view, mark, changed):
        return replace(mark, untracked=True)
    if expunged not in (0, len(gone)):
        return mark
    top = max([mark.top, *changed])
    after = _Mark(view.validity, view.modseq, view.count, top, naming=mark.naming)
    return Page(
        cursor=replace(after, newest=newest.now).cursor,
        doubtful=newest.doubtful,
        entries=_changed(mark, changed),
        removed=[f"{view.validity}-{uid}" for uid in sorted(gone)] if expunged else [],
    )


def _leaves_out_arrivals(
    link: Link, view: FolderView, mark: _Mark, changed: dict[int, Tags]
) -> bool:
    """UIDs that were given out and are not in a delta must belong to no message."""
    if not view.count or view.next_uid - 1 - mark.top <= sum(uid > mark.top for uid in changed):
        return False
    (tag,) = link.send([b"UID FETCH %d:%d (UID)" % (mark.top + 1, view.next_uid - 1)])
    fetches = filter(None, map(parse_fetch, link.answers(tag)))
    left_out = sum(mark.top < f.uid < view.next_uid and f.uid not in changed for f in fetches)
    link.require(tag, msg("search the folder"))
    return bool(left_out)


def _snapshot(
    link: Link, folder: Collection, mark: _Mark | None, count: int | None, page_size: int
) -> tuple[Page, int]:
    """A page, and how many of its rows are missing. Pages run down the sequence numbers.

    A message's number can only fall, so whatever is expunged between two pages, one that has not
    been listed is still below the last page: some may be listed twice, but none is skipped.
    """
    if mark and count and count >= _BULKY:  # a first listing is small beside its bodies
        link.compress()
    newest = Newest(mark.newest if mark else None)
    small = count and count <= page_size
    requests = [b"FETCH 1:* " + _items(folder), newest.request] if small else []
    view, sent = examine(link, folder, *requests)
    untracked = bool(mark and mark.untracked)
    fallen = bool(mark and (_is_renumbered(view, mark) or 0 < view.modseq < mark.modseq))
    if mark and _is_renumbered(view, mark):
        mark = None
    opens = not (mark and mark.unlisted)
    high = min(view.count, mark.unlisted) if mark and mark.unlisted else view.count
    low = max(1, high - page_size + 1)
    if high and not sent:
        listing = b"FETCH %d:%d %b" % (low, high, _items(folder))
        sent = link.send([listing], *[[newest.request]] * opens)
    positions, answers = range(low, high + 1), newest.answers(link, sent)
    rows = _rows(link, folder, sent[0], answers, positions) if sent else {}
    missing = len(positions) - len(rows)

    part = Part.SNAPSHOT
    if opens or not mark:
        part |= Part.OPENS
        known = mark.top if mark else None
        top = max([known or 0, *(uid for uid, _ in rows.values())])
        mark = _Mark(view.validity, view.modseq, view.count, top, 0, known, naming(folder))
        mark = replace(mark, newest=newest.now, untracked=untracked)
    mark = replace(mark, unlisted=low - 1, missing=mark.missing + missing)
    doubtful = opens and (fallen or newest.doubtful)
    return _page(folder, mark, part, entries=_entries(mark, rows), doubtful=doubtful), missing


def _snapshot_by_uid(link: Link, folder: Collection, mark: _Mark | None, page_size: int) -> Page:
    """Pages run down the UIDs that were in use at the start, and should add up to the count."""
    newest = Newest(mark.newest if mark else None)
    view, sent = examine(link, folder, newest.request)
    for _ in newest.answers(link, sent):
        pass
    if mark and _is_renumbered(view, mark):
        mark = None
    part = Part.SNAPSHOT
    if not (mark and mark.unlisted):
        part |= Part.OPENS
        known, top = mark.top if mark else None, max(0, view.next_uid - 1)
        mark = _Mark(view.validity, 0, view.count, top, top if view.count else 0, known)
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
    return _page(
        folder,
        replace(mark, unlisted=unlisted, listed=listed if unlisted else 0, missing=missing),
        part,
        entries=_entries(mark, {mark.count - at: row for at, row in enumerate(found, mark.listed)}),
        doubtful=Part.OPENS in part and newest.doubtful,
    )


def _is_renumbered(view: FolderView, mark: _Mark) -> bool:
    return view.validity != mark.validity or 0 < view.next_uid <= mark.top


def _highest(link: Link, folder: Collection, top: int, size: int) -> list[tuple[int, Tags]]:
    """The `size` highest UIDs up to `top`, in falling order, with their tags (RFC 9394)."""
    (tag,) = link.send([b"UID FETCH 1:%d %b (PARTIAL -1:-%d)" % (top, _items(folder), size)])
    found: dict[int, Tags] = {}
    for fetch in filter(None, map(parse_fetch, link.answers(tag))):
        if 0 < fetch.uid <= top and (tags := _tags(fetch, folder)) is not None:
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


def _entries(mark: _Mark, rows: dict[int, tuple[int, Tags]]) -> list[Entry]:
    return [
        Entry(
            f"{mark.validity}-{uid}",
            tags,
            rank=0 if mark.new_above is not None and uid > mark.new_above else mark.count - at + 1,
        )
        for at, (uid, tags) in rows.items()
        if uid <= mark.top
    ]


def _items(folder: Collection) -> bytes:
    return b"(UID FLAGS X-GM-LABELS)" if folder.tag_names else b"(UID FLAGS)"


def _tags(fetch: Fetch, folder: Collection) -> Tags | None:
    """None unless the response has all of them."""
    if fetch.flags is None or (folder.tag_names and fetch.labels is None):
        return None
    return labelled(fetch.flags, (fetch.labels or b"") if folder.tag_names else b"")


def _rows(
    link: Link, folder: Collection, tag: bytes, answers: Iterator[bytes], positions: range
) -> dict[int, tuple[int, Tags]]:
    """The UID and tags at each of `positions` that the server has a row for."""
    rows: dict[int, tuple[int, Tags]] = {}
    shifted = False
    for answer in answers:
        if not (fetch := parse_fetch(answer)):
            shifted = shifted or bool(_EXPUNGE.match(answer))
        elif fetch.position in positions and (tags := _tags(fetch, folder)) is not None:
            if fetch.uid:
                rows[fetch.position] = fetch.uid, tags
            elif fetch.position in rows:
                rows[fetch.position] = rows[fetch.position][0], tags
    reply = link.reply(tag)
    link.check_busy(reply)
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
