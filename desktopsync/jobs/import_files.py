"""Reads saved events, contacts and files into the copy, apart from what is synced."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from desktopsync.core.errors import BadInput, ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Staged
from desktopsync.core.source import Source
from desktopsync.core.status import Errand
from desktopsync.core.tasks import Phase
from desktopsync.formats.mail.saved_mail import (
    ADDED,
    PRESENT,
    UNREADABLE,
    Remark,
    Skip,
)
from desktopsync.formats.records import gist, photos, revised_at
from desktopsync.formats.saved_items import SavedContact, SavedEvent, SavedFile
from desktopsync.importers.steps import FAULTS, Place, Steps
from desktopsync.importers.walk import WHAT_TO_GIVE, walk
from desktopsync.jobs.base import Job
from desktopsync.jobs.import_counts import BatchCount
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.names import as_text, file_name, folded, marked_name
from desktopsync.state.job_progress import JobProgress
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.files.contents import RECORDS, content_at, synced_items
from desktopsync.sync.layouts.files.imported import imported_files, imported_root, synced_twin
from desktopsync.sync.layouts.files.matching import RecordIndex
from desktopsync.sync.results import Result, Yielded

_BATCH = 2000
_ADDRESS_BOOK = "Address book"
_LONGEST_DIRECTORY = 700  # bytes, as for synced folders


class ImportFiles(Job):
    def __init__(self, run: str, service: str, errand: Errand) -> None:
        super().__init__(run, service, errand)
        self._reading: tuple[Steps, RecordIndex] | None = None
        """Kept between slices, since both take long to make."""

    def _slice(self, copy: Copy, source: Source, progress: JobProgress) -> Result:
        reading = self._reading  # after an error, it is ahead of the saved position
        self._reading = None
        steps, index = reading or self._begin(copy, progress)
        while (batch := _Batch(copy, index)).fill(steps):
            batch.commit(progress)
            self.progressed = True
            if copy.context.should_yield():
                self._reading = steps, index
                return Yielded()
        batch.commit(progress)
        lost = copy.layout.only_copies.review()
        copy.context.report(Phase.PROCESSING, left=0, lost=lost)
        counts = progress.counts()
        return self._done(copy, progress, faults=sum(counts.get(label, 0) for label in FAULTS))

    def _begin(self, copy: Copy, progress: JobProgress) -> tuple[Steps, RecordIndex]:
        workspace = copy.workspace
        origin = self.errand.origin
        own = workspace.folder.root.resolve()
        if Path(origin).resolve().is_relative_to(own):
            raise BadInput(
                msg("{origin} is part of this account's copy.", origin=origin), remedy=WHAT_TO_GIVE
            )
        copy.context.report(Phase.PROCESSING)
        copy.layout.only_copies.enter_unknown()  # a crash may have come before they were entered
        index = RecordIndex(workspace)
        if workspace.content in RECORDS:
            index.read(workspace, (item.path for item in synced_items(workspace)), by_meaning=True)
            index.read(workspace, imported_files(workspace), by_meaning=False)
        after = progress.position(Place) or Place()
        tasks, private = self.errand.contents, workspace.folder.private
        return walk(origin, after, own, workspace.content, tasks, private, self.errand.parts), index


class _Batch:
    def __init__(self, copy: Copy, index: RecordIndex) -> None:
        self._workspace = copy.workspace
        self._layout = copy.layout
        self._index = index
        self._staged: dict[str, tuple[str, Staged]] = {}
        """With their targets, by those as any disk would compare them."""
        self._gists: dict[bytes, str] = {}
        self._roots: dict[str, str] = {}
        self._skips: list[Skip] = []
        self._added: list[Skip] = []
        self._place: Place | None = None
        self._share = 0.0

    def fill(self, steps: Steps) -> bool:
        """Returns whether more may follow."""
        context = self._workspace.context
        until = context.clock.now() + context.settings.sync.checkpoint_s
        for number, (place, self._share, found) in enumerate(steps, 1):
            context.check_halt()
            self._place = place or self._place
            if isinstance(found, SavedEvent):
                self._add_record(found, found.calendar or self._workspace.top, ".ics")
            elif isinstance(found, SavedContact):
                self._add_record(found, _ADDRESS_BOOK, ".vcf")
            elif isinstance(found, SavedFile):
                self._add_file(found)
            elif isinstance(found, Skip):
                self._skips.append(found)
            if number >= _BATCH or context.clock.now() >= until:
                return True
        return False

    def commit(self, progress: JobProgress) -> None:
        workspace = self._workspace
        files = list(self._staged.values())
        workspace.disk.flush([body.path for _, body in files])
        count = BatchCount(progress, self._added)
        for target, body in files:
            workspace.disk.rename(body.path, f"{workspace.root}/{target}")
        workspace.disk.flush({os.path.dirname(f"{workspace.root}/{path}") for path, _ in files})
        with workspace.store.transaction():
            workspace.store.only_copies.enter((target, body.digest) for target, body in files)
            count.finish(self._skips + self._added, self._place)
        workspace.record_file.write()
        for its_gist, target in self._gists.items():
            self._index.add(its_gist, target)
        share = self._share
        left = int(sum(progress.counts().values()) * (1 - share) / (share or 1))
        done = len(files) + len(self._skips)
        workspace.context.report(Phase.PROCESSING, done=done, left=max(0, left))

    def _add_record(self, found: SavedEvent | SavedContact, name: str, extension: str) -> None:
        its_gist = gist(found.content)
        if its_gist in self._gists or self._is_held(found.content, its_gist):
            self._count(found.where, is_new=False)
            return
        workspace = self._workspace
        body = workspace.staging.stage([found.content])
        if isinstance(found, SavedContact) and (
            when := revised_at(found.content) or found.saved_at
        ):
            workspace.set_time(body.path[len(workspace.root) + 1 :], when)
        title = (found.title.lstrip(".~#") or "Untitled") + extension
        if target := self._put(body, self._directory(name, ()), title):
            self._gists[its_gist] = target
        self._count(found.where, found.remark, is_new=bool(target))

    def _is_held(self, content: bytes, its_gist: bytes) -> bool:
        """A service lets any photo stand for any, but this one may exist nowhere else."""
        if not (holder := self._index.holder(content, its_gist)):
            return False
        own = photos(content)
        return not own or own <= photos(content_at(self._workspace.root, holder))

    def _add_file(self, found: SavedFile) -> None:
        workspace = self._workspace
        try:
            body = workspace.staging.stage(self._watched(found))
        except ItemRejected as error:
            self._skips.append(Skip(UNREADABLE, found.where, error.message))
            return
        if found.modified_at is not None:
            workspace.set_time(body.path[len(workspace.root) + 1 :], found.modified_at)
        *above, title = map(as_text, found.path)
        directory = self._directory(workspace.spec.home or workspace.top, tuple(above))
        if self._has(synced_twin(f"{directory}/{file_name(title, folder=False)}"), body):
            os.unlink(body.path)
            self._count(found.where, is_new=False)
        else:
            self._count(found.where, is_new=bool(self._put(body, directory, title)))

    def _count(self, where: str, remark: Remark | None = None, *, is_new: bool) -> None:
        if not is_new:
            self._skips.append(Skip(PRESENT, where))
        elif remark:
            self._added.append(Skip(remark.label, where, remark.detail))
        else:
            self._added.append(Skip(ADDED, where))

    def _watched(self, found: SavedFile) -> Iterator[bytes]:
        for chunk in found.chunks:
            self._workspace.context.check_halt()
            yield chunk

    def _put(self, body: Staged, directory: str, title: str) -> str | None:
        """Another version has a name of its own. Returns None if this one is there."""
        target = f"{directory}/{file_name(title, folder=False)}"
        mark = body.digest.hex()
        while self._is_taken(target):
            if self._has(target, body):
                os.unlink(body.path)
                return None
            if body.digest in self._workspace.store.only_copies.digests(target):  # but damaged
                self._layout.set_aside([Item.untracked(directory, target.rpartition("/")[2])])
                if not self._is_taken(target):
                    break
            mark += "+"
            target = f"{directory}/{marked_name(title, mark, folder=False)}"
        self._workspace.executor.make_directories([directory])
        self._staged[folded(target)] = target, body
        return target

    def _is_taken(self, path: str) -> bool:
        return folded(path) in self._staged or self._workspace.executor.exists(path)

    def _has(self, path: str, body: Staged) -> bool:
        if (staged := self._staged.get(folded(path))) and staged[0] == path:
            return staged[1].digest == body.digest
        with suppress(OSError):
            whole = f"{self._workspace.root}/{path}"
            return os.path.getsize(whole) == body.size and digest_of(whole) == body.digest
        return False

    def _directory(self, name: str, titles: tuple[str, ...]) -> str:
        """A drive allows a file and a folder of one name, and paths of any length."""
        if name not in self._roots:
            self._roots[name] = imported_root(self._workspace, as_text(name))
        directory = root = self._roots[name]
        for depth, title in enumerate(titles, 1):
            below = f"{directory}/{file_name(title, folder=True)}"
            marked = marked_name(title, "/".join(titles[:depth]), folder=True)
            if len(below.encode()) > _LONGEST_DIRECTORY:
                below = f"{root}/{marked}"
            elif self._is_taken(below) and not os.path.isdir(f"{self._workspace.root}/{below}"):
                below = f"{directory}/{marked}"
            directory = below
        return directory
