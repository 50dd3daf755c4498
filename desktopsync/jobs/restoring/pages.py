"""The pages of books. Where the copy has a page's raw source, that is what the service gets."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from desktopsync.core.change import Create
from desktopsync.core.change_log import Filed
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import File
from desktopsync.formats.markdown.links import relink
from desktopsync.jobs.restoring.new_collections import NewCollections
from desktopsync.jobs.restoring.restorer import (
    RENAMED,
    Correction,
    FolderUnconfirmed,
    RestoreContext,
    Skipped,
)
from desktopsync.jobs.restoring.tree import Place, Titles, Tree, beside
from desktopsync.jobs.restoring.versions import is_downloaded, overwrite
from desktopsync.mirror.folder import REMOVED
from desktopsync.mirror.git.notes import RAW
from desktopsync.mirror.git.past_files import PastFiles
from desktopsync.state.restore_past import Wanted
from desktopsync.state.restore_plan import Fingerprint, RestoreItem, key_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.body import LocalBody
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.roots import SUFFIX as IMPORTED
from desktopsync.sync.layouts.git.front_matter import without_facts
from desktopsync.sync.layouts.git.outlines import outline_of

if TYPE_CHECKING:
    from desktopsync.sync.layouts.git.copy import BookCopy

_EXTENSION = ".md"
_NOT_PAGES = frozenset({RAW, "assets", "node_modules"})
_LARGEST = 20_000_000
_WAIT_S = 1
_BLANK = b"\n"


def _read(path: str) -> bytes:
    if os.path.getsize(path) > _LARGEST:
        raise ItemRejected(msg("A page may have 20 MB at most."))
    text = Path(path).read_bytes().decode(errors="surrogateescape")
    return without_facts(text).encode(errors="surrogateescape")


def _text_key(content: bytes) -> str:
    """Of a page without its links' destinations, which differ from one copy to another."""
    return key_of(relink(content.decode("utf-8-sig", "replace"), lambda _: "#").split())


def _is_in_book(path: str) -> bool:
    """Whether it may be a page or a group, and no attachment or part of a site built there."""
    return _NOT_PAGES.isdisjoint(path.split("/")[2:3])


