"""What a slice tells the log of changes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from desktopsync.core.change_log import Filed, Line, What, moment
from desktopsync.core.clock import Clock
from desktopsync.core.model import Collection
from desktopsync.core.registry import Content, content_of
from desktopsync.mirror.folder import PRIVATE, REMOVED, AccountFolder
from desktopsync.mirror.names import file_name
from desktopsync.state.rows import IMPORTED, Item, Move
from desktopsync.state.store import Store
from desktopsync.sync.changes.earlier import (
    filed_away,
    former_labels,
    left_in_place,
    removed_earlier,
)
from desktopsync.sync.changes.filing import Filing
from desktopsync.sync.changes.hidden import note_pass, only_hidden
from desktopsync.sync.changes.holdings import Tally
from desktopsync.sync.changes.items import ItemLines
from desktopsync.sync.changes.writer import LogWriter

_OPENED = "log opened"
_REBUILDING = "log rebuilding"
_VANISHED = "vanished collections"
_Vanished = dict[int, tuple[tuple[str, ...], tuple[str, ...] | None]]
"""Each one's path, and the folder to which its items have moved, if they have."""
_NEW_ID_ON_MOVING = Content.MAIL, Content.EVENTS
_BOOKS_OWN = "assets", ".yuque"
_BATCH = 5000
_COLLECTION: dict[Content, What] = {Content.EVENTS: "calendar", Content.PAGES: "book"}


