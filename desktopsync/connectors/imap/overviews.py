"""Folders that show other folders' mail again, such as All Mail and Starred in Proton's Bridge.

Such an overview is listed with only what no other chosen folder has, so the engine sees a message
that enters or leaves the others as moved. Messages are compared by size and whole header. In any
doubt a message is listed, since a second copy costs only space.
"""

import hashlib
import re
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from desktopsync.connectors.imap.bins import OVERVIEWS
from desktopsync.connectors.imap.folders import examine, list_names, read_statuses
from desktopsync.connectors.imap.heads import LONGEST, read_heads
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.syntax import parse_fetch, uid_batches
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor, Entry, Head, Page

_MESSAGE_ID = re.compile(rb"^message-id:\s*<", re.I | re.M)


class _Mark(Struct, frozen=True):
    statuses: str
    """A digest of those of all the folders, from before they were compared in full."""
    own: list[str]
    """The ids of the messages that no other folder has."""
    listing: Cursor
    paging: bool


class _Contents(Struct):
    status: bytes = b""
    """Empty unless all of it was read."""
    unread: list[str] = []
    prints: dict[tuple[str, int, bytes], bytes | None] = {}
    """By id, size and arrival time, as a bridge may give a UID to another message."""


class Overviews:
    """It remembers the folders, so that each header is read once."""

    def __init__(self, selects: Callable[[str], bool]) -> None:
        self._selects = selects
        self._known: dict[str, _Contents] = {}
        self._comparing = threading.Lock()

    def next_page(
        self,
        link: Link,
        folder: Collection,
        cursor: Cursor | None,
        read: Callable[[Cursor | None], Page],
    ) -> Page:
        """`read` lists it as any other folder."""
        try:
            mark = msgspec.json.decode(cursor or "", type=_Mark)
        except msgspec.DecodeError:
            mark = None
        if mark and mark.paging:
            digest, own = mark.statuses, mark.own
        else:
            others = self._others(link, folder)
            statuses = _statuses(link, [folder, *others])
            digest = hashlib.sha256(msgspec.msgpack.encode(statuses)).hexdigest()
            if mark and mark.statuses == digest:
                own = mark.own
            else:
                with self._comparing:
                    for known in () if mark else self._known.values():
                        known.status = b""  # a listing from scratch trusts no status
                    own = self._own(link, folder, others, statuses)
                    digest = digest if all(self._known[id].status for id in statuses) else ""
        page = read(mark.listing if mark and mark.own == own else None)
        listed = set(own)
        return replace(
            page,
            cursor=msgspec.json.encode(_Mark(digest, own, page.cursor, page.more)).decode(),
            entries=[entry for entry in page.entries if entry.id in listed],
        )

    def _others(self, link: Link, folder: Collection) -> list[Collection]:
        """Of two overviews that alone have a message, the wider one keeps it."""
        folders, attributes, _ = list_names(link)

        def order(name: bytes) -> tuple[int, bytes]:
            said = attributes.get(name, ())
            return next((at for at, role in enumerate(OVERVIEWS) if role in said), -1), name

        own = order(folder.id.encode("latin-1"))
        return [
            other
            for name, other in folders.items()
            if order(name) < own and self._selects(other.name)
        ]

    def _own(
        self, link: Link, folder: Collection, others: list[Collection], statuses: dict[str, bytes]
    ) -> list[str]:
        # The overview first: mail that arrives meanwhile is then in the others, if it is in this.
        shown = self._prints(link, folder, statuses[folder.id])
        surplus = Counter(shown.values())
        for other in others:
            with suppress(ItemRejected):  # its mail cannot be had from there
                surplus.subtract(self._prints(link, other, statuses[other.id]).values())
        return sorted(id for id, mark in shown.items() if not mark or surplus[mark] > 0)

    def _prints(self, link: Link, folder: Collection, status: bytes) -> dict[str, bytes | None]:
        known = self._known.setdefault(folder.id, _Contents())
        if not status or status != known.status:
            known.status = b""
            rows, read = _rows(link, folder), dict[str, bytes | None]()
            unread = {uid: row[0] for uid, row in rows.items() if row not in known.prints}
            for batch in uid_batches(unread):
                with suppress(ItemRejected):
                    heads = read_heads(link, folder, [Entry(unread[uid]) for uid in batch])
                    read |= {head.id: _print(head) for head in heads}
            found = known.prints | {row: read[row[0]] for row in rows.values() if row[0] in read}
            known.prints = {row: found[row] for row in rows.values() if row in found}
            known.unread = [id for id in unread.values() if id not in read]
            known.status = b"" if known.unread else status
        return dict.fromkeys(known.unread) | {row[0]: mark for row, mark in known.prints.items()}


def _statuses(link: Link, folders: list[Collection]) -> dict[str, bytes]:
    """Empty where the server does not say."""
    names = {folder.id: folder.id.encode("latin-1") for folder in folders}
    said = read_statuses(link, names.values(), b"(MESSAGES UIDNEXT UIDVALIDITY)")
    return {id: repr(said[name]).encode() if name in said else b"" for id, name in names.items()}


def _rows(link: Link, folder: Collection) -> dict[int, tuple[str, int, bytes]]:
    view, _ = examine(link, folder)
    if not view.count:
        return {}
    (tag,) = link.send([b"UID FETCH 1:* (UID RFC822.SIZE INTERNALDATE)"])
    rows = {
        fetch.uid: (f"{view.validity}-{fetch.uid}", fetch.size, fetch.date)
        for fetch in map(parse_fetch, link.answers(tag))
        if fetch and fetch.uid and (fetch.size or fetch.date)
    }
    if not (reply := link.reply(tag)).ok and not rows:
        raise Transient(
            msg(
                "The server would not list {name}: {text}.",
                name=folder.name,
                text=link.words(reply.text),
            )
        )
    return rows


def _print(head: Head) -> bytes | None:
    if not 0 < len(head.header) < LONGEST:
        return None
    moment = 0 if _MESSAGE_ID.search(head.header) else head.arrived_at
    return hashlib.sha256(b"%d %d %b" % (head.size, moment, head.header)).digest()[:16]
