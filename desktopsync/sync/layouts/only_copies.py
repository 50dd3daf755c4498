"""The record of only copies: files in Removed/, kept mail and imports, each with its digest.

It is a plain file in the copy, so that it outlasts the state database. A file leaves the record
when the service turns out to have it, or when the person accepts its loss.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import msgspec

from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import REMOVED
from desktopsync.mirror.names import as_text, is_temporary
from desktopsync.state.only_copies import Harm, OnlyCopy
from desktopsync.state.rows import NEW, Item

if TYPE_CHECKING:
    from desktopsync.sync.layouts.copy import Copy

RECORDS = "Records"
_BATCH = 2000
_LONGEST_LINE = 1 << 16
_LARGEST_REREAD = 50_000_000  # of the damaged files, by every sync. Verify reads the others
_WRITTEN_BYTES, _ADOPTED, _SUSPECT = "record size", "files adopted", "only copies suspect"


class _Line(msgspec.Struct, omit_defaults=True):
    path: str
    sha256: str
    size: int = 0
    title: str = ""
    at: datetime | None = None
    harm: Harm | None = None
    struck: bool = False


class Record:
    def __init__(self, copy: "Copy") -> None:
        self._copy, self._table, self._memos = copy, copy.store.only_copies, copy.store.memos
        self._file = f"{copy.root}/{RECORDS}/only-copies.{copy.service}.jsonl"
        self._removed = f"{REMOVED}/{copy.top}"
        self._is_mail = copy.top == maildir.TOP

    def recover(self) -> None:
        """Make the file and the table agree again, if either was lost, cut short or put back."""
        written = self._memos.get(_WRITTEN_BYTES, int)
        if written != self._size():
            self._table.replay(self._read())
            if written is None:  # the state is new, or older than the record
                self._table.enter_removed()
                self.enter_unknown()
                self.note_adoption()
                self.note_full_scan()
            self.rewrite()
        self.write()

    def enter(self, paths: Iterable[str]) -> None:
        """With the content that they have now."""
        self._table.enter((path, b"") for path in paths)
        self.write()

    def strike(self, paths: Iterable[str]) -> None:
        """Before they are deleted on purpose."""
        self._table.strike(paths)
        self.write()

    def enter_unknown(self) -> None:
        self._table.enter_unknown(chain(self._walk_removed(), self._copy.imported_files()))
        self.write()

    def note_adoption(self) -> None:
        """Items have got files by their names. A listing will show whether they are only copies."""
        self._memos.put(_ADOPTED, True)

    def note_forgotten(self, items: list[Item]) -> None:
        """Of items that neither side has. In a two-way copy, the person may have deleted them."""
        had_files = [item for item in items if item.digest and item.collection != NEW]
        two_way = self._copy.sending is not None
        if lost := [item for item in had_files if item.base_version is None or not two_way]:
            self._table.enter_fileless(lost)
            self._memos.put(_SUSPECT, True)

    def note_full_scan(self) -> None:
        self._memos.put(_SUSPECT, True)

    def enter_kept(self) -> None:
        """After a whole listing."""
        if self._memos.get(_ADOPTED, bool):
            self._table.enter_kept()
            self._memos.put(_ADOPTED, None)
        self.write()

    def review(self) -> int:
        """Look for files that are gone, if there is cause to. Returns how many are lost."""
        exists, harmed = self._copy.executor.exists, self._table.count_harmed()
        emptied = not exists(self._removed) and self._table.any_sound(under=self._removed)
        for rows in self._table.pages(_BATCH, harmed=True):
            rows = [row for row in rows if row.harm == "gone" or row.size <= _LARGEST_REREAD]
            self.note_harm(rows, map(self.harm, rows))
        if emptied or self._memos.get(_SUSPECT, bool):
            for rows in self._table.pages(_BATCH):
                self.note_harm(rows, (r.harm if exists(r.path) else "gone" for r in rows))
            self._memos.put(_SUSPECT, None)
        if self._table.count_harmed() > harmed:
            self.enter_unknown()  # they may only have been renamed
        return self.count_losses()

    def harm(self, row: OnlyCopy) -> Harm | None:
        """Reads the file. It is safe in any thread."""
        if not self._copy.executor.exists(row.path):
            return "gone"
        if not row.digest:
            return None
        found = self._digest(row.path)
        if found.startswith(row.digest) or (found and self._is_edited_page(row)):
            return None
        return "damaged" if found else "unreadable"

    def note_harm(self, rows: list[OnlyCopy], harms: Iterable[Harm | None]) -> None:
        found = list(zip(rows, harms, strict=True))
        self._copy.context.check_halt()
        self._copy.folder.marker()  # a disk that was just unplugged looks empty
        self._table.set_harm(found)

    def count_losses(self) -> int:
        """What is intact elsewhere in the copy is no loss, and leaves the record.

        Other than mail, a file must also have kept its name, but for the time that filing added.
        """
        if not self._table.count_harmed():
            return 0
        with self._copy.store.transaction():
            for row, twin, digest, is_only_copy in self._table.twins_of_harmed():
                named = PurePosixPath(row.path).name.startswith(PurePosixPath(twin).stem)
                if (named or self._is_mail) and self._digest(twin) == digest:
                    self._table.strike_these([row])
                    self._table.enter_unknown([twin] * is_only_copy)
        self.write()
        return self._table.count_harmed()

    def count_intact(self) -> int:
        """Outside Removed/, and without what is left of messages whose loss was accepted."""
        rows = self._table.sound(outside=REMOVED)
        return sum(digest.startswith(_digest_in_name(path)) for path, digest in rows)

    def losses(self) -> Iterator[OnlyCopy]:
        return chain.from_iterable(self._table.pages(_BATCH, harmed=True))

    def accept_losses(self) -> int:
        """What is left of a damaged file stays on record, as it is now."""
        accepted = 0
        for rows in self._table.pages(_BATCH, harmed=True):
            left = [row.path for row in rows if self._copy.executor.exists(row.path)]
            with self._copy.store.transaction():
                self._table.strike_these(rows)
                self._table.enter([(path, self._digest(path)) for path in left])
            accepted += len(rows)
        self.write()
        return accepted

    # The plain file

    def write(self) -> None:
        """Append the lines that it lacks, durably."""
        while asked := self._table.unwritten(_BATCH):
            struck = [row for row in asked if row.unwritten < 0]
            entered = [self._described(row) for row in asked if row.unwritten > 0]
            if not self._copy.read_only:
                is_new = self._make_room()
                lines = b"".join(map(_encode, struck + entered))
                self._copy.disk.write(self._file, [lines], append=True)
                self._copy.disk.flush([self._file, *[os.path.dirname(self._file)] * is_new])
            with self._copy.store.transaction():
                self._table.written(asked, entered)
                self._memos.put(_WRITTEN_BYTES, self._size())

    def rewrite(self) -> None:
        """From the table, which leaves out the lines that were struck or damaged."""
        self.write()
        if not self._copy.read_only and (self._size() or self._table.count()):
            self._make_room()
            rows = chain.from_iterable(self._table.pages(_BATCH))
            self._copy.write_file(self._file, map(_encode, rows))
        self._memos.put(_WRITTEN_BYTES, self._size())

    def _make_room(self) -> bool:
        """Returns whether the file has yet to be made."""
        if os.path.exists(self._file):
            return False
        self._copy.folder.marker()
        with suppress(FileExistsError):
            self._copy.disk.mkdir(os.path.dirname(self._file))
        self._copy.disk.flush([self._copy.root])
        return True

    def _size(self) -> int:
        return os.path.getsize(self._file) if os.path.exists(self._file) else 0

    def _read(self) -> Iterator[OnlyCopy]:
        """A damaged line costs only itself."""
        with (
            suppress(FileNotFoundError),
            open(self._file, encoding="utf-8-sig", errors="replace") as file,
        ):
            for text in iter(partial(file.readline, _LONGEST_LINE), ""):
                with suppress(ValueError):
                    line = msgspec.json.decode(text, type=_Line)
                    if {"", ".."}.isdisjoint(line.path.split("/")):
                        digest, at = bytes.fromhex(line.sha256), line.at and line.at.timestamp()
                        facts = line.path, digest, line.size, line.title, at or 0
                        yield OnlyCopy(*facts, line.harm, unwritten=-line.struck)

    # The files

    def _described(self, row: OnlyCopy) -> OnlyCopy:
        size, digest = row.size, row.digest
        with suppress(OSError):
            size = os.lstat(f"{self._copy.root}/{row.path}").st_size
        if not digest and (digest := self._digest(row.path)):
            named = _digest_in_name(row.path)
            digest = digest if digest.startswith(named) else named
        title = self._copy.title(row.path) or row.title
        return row._replace(digest=digest, size=size, title=title, unwritten=0)

    def _digest(self, path: str) -> bytes:
        with suppress(OSError):  # a bad sector is what this is for
            if not os.path.islink(whole := f"{self._copy.root}/{path}"):
                return digest_of(whole) or b""
        return b""

    def _is_edited_page(self, row: OnlyCopy) -> bool:
        """An imported page is the person's to edit."""
        if row.path.startswith((f"{REMOVED}/", f"{maildir.TOP}/")):
            return False
        stat = os.lstat(f"{self._copy.root}/{row.path}")
        return stat.st_size not in (0, row.size) and stat.st_mtime >= row.at

    def _walk_removed(self) -> Iterator[str]:
        root = self._copy.root
        if self._is_mail:
            for directory in maildir.directories(root, self._removed):
                self._copy.context.check_halt()
                paths = (f"{directory}/{name}" for name in maildir.all_names(f"{root}/{directory}"))
                yield from filter(self._copy.executor.exists, paths)  # a name may be no text
            return
        for directory, _, names in os.walk(f"{root}/{self._removed}"):
            self._copy.context.check_halt()
            above = os.path.relpath(directory, root).replace(os.sep, "/")
            paths = (f"{above}/{name}" for name in names if not is_temporary(name))
            yield from (path for path in paths if as_text(path) == path)


def _digest_in_name(path: str) -> bytes:
    """A message's name has the start of the digest that it was stored with."""
    named = maildir.parse("/".join(path.split("/")[-2:]))
    return named.digest_start if named else b""


def _encode(row: OnlyCopy) -> bytes:
    line = _Line(row.path, row.digest.hex(), struck=True)
    if row.unwritten >= 0:
        at = datetime.fromtimestamp(row.at, UTC)
        line = _Line(row.path, row.digest.hex(), row.size, row.title, at, row.harm)
    return msgspec.json.encode(line) + b"\n"
