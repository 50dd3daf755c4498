"""Pages from an export. Each lies apart until the service turns out to have it, or for good."""

import hashlib
import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from desktopsync.core.codec import Importer
from desktopsync.core.model import Exported
from desktopsync.formats.markdown.links import relink
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.names import file_name, marked_name
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.git.links import relative
from desktopsync.sync.layouts.git.published import RAW

if TYPE_CHECKING:
    from desktopsync.sync.layouts.git.copy import BookCopy

SUFFIX = " (imported)"
_BATCH = 100


class _Seed(msgspec.Struct):
    page: str
    digest: bytes
    data: msgspec.Raw


class Imported:
    def __init__(self, copy: "BookCopy") -> None:
        self._copy = copy

    def add(self, book: str, exported: Exported) -> bool:
        """False if it is there already."""
        copy = self._copy
        root = f"{copy.top}/{file_name(copy.retitle(book), folder=True)[:100]}{SUFFIX}"
        seed_path = f"{root}/{RAW}/{file_name(exported.id + '.json', folder=False)}"
        if copy.executor.exists(seed_path):
            return False
        *above, title = map(copy.retitle, exported.titles)
        directory = "/".join([root, *(file_name(name[:30], folder=True) for name in above)])
        raw = f"yuque:{exported.id}/raw", relative(seed_path, directory)
        text = relink(exported.content.decode(), lambda link: raw[1] if link == raw[0] else link)
        digest = hashlib.sha256(content := text.encode()).digest()
        page = f"{directory}/{file_name(f'{title}.md', folder=False)}"
        while copy.executor.exists(page) and digest_of(f"{copy.root}/{page}") != digest:
            page = f"{directory}/{marked_name(f'{title}.md', page + exported.id, folder=False)}"
        copy.clearer.clear([directory])
        copy.executor.make_directories([directory, f"{root}/{RAW}"])
        copy.write_file(f"{copy.root}/{page}", iter([content]))
        seed = _Seed(page, digest, msgspec.Raw(exported.raw))
        copy.write_file(f"{copy.root}/{seed_path}", iter([msgspec.json.encode(seed)]))
        copy.only_copies.enter([page, seed_path])
        return True

    def files(self) -> Iterator[str]:
        """Each page that still lies apart, and its raw source."""
        for path in self._seeds():
            yield (own := path.relative_to(self._copy.root).as_posix())
            with suppress(msgspec.DecodeError):
                page = msgspec.json.decode(path.read_bytes(), type=_Seed).page
                if posixpath.normpath(page).startswith(f"{levels(own)[1]}/"):
                    yield page

    def _seeds(self) -> list[Path]:
        return sorted(Path(self._copy.root, self._copy.top).glob(f"*{SUFFIX}/{RAW}/*.json"))

    def pair(self, importer: Importer, keys: list[int]) -> None:
        """One that is as the service has it spares a call. An older one goes to Removed/."""
        copy, paired = self._copy, []
        for path in self._seeds():
            item = next(filter(None, (copy.store.item(key, path.stem) for key in keys)), None)
            if item and item.version is not None and item.place and not item.parked:
                paired.append((item, path))
        for start in range(0, len(paired), _BATCH):
            copy.context.check_halt()
            self._pair(importer, paired[start : start + _BATCH])

    def _pair(self, importer: Importer, paired: list[tuple[Item, Path]]) -> None:
        copy, arrivals, used, older = self._copy, [], [], []
        for item, path in paired:
            try:
                seed = msgspec.json.decode(path.read_bytes(), type=_Seed)
            except msgspec.DecodeError:
                continue
            own = path.relative_to(copy.root).as_posix()
            inside = posixpath.normpath(seed.page).startswith(f"{levels(own)[1]}/")
            # A page that the person has edited stays.
            intact = inside and digest_of(f"{copy.root}/{seed.page}") == seed.digest
            files = [*[seed.page] * intact, own]
            entry = item.entry(copy.store.files.file(item.collection, item.id))
            if not item.name and (
                fetched := importer.from_export(entry, bytes(seed.data), copy.staging)
            ):
                arrivals.append((item, fetched))
                used += files
            else:
                older += files
        copy.receive(None, arrivals)
        copy.set_aside([Item.stranger(*posixpath.split(path)) for path in older])
        copy.only_copies.strike(used)
        for file in used:
            os.unlink(f"{copy.root}/{file}")
        for directory in sorted({up for f in used + older for up in levels(f)[1:-1]}, reverse=True):
            with suppress(OSError):  # it is not empty
                os.rmdir(f"{copy.root}/{directory}")
