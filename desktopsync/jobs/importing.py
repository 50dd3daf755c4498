"""Reads saved mail into the copy, where it is kept until a sync pairs it with the service's."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.source import Source
from desktopsync.core.status import Errand
from desktopsync.core.tasks import Phase
from desktopsync.formats.mail import letter
from desktopsync.formats.mail.arrival import arrival
from desktopsync.formats.mail.folder_names import decode_name
from desktopsync.formats.mail.letter import Letter, Skip
from desktopsync.importers.labels import ARCHIVE, read_labels
from desktopsync.importers.walk import Found, Place, walk
from desktopsync.jobs.base import Job
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.names import as_text
from desktopsync.state.ledger import JobProgress
from desktopsync.state.rows import IMPORTED, NEW, Item, Move, join_tags, split_tags
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.maildir.copy import MailCopy
from desktopsync.sync.layouts.maildir.imported import id_for, index_downloads, is_downloaded
from desktopsync.sync.layouts.maildir.labels import Labels, imported_tags
from desktopsync.sync.sync_pass import Result, Yielded

ADDED, PRESENT = "imported", "skipped as already in the copy"
IN_REMOVED = "skipped as already in Removed"
_BATCH, _BATCH_BYTES = 2000, 50_000_000
_WHAT = "Give a Google Takeout archive (zip or tgz), an mbox file, a Maildir, or a folder of them."

_Steps = Iterator[tuple[Place | None, float, Found]]


class Import(Job):
    def __init__(self, run: str, service: str, errand: Errand) -> None:
        super().__init__(run, service, errand)
        self._steps: _Steps | None = None
        """Kept between slices, since going back to a place in an archive means unpacking it."""

    def _slice(self, copy: Copy, source: Source, ledger: JobProgress) -> Result:
        assert isinstance(copy, MailCopy)
        steps, self._steps = self._steps, None  # after an error, it is ahead of the ledger
        if not steps:
            steps = self._begin(copy, source, ledger)
        copy.store.imports.index_contents()
        index_downloads(copy)
        while (batch := _Batch(copy)).fill(steps):
            batch.commit(ledger)
            self.progressed = True
            if copy.context.should_yield():
                self._steps = steps
                return Yielded()
        batch.commit(ledger)
        return self._finish(copy, ledger)

    def _begin(self, copy: MailCopy, source: Source, ledger: JobProgress) -> _Steps:
        origin, own = self.errand.origin, copy.folder.root.resolve()
        if Path(origin).resolve().is_relative_to(own):
            raise BadInput(f"{origin} is part of this account's copy.", remedy=_WHAT)
        copy.context.report(Phase.PROCESSING)
        if not copy.store.local.folders():  # the service's folders get the first choice of names
            with suppress(SyncError):  # an account that is gone can still be imported into
                identity, found = copy.folder.identity, source.collections()
                copy.use({maildir.collection_key(identity, c.id): c for c in found})
        copy.scan(thorough=False)
        copy.forget_emptied(thorough=True)
        copy.store.imports.compare_afresh()
        return walk(origin, ledger.position(Place) or Place(), own)

    def _finish(self, copy: MailCopy, ledger: JobProgress) -> Result:
        counts = ledger.counts()
        if not counts.keys() & {ADDED, PRESENT, IN_REMOVED, letter.TOO_LARGE}:
            bad = next((f for f in ledger.findings() if f.label == letter.UNREADABLE), None)
            ledger.close()
            if bad:
                raise BadInput(f"Cannot read {bad.path}. {bad.detail}", remedy=_WHAT)
            raise BadInput(f"There is no mail in {self.errand.origin}.", remedy=_WHAT)
        if copy.store.is_stale():
            Labels(copy).write()
            copy.store.set_stale(True)  # only a sync knows all that the file should say
        copy.store.imports.compare_afresh()
        lost = copy.only_copies.review()
        copy.context.report(Phase.PROCESSING, left=0, items=copy.store.local.count(), lost=lost)
        faults = counts.get(letter.UNREADABLE, 0) + counts.get(letter.TOO_LARGE, 0)
        # No sync is queued: it would download what the person may be about to import.
        return self._done(copy, ledger, faults=faults)


class _Batch:
    def __init__(self, copy: MailCopy) -> None:
        self._copy = copy
        self._moves: dict[bytes | str, Move] = {}
        self._skips: list[Skip] = []
        self._directories: dict[tuple[str, ...], str] = {}
        self._place: Place | None = None
        self._share = 0.0

    def fill(self, steps: _Steps) -> bool:
        """Returns whether more may follow."""
        context, size = self._copy.context, 0
        until = context.clock.now() + context.settings.sync.checkpoint_s
        for number, (place, self._share, found) in enumerate(steps, 1):
            context.check_halt()
            self._place = place or self._place
            if isinstance(found, Letter):
                size += len(found.content)
                found = self._stage(found)
            if found:
                self._skips.append(found)
            if number >= _BATCH or size >= _BATCH_BYTES or context.clock.now() >= until:
                return True
        return False

    def commit(self, ledger: JobProgress) -> None:
        copy, moves = self._copy, list(self._moves.values())
        copy.disk.flush([f"{copy.root}/{move.origin}" for move in moves])
        made = len(copy.commit(moves, relabelled=any(move.tags for move in moves)))
        with copy.store.transaction():
            if made:
                ledger.count(ADDED, made)
            for skip in self._skips:
                if skip.label == PRESENT:
                    ledger.count(PRESENT)
                else:
                    ledger.note(skip.label, as_text(skip.where), as_text(skip.detail))
            if self._place:
                ledger.advance(self._place)
        counts, share = ledger.counts(), self._share
        left = int((counts.get(ADDED, 0) + counts.get(PRESENT, 0)) * (1 - share) / (share or 1))
        copy.context.report(Phase.PROCESSING, done=made + len(self._skips), left=max(0, left))

    def _stage(self, found: Letter) -> Skip | None:
        copy, digest = self._copy, hashlib.sha256(found.content).digest()
        directory = self._directory(found.folder)
        id = id_for(found, digest, directory)
        # Gmail keeps a message once. Elsewhere each folder has its own, and each needs a file.
        once = copy.spec.labels and not found.gmail_id
        synced, spared = copy.store.imports.has(digest)
        spares = list(copy.store.spare_files(digest)) if spared else []
        twins = [
            twin
            for twin in spares
            if twin.collection != NEW
            and (
                twin.collection != IMPORTED
                or (once or found.gmail_id or twin.id == id or twin.directory == directory)
            )
        ]
        twins, key = self._drop_damaged(twins), digest if once else id
        if once:
            self._label(twins, key, found)
        if synced or twins or key in self._moves:
            return Skip(PRESENT, found.where)
        if any(not spare.id and self._digest(spare) == digest for spare in spares):
            return Skip(IN_REMOVED, found.where)
        if is_downloaded(copy, found):
            return Skip(PRESENT, found.where)
        origin = copy.staging.stage([found.content]).path[len(copy.root) + 1 :]
        if (when := found.arrived_at) is None:
            when = arrival(found.content[: letter.LONGEST_HEADER], copy.context.clock.now())
        stem = maildir.stem(copy.set_time(origin, when), IMPORTED, id, digest)
        name = maildir.file_name(stem, found.flags, copy.separator)
        tags = imported_tags(found.labels)
        self._moves[key] = Move(IMPORTED, id, origin, directory, name, digest, "", tags)
        return None

    def _drop_damaged(self, twins: list[Item]) -> list[Item]:
        """Returns the rest. Removed/ knows the damaged by what they hold now."""
        read = [replace(twin, digest=self._digest(twin)) for twin in twins]
        if damaged := [twin for twin in read if twin not in twins]:
            self._copy.set_aside(damaged)
        return [twin for twin in read if twin in twins]

    def _digest(self, item: Item) -> bytes:
        with suppress(OSError):
            return digest_of(f"{self._copy.root}/{item.path}") or b""
        return b""

    def _label(self, twins: list[Item], key: bytes | str, found: Letter) -> None:
        """Over IMAP, Gmail shows each label of a message as a folder with a copy of it."""
        store, directory = self._copy.store, self._directory(found.folder)

        def labelled(tags: str) -> str:
            more = imported_tags(found.labels | _as_labels(found.folder))
            return join_tags(split_tags(tags) | split_tags(more))

        if (move := self._moves.get(key)) and move.directory != directory:
            self._moves[key] = replace(move, tags=labelled(move.tags))
        for twin in twins:
            elsewhere = twin.collection == IMPORTED and twin.directory != directory
            if elsewhere and (tags := labelled(twin.base_tags or "")) != twin.base_tags:
                with store.transaction():
                    store.imports.set_tags(twin.id, tags)
                    store.set_stale(True)

    def _directory(self, folder: tuple[str, ...]) -> str:
        if folder not in self._directories:
            path = _decoded(folder)
            if len(path) == 1 and path[0].lower() == "inbox":
                path = ("Inbox" if self._copy.spec.labels else "INBOX",)
            self._directories[folder] = self._copy.directory_like(path)
        return self._directories[folder]


def _decoded(folder: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(decode_name(name.encode()) if name.isascii() else name for name in folder)


def _as_labels(folder: tuple[str, ...]) -> frozenset[str]:
    name = "/".join(path := _decoded(folder))
    if path and path[0] in ("[Gmail]", "[Google Mail]"):  # not all of its own folders are labels
        return read_labels(path[-1])[2] - {path[-1]}
    return frozenset({"INBOX" if name.lower() == "inbox" else name} - {ARCHIVE, ""})
