"""A collection as its pages report it, and bodies, both held in memory and never in the copy."""

import hashlib
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import (
    Collection,
    Cursor,
    Entry,
    Failed,
    Fetched,
    File,
    Page,
    Part,
    Piece,
    Staged,
)
from desktopsync.core.probing import NotChecked, Untrue
from desktopsync.core.source import Source

MOST_PAGES = 20
LARGEST_BYTES = 25_000_000


class Listing:
    def __init__(self, source: Source, collection: Collection) -> None:
        self._source, self._collection = source, collection
        self.entries: dict[str, Entry] = {}
        self.cursor: Cursor | None = None
        self.shortfall = ""
        self._pieces: dict[str, dict[str, Piece]] = {}
        self._listed: set[str] = set()

    def read(self, enough: Callable[[], object] = lambda: False) -> bool:
        """Returns whether it has come to the end."""
        for _ in range(MOST_PAGES):
            page = self._source.changes(self._collection, self.cursor)
            self._apply(page)
            if not page.more or enough():
                return not page.more
        return False

    def _apply(self, page: Page) -> None:
        self.cursor, self.shortfall = page.cursor, page.shortfall or self.shortfall
        if Part.OPENS in page.part:
            self._listed, self._pieces = set(), {}
        for piece in page.pieces:
            self._pieces.setdefault(piece.item, {})[piece.id] = piece
        items = {p.item: gathered(self._pieces[p.item].values()) for p in page.pieces}
        for entry in (*page.entries, *filter(None, items.values())):
            self.entries[entry.id] = entry
            self._listed.add(entry.id)
        for retag in page.retags:
            if known := self.entries.get(retag.id):
                tags = ((known.tags or frozenset()) | retag.add) - retag.remove
                self.entries[retag.id] = replace(known, tags=tags)
        gone = {*page.removed, *(id for id, entry in items.items() if not entry)}
        if Part.CLOSES in page.part:
            gone |= self.entries.keys() - self._listed
        for id in gone:
            self.entries.pop(id, None)
            self._pieces.pop(id, None)


def gathered(pieces: Iterable[Piece]) -> Entry | None:
    """The item that these make, as `Piece` describes it."""
    present = sorted((piece for piece in pieces if piece.facts), key=lambda piece: piece.id)
    if not (titled := [piece for piece in present if piece.title]):
        return None
    facts = b"[%b]" % b",".join(piece.facts or b"" for piece in present)
    file = File(titled[0].title, facts=facts)
    return Entry(titled[0].item, version=hashlib.sha256(facts).hexdigest(), file=file)


class _TooLarge(ItemRejected):
    pass


class Memory:
    """A Sink, whose downloads all start from the beginning."""

    offset = 0

    def __init__(self) -> None:
        self._bodies: dict[str, bytes] = {}

    def resumable(self, entry: Entry) -> "Memory":
        return self

    def stage(self, chunks: Iterable[bytes | memoryview]) -> Staged:
        body = bytearray()
        for chunk in chunks:
            body += chunk
            if len(body) > LARGEST_BYTES:
                raise _TooLarge(msg("The item is too large to try."))
        digest = hashlib.sha256(body)
        self._bodies[digest.hexdigest()] = bytes(body)
        return Staged(digest.hexdigest(), len(body), digest.digest())

    def fetch(self, source: Source, collection: Collection, entry: Entry) -> tuple[Fetched, bytes]:
        """As new mail is fetched: by the usual route, and without what only a backlog brings."""
        (outcome,) = source.fetch(collection, [replace(entry, rank=0)], self)
        if isinstance(outcome, Failed):
            if isinstance(outcome.error, _TooLarge):
                raise NotChecked(outcome.error.message)
            raise outcome.error
        if not isinstance(outcome, Fetched):
            raise Untrue(msg("The service says that the item is gone."))
        return outcome, self._bodies[outcome.body.path]
