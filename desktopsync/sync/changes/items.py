"""Works out what the service did to an item, from what is about to be recorded of its file."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

from msgspec.structs import replace

from desktopsync.core.change_log import Filed, Line
from desktopsync.core.errors import ItemRejected
from desktopsync.core.registry import Content
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.names import marked_name
from desktopsync.mirror.staging import checksum
from desktopsync.state.rows import IMPORTED, NEW, NO_VERSION, Item, Move, split_tags
from desktopsync.state.store import Store
from desktopsync.sync.changes.filing import Filing


class ItemLines:
    """For one batch, while the state is still as it was before."""

    def __init__(
        self,
        root: str,
        content: Content,
        store: Store,
        title: Callable[[str], str],
        when: datetime,
        *,
        rebuilding: bool,
    ) -> None:
        self.filing = Filing(root, store, is_mail=content is Content.MAIL)
        self.when = when
        self._root = root
        self._content = content
        self._store = store
        self._table = store.changes
        self._title = title
        self._rebuilding = rebuilding

    def retired(self, move: Move, successor: Move | None) -> Line | None:
        """Its file has gone to Removed/. The `successor` is about to take its place."""
        if move.collection in (NEW, IMPORTED):
            return self._overwritten(move, successor) if successor and self._rebuilding else None
        if not (item := self._store.item(move.collection, move.id)) or not item.name:
            return None
        if item.version is None:
            return self.vanished(item, move.target)
        if item.version == item.base_version or item.base_version is None:
            return None  # it was damaged, or its links have changed
        if item.base_version == NO_VERSION and item.sent:
            return None  # the service's own form of what was sent
        before = self.filing.before(item, move.target)
        after = self.filing.at(item.place or item.path, item.collection, item.id, None, 0)
        if successor:
            size = self.filing.size(successor.origin)
            after = replace(after, sha256=successor.digest.hex(), size=size)
        is_edit = move.precious and digest_of(f"{self._root}/{move.target}") != item.digest
        return self._of(item, self.differing(before, after, "" if is_edit else move.target))

    def placed(self, move: Move, *, complete: bool) -> Line | None:
        """Its file is now where the service has it."""
        key = move.replaces or (move.collection, move.id)
        old = self._store.item(*key) if key[0] not in (NEW, IMPORTED) else None
        if old and old.digest and old.base_version is not None:
            return self._refiled(old, move)
        if old and old.digest and self._rebuilding:
            if not self._table.is_lost(self.filing.before(old)):
                return self._refiled(old, move)
        elif old and not move.replaces:
            is_repair = old.directory is not None and old.base_version is None
            was_kept = bool(old.digest) and self._table.is_lost(self.filing.before(old))
            if (is_repair and not was_kept) or (self._rebuilding and move.origin == move.target):
                return None
        line = self.arrived(self.filing.after(move))
        return line if (complete or line.reverses) and not (old and old.owner) else None

    def arrived(self, after: Filed, *, sent: bool = False) -> Line:
        reverses = self._table.deletion_of(after)
        if reverses and self.filing.is_binned(after) and not self._table.is_lost(after):
            reverses = ""
        return Line(self.when, "arrived", after=after, sent=sent, reverses=reverses)

    def vanished(self, item: Item, kept: str, *, routine: bool = False) -> Line:
        before = self.filing.before(item, kept)
        title = self.title(kept or before.path)
        line = Line(self.when, "deleted", title=title, before=before, kept=kept, routine=routine)
        if self.filing.is_binned(before):
            change = self._table.deletion_of(before, binned=True)
            line = replace(line, kind="emptied" if change else "deleted", change=change)
            return replace(line, routine=True)
        if self._content is Content.EVENTS and self._table.has_arrived(item.id):
            line = replace(line, routine=True)  # it has moved to another calendar
        return self._of(item, line) or line

    def moved_to(self, item: Item, twin: Item) -> Line | None:
        """If the twin is new: it was downloaded before the item's folder had been listed."""
        if not self._table.take_arrival_of(twin.collection, twin.id):
            return None
        before, after = self.filing.before(item, twin.path), self.filing.before(twin)
        return self._of(item, self.differing(before, after))

    def mark(self, file: Filed) -> str:
        """What a file that is left over after a loss of state shares with its successor."""
        if self._rebuilding and self._content in (Content.EVENTS, Content.CONTACTS):
            from desktopsync.formats.identity import contact_identity, event_identity

            read = event_identity if self._content is Content.EVENTS else contact_identity
            with suppress(OSError, ItemRejected), open(f"{self._root}/{file.path}", "rb") as body:
                return read(body.read()).uid or file.sha256
        return file.sha256

    def differing(
        self, before: Filed, after: Filed, kept: str = "", *, sent: bool = False
    ) -> Line | None:
        """None if the service has it as it was."""
        line = Line(self.when, "moved", before=before, after=after, kept=kept, sent=sent)
        is_mail = self._content is Content.MAIL
        was_binned, is_binned = map(self.filing.is_binned, (before, after))
        if before.sha256 != after.sha256:
            line = replace(line, kind="replaced", reverses=self._table.replacement_of(after))
            line = replace(line, routine=bool(line.reverses))
        elif is_binned and not was_binned:
            line = replace(line, kind="deleted", kept=after.path)
        elif was_binned and not is_binned:
            line = replace(line, reverses=self._table.deletion_of(after, binned=True))
        elif before.folder == after.folder and (is_mail or before.path == after.path):
            if (before.flags, before.labels) != (after.flags, after.labels):
                line = replace(line, kind="relabelled")
                if sent:
                    return line  # reading the subjects would slow down marking all as read
            elif (before.collection, before.id) != (after.collection, after.id):
                return replace(line, kind="renumbered")
            else:
                return None
        return replace(line, title=self.title(after.path))

    def title(self, path: str) -> str:
        return self._title(path) or path.rpartition("/")[2]

    def kept(self, digest: bytes) -> str:
        """A file in Removed/ with this content, if there is one."""
        return next((file.path for file in self._store.spare_files(digest) if not file.id), "")

    def relabellings(self, key: int, tags: set[str], names: dict[str, str]) -> Iterator[Line]:
        """Of the messages with these labels, which no longer have these names."""
        for item in self._store.tagged(key, tags):
            after = self.filing.before(item)
            had = (
                names[tag] for tag in maildir.labels(split_tags(item.base_tags or "")) & {*names}
            )
            if line := self.differing(replace(after, labels=tuple(sorted(had))), after):
                yield line

    def left_over(self, files: Iterator[Filed]) -> Iterator[Line]:
        """After a loss of state: the service has moved or deleted these. They stay in place."""
        while batch := list(islice(files, 5000)):
            live = self._store.live_files({bytes.fromhex(file.sha256) for file in batch})
            for file in batch:
                if (arrival := self._table.take_arrival_like(self.mark(file))) and arrival.after:
                    now = arrival.after
                    file = replace(file, collection=file.collection or now.collection, id=now.id)
                    yield from filter(None, [self.differing(file, now, file.path)])
                elif self._content is Content.MAIL or bytes.fromhex(file.sha256) not in live:
                    known = self.filing.collections.get(file.collection)
                    routine = self.filing.is_binned(file) or bool(
                        known and known.keeps_absent and self._may_be_hidden(file)
                    )
                    line = Line(self.when, "deleted", "", "item", self.title(file.path), file)
                    yield replace(line, kept=file.path, routine=routine)

    def _may_be_hidden(self, file: Filed) -> bool:
        """Of events, only those that are over can age out."""
        if self._content is not Content.EVENTS:
            return True
        from desktopsync.formats.ical.ending import ends_at

        with suppress(OSError), open(f"{self._root}/{file.path}", "rb") as body:
            return (end := ends_at(body.read())) is not None and end < self.when.timestamp()
        return False

    def _refiled(self, old: Item, move: Move) -> Line | None:
        before = self.filing.before(old, move.target)
        after = self.filing.after(move)
        kept = ""
        if self._content is Content.MAIL:
            if before.sha256 != after.sha256:  # an import has given way to the service's form
                before = replace(before, sha256=after.sha256)
        elif before.sha256 != after.sha256:
            if old.base_version == move.version or (old.base_version == NO_VERSION and old.sent):
                return None
            kept = self.kept(old.digest)
        elif old.moved and old.spot == old.base_spot and not move.replaces:
            return None  # the person moved it
        else:
            name = marked_name("moving", f"{old.collection} {old.id}", folder=True)
            if old.name == name:
                return None
            if move.name == name and old.place:
                after = self.filing.at(old.place, old.collection, old.id, old.digest, after.size)
        return self._of(old, self.differing(before, after, kept))

    def _overwritten(self, move: Move, successor: Move) -> Line | None:
        """After a loss of state, the file at an item's place is taken for its last version."""
        old, new = (f"{self._root}/{path}" for path in (move.target, successor.origin))
        is_export = self._content is Content.FILES and not checksum(successor.version)
        if is_export and os.path.getmtime(old) == os.path.getmtime(new):
            return None  # no two exports of one version need be the same
        after = replace(self.filing.after(successor), size=self.filing.size(successor.origin))
        before = replace(after, sha256=(digest_of(old) or b"").hex(), size=move.size)
        line = self.differing(before, after, move.target)
        item = self._store.item(successor.collection, successor.id)
        return replace(line, what="attachment") if line and item and item.owner else line

    def _of(self, item: Item, line: Line | None) -> Line | None:
        if not line:
            return None
        sent = self._table.take_expected(item.collection, item.id, vanished=not line.after)
        return replace(line, sent=sent, what="attachment" if item.owner else "item")
