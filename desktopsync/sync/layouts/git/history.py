"""Records in Git what the copy has agreed with the service. It derives that, and so catches up."""

import hashlib
import posixpath
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from desktopsync.core.accounts import Branch
from desktopsync.core.merge import LARGEST_TEXT
from desktopsync.core.model import Article
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.git import BlobId, Repository, Revision
from desktopsync.mirror.git.notes import RAW, book_file
from desktopsync.state.articles import Recorded
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.git.links import PageLinks
from desktopsync.sync.layouts.git.published import Published
from desktopsync.sync.layouts.workspace import Workspace

REWOUND = "rewound books"
_LEAST_PUSH_S = 20
"""A push cannot be resumed, so it keeps its slot this long even if other work waits."""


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
        for item in articles.unrecorded(key, f"{self._root}/{RAW}"):
            old = next(articles.recorded(key, item.id), None)
            if new := self._stored(item, old):
                changes[new.article].append((old, new))
        for old in articles.recorded_but_gone(key):
            changes[old.article].append((old, None))
        if not changes:
            return
        pairs = [pair for group in changes.values() for pair in group]
        # One article may take the name of another.
        taken = {new.path for _, new in pairs if new}
        revisions = [self._revision(id, group, taken) for id, group in changes.items()]
        self.notice_rewind()
        self._repository.commit(sorted(revisions, key=lambda revision: revision.at))
        gone = [old for old, new in pairs if old and not new]
        articles.record(key, [new for _, new in pairs if new], gone)
        self._workspace.store.facts.put(f"tip {key}", self._repository.tip())

    def notice_rewind(self) -> None:
        """After a reset, files that look edited are only old."""
        facts = self._workspace.store.facts
        tip: str | None = facts.get(f"tip {self._key}", str)
        if tip and not self._repository.holds(tip):
            with self._workspace.store.transaction():
                facts.put(REWOUND, sorted({self._key, *(facts.get(REWOUND, list[int]) or [])}))
                facts.put(f"tip {self._key}", None)

    def ignores(self, path: str) -> bool:
        return self._repository.ignores(self._inside(path))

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

    def push(self, url: str, branches: list[str], public_only: set[str]) -> None:
        context = self._workspace.context
        sure_until = context.clock.now() + _LEAST_PUSH_S

        def is_due() -> bool:
            context.check_halt()
            return context.clock.now() > sure_until and context.should_yield()

        if any(self._articles.recorded(self._key)):
            self._repository.push(url, branches, is_due, public_only)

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
        path = Path(self._workspace.root, item.path)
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
        return f"Update {'the links of ' * (old.version == new.version)}{title(new.path)}"

    def _inside(self, path: str) -> str:
        return path.removeprefix(f"{self._root}/")