class Recorder:
    """The `note_` methods belong in the transaction that changes the state, ahead of the change."""

    def __init__(
        self,
        folder: AccountFolder,
        service: str,
        store: Store,
        clock: Clock,
        title: Callable[[str], str],
    ) -> None:
        self.log = LogWriter(folder, service, store, clock)
        self._root = str(folder.root)
        self._content = content_of(service)
        self._store = store
        self._clock = clock
        self._title = title
        self._successors: dict[object, Move] = {}
        self._overwritten: set[str] = set()
        self.tally = Tally(self._root, self._content.value, store)

    @property
    def is_open(self) -> bool:
        """Until then, whatever is filed in Removed/ is entered on opening."""
        return bool(self._store.facts.get(_OPENED, bool))

    @property
    def rebuilding(self) -> bool:
        """The state was lost, and has yet to be compared with all that the service has."""
        return bool(self._store.facts.get(_REBUILDING, bool))

    def lines(self) -> ItemLines:
        now = moment(self._clock.now())
        return ItemLines(
            self._root, self._content, self._store, self._title, now, rebuilding=self.rebuilding
        )

    def open(self, review_above: int) -> None:
        """Once the record of only copies is up to date."""
        self.log.catch_up()
        if not (self.log.file.size() and self.is_open):
            self._begin()
        self.judge(review_above)

    def judge(self, review_above: int) -> None:
        self.log.judge(review_above, knows_sizes=not self.rebuilding)

    def _begin(self) -> None:
        facts = self._store.facts
        with self._store.transaction():
            if self.log.file.size():
                facts.put(_REBUILDING, True)
                self._store.removed.refill(
                    filed_away(self.log.file, self._content), f"{REMOVED}/{self._content.value}"
                )
                if self._content is Content.MAIL:
                    self._store.changes.set_former_labels(former_labels(self._root))
            else:
                lines = self.lines()
                self.log.add([Line(lines.when, "began")])
                now = lines.when.timestamp()
                earlier = removed_earlier(self._store, lines.filing, self._content, now)
                for _, at_once in groupby(earlier, lambda line: line.when):
                    self.log.add(at_once)
            facts.put(_OPENED, True)
        self.log.write()

    def announce(self, moves: list[Move]) -> None:
        """The new versions for which old ones are about to make way."""
        self._successors = {k: m for m in moves for k in (m.target, (m.collection, m.id))}

    def note_moves(self, done: list[Move]) -> None:
        self.tally.add(move.target for move in done if move.origin.startswith(PRIVATE))
        complete = self.log.is_complete
        lines = self.lines()
        found = []
        for move in done:
            if move.version is None:
                key = (move.collection, move.id) if move.id else move.origin
                successor = self._successors.get(key) or self._successors.get(move.origin)
                line = lines.retired(move, successor)
                found.append(None if line and self._is_only_fetched_again(line) else line)
                if successor and (line or (self.rebuilding and not move.id)):
                    self._overwritten.add(successor.target)
            elif move.target in self._overwritten:
                self._overwritten.remove(move.target)
            elif move.collection != IMPORTED and (complete or not move.origin.startswith(PRIVATE)):
                found.append(lines.placed(move, complete=complete))
        if logged := list(filter(None, found)):
            if self._content in _NEW_ID_ON_MOVING or self.rebuilding:
                self._store.changes.hold_arrivals(
                    list(filter(self._may_be_moved, logged)), lines.mark
                )
                logged = [line for line in logged if not self._may_be_moved(line)]
            self._note_destinations(logged)
            self.log.add(logged)

    def note_kept(self, items: list[Item], hidden: set[Item] | None = None) -> None:
        """They have left the service, and their files stay in place."""
        lines = self.lines()
        known = lines.filing.collections if items else {}
        if hidden is None:
            hidden = only_hidden(items, self._store.facts, known, self._clock.now())
        self.log.add(lines.vanished(item, item.path, routine=item in hidden) for item in items)

    def note_doubled(self, twins: dict[Item, Item]) -> None:
        """They have left the service, which has the same content as these other items."""
        lines = self.lines()
        filing = lines.filing
        found = []
        for item, twin in twins.items():
            if moved := lines.moved_to(item, twin):
                found.append(moved)
                continue
            # A program that cannot move a message copies it, and deletes the original later.
            was_move = item.collection in filing.collections
            was_move &= not filing.is_binned(filing.before(twin))
            found.append(lines.vanished(item, twin.path, routine=was_move))
        self._note_destinations(found)
        self.log.add(found)
        self.tally.subtract(sum(filing.size(twin.path) for twin in twins.values()))

    def note_forgotten(self, items: list[Item]) -> None:
        """Neither side has them: folders, and items whose files were deleted here."""
        lines = self.lines()
        found = []
        for item in items:
            if item.digest and item.base_version is not None:
                found.append(lines.vanished(item, lines.kept(item.digest)))
            elif item.place and self._is_shown_folder(item):
                sent = self._store.changes.take_expected(item.collection, item.id, vanished=True)
                line = self._folder_line(item.collection, item.id, item.place, None)
                found.append(replace(line, when=lines.when, sent=sent))
        self.log.add(found)

    def note_folder_moved(self, key: int, id: str, origin: str, target: str) -> None:
        sent = self._store.changes.take_expected(key, id)
        self.log.add([replace(self._folder_line(key, id, origin, target), sent=sent)])

    def note_collections(self, were: dict[int, Collection], are: dict[int, Collection]) -> None:
        """Unlike the others, once the state has the new ones."""
        earlier: _Vanished = self._store.facts.get(_VANISHED, _Vanished) or {}
        gone = {key: (c.path, None) for key, c in were.items() if key not in are} | earlier
        self._store.facts.put(_VANISHED, {k: v for k, v in gone.items() if k not in are} or None)
        for key in were.keys() & are.keys():
            if were[key].path != are[key].path:
                self.log.add([self._collection_line(key, were[key].path, are[key].path)])
            if were[key].tag_names != are[key].tag_names:
                self.log.add(self._label_lines(key, were[key].tag_names, are[key].tag_names))

    def finish(self, leftovers: Callable[[Filing], Iterable[Filed]]) -> None:
        """After a whole pass. `leftovers` gives the files that rebuilding found no item for."""
        facts = self._store.facts
        self.log.write()
        with self._store.transaction():
            if self.rebuilding:
                lines = self.lines()
                found = lines.left_over(self._unlogged(leftovers(lines.filing)))
                self.log.add(map(self._with_only_copy_entered, found))
                self._store.changes.set_former_labels([])
                facts.put(_REBUILDING, None)
            while arrivals := self._store.changes.take_arrivals(_BATCH):
                self.log.add(arrivals)
            if gone := facts.get(_VANISHED, _Vanished):
                self.log.add(self._collection_line(key, *paths) for key, paths in gone.items())
                facts.put(_VANISHED, None)
            if not self.log.is_complete:
                self.log.add([Line(self.lines().when, "complete")])
            self._store.changes.expire_expected()
            if self._content in (Content.MAIL, Content.EVENTS):
                note_pass(facts, self.lines().filing.collections, self._clock.now())
        self.log.write()

    def _with_only_copy_entered(self, line: Line) -> Line:
        """Of a file that stays in place. Such mail is entered as the item that it still is."""
        is_loss = line.kind in ("deleted", "replaced") and self._content is not Content.MAIL
        if is_loss and line.before and line.kept == line.before.path:
            self._store.only_copies.enter_unknown([line.kept])
        return line

    def _may_be_moved(self, line: Line) -> bool:
        return line.kind == "arrived" and (not line.reverses or self.rebuilding)

    def _unlogged(self, files: Iterable[Filed]) -> Iterator[Filed]:
        """An earlier loss of state may have left them too. A message's name can change."""
        if self._content is Content.MAIL:
            return (file for file in files if not self._store.changes.is_lost(file))
        known = left_in_place(self.log.file)
        return (file for file in files if file.path not in known)

    def _is_only_fetched_again(self, line: Line) -> bool:
        """After a loss of state, a page's original can differ in what the service counts."""
        if not (line.what == "attachment" and line.after and self.rebuilding):
            return False
        part = self._store.item(line.after.collection, line.after.id)
        page = self._successors.get((part.collection, part.owner)) if part else None
        return not page or page.origin == page.target

    def _is_shown_folder(self, item: Item) -> bool:
        """A book's folders for attachments and originals are only the copy's."""
        is_own = self._content is Content.PAGES and item.id in _BOOKS_OWN
        return not is_own and self._store.files.is_chosen_folder(item)

    def _note_destinations(self, lines: list[Line]) -> None:
        """A mail folder that is renamed shows as one that is gone, and whose mail has moved."""
        gone: _Vanished = self._store.facts.get(_VANISHED, _Vanished) or {}
        for line in lines if gone else ():
            was = line.before
            if line.kind in ("moved", "renumbered") and was and was.collection in gone:
                now = line.after.folder if line.after else None
                gone[was.collection] = gone[was.collection][0], now
        self._store.facts.put(_VANISHED, gone or None)

    def _collection_line(self, key: int, was: tuple[str, ...], now: tuple[str, ...] | None) -> Line:
        what = _COLLECTION.get(self._content, "folder")
        known = self._store.local.folders()

        def filed(path: tuple[str, ...]) -> Filed:
            names = [self._content.value, *(file_name(name, folder=True) for name in path)]
            return Filed(known.get(path, "/".join(names)), key, "", path)

        line = self._group_line(what, filed(was), None if now is None else filed(now))
        return replace(line, kind="renumbered") if was == now else line

    def _folder_line(self, key: int, id: str, origin: str, target: str | None) -> Line:
        after = Filed(target, key, id, tuple(target.split("/")[1:])) if target else None
        before = Filed(origin, key, id, tuple(origin.split("/")[1:]))
        return self._group_line("folder", before, after)

    def _label_lines(self, key: int, were: dict[str, str], are: dict[str, str]) -> Iterator[Line]:
        """A label that is deleted or renamed is one change with the messages that had it."""
        changed = {tag for tag, name in were.items() if are.get(tag) != name}
        for tag in sorted(changed):
            after = Filed("", key, tag, (are[tag],)) if tag in are else None
            line = self._group_line("label", Filed("", key, tag, (were[tag],)), after)
            yield replace(line, kind="relabelled")
        yield from self.lines().relabellings(key, changed, were) if changed else ()

    def _group_line(self, what: What, before: Filed, after: Filed | None) -> Line:
        when = moment(self._clock.now())
        title = "/".join(before.folder)
        return Line(when, "moved" if after else "deleted", "", what, title, before, after)
