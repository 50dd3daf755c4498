"""Reads saved mail into the copy, where it is kept until a sync pairs it with the service's."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.source import Source
from desktopsync.core.status import Errand
from desktopsync.core.tasks import Phase
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.arrival import arrival
from desktopsync.formats.mail.gmail_labels import folder_as_labels
from desktopsync.formats.mail.saved_mail import (
    ADDED,
    IN_REMOVED,
    PRESENT,
    Remark,
    SavedMessage,
    Skip,
)
from desktopsync.importers.former_names import former_folder
from desktopsync.importers.maildirs import decoded_folder
from desktopsync.importers.steps import FAULTS, NOT_TAKEN, Place, Steps
from desktopsync.importers.walk import WHAT_TO_GIVE, walk
from desktopsync.jobs.base import Job
from desktopsync.jobs.import_counts import BatchCount
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.names import folded
from desktopsync.state.job_progress import JobProgress
from desktopsync.state.rows import IMPORTED, NEW, Item, Move, join_tags, split_tags
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.maildir.copy import MailCopy
from desktopsync.sync.layouts.maildir.imported import has_another_form, id_for, index_all_heads
from desktopsync.sync.layouts.maildir.labels import LabelsFile, imported_tags
from desktopsync.sync.results import Result, Yielded

_REFUSALS = saved_mail.UNREADABLE, saved_mail.UNSUPPORTED
_BATCH = 2000
_BATCH_BYTES = 50_000_000


class ImportMail(Job):
    def __init__(self, run: str, service: str, errand: Errand) -> None:
        super().__init__(run, service, errand)
        self._steps: Steps | None = None
        """Kept between slices, since going back to a place in an archive means unpacking it."""
        self._folders_before: dict[str, str] = {}
        """The copy's directories when the import began, by their folders' folded names."""

    def _slice(self, copy: Copy, source: Source, progress: JobProgress) -> Result:
        assert isinstance(copy, MailCopy)
        steps = self._steps  # after an error, it is ahead of the saved position
        self._steps = None
        if not steps:
            steps = self._begin(copy, source, progress)
        copy.store.imports.index_contents()
        index_all_heads(copy.workspace, imported=False)
        items = copy.store.local.count()
        while (batch := _Batch(copy, self._former_directory)).fill(steps):
            batch.commit(progress)
            items += batch.added
            copy.context.report(Phase.PROCESSING, items=items)
            self.progressed = True
            if copy.context.should_yield():
                self._steps = steps
                return Yielded()
        batch.commit(progress)
        return self._finish(copy, progress)

    def _begin(self, copy: MailCopy, source: Source, progress: JobProgress) -> Steps:
        origin = self.errand.origin
        own = copy.workspace.folder.root.resolve()
        if Path(origin).resolve().is_relative_to(own):
            raise BadInput(
                msg("{origin} is part of this account's copy.", origin=origin), remedy=WHAT_TO_GIVE
            )
        copy.context.report(Phase.PROCESSING)
        if not copy.store.local.folders():  # the service's folders get the first choice of names
            with suppress(SyncError):  # an account that is gone can still be imported into
                identity = copy.workspace.folder.identity
                found = source.collections()
                copy.layout.use({maildir.collection_key(identity, c.id): c for c in found})
        copy.layout.scan(thorough=False)
        copy.layout.forget_emptied(thorough=True)
        folders = copy.store.local.folders()
        self._folders_before = {folded("/".join(path)): at for path, at in folders.items()}
        index_all_heads(copy.workspace, imported=True)
        copy.store.imports.compare_afresh()
        after, private = progress.position(Place) or Place(), copy.workspace.folder.private
        tasks, parts = self.errand.contents, self.errand.parts
        return walk(origin, after, own, tasks=tasks, private=private, parts=parts)

    def _former_directory(self, found: SavedMessage) -> str | None:
        if not self._folders_before:
            return None
        folder = decoded_folder(former_folder(self.errand.origin, found.where))
        return self._folders_before.get(folded("/".join(folder)))

    def _finish(self, copy: MailCopy, progress: JobProgress) -> Result:
        counts = progress.counts()
        has_mail = bool(counts.keys() & saved_mail.OF_MESSAGES)
        if not (has_mail or NOT_TAKEN in counts or len(self.errand.contents) > 1):
            bad = next((f for f in progress.findings() if f.label in _REFUSALS), None)
            progress.close()
            if bad:
                raise BadInput(
                    msg("Cannot read {path}. {detail}", path=bad.path, detail=bad.detail),
                    remedy=WHAT_TO_GIVE if bad.label == saved_mail.UNREADABLE else "",
                )
            raise BadInput(
                msg("There is no mail in {origin}.", origin=self.errand.origin), remedy=WHAT_TO_GIVE
            )
        if copy.store.is_stale():
            LabelsFile(copy.workspace).write()
            copy.store.set_stale(True)  # only a sync knows all that the file should say
        copy.store.imports.compare_afresh()
        lost = copy.layout.only_copies.review()
        copy.context.report(Phase.PROCESSING, left=0, items=copy.store.local.count(), lost=lost)
        faults = sum(counts.get(label, 0) for label in FAULTS)
        faults += 0 if has_mail else counts.get(NOT_TAKEN, 0)
        # No sync is queued: it would download what the person may be about to import.
        return self._done(copy, progress, faults=faults)


class _Batch:
    def __init__(self, copy: MailCopy, former: Callable[[SavedMessage], str | None]) -> None:
        self._copy = copy
        self._former = former
        self.added = 0
        self._moves: dict[bytes | str, Move] = {}
        self._skips: list[Skip] = []
        self._outcomes: dict[str, Skip] = {}
        """By the staged file: how it is to be counted once it is in the copy."""
        self._any_heads = copy.store.imports.any_heads()
        self._directories: dict[tuple[str, ...], str] = {}
        self._place: Place | None = None
        self._share = 0.0

    def fill(self, steps: Steps) -> bool:
        """Returns whether more may follow."""
        context = self._copy.context
        size = 0
        until = context.clock.now() + context.settings.sync.checkpoint_s
        for number, (place, self._share, found) in enumerate(steps, 1):
            context.check_halt()
            self._place = place or self._place
            if isinstance(found, SavedMessage):
                size += _BATCH_BYTES if found.rest else len(found.content)
                found = self._stage(found)
            if isinstance(found, Skip):
                self._skips.append(found)
            if number >= _BATCH or size >= _BATCH_BYTES or context.clock.now() >= until:
                return True
        return False

    def commit(self, progress: JobProgress) -> None:
        copy = self._copy
        moves = list(self._moves.values())
        copy.workspace.disk.flush([f"{copy.workspace.root}/{move.origin}" for move in moves])
        count = BatchCount(progress, self._outcomes.values())
        made = copy.layout.renames.commit(moves, relabelled=any(move.tags for move in moves))
        outcomes = [*self._skips, *(self._outcomes.pop(move.origin) for move in made)]
        unplaced = msg("It could not be put into its folder of the copy.")
        outcomes += (
            Skip(saved_mail.UNREADABLE, o.where, unplaced) for o in self._outcomes.values()
        )
        with copy.store.transaction():
            count.finish(outcomes, self._place)
        counts = progress.counts()
        share = self._share
        left = int((counts.get(ADDED, 0) + counts.get(PRESENT, 0)) * (1 - share) / (share or 1))
        self.added = len(made)
        copy.context.report(Phase.PROCESSING, done=len(outcomes), left=max(0, left))

    def _stage(self, found: SavedMessage) -> Skip | None:
        copy = self._copy
        running = hashlib.sha256()
        for chunk in found.chunks():
            running.update(chunk)
        digest = running.digest()
        directory = self._directory(found.folder)
        id = id_for(found, digest, directory)
        # A service with labels keeps a message once. Elsewhere each folder needs its own file.
        once = copy.workspace.spec.labels and not found.service_id
        synced, spared = copy.store.imports.has(digest)
        homes = directory, self._former(found) if spared or self._any_heads else None
        spares = list(copy.store.spare_files(digest)) if spared else []
        twins = [
            twin
            for twin in spares
            if twin.collection != NEW
            and (
                twin.collection != IMPORTED
                or (once or found.service_id or twin.id == id or twin.directory in homes)
            )
        ]
        twins = self._drop_damaged(twins)
        key = digest if once else id
        if once:
            self._label(twins, key, found)
        if synced or twins or key in self._moves:
            return Skip(PRESENT, found.where)
        if self._any_heads and has_another_form(copy.workspace, found, homes):
            return Skip(PRESENT, found.where)
        if any(not spare.id and self._digest(spare) == digest for spare in spares):
            return Skip(IN_REMOVED, found.where)
        origin = copy.workspace.staging.stage(found.chunks()).path[len(copy.workspace.root) + 1 :]
        if (when := found.arrived_at) is None:
            when = arrival(found.content[: saved_mail.LONGEST_HEADER], copy.context.clock.now())
        stem = maildir.stem(copy.workspace.set_time(origin, when), IMPORTED, id, digest)
        name = maildir.file_name(stem, found.flags, copy.layout.directories.separator)
        tags = imported_tags(found.labels)
        self._moves[key] = Move(IMPORTED, id, origin, directory, name, digest, "", tags)
        remark = found.remark or Remark(ADDED, "")
        self._outcomes[origin] = Skip(remark.label, found.where, remark.detail)
        return None

    def _drop_damaged(self, twins: list[Item]) -> list[Item]:
        """Returns the rest. Removed/ knows the damaged by what they hold now."""
        read = [replace(twin, digest=self._digest(twin)) for twin in twins]
        if damaged := [twin for twin in read if twin not in twins]:
            self._copy.layout.set_aside(damaged)
        return [twin for twin in read if twin in twins]

    def _digest(self, item: Item) -> bytes:
        with suppress(OSError):
            return digest_of(f"{self._copy.workspace.root}/{item.path}") or b""
        return b""

    def _label(self, twins: list[Item], key: bytes | str, found: SavedMessage) -> None:
        """A mail program saves each label of a message as a folder with a copy of it."""
        store = self._copy.store
        directory = self._directory(found.folder)

        def labelled(tags: str) -> str:
            more = imported_tags(found.labels | folder_as_labels(decoded_folder(found.folder)))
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
            path = decoded_folder(folder)
            if len(path) == 1 and path[0].lower() == "inbox":
                path = ("Inbox" if self._copy.workspace.spec.labels else "INBOX",)
            self._directories[folder] = self._copy.layout.directories.like(path)
        return self._directories[folder]
