"""Finding messages in the open folder: by UID, and by content where a write is in doubt."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator

from msgspec.structs import replace

from desktopsync.connectors.imap.folders import select
from desktopsync.connectors.imap.link import FolderView, Link
from desktopsync.connectors.imap.syntax import (
    Fetch,
    parse_fetch,
    quote,
    tags,
    timestamp,
    uid_batches,
    uid_set,
)
from desktopsync.core.change import Receipt, Stale
from desktopsync.core.errors import ItemRejected
from desktopsync.core.fingerprint import Print, print_of
from desktopsync.core.messages import msg
from desktopsync.core.model import DELETED, Collection, Failed, Gone

_SEARCH_BYTES = 900  # every server takes a line of 1,000 (RFC 2683)
_HELD_BYTES = 1 << 20
_LATEST = 2_000  # messages: more than all threads have on their way at once


def locate(
    link: Link, folder: Collection, ids: Iterable[str]
) -> Generator[Receipt, None, tuple[FolderView, dict[int, str]]]:
    """Select it. Returns the ids that it still has, by UID, after a receipt for each other one."""
    named = {id: [*map(int, id.split("-"))] for id in ids}
    batches = uid_batches({uid for _, uid in named.values()})
    view, sent = select(link, folder, *(b"UID SEARCH UID " + uid_set(batch) for batch in batches))
    present, found = _found(link, sent), {}
    unseen = {uid for validity, uid in named.values() if validity == view.validity} - present
    for batch in uid_batches(unseen):
        present.update(row.uid for row in _rows(link, b"UID FETCH " + uid_set(batch)))
    for id, (validity, uid) in named.items():
        if validity != view.validity:
            yield Stale(id)
        elif uid not in present:
            hidden = ItemRejected(
                msg("The server no longer shows this message in {name}.", name=folder.name)
            )
            yield Failed(id, hidden) if folder.keeps_absent else Gone(id)
        else:
            found[uid] = id
    return view, found


def search(link: Link, keys: Iterable[bytes]) -> set[int]:
    """The UIDs that any of them finds."""
    return _found(link, link.send(*([b"UID SEARCH " + key] for key in keys)))


def _found(link: Link, searches: list[bytes]) -> set[int]:
    """Finding nothing proves nothing: servers refuse searches, run behind, or never find."""
    found: set[int] = set()
    for tag in searches:
        for answer in link.answers(tag):
            if answer[:9].upper() == b"* SEARCH ":
                found.update(map(int, re.findall(rb" (\d{1,10})\b", answer.partition(b"(")[0])))
        link.check_busy(link.reply(tag))
    return found


def lookalikes(link: Link, view: FolderView, messages: list[Print]) -> dict[int, Print]:
    """What may be copies of these, such as an earlier try has left.

    They are searched for. Whatever that misses would be among the folder's latest messages, with
    the same arrival time or size.
    """
    if not (messages and view.count):
        return {}
    there = prints(link, search(link, _search_keys(messages)))
    copies = Counter(each.digest for each in there.values())
    unseen = Counter(each.digest for each in messages) - copies
    if not (missed := [message for message in messages if message.digest in unseen]):
        return there
    times = {message.arrived_at for message in missed}
    sizes = {message.size for message in missed}
    most = _LATEST + 4 * len(messages)
    if link.uids_only:
        rows = _rows(link, b"UID FETCH %d:*" % max(1, view.next_uid - most))
    else:
        rows = _rows(link, b"FETCH %d:*" % max(1, view.count - most))
    alike = {row.uid for row in rows if timestamp(row.date) in times or row.size in sizes}
    return there | prints(link, alike - there.keys())


def _search_keys(messages: list[Print]) -> Iterator[bytes]:
    """By Message-ID, or by size where there is none."""
    line = b""
    for message in messages:
        key = (
            b"HEADER Message-ID " + quote(message.message_id)
            if message.message_id
            else b"(LARGER %d SMALLER %d)" % (max(0, message.size - 1), message.size + 1)
        )
        if len(line) + len(key) > _SEARCH_BYTES:
            yield line
            line = b""
        line = b"OR %b %b" % (line, key) if line else key
    yield line


def uids_from(link: Link, first: int) -> set[int]:
    """This UID and later ones. GNU Mailutils finds none by searching."""
    return {row.uid for row in _rows(link, b"UID FETCH %d:*" % first) if row.uid >= first}


def _rows(link: Link, fetching: bytes) -> list[Fetch]:
    (tag,) = link.send([fetching + b" (UID INTERNALDATE RFC822.SIZE)"])
    rows = [row for row in map(parse_fetch, link.answers(tag)) if row and row.uid]
    if not rows:  # otherwise a refusal is about messages that have no row (RFC 2180)
        link.require(tag, msg("send messages for comparison"))
    return rows


def prints(link: Link, uids: Iterable[int], expected: Iterable[Print] = ()) -> dict[int, Print]:
    """Of those that the server sends. For one that is as `expected`, its digest is enough."""
    known = {each.digest: each for each in expected}
    found = {}
    for batch in uid_batches(uids):
        (tag,) = link.send([b"UID FETCH %b (UID FLAGS INTERNALDATE BODY.PEEK[])" % uid_set(batch)])
        for answer in link.answers(tag, bodies=True):
            if (size := link.body_size(answer)) is not None:
                message = _print(link.body(size), size, known)
                fetch = parse_fetch(answer + link.rest())
            else:
                fetch = parse_fetch(answer)
                message = print_of([fetch.body] if fetch else [])
            if fetch and message.size and fetch.uid in batch:
                message.arrived_at = timestamp(fetch.date)
                message.deleted = DELETED in tags(fetch.flags or b"")
                found[fetch.uid] = message
        link.require(tag, msg("send messages for comparison"))
    return found


def _print(chunks: Iterable[bytes], size: int, known: dict[bytes, Print]) -> Print:
    if not known or size > _HELD_BYTES:
        return print_of(chunks)
    whole = b"".join(map(bytes, chunks))
    same = known.get(hashlib.sha256(whole).digest())
    return replace(same) if same else print_of([whole])


def claim(
    message: Print, among: dict[int, Print], same: Callable[[int], bool] | None = None
) -> int | None:
    """Take the newest copy out of `among`. One that awaits erasing is no copy of one that does not.

    A copy has the same bytes, or else is what `same` says of its UID.
    """
    copies = (
        uid
        for uid, other in among.items()
        if (same(uid) if same else other.digest == message.digest)
        and other.deleted <= message.deleted
    )
    if uid := max(copies, default=None):
        del among[uid]
    return uid
