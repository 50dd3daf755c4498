"""A tree of files whose articles link to each other, and whose history is kept in Git."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from desktopsync.core.accounts import Books
from desktopsync.core.codec import importer_of
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.model import Collection, Fetched
from desktopsync.core.plan import Action
from desktopsync.core.source import Source
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import AccountFolder
from desktopsync.mirror.git import BRANCH, obstacle
from desktopsync.mirror.git.notes import books_under, pushed_file
from desktopsync.mirror.maildir import collection_key
from desktopsync.state.rows import NEW, Item, ProblemRow
from desktopsync.state.store import Store
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.files.copy import FileCopy
from desktopsync.sync.layouts.files.places import roots
from desktopsync.sync.layouts.git.history import REWOUND, History
from desktopsync.sync.layouts.git.imported import SUFFIX, Imported
from desktopsync.sync.layouts.git.links import Links
from desktopsync.sync.layouts.git.similarity import alike
from desktopsync.sync.layouts.pairing import BY_CONTENT, BY_PLACE, BY_STAMP, Matcher
from desktopsync.sync.layouts.sender import Sender
from desktopsync.sync.pins import remotes_by_book

_ROOTS, _RELINK, _GIT_TROUBLE = "roots", "relink", "git trouble"
_NOT_CHOSEN = "It has a remote, but is not chosen for syncing, so it is not pushed."
_ALL_PRIVATE = (
    "No document of this book is public at Yuque, so its branches publish nothing. To publish "
    "private documents, give a branch 'include_private: true' in the settings."
)
_EDITED = ItemRejected(
    "You have edited this file, so its new version is not put in its place.",
    remedy="Undo the edit or move the file away, or turn on two-way sync.",
)


class BookCopy(FileCopy):
    follows_files = True

    def __init__(
        self, folder: AccountFolder, service: str, store: Store, context: SyncContext
    ) -> None:
        super().__init__(folder, service, store, context)
        self.links = Links(store, self.clearer)
        self._paused: dict[str, str] = {}
        """Why, by each book's directory."""

    def retitle(self, title: str) -> str:
        """Nothing from the service may pass for a part of a repository."""
        return f"_{title}" if title.casefold().lstrip().startswith((".git", "git~")) else title

    def find_roots(self, collections: dict[int, Collection]) -> dict[int, str]:
        """A book keeps the directory that it was first given, as its repository is there."""
        known: dict[int, str] = self.store.memos.get(_ROOTS, dict[int, str]) or {}
        if collections.keys() - known.keys():  # as when the state was lost
            for id, name in books_under(Path(self.root, self.top)).items():
                if (root := f"{self.top}/{name}") not in known.values():
                    known.setdefault(collection_key(self.folder.identity, id), root)
        known = roots(self.top, collections, self.retitle, known)
        self.store.memos.put(_ROOTS, known)
        return {key: known[key] for key in collections}

    def pushed_to(self, url: str, collections: dict[int, Collection]) -> list[int]:
        found = self.find_roots(collections).items()
        return [key for key, root in found if pushed_file(Path(self.root, root), url).exists()]

    def use(self, collections: dict[int, Collection]) -> None:
        super().use(collections)
        self.look_for_obstacles()
        self.selected = [key for key in self.selected if self.roots[key] not in self._paused]

    def look_for_obstacles(self) -> None:
        """A book stays paused for the rest of the slice, since what was seen of it may be wrong."""
        for root in self.roots.values():
            if why := obstacle(Path(self.root, root)):
                self._paused[root] = why

    def enters(self, directory: str) -> bool:
        root = _book_of(directory)
        imported = root.endswith(SUFFIX) and root not in self.roots.values()
        return ".git" not in directory.split("/") and root not in self._paused and not imported

    def takes(self, directory: str, name: str | None) -> bool:
        """A site that is built in the repository has Markdown files of its own."""
        foreign = any(part[0] == "." or part == "node_modules" for part in directory.split("/")[2:])
        if foreign or not super().takes(directory, name):
            return False
        home = self.folder_map.homes().get(root := _book_of(directory))
        if not (name and home and self.executor.exists(f"{root}/.git")):
            return True
        return not History(self, home.key, root).ignores(f"{directory}/{name}")

    def matchers(self) -> list[Matcher]:
        return [BY_STAMP, partial(alike, self), BY_PLACE, BY_CONTENT]

    def _scan(self, *, thorough: bool, rebuilding: bool) -> bool:
        at_rest = super()._scan(thorough=thorough, rebuilding=rebuilding)
        if self.sending:
            touched = {i.collection for items in self.store.outgoing.touched(1000) for i in items}
            self._each_history(History.notice_rewind, touched & {*self.selected})
            if not touched - {NEW}:
                self.store.memos.put(REWOUND, None)
        return at_rest

    def may_delete(self, item: Item, is_folder: bool) -> bool:
        return not (item.owner or is_folder)  # Git, for one, deletes empty directories

    def complaints(self) -> list[ProblemRow]:
        names = {self.roots[key]: c.name for key, c in self.collections.items() if self.selects(c)}
        paused = [
            ProblemRow(names[root], "", why) for root, why in self._paused.items() if root in names
        ]
        failed: list[ProblemRow] = self.store.memos.get(_GIT_TROUBLE, list[ProblemRow]) or []
        return [*super().complaints(), *paused, *failed]

    def sender(self) -> Sender:
        from desktopsync.sync.layouts.git.sender import BookSender

        return BookSender(self)

    def digest_listing(self) -> bool:
        with self.store.transaction():
            self.store.remote.drop_orphans()
            if self.store.files.any_unplaced():
                self.store.memos.put(_RELINK, True)
        return super().digest_listing()

    def merge(
        self, source: Source | None, item: Item, base: bytes, local: bytes, remote: bytes
    ) -> bytes | None:
        with suppress(ItemRejected):
            sides = map(partial(self.links.to_service, item), (base, local, remote))
            if not item.owner and (merged := super().merge(source, item, *sides)):
                return self.links.to_disk(item, merged)
        return None

    def imported_files(self) -> Iterable[str]:
        return Imported(self).files()

    def spare_downloads(self, source: Source, keys: list[int]) -> None:
        if importer := importer_of(self.service, source):
            Imported(self).pair(importer, keys)

    def receive(self, source: Source | None, arrivals: list[tuple[Item, Fetched]]) -> int:
        self._check_open([item for item, _ in arrivals])
        attached = [(item, fetched) for item, fetched in arrivals if item.owner]
        with self.store.transaction():
            articles = [pair for pair in arrivals if not pair[0].owner and self._admits(*pair)]
            # One that was missing may have come both by itself and with its article.
            attached = _once_each([*attached, *self._attach(articles)])
            articles = [(item, self._linked(item, fetched)) for item, fetched in articles]
        self.put_in_place(source, [*attached, *articles])
        self._each_history(History.catch_up, {item.collection for item, _ in arrivals})
        return sum(item.name is None for item, _ in articles)

    def _admits(self, item: Item, article: Fetched) -> bool:
        """Without two-way sync, one that would replace an edit is thrown away."""
        if self.sending or not self._is_edited(item):
            return True
        self.postpone(item, _EDITED)
        for part in article, *article.attachments:
            if isinstance(part, Fetched):
                os.unlink(part.body.path)
        return False

    def _attach(self, articles: list[tuple[Item, Fetched]]) -> list[tuple[Item, Fetched]]:
        """Gives their attachments places. Returns those that came with their content."""
        for item, article in articles:
            entries = [p.entry if isinstance(p, Fetched) else p for p in article.attachments]
            self.store.remote.attach(item.collection, item.id, entries)
        self.digest_listing()
        return [
            (owned, part)
            for item, article in articles
            for part in article.attachments
            if isinstance(part, Fetched)
            and (owned := self.store.item(item.collection, part.entry.id))
        ]

    def settle(self, items: list[Item]) -> tuple[int, int]:
        items = [item for item in items if self.enters(item.directory or item.place or "")]
        self._check_open(items)
        if not self.sending:  # an edited file stays, as the person's own
            edited = {
                i for i in items if self.step(i).action is Action.RETIRE and self._is_edited(i)
            }
            self.store.outgoing.drop(edited)
            items = [item for item in items if item not in edited]
        self.store.memos.put(_RELINK, True)
        return super().settle(items)

    def tidy(self) -> None:
        self.look_for_obstacles()
        super().tidy()
        troubles = self._each_history(History.catch_up)
        if self.store.memos.get(_RELINK, bool):
            self._relink()
            troubles = self._each_history(History.catch_up)
        troubles += self._each_history(History.note_book)
        if isinstance(books := self.context.choice, Books) and (books.branches or books.remotes):
            troubles += self._share(books, {trouble.collection for trouble in troubles})
        self.store.memos.put(_GIT_TROUBLE, troubles)

    def _share(self, books: Books, troubled: set[str]) -> list[ProblemRow]:
        """Publish each book's branches, and push it."""
        remotes, troubles = remotes_by_book(books, self.folder, self.service), []
        for key, book in self.collections.items():
            urls = [url for id, url in remotes if id == book.id]
            # What is private is known only from a listing.
            unlisted = books.branches and self.store.remote.any_refused([key])
            if urls and not self.selects(book):
                troubles.append(ProblemRow(book.name, "", _NOT_CHOSEN))
            elif key in self.selected and book.name not in troubled and not unlisted:
                troubles += self._share_one(key, books, urls)
        return troubles

    def _share_one(self, key: int, books: Books, urls: list[str]) -> list[ProblemRow]:
        """A branch that could not be brought up to date is not pushed."""
        troubles: list[ProblemRow] = []
        ready: dict[str, bool] = {}

        def publish(name: str, history: History) -> None:
            ready[name] = history.publish(name, books.branches[name], self.links)

        for name in books.branches:
            troubles += self._each_history(partial(publish, name), {key})
        # With rules, ours stays here: it has what they leave out.
        branches = list(ready) if books.branches else [BRANCH]
        public_only = {name for name in ready if not books.branches[name].include_private}
        for url in urls:
            push = partial(History.push, url=url, branches=branches, public_only=public_only)
            troubles += self._each_history(push, {key})
        if urls and public_only and not any(ready.values()):
            articles = self.store.articles.described(key).values()
            if articles and not any(article.public for article in articles):
                troubles.append(ProblemRow(self.collections[key].name, "", _ALL_PRIVATE))
        return troubles

    def _each_history(
        self, act: Callable[[History], None], keys: set[int] | None = None
    ) -> list[ProblemRow]:
        """Trouble with Git holds up no file."""
        troubles = []
        for key in self.selected if keys is None else keys:
            try:
                if self.enters(self.roots[key]):
                    act(History(self, key, self.roots[key]))
            except (ItemRejected, Transient) as error:
                troubles.append(ProblemRow(self.collections[key].name, "", str(error)))
        return troubles

    def _check_open(self, items: list[Item]) -> None:
        self.look_for_obstacles()
        if not all(self.enters(item.place or "") for item in items):
            raise Transient("Git is being used in a book that was syncing.")

    def _is_edited(self, item: Item) -> bool:
        return bool(item.name) and digest_of(f"{self.root}/{item.path}") not in (None, item.digest)

    def _unedited(self, item: Item) -> bytes | None:
        path = Path(self.root, item.path)
        return path.read_bytes() if digest_of(str(path)) == item.digest else None

    def _linked(self, item: Item, fetched: Fetched) -> Fetched:
        content = Path(fetched.body.path).read_bytes()
        if (linked := self.links.to_disk(item, content)) == content:
            return fetched
        os.unlink(fetched.body.path)
        return replace(fetched, body=self.staging.stage([linked]))

    def _relink(self) -> None:
        """After moves. An edited file gets its links when it is next fetched."""
        keys = [key for key in self.selected if self.enters(self.roots[key])]
        stale = [
            i for key in keys for i in self.store.articles.linking(key) if self.links.are_stale(i)
        ]
        changed = []
        for item in stale:
            self.context.check_halt()
            if (content := self._unedited(item)) is not None:
                linked = self.links.to_disk(item, self.links.to_service(item, content))
                if linked != content:
                    body = self.staging.stage([linked])
                    changed.append((item, Fetched(item.entry(), body, self.file_time(item.path))))
        self.put_in_place(None, changed)
        with self.store.transaction():
            for item in map(self.afresh, stale):
                if item.edited is None and (content := self._unedited(item)) is not None:
                    portable = self.links.to_service(item, content)
                    self.links.to_disk(item, portable, alone=True)
            self.store.memos.put(_RELINK, bool(self._paused))


def _book_of(directory: str) -> str:
    return "/".join(directory.split("/")[:2])


def _once_each(arrivals: list[tuple[Item, Fetched]]) -> list[tuple[Item, Fetched]]:
    last = {(item.collection, item.id): (item, fetched) for item, fetched in arrivals}
    for item, fetched in arrivals:
        if last[item.collection, item.id][1] is not fetched:
            os.unlink(fetched.body.path)
    return list(last.values())