class Pages(Tree):
    _copy: "BookCopy"
    _unsent: frozenset[str] = frozenset()
    """The paths in the batch that is being addressed."""

    def __init__(self, restore: RestoreContext) -> None:
        super().__init__(restore)
        self._past_files: dict[str, PastFiles] = {}
        self._orders: dict[Titles, Titles] = {}
        self._outlined: set[str] = set()

    def hints(self) -> Iterator[tuple[str, list[str]]]:
        """The last name of each deleted book, by its directory, which has kept the first."""
        log = self._origin.own and self._origin.log(self._copy.workspace.service)
        directories = defaultdict[int, set[str]](set)
        homes = self._copy.layout.folders.homes() if log else {}
        for _, _, line in log.forwards() if log else ():
            if was := line.before:
                directories[was.collection].update(levels(was.path)[1:2])
                if (line.kind, line.what) == ("deleted", "book"):
                    former = directories.pop(was.collection) - homes.keys()
                    yield from ((directory, [was.folder[-1]]) for directory in former)

    def old_bytes(self, before: Filed) -> bytes | None:
        """A page's links follow the moves of others, and only Git keeps what it said until then."""
        if (book := levels(before.path)[1]) not in self._past_files:
            self._past_files[book] = PastFiles(self._origin.root / book)
        return self._past_files[book].find(before.sha256, before.size)

    def held(self, item: Item) -> Fingerprint | None:
        if item.owner or not item.name or not (titles := self._held_titles(item)):
            return None
        text = _text_key(_read(self._copy.workspace.at(item.path)))
        return Fingerprint(key_of(titles, text), key_of(titles), key_of(titles, text))

    def fingerprint(self, wanted: Wanted) -> Fingerprint:
        path = wanted.path
        if not (path.count("/") > 1 and path.lower().endswith(_EXTENSION) and _is_in_book(path)):
            raise Skipped("")
        titles = self._titles(path)
        text = _text_key(_read(self.file(wanted)))
        other = *titles[:-1], beside(titles[-1])
        return Fingerprint(key_of(titles, text), key_of(titles), key_of(other, text))

    def prepare(self, items: list[RestoreItem]) -> None:
        self._unsent = frozenset(item.path for item in items)
        for book in {levels(path)[1] for path in self._unsent if "/" in path[:-1]} - self._outlined:
            self._outlined.add(book)
            title, below = self._title(book), defaultdict[Titles, list[str]](list)
            for titles in filter(None, outline_of(self._origin.root / book)):
                below[title, *titles[:-1]].append(titles[-1])
            self._orders |= {above: tuple(titles) for above, titles in below.items()}
        super().prepare(items)

    def address(self, item: RestoreItem) -> tuple[int, Create]:
        *above, title = self._titles(item.path)
        directory = item.path.rpartition("/")[0]
        self._wait_for_parents(directory)
        key, parent = self._own_folder(directory) or self._folder(tuple(above))
        if self._plan.is_taken(item.place):
            title = beside(title)
            self._note(
                RENAMED,
                item.path,
                msg("Another page has its name, so it becomes {title}.", title=title),
            )
        if self.restore.dry_run:  # it would be the folder of the pages below it
            self._folders.setdefault((*above, title.removesuffix(_EXTENSION)), (key, item.id))
        content, original = self._outgoing(item.wanted)
        body = self.body(item.wanted, item.id)
        body.stand_in(content or _BLANK)
        file, order = File(title, parent), self._order(tuple(above))
        return key, Create(item.id, body, file, again=True, original=original, order=order)

    def corrections(self, wanted: Wanted, held: Item) -> list[Correction]:
        if held.owner or not _is_in_book(wanted.path):  # an attachment follows its page
            return []
        corrections = []
        same = is_downloaded(held) and wanted.before and wanted.before.sha256 == held.digest.hex()
        if wanted.overwrites and not wanted.path.endswith("/") and not same:
            content, original = self._outgoing(wanted, held)
            if not is_downloaded(held) or content != self._outgoing(Wanted(held.path), held)[0]:
                body = self.body(wanted)
                body.stand_in(content or _BLANK)
                corrections.append(overwrite(self._copy, held, body, original))
        if wanted.moves:
            self._wait_for_parents(wanted.path.removesuffix("/").rpartition("/")[0])
        return corrections + self._move_back(wanted, held)

    def make_directory(self, path: str) -> None:
        if path in self._passing:
            return
        if "/" in path and _is_in_book(path) and not self._own_folder(path):
            self._wait_for_parents(path)
            self._folder(self._titles(path))
        elif path.count("/") == 1 and (name := self._title(path)) != super()._title(path):
            self._new.keep_name(path, name)

    def body(self, wanted: Wanted, id: str = "none") -> LocalBody:
        """A page may have nothing but a title, and pages below it."""
        if not (body := super().body(wanted, id)).size:
            body.stand_in(_BLANK)
        return body

    # Books and groups

    @cached_property
    def _new(self) -> NewCollections:
        return NewCollections(self)

    def _title(self, path: str) -> str:
        if path.count("/") > 1:
            return super()._title(path)
        home = self._copy.layout.folders.homes().get(path) if self._origin.own else None
        if home:  # a book keeps its directory when it is renamed
            return self._copy.workspace.collections[home.key].path[-1]
        return super()._title(path).removesuffix(IMPORTED)

    def _order(self, above: Titles) -> Titles:
        return self._orders.get(above, ())

    def _folder(self, titles: Titles) -> Place:
        book = titles[:1]
        if book not in self._folders and self._copy.workspace.spec.makes_collections:
            key = self._new.make(titles[0])
            self._folders[book] = key, None
        return super()._folder(titles)

    @cached_property
    def _folders(self) -> dict[Titles, Place]:
        """Nothing goes to a team's book that only has the same name."""
        names = {titles[0] for titles in self._paths.values()}
        own = {key for name in names for key in self._new.named(name)}
        places = sorted(self._paths, key=lambda place: place[0] in own)
        return {self._paths[p]: p for p in places if self._origin.own or p[0] in own}

    def _wait_for_parents(self, directory: str) -> None:
        """A page that has pages below it is their folder, so it has to be there first."""
        parents = {level + _EXTENSION for level in levels(directory)[2:]}
        if not self.restore.dry_run and (
            parents & self._unsent or any(map(self._plan.is_open, parents))
        ):
            until = self._copy.context.clock.now() + _WAIT_S
            raise FolderUnconfirmed(until, msg("It waits for the page above it."))

    # Content

    def _outgoing(self, wanted: Wanted, held: Item | None = None) -> tuple[bytes, bytes]:
        """With the service's addresses in its links, and its raw source if there is one."""
        content = _read(self.file(wanted))
        id = wanted.before.id if wanted.before else held.id if held else ""
        for path in self._originals(wanted, content, id):
            original = Path(path).read_bytes()
            article = self._codec.article_in(original)
            if article and _text_key(content) in map(_text_key, article[1]):
                if not id:  # so that another page of this title and text gets its own
                    self._plan.keep_hints([(key_of(path), [wanted.path])])
                return article[1][0], original
        directory, _, name = wanted.path.rpartition("/")
        reader = held or Item.untracked(directory, name)
        return self._copy.layout.links.to_service(reader, content), b""

    def _originals(self, wanted: Wanted, content: bytes, id: str) -> list[str]:
        """The likeliest first: pages may differ in nothing but their images."""
        book = levels(wanted.path)[1]
        title = self._title(wanted.path).removesuffix(_EXTENSION)
        paths = self._raw_files(book, id) if id else self._by_text(book, _text_key(content), title)
        written_at = os.path.getmtime(self.file(wanted))

        def distance(path: str) -> tuple[bool, bool, float]:
            page = Path(path).stem.partition(" ")[0]
            is_taken = self._plan.hint(key_of(path)) not in ([], [wanted.path])
            apart_s = abs(os.path.getmtime(path) - written_at)
            return f"/{page}/".encode() not in content, is_taken, apart_s

        return sorted(sorted(paths), key=distance)

    def _raw_files(self, book: str, id: str = "") -> list[str]:
        """Of that page, or of all. In Removed/, a time may follow the id."""
        patterns = [f"{glob.escape(id)}{end}.json" for end in ("", " (*)")] if id else ["*.json"]
        directories = (self._origin.root / top / book / RAW for top in ("", REMOVED))
        found = (path for each in directories for name in patterns for path in each.glob(name))
        return [str(path) for path in found if path.is_file() and not path.is_symlink()]

    def _by_text(self, book: str, text: str, title: str) -> list[str]:
        if not self._plan.hint(index := key_of(book)):
            paths = {index: [book]}
            for path in self._raw_files(book):
                self._copy.context.check_halt()
                with suppress(OSError):
                    if article := self._codec.article_in(Path(path).read_bytes()):
                        for said in set(map(_text_key, article[1])):
                            for key in key_of(book, said), key_of(book, said, article[0]):
                                paths.setdefault(key, []).append(path)
            with self._plan.transaction():
                self._plan.keep_hints(paths.items())
        paths_of = self._plan.hint
        found = paths_of(key_of(book, text, title)) or paths_of(key_of(book, text))
        return list(filter(os.path.exists, found))  # a sync may have moved one since
