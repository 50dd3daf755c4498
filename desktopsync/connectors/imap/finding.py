"""Finding messages in the open folder: by UID, and by content where a write is in doubt."""

import hashlib
import re
from collections.abc import Callable, Generator, Iterable

from msgspec.structs import replace

from desktopsync.connectors.imap.folders import select
from desktopsync.connectors.imap.link import FolderView, Link
from desktopsync.connectors.imap.syntax import (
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

_KEYS = 25  # in one search, which stays under 8,000 bytes
_HELD_BYTES = 1 << 20
_LATEST = 2_000  # UIDs: more than all threads have on their way at once


def locate(
    link: Link, folder: Collection, ids: Iterable[str]
) -> Generator[Receipt, None, tuple[FolderView, dict[int, str]]]:
    """Select it. Returns the ids that it still has, by UID, after a receipt for each other one."""
    named = {id: [*map(int, id.split("-"))] for id in ids}
    batches = uid_batches({uid for _, uid in named.values()})
    view, sent = select(link, folder, *(b"UID SEARCH UID " + uid_set(batch) for batch in batches))
    present, found = _found(link, sent), {}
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


def search(link: Link, keys: list[bytes]) -> set[int]:
    """The UIDs that any of them finds."""
    return _found(link, link.send(*([b"UID SEARCH " + key] for key in keys)) if keys else [])


def _found(link: Link, searches: list[bytes]) -> set[int]:
    found: set[int] = set()
    for tag in searches:
        for answer in link.answers(tag):
            if answer[:9].upper() == b"* SEARCH ":
                found.update(map(int, re.findall(rb" (\d{1,10})\b", answer.partition(b"(")[0])))
        link.require(tag, msg("search the folder"))
    return found


def lookalikes(link: Link, messages: Iterable[Print]) -> dict[int, Print]:
    """Those with the Message-ID of one of them, or with the size of one that has none."""
    keys = [
        b"HEADER Message-ID " + quote(message.message_id)
        if message.message_id
        else b"(LARGER %d SMALLER %d)" % (max(0, message.size - 1), message.size + 1)
        for message in messages
    ]
    groups = [keys[start : start + _KEYS] for start in range(0, len(keys), _KEYS)]
    return prints(link, search(link, [b"OR " * (len(g) - 1) + b" ".join(g) for g in groups]))


def latest_dated(link: Link, view: FolderView, times: set[float | None]) -> set[int]:
    """Those of the folder's latest UIDs that have one of these arrival times.

    A server's search may run behind, and some never find a Message-ID.
    """
    if not (times and view.count):
        return set()
    if view.next_uid:
        dates = dates_from(link, max(1, view.next_uid - _LATEST))
    else:
        dates = _dates(link, b"FETCH %d:*" % max(1, view.count - _LATEST))
    return {uid for uid, date in dates.items() if date in times}


def dates_from(link: Link, first: int) -> dict[int, float | None]:
    """The arrival times of this UID and later ones. GNU Mailutils finds none by searching."""
    dates = _dates(link, b"UID FETCH %d:*" % first)
    return {uid: date for uid, date in dates.items() if uid >= first}


def _dates(link: Link, fetching: bytes) -> dict[int, float | None]:
    (tag,) = link.send([fetching + b" (UID INTERNALDATE)"])
    fetches = filter(None, map(parse_fetch, link.answers(tag)))
    dates = {fetch.uid: timestamp(fetch.date) for fetch in fetches if fetch.uid and fetch.date}
    link.require(tag, msg("send messages for comparison"))
    return dates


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
