"""Records in Git what the copy has agreed with the service. It derives that, and so catches up."""

import hashlib
import os
import posixpath
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from desktopsync.core.accounts import Branch
from desktopsync.core.merge import LARGEST_TEXT
from desktopsync.core.model import Article
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.git import BlobId, Repository, Revision
from desktopsync.mirror.git.checkout import Merge
from desktopsync.mirror.git.notes import RAW, book_file, seen_file
from desktopsync.mirror.git.revision import EMAIL, NAME
from desktopsync.state.articles import Recorded
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.git.contents import BookContents
from desktopsync.sync.layouts.git.links import PageLinks
from desktopsync.sync.layouts.git.published import Published
from desktopsync.sync.layouts.workspace import Workspace

REWOUND = "rewound books"


class BookHistory:
    def __init__(self, workspace: Workspace, key: int, root: str) -> None:
        self._workspace = workspace
        self._key = key
        self._root = root
        self._articles = workspace.store.articles

    @cached_property
    def _repository(self) -> Repository:
        self._workspace.executor.make_directories([self._root])
        return Repository(Path(self._workspace.root, self._root))

    def catch_up(self) -> None:
        articles = self._articles
        key = self._key
        if not self._workspace.executor.exists(f"{self._root}/.git"):
            articles.forget_recorded(key)
        changes: dict[str, list[tuple[Recorded | None, Recorded | None]]] = defaultdict(list)
        unsent: dict[str, str] = {}
        for item in articles.unrecorded(key, f"{self._root}/{RAW}"):
            old = next(articles.recorded(key, item.id), None)
            if new := self._stored(item, old):
                changes[new.article].append((old, new))
                if self._is_apart and (item.edited is not None or item.moved):
                    unsent[item.id] = item.path
        for old in articles.recorded_but_gone(key):
            leaving = self._workspace.store.item(key, old.id) if self._is_apart else None
            if not (leaving and leaving.name):  # its file goes to Removed/ first
                changes[old.article].append((old, None))
        if not changes or self._has_news():
            return
        pairs = [pair for group in changes.values() for pair in group]
        # One article may take the name of another.
        taken = {new.path for _, new in pairs if new}
        revisions = [self._revision(id, group, taken) for id, group in changes.items()]
        if self._is_apart:
            revisions = list(map(self._as_it_is, revisions, map(unsent.get, changes)))
        revisions.sort(key=lambda revision: revision.at)
        gone = [old for old, new in pairs if old and not new]
        if gone and not self._is_apart:  # their files may be yet to go to Removed/
            self._repository.expect_commits([self._inside(old.path) for old in gone])
        contents = BookContents(self._workspace, key, self._root)
        if not contents.commit_with(self.commit, revisions, [n for _, n in pairs if n], gone):
            if self._is_apart:
                self.commit(revisions)
            else:
                self.notice_rewind()
                self._repository.commit(revisions)
        if not self._is_apart:
            self._note_tip()
        articles.record(key, [new for _, new in pairs if new and new.id not in unsent], gone)

    def update_contents(self) -> None:
        if not self._has_news():
            BookContents(self._workspace, self._key, self._root).update(self.commit)

    def drop_strays(self) -> None:
        """Committed pages that the sync has since given another name, or moved to Removed/."""
        if self._is_apart and not self._has_news():
            kept = {self._inside(row.path) for row in self._articles.recorded(self._key)}
            if strays := sorted({*self._repository.lacking()} - kept):
                spec, now = self._workspace.spec, self._workspace.context.clock.now()
                message = f"Remove what {spec.title} does not have under these names"
                email = f"{spec.name}@desktopsync.invalid"
                self.commit([Revision(spec.title, email, now, message, {}, strays)])

    def doubt_all(self) -> None:
        paths = [row.path for row in self._articles.recorded(self._key)]
        self._articles.doubt_recorded(self._key, paths)

    @property
    def known_tip(self) -> str | None:
        """Where our branch was when the sync last had all of it."""
        tip: str | None = self._workspace.store.facts.get(f"tip {self._key}", str)
        return tip

    def commit(self, revisions: list[Revision]) -> None:
        """The files follow, except those in which the person has uncommitted work."""
        was_known = self.known_tip in (None, self._repository.tip())
        self._move(lambda: self._repository.commit(revisions))
        if was_known and not self._is_apart:
            self._note_tip()

    def advance(self, old: str, new: str) -> bool:
        """Move our branch to another's commit, as in `commit`. False if it is not at `old`."""
        if self._has_news():
            return False
        return bool(self._move(lambda: self._repository.move(old, new)))

    def make_checkout(self, commit: str | None) -> None:
        self._repository.make_checkout(commit, self._rested())
        self._workspace.paths.apart.add(self._root)

    def take_commits(self, merge: Merge | None) -> None:
        """Into the sync's checkout, where the next scan finds them as edits."""
        merged: list[str] = []

        def noting(path: str, *sides: bytes) -> bytes:
            assert merge
            merged.append(path)
            return merge(path, *sides)

        self.notice_rewind()
        if paths := self._repository.take_commits(self._rested(), noting if merge else None):
            self._articles.doubt_recorded(self._key, [f"{self._root}/{path}" for path in paths])
            self._workspace.request_rescan()
        self._repository.follow()
        self._workspace.store.facts.put(f"tip {self._key}", self._seen())
        if merged:
            self._commit_own_files(merged)

    def _commit_own_files(self, merged: list[str]) -> None:
        """A merged page is recorded once it has been sent, but these are never sent."""
        pages = {self._inside(row.path) for row in self._articles.recorded(self._key)}
        files = {p: Path(self._workspace.at(f"{self._root}/{p}")) for p in {*merged} - pages}
        if writes := {path: file.read_bytes() for path, file in files.items() if file.is_file()}:
            message = "Merge the changes that a commit left out"
            self.commit([Revision(NAME, EMAIL, time.time(), message, writes, [])])

    @property
    def _is_apart(self) -> bool:
        return self._root in self._workspace.paths.apart

    def _seen(self) -> str:
        return seen_file(Path(self._workspace.root, self._root)).read_text()

    def _has_news(self) -> bool:
        """Whether there are commits that ours would undo, since the sync has not seen them."""
        if has := self._is_apart and self._seen() != self._repository.tip():
            self._workspace.request_rescan()
        return has

    def _rested(self) -> float:
        """A time for files that need no wait, since nobody is still writing them."""
        return time.time() - self._workspace.context.settings.sync.settle_s

    def _note_tip(self) -> None:
        self._workspace.store.facts.put(f"tip {self._key}", self._repository.tip())

    def _move(self, act: Callable[[], int]) -> int:
        self.notice_rewind()
        has_news = self._has_news()
        self._repository.expect_commits()
        try:
            return act()
        finally:
            if self._is_apart and not has_news:
                self.take_commits(None)
            else:
                self._repository.follow()

    def _as_it_is(self, revision: Revision, also: str | None) -> Revision:
        """The sync's checkout holds commits that the service may not have yet, and they stay."""
        paths = {*revision.writes, *revision.removes, *([self._inside(also)] if also else [])}
        files = {path: Path(self._workspace.at(f"{self._root}/{path}")) for path in paths}
        writes = {
            path: file if os.path.getsize(file) > LARGEST_TEXT else file.read_bytes()
            for path, file in files.items()
            if file.is_file()
        }
        return replace(revision, writes=writes, removes=sorted(paths - writes.keys()))

    def notice_rewind(self) -> None:
        """After a reset, files that look edited are only old."""
        facts = self._workspace.store.facts
        if (tip := self.known_tip) and not self._repository.holds(tip):
            with self._workspace.store.transaction():
                facts.put(REWOUND, sorted({self._key, *(facts.get(REWOUND, list[int]) or [])}))
                facts.put(f"tip {self._key}", None)
                if self._is_apart:
                    self.doubt_all()

    def ignores(self, path: str) -> bool:
        return self._repository.ignores(self._inside(path))

    def is_committed(self, path: str) -> bool:
        return self._repository.is_committed(self._inside(path), Path(self._workspace.at(path)))

    def note_book(self) -> None:
        """So that a state that is rebuilt gives this repository to no other book."""
        path = Path(self._workspace.root, self._root)
        id = self._workspace.collections[self._key].id
        if id and not book_file(path).exists() and (path / ".git").is_dir():
            self._repository.note_book(id)

    def publish(self, name: str, rule: Branch, links: PageLinks) -> bool:
        """Only what came from the service, so nothing else in the repository can slip out.

        Returns whether the branch has any document.
        """
        store = self._workspace.store
        fact = f"branch {self._key} {name}"
        published = Published(self._workspace, links, self._key, self._root, rule)
        is_missing = published.rows and not self._repository.tip(name)
        with store.transaction():
            if store.facts.put(fact, published.mark) or is_missing:
                files = published.files(self._repository)
                self._repository.publish(name, files, public_only=not rule.include_private)
        return bool(published.rows)

    def _stored(self, item: Item, old: Recorded | None) -> Recorded | None:
        """With its base content in Git. None while only an edit of that is at hand."""
        if old and old.digest == item.digest:
            blob = old.blob
        elif content := self._content(item):
            blob = self._repository.blob_id(content)
        else:
            return None
        version = item.base_version or ""
        return Recorded(
            item.id, item.owner or item.id, item.place or "", item.digest, version, blob
        )

    def _content(self, item: Item) -> bytes | Path | None:
        path = Path(self._workspace.at(item.path))
        try:
            if path.stat().st_size > LARGEST_TEXT:
                return path if digest_of(str(path)) == item.digest else None
            if hashlib.sha256(content := path.read_bytes()).digest() == item.digest:
                return content
        except (FileNotFoundError, PermissionError):
            pass
        return self._workspace.store.bases.get(item)

    def _revision(
        self, id: str, group: list[tuple[Recorded | None, Recorded | None]], taken: set[str]
    ) -> Revision:
        store = self._workspace.store
        old = next((row for row, _ in group if row and row.id == id), None)
        new = next((row for _, row in group if row and row.id == id), None)
        # The author, where the service does not say who it was.
        spec = self._workspace.spec
        about = Article(
            spec.title, f"{spec.name}@desktopsync.invalid", self._workspace.context.clock.now()
        )
        if new and (not old or old.version != new.version):
            about = store.files.file(self._key, id).article or about
        return Revision(
            about.editor,
            about.email,
            about.edited_at,
            self._message(id, old, new),
            {self._inside(new.path): BlobId(new.blob) for _, new in group if new},
            [self._inside(old.path) for old, _ in group if old and old.path not in taken],
        )

    def _message(self, id: str, old: Recorded | None, new: Recorded | None) -> str:
        def title(path: str) -> str:
            return posixpath.splitext(self._inside(path))[0]

        if not new:
            if old:
                return f"Remove {title(old.path)}"
            article = self._workspace.store.item(self._key, id)
            return (
                f"Update the files of {title(article.place) if article and article.place else id}"
            )
        if not old:
            return f"Add {title(new.path)}"
        if old.path != new.path:
            return f"Move {title(old.path)} to {title(new.path)}"
        if not old.digest and old.version == new.version:  # a commit had left some of it out
            return f"Update {title(new.path)}"
        return f"Update {'the links of ' * (old.version == new.version)}{title(new.path)}"

    def _inside(self, path: str) -> str:
        return path.removeprefix(f"{self._root}/")
