"""The record of only copies: files in Removed/, kept mail and imports, each with its digest.

A file leaves the record when the service turns out to have it, or when the person accepts its loss.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import PurePosixPath

from desktopsync.core.registry import Content
from desktopsync.mirror import maildir
from desktopsync.mirror.folder import REMOVED
from desktopsync.mirror.names import as_text, is_temporary
from desktopsync.state.only_copies import Damage, OnlyCopy
from desktopsync.state.rows import NEW, Item
from desktopsync.sync.layouts.record_file import digest_in_name, readable_digest
from desktopsync.sync.layouts.workspace import Workspace

_BATCH = 2000
_LARGEST_REREAD = 50_000_000  # of the damaged files, by every sync. Verify reads the others
_ADOPTED = "files adopted"
_SUSPECT = "only copies suspect"


class OnlyCopyRecord:
    def __init__(
        self, workspace: Workspace, imported_files: Callable[[], Iterable[str]] = tuple
    ) -> None:
        """`imported_files` gives the paths of imports that are no items."""
        self._workspace = workspace
        self._imported_files = imported_files
        self._table = workspace.store.only_copies
        self._facts = workspace.store.facts
        self._file = workspace.record_file
        self._removed = f"{REMOVED}/{workspace.top}"
        self._is_mail = workspace.content is Content.MAIL

    def recover(self) -> None:
        """Make the file and the table agree again, if either was lost, cut short or put back."""
        if not self._file.is_as_written():
            self._table.replay(self._file.read())
            if not self._file.is_known():
                self._table.enter_removed()
                self.enter_unknown()
                self.note_adoption()
                self.note_full_scan()
            self._file.rewrite()
        self._file.write()

    def enter(self, paths: Iterable[str]) -> None:
        """With the content that they have now."""
        self._table.enter((path, b"") for path in paths)
        self._file.write()

    def strike(self, paths: Iterable[str]) -> None:
        """Before they are deleted on purpose."""
        self._table.strike(paths)
        self._file.write()

    def enter_unknown(self) -> None:
        self._table.enter_unknown(chain(self._walk_removed(), self._imported_files()))
        self._file.write()

    def note_adoption(self) -> None:
        """Items have got files by their names. A listing will show whether they are only copies."""
        self._facts.put(_ADOPTED, True)

    def note_forgotten(self, items: list[Item]) -> None:
        """Of items that neither side has. In a two-way copy, the person may have deleted them."""
        had_files = [item for item in items if item.digest and item.collection != NEW]
        two_way = self._workspace.sending is not None
        if lost := [item for item in had_files if item.base_version is None or not two_way]:
            self._table.enter_fileless(lost)
            self._facts.put(_SUSPECT, True)

    def note_full_scan(self) -> None:
        self._facts.put(_SUSPECT, True)

    def enter_kept(self) -> None:
        """After a whole listing."""
        if self._facts.get(_ADOPTED, bool):
            self._table.enter_kept()
            self._facts.put(_ADOPTED, None)
        self._file.write()

    def review(self) -> int:
        """Look for files that are gone, if there is cause to. Returns how many are lost."""
        exists = self._workspace.executor.exists
        harmed = self._table.count_harmed()
        emptied = not exists(self._removed) and self._table.any_sound(under=self._removed)
        for rows in self._table.pages(_BATCH, harmed=True):
            rows = [row for row in rows if row.harm == "gone" or row.size <= _LARGEST_REREAD]
            self.note_harm(rows, map(self.harm, rows))
        if emptied or self._facts.get(_SUSPECT, bool):
            for rows in self._table.pages(_BATCH):
                self.note_harm(rows, (r.harm if exists(r.path) else "gone" for r in rows))
            self._facts.put(_SUSPECT, None)
        if self._table.count_harmed() > harmed:
            self.enter_unknown()  # they may only have been renamed
        return self.count_losses()

    def harm(self, row: OnlyCopy) -> Damage | None:
        """Reads the file. It is safe in any thread."""
        if not self._workspace.executor.exists(row.path):
            return "gone"
        if not row.digest:
            return None
        found = self._digest(row.path)
        if found.startswith(row.digest) or (found and self._is_edited_page(row)):
            return None
        return "damaged" if found else "unreadable"

    def note_harm(self, rows: list[OnlyCopy], harms: Iterable[Damage | None]) -> None:
        found = list(zip(rows, harms, strict=True))
        self._workspace.context.check_halt()
        self._workspace.folder.marker()  # a disk that was just unplugged looks empty
        self._table.set_harm(found)

    def count_losses(self) -> int:
        """What is intact elsewhere in the copy is no loss, and leaves the record.

        Other than mail, a file must also have kept its name, but for the time that filing added.
        """
        if not self._table.count_harmed():
            return 0
        with self._workspace.store.transaction():
            for row, twin, digest, is_only_copy in self._table.twins_of_harmed():
                named = PurePosixPath(row.path).name.startswith(PurePosixPath(twin).stem)
                if (named or self._is_mail) and self._digest(twin) == digest:
                    self._table.strike_these([row])
                    self._table.enter_unknown([twin] * is_only_copy)
        self._file.write()
        return self._table.count_harmed()

    def count_intact(self) -> int:
        """Outside Removed/, and without what is left of files whose loss was accepted."""
        rows = self._table.sound(outside=REMOVED)
        return sum(digest.startswith(digest_in_name(path)) for path, digest in rows)

    def losses(self) -> Iterator[OnlyCopy]:
        return chain.from_iterable(self._table.pages(_BATCH, harmed=True))

    def accept_losses(self) -> int:
        """What is left of a damaged file stays on record, as it is now."""
        accepted = 0
        for rows in self._table.pages(_BATCH, harmed=True):
            left = {
                row: self._digest(row.path)
                for row in rows
                if self._workspace.executor.exists(row.path)
            }
            with self._workspace.store.transaction():
                self._table.strike_these(rows)
                self._table.enter((row.path, found) for row, found in left.items())
                self._table.mark_accepted(
                    (row.path, found) for row, found in left.items() if found != row.digest
                )
            accepted += len(rows)
        self._file.write()
        return accepted

    def _digest(self, path: str) -> bytes:
        return readable_digest(f"{self._workspace.root}/{path}")

    def _is_edited_page(self, row: OnlyCopy) -> bool:
        """An imported page is the person's to edit."""
        if not row.path.startswith(f"{Content.PAGES.value}/"):
            return False
        stat = os.lstat(f"{self._workspace.root}/{row.path}")
        return stat.st_size not in (0, row.size) and stat.st_mtime >= row.at

    def _walk_removed(self) -> Iterator[str]:
        root = self._workspace.root
        if self._is_mail:
            for directory in maildir.directories(root, self._removed):
                self._workspace.context.check_halt()
                paths = (f"{directory}/{name}" for name in maildir.all_names(f"{root}/{directory}"))
                yield from filter(self._workspace.executor.exists, paths)  # a name may be no text
            return
        for directory, _, names in os.walk(f"{root}/{self._removed}"):
            self._workspace.context.check_halt()
            above = os.path.relpath(directory, root).replace(os.sep, "/")
            paths = (f"{above}/{name}" for name in names if not is_temporary(name))
            yield from (path for path in paths if as_text(path) == path)
