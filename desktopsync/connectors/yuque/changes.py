"""What has changed in a book. Yuque has no feed, so the cursor holds all that was last seen.

A sync costs one call, and one more for each team. A book that has changed costs three, and one for
each changed document. In case the list of books hides a change, each book is read every half hour,
or less often if that would take over a tenth of the quota, and listed whole every six hours.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from desktopsync.connectors.yuque.api import (
    Api,
    DocListing,
    Forbidden,
    NotFound,
    read,
    refusable,
    together,
)
from desktopsync.connectors.yuque.books import BookList
from desktopsync.connectors.yuque.entries import OWN_FOLDERS, Contents, Note, note_of
from desktopsync.connectors.yuque.replies import Doc, Node
from desktopsync.core.errors import CursorExpired, ItemRejected, Transient
from desktopsync.core.messages import msg, term
from desktopsync.core.model import Cursor, Page, Part

_OVERLAP_S = 5
_WHOLE_EVERY_S = 6 * 3600
_MOST_NEWS = 20
"""More changes than these at once are a backlog, which leaves the reserve of calls alone."""
_NO_CONTENTS = msg(
    "Yuque did not give this book's table of contents, so its folders stay as they were."
)
_NO_LATER_PAGE = msg(
    "Yuque refused a part of this book's list of documents. Nothing is removed for it."
)


class _Seen(Struct, frozen=True):
    at: float = 0
    whole_at: float = 0
    notes: dict[str, Note] = {}
    toc: list[Node] = []
    unsure: list[str] = []
    """Documents that the budget has not yet allowed a look at."""
    opened: list[str] = []
    """Nodes of documents whose folder was made here, and has nothing in it yet."""
    unproved: bool = False
    """No listing since the start has been complete, so the copy may have more than `notes`."""
    shortfall: str = ""


class Changes:
    def __init__(self, api: Api, books: BookList) -> None:
        self._api, self._books = api, books
        self._last: dict[str, _Seen] = {}
        self._made: dict[str, set[str]] = {}

    def expect(self, book: str, id: str) -> None:
        """A push has reported this item, which no cursor knows."""
        self._made.setdefault(book, set()).add(id)

    def after(self, book: str, cursor: Cursor | None) -> Page:
        old = self._last.get(book, _Seen()) if cursor is None else _decode(cursor)
        made = set(self._made.get(book, ()))
        origin = self._books.origin(book)
        before = Contents(origin, old.toc)
        old = replace(old, unproved=True, whole_at=0) if cursor is None else old
        new = self._read(book, old, made)
        self._made.get(book, set()).difference_update(made)
        contents = Contents(origin, new.toc)
        childless = {node.uuid for node in contents.of_doc.values()} - contents.parents
        self._last[book] = new = replace(new, opened=sorted(childless & {*old.opened, *made}))
        versions = {id: note.version for id, note in old.notes.items()}
        news = {id for id, note in new.notes.items() if versions.get(id) != note.version}
        if cursor is None or len(news) > _MOST_NEWS:
            news = set()
        # All of them, since a push may have left the engine with another view than the cursor's.
        entries = [
            *OWN_FOLDERS,
            *contents.folders(new.notes, new.opened),
            *(contents.document(id, n, backlog=id not in news) for id, n in new.notes.items()),
        ]
        had = {*old.notes, *made, *(folder.id for folder in before.folders(old.notes, old.opened))}
        return Page(
            cursor=msgspec.json.encode(new).decode(),
            part=Part.WHOLE if old.unproved and not new.unproved else Part.DELTA,
            entries=entries,
            removed=sorted(had - {entry.id for entry in entries}),
            shortfall=new.shortfall and term(new.shortfall),
        )

    def _read(self, book: str, old: _Seen, made: set[str]) -> _Seen:
        meter, about = self._api.meter, self._books.book(book)
        now = meter.clock.now()
        whole = not old.whole_at or any(note.public is None for note in old.notes.values())
        if not meter.calls_per_day:
            whole |= abs(now - old.whole_at) > _WHOLE_EVERY_S or self._books.is_published(about)
        since = datetime.fromtimestamp(max(0, old.at - _OVERLAP_S), UTC)
        recent = {"changed_at_gte": f"{since:%Y-%m-%dT%H:%M:%S}.000Z"}
        calls: list[Callable[[], Any]] = [
            partial(self._contents, book, old),
            partial(self._list, book, {} if whole else recent),
        ]
        if not whole:
            calls.append(partial(self._bin, book, recent))
        toc, listing, *bins = together(calls, len(calls))
        if not (old.at or listing.steady):
            raise Transient(msg("The book changed while it was being listed."))
        shortfall = _NO_LATER_PAGE if listing.refusal else _NO_CONTENTS if toc is None else ""
        toc = old.toc if toc is None else toc
        docs = {str(d.id): d for d in read(listing.rows, list[Doc]) if not d.deleted_at}
        gone = {str(row.get("id")) for bin in bins for row in bin.rows if row.get("deleted_at")}

        # The filter is not known to show renames, restores, purges or moves between books.
        doubtful = _labels(toc).items() ^ _labels(old.toc).items()
        unsure = {id for id, _ in doubtful} | {id for id in made if id.isdecimal()}
        unsure |= {*old.unsure, *(old.notes if whole else ())}
        unsure = (unsure - docs.keys() - gone) | (docs.keys() & gone)
        if listing.refusal:  # the next whole listing costs a hundredth of asking for each
            unsure = docs.keys() & gone
        if len(unsure) > _MOST_NEWS and not whole and not meter.calls_per_day:
            return self._read(book, replace(old, whole_at=0), made)
        gone -= unsure
        later, most = sorted(unsure), max(1, meter.budget[0] // 10)

        closed: set[str] = set()

        def look_at(id: str) -> None:
            try:
                if doc := find(self._api, book, id):
                    docs[id] = doc
                else:
                    gone.add(id)
            except Forbidden:  # one document may be closed to us, and the book open
                closed.add(id)

        together((partial(look_at, id) for id in later[:most]), meter.concurrency)

        notes = dict(old.notes)
        for id, doc in docs.items():
            notes[id] = note_of(doc, self._books.people, notes[id].version if id in notes else "")
        notes = {id: note for id, note in notes.items() if id not in gone}
        notes |= {id: replace(notes[id], public=False) for id in closed & notes.keys()}
        seen = _Seen(
            old.at, old.whole_at, notes, toc, later[most:], [], old.unproved, str(shortfall)
        )
        if listing.refusal:
            return replace(seen, whole_at=0)
        if not all(each.steady for each in (listing, *bins)):
            self._books.poke(book)
            return seen
        if not whole:
            return replace(seen, at=listing.at)
        # A snapshot would prove absent whatever it has left out.
        left_out = _labels(toc).keys() - notes.keys() - gone
        complete = not (left_out or shortfall) and len(notes) >= (about.items_count or 0)
        whole_at = 0 if old.unproved and shortfall else now
        return replace(
            seen, at=listing.at, whole_at=whole_at, unproved=old.unproved and not complete
        )

    def _contents(self, book: str, old: _Seen) -> list[Node] | None:
        """None if it is refused, or is empty where the book's own record says otherwise."""
        with suppress(ItemRejected):
            toc = refusable(partial(table_of_contents, self._api, book))
            if toc or not old.toc or "uuid:" not in (self._books.read(book).toc_yml or ""):
                return toc
        return None

    def _bin(self, book: str, query: dict[str, str]) -> DocListing:
        """If it is closed to us, deletions show in the table of contents and in whole listings."""
        with suppress(Forbidden):
            return refusable(partial(self._list, book, query | {"deleted": "true"}))
        return DocListing([], 0, steady=True)

    def _list(self, book: str, query: dict[str, str]) -> DocListing:
        size, extras = self._api.meter.limits.page_size, "tags,latest_version_id"
        path = f"/repos/{book}/docs"
        return self._api.pages(path, size, limit=size, optional_properties=extras, **query)


def table_of_contents(api: Api, book: str) -> list[Node]:
    return read(api.get(f"/repos/{book}/toc").data, list[Node])


def find(api: Api, book: str, id_or_slug: str) -> Doc | None:
    """None if Yuque says that the book has no such document."""
    try:
        doc = read(api.get(f"/repos/{book}/docs/{id_or_slug}").data, Doc)
    except NotFound:
        return None
    return None if doc.deleted_at or str(doc.book_id or book) != book else doc


def _labels(toc: list[Node]) -> dict[str, tuple[str | None, str | None]]:
    return {node.doc: (node.title, node.url) for node in toc if node.doc.isdecimal()}


def _decode(cursor: Cursor) -> _Seen:
    try:
        return msgspec.json.decode(cursor, type=_Seen)
    except ValueError as error:
        raise CursorExpired(msg("The note of the book's last listing cannot be read.")) from error
