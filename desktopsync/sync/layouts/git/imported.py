"""Pages from an export. Each lies apart until the service turns out to have it, or for good."""

import hashlib
import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from desktopsync.core.codec import Importer
from desktopsync.core.model import Exported
from desktopsync.formats.markdown.links import relink
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.git.notes import RAW
from desktopsync.mirror.names import file_name, marked_name
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.roots import SUFFIX
from desktopsync.sync.layouts.git.arrivals import BookArrivals
from desktopsync.sync.layouts.git.books import BookMap
from desktopsync.sync.layouts.git.links import raw_address, relative
from desktopsync.sync.layouts.only_copies import OnlyCopyRecord
from desktopsync.sync.layouts.workspace import Workspace

_BATCH = 100


class _Seed(msgspec.Struct):
    page: str
    digest: bytes
    data: msgspec.Raw


class ImportedPages:
    def __init__(
        self,
        workspace: Workspace,
        only_copies: OnlyCopyRecord,
        books: BookMap,
        clearer: PathClearer,
        arrivals: BookArrivals,
    ) -> None:
        self._workspace = workspace
        self._only_copies = only_copies
        self._books = books
        self._clearer = clearer
        self._arrivals = arrivals

    def add(self, book: str, exported: Exported) -> bool:
        """False if it is there already."""
        workspace = self._workspace
        root = f"{workspace.top}/{file_name(self._books.retitle(book), folder=True)[:100]}{SUFFIX}"
        seed_path = f"{root}/{RAW}/{file_name(exported.id + '.json', folder=False)}"
        if workspace.executor.exists(seed_path):
            return False
        *above, title = map(self._books.retitle, exported.titles)
        directory = "/".join([root, *(file_name(name[:30], folder=True) for name in above)])
        raw = raw_address(workspace.service, exported.id), relative(seed_path, directory)
        text = relink(exported.content.decode(), lambda link: raw[1] if link == raw[0] else link)
        digest = hashlib.sha256(content := text.encode()).digest()
        page = f"{directory}/{file_name(f'{title}.md', folder=False)}"
        while workspace.executor.exists(page) and digest_of(f"{workspace.root}/{page}") != digest:
            page = f"{directory}/{marked_name(f'{title}.md', page + exported.id, folder=False)}"
        self._clearer.clear([directory])
        workspace.executor.make_directories([directory, f"{root}/{RAW}"])
        workspace.staging.write_file(f"{workspace.root}/{page}", iter([content]))
        seed = _Seed(page, digest, msgspec.Raw(exported.raw))
        workspace.staging.write_file(
            f"{workspace.root}/{seed_path}", iter([msgspec.json.encode(seed)])
        )
        self._only_copies.enter([page, seed_path])
        return True

    def pair(self, importer: Importer, keys: list[int]) -> None:
        """One that is as the service has it spares a call. An older one goes to Removed/."""
        workspace = self._workspace
        paired = []
        for path in _seeds(workspace):
            item = next(filter(None, (workspace.store.item(key, path.stem) for key in keys)), None)
            if item and item.version is not None and item.place and not item.parked:
                paired.append((item, path))
        for start in range(0, len(paired), _BATCH):
            workspace.context.check_halt()
            self._pair(importer, paired[start : start + _BATCH])

    def _pair(self, importer: Importer, paired: list[tuple[Item, Path]]) -> None:
        workspace = self._workspace
        arrivals = []
        used = []
        older = []
        for item, path in paired:
            try:
                seed = msgspec.json.decode(path.read_bytes(), type=_Seed)
            except msgspec.DecodeError:
                continue
            own = path.relative_to(workspace.root).as_posix()
            inside = posixpath.normpath(seed.page).startswith(f"{levels(own)[1]}/")
            # A page that the person has edited stays.
            intact = inside and digest_of(f"{workspace.root}/{seed.page}") == seed.digest
            files = [*[seed.page] * intact, own]
            entry = item.entry(workspace.store.files.file(item.collection, item.id))
            if not item.name and (
                fetched := importer.from_export(entry, bytes(seed.data), workspace.staging)
            ):
                arrivals.append((item, fetched))
                used += files
            else:
                older += files
        self._arrivals.receive(arrivals)
        self._clearer.set_aside([Item.untracked(*posixpath.split(path)) for path in older])
        self._only_copies.strike(used)
        for file in used:
            os.unlink(f"{workspace.root}/{file}")
        for directory in sorted({up for f in used + older for up in levels(f)[1:-1]}, reverse=True):
            with suppress(OSError):  # it is not empty
                os.rmdir(f"{workspace.root}/{directory}")


def imported_files(workspace: Workspace) -> Iterator[str]:
    """Each page that still lies apart, and its raw source."""
    for path in _seeds(workspace):
        yield (own := path.relative_to(workspace.root).as_posix())
        with suppress(msgspec.DecodeError):
            page = msgspec.json.decode(path.read_bytes(), type=_Seed).page
            if posixpath.normpath(page).startswith(f"{levels(own)[1]}/"):
                yield page


def _seeds(workspace: Workspace) -> list[Path]:
    return sorted(Path(workspace.root, workspace.top).glob(f"*{SUFFIX}/{RAW}/*.json"))
