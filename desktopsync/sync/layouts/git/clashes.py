"""Words that were edited here and on the service, and wait for a person.

Meanwhile their page has the service's words in that place, and goes on syncing both ways. An answer
is a change to the page as it was then, so it can be merged with all that has happened since.
"""

import hashlib
import os
import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.codec import codec_of
from desktopsync.core.errors import ItemRejected
from desktopsync.core.merge import Merged
from desktopsync.core.messages import msg
from desktopsync.core.status import Conflict, Keep
from desktopsync.mirror.folder import PRIVATE, REMOVED
from desktopsync.state.rows import NEW, NO_VERSION, Item, Move
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.git.links import PageLinks
from desktopsync.sync.layouts.workspace import Workspace

_CLASHES = "clashes"
_QUOTED = 60
_SIDES: tuple[Keep, ...] = ("local", "remote")


class _Waiting(Struct, frozen=True):
    key: str
    collection: int
    item: str
    path: str
    merged: Merged
    """With the service's addresses in its links."""
    id: str = ""
    """Of the question. It changes if an answer would replace other words."""
    shown: str = ""
    """The digest of the page that the two files to compare were made of."""
    answered: str = ""
    """The digest of the page with the answer in it, which may not be in its place yet."""
    pushed: bool = False
    """The words that wait came from the book's Git remote."""


class Clashes:
    def __init__(
        self,
        workspace: Workspace,
        clearer: PathClearer,
        links: PageLinks,
        content: Callable[[str], bytes | None],
    ) -> None:
        self._workspace, self._clearer, self._links = workspace, clearer, links
        self._store = workspace.store
        self._content = content
        self._directory = f"{PRIVATE}/{workspace.service}.clashes"

    def add(self, item: Item, merged: Merged, *, pushed: bool = False) -> None:
        """Before the page becomes `merged.remote`. Adding the same again does nothing."""
        key = _id(self._workspace.name, item.collection, item.id, item.version, merged.clashes)
        others = [each for each in self._all() if each.key != key]
        new = _Waiting(key, item.collection, item.id, item.path, merged, pushed=pushed)
        self._save([*others, new])

    def questions(self) -> Iterator[Conflict]:
        root = self._workspace.root
        for each in self._all() if self._workspace.sending else ():
            if each.id and not each.answered:
                yield Conflict(
                    id=each.id,
                    kind="edited",
                    path=each.path,
                    message=_question(each),
                    choices=(*_SIDES, "both") if each.merged.both else _SIDES,
                    local_file=f"{root}/{self._file(each, 'local')}",
                    remote_file=f"{root}/{self._file(each, 'remote')}",
                )

    def review(self) -> None:
        """Follows the pages, ends what is settled, and has answered pages fetched again."""
        if self._workspace.sending and (waiting := self._all()):
            self._save(list(filter(None, map(self._review, waiting))))

    def answered(self, item: Item, page: bytes) -> bytes | None:
        """The page with the answers in it. None if it has none."""
        waiting, result = self._all(), None
        done = []
        with suppress(ItemRejected):
            text = self._links.to_service(item, page)
            for each in waiting:
                keep = self._answer(each)
                own = (each.collection, each.item) == (item.collection, item.id)
                if own and keep in ("local", "both"):
                    wanted, id = self._wanted(each, text, keep)
                    if id == each.id:
                        text = wanted
                        done.append(each)
            result = self._links.to_disk(item, text) if done else None
        if result:
            digest = hashlib.sha256(result).hexdigest()
            self._save([replace(e, answered=digest) if e in done else e for e in waiting])
        return result

    def _review(self, each: _Waiting) -> _Waiting | None:
        item = self._store.item(each.collection, each.item)
        if not item or self._answer(each) == "remote":
            self._close(each, keep=True)
            return None
        if not (item.name and (page := self._content(item.path))):
            return each
        digest = hashlib.sha256(page).hexdigest()
        if digest == each.answered or (each.answered and digest != each.shown):
            self._close(each, keep=digest != each.answered)
            return None
        each = replace(each, path=item.path, answered="")
        if digest != each.shown or not self._workspace.executor.exists(self._file(each, "local")):
            try:
                text = self._links.to_service(item, page)
            except ItemRejected:
                return each
            wanted, id = self._wanted(each, text, "local")
            if wanted == text and each.id:  # someone has written these words into the page
                self._close(each, keep=False)
                return None
            self._write(self._file(each, "local"), self._links.to_disk(item, wanted))
            self._write(self._file(each, "remote"), page)
            each = replace(each, id=id, shown=digest)
        if self._answer(each) and item.base_version != NO_VERSION:
            self._store.outgoing.set([item], base_version=NO_VERSION)
            self._store.outgoing.reset_attempts([item])
        return each

    def _wanted(self, each: _Waiting, page: bytes, keep: Keep) -> tuple[bytes, str]:
        """The page as an answer would leave it, and the id of the question about that page."""
        merge = codec_of(self._workspace.service).merge_around
        was, local = each.merged.remote.encode(), each.merged.local.encode()
        merged = merge(was, local, page)
        id = _id(each.key, [clash.remote for clash in merged.clashes] if merged else page)
        if keep == "both" and each.merged.both:
            merged = merge(was, local := each.merged.both.encode(), page)
        return merged.local.encode() if merged else local, id

    def _answer(self, each: _Waiting) -> Keep | None:
        return self._workspace.context.answers.get(each.id)

    def _close(self, each: _Waiting, *, keep: bool) -> None:
        """With `keep`, this computer's words go to Removed/."""
        if keep:
            origin, local = self._file(each, "local"), each.merged.local.encode()
            self._write(origin, local)
            directory, name = posixpath.split(f"{REMOVED}/{each.path}")
            move = Move(NEW, "", origin, directory, name, hashlib.sha256(local).digest())
            self._clearer.retire([], [replace(move, size=len(local), precious=True)])
        for side in _SIDES:
            with suppress(FileNotFoundError):
                os.unlink(f"{self._workspace.root}/{self._file(each, side)}")

    def _write(self, path: str, content: bytes) -> None:
        workspace = self._workspace
        workspace.executor.make_directories([self._directory])
        workspace.disk.flush([staged := workspace.staging.stage([content]).path])
        os.replace(staged, f"{workspace.root}/{path}")

    def _file(self, each: _Waiting, side: str) -> str:
        return f"{self._directory}/{each.key}.{side}.md"

    def _all(self) -> list[_Waiting]:
        return self._store.facts.get(_CLASHES, list[_Waiting]) or []

    def _save(self, waiting: list[_Waiting]) -> None:
        self._store.facts.put(_CLASHES, waiting or None)


def _id(*parts: object) -> str:
    return f"c{hashlib.sha256(repr(parts).encode()).hexdigest()[:6]}"


def _question(each: _Waiting) -> str:
    first = each.merged.clashes[0]
    words = "".join(filter(str.isprintable, " ".join((first.local or first.remote).split())))
    words = words if len(words) <= _QUOTED else f"{words[:_QUOTED]}…"
    if each.pushed:
        return msg(
            "In {path}, “{words}” came from the Git remote and clashes with another edit. The rest "
            "is merged. The remote's words count as this computer's version. Whose should stay?",
            path=each.path,
            words=words,
        )
    return msg(
        "In {path}, “{words}” clashes with an edit on the service. All that does not clash is "
        "merged, and until you answer the page has the service's words there. Whose should stay?",
        path=each.path,
        words=words,
    )
