"""A folder's cursor, and what deltas and snapshots have in common."""

import re

import msgspec
from msgspec import Struct

from desktopsync.connectors.imap.labels import labelled
from desktopsync.connectors.imap.link import FolderView
from desktopsync.connectors.imap.newest import Print
from desktopsync.connectors.imap.syntax import Fetch
from desktopsync.core.errors import CursorExpired
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor, Entry, Page, Part, Tags

EXPUNGE = re.compile(rb"\* (\d+ EXPUNGE|VANISHED)", re.I)


class Mark(Struct, frozen=True):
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
    top_at_modseq: int | None = None
    """Set once `arrivals` has raised `top`."""

    @property
    def cursor(self) -> Cursor:
        return msgspec.json.encode(self).decode()


def read_mark(folder: Collection, cursor: Cursor | None) -> Mark | None:
    try:
        return None if cursor is None else msgspec.json.decode(cursor, type=Mark)
    except msgspec.DecodeError as error:
        raise CursorExpired(
            msg("The saved position in {name} cannot be read.", name=folder.name)
        ) from error


def is_renumbered(view: FolderView, mark: Mark) -> bool:
    return view.validity != mark.validity or 0 < view.next_uid <= mark.top


def page_to(
    folder: Collection,
    mark: Mark,
    part: Part = Part.DELTA,
    *,
    entries: list[Entry] | None = None,
    doubtful: bool = False,
) -> Page:
    """The one that leads to `mark`. A snapshot with rows missing never closes (RFC 2180, 4.1)."""
    if part and not (mark.unlisted or mark.missing):
        part |= Part.CLOSES
    shortfall = mark.missing and msg(
        "The server will not list {missing:,} of the messages that it counts in {name}. The others "
        "are copied, and nothing is removed from this folder's copy meanwhile. Look for the "
        "missing mail on your provider's website.",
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


def row_items(folder: Collection) -> bytes:
    return b"(UID FLAGS X-GM-LABELS)" if folder.tag_names else b"(UID FLAGS)"


def row_tags(fetch: Fetch, folder: Collection) -> Tags | None:
    """None unless the response has all of them."""
    if fetch.flags is None or (folder.tag_names and fetch.labels is None):
        return None
    return labelled(fetch.flags, (fetch.labels or b"") if folder.tag_names else b"")
