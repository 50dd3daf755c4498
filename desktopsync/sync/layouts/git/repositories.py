"""Keeps every book's repository up to date, publishes its branches and pushes it."""

from collections.abc import Callable
from functools import partial

from desktopsync.core.accounts import Books
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg, term
from desktopsync.state.rows import ProblemRow
from desktopsync.sync.layouts.git.books import BookMap
from desktopsync.sync.layouts.git.clashes import Clashes
from desktopsync.sync.layouts.git.history import BookHistory
from desktopsync.sync.layouts.git.links import PageLinks
from desktopsync.sync.layouts.git.remotes import BookRemote
from desktopsync.sync.layouts.workspace import Workspace
from desktopsync.sync.pins import remotes_by_book

_NOT_CHOSEN = msg("It has a remote, but is not chosen for syncing, so it is not pushed.")


class Repositories:
    def __init__(self, workspace: Workspace, books: BookMap, links: PageLinks) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._books = books
        self._links = links

    def each(
        self, act: Callable[[BookHistory], None], keys: set[int] | None = None
    ) -> list[ProblemRow]:
        """A problem with Git holds up no file."""
        problems = []
        for key in self._workspace.selected if keys is None else keys:
            try:
                if self._books.enters(self._books.roots[key]):
                    act(BookHistory(self._workspace, key, self._books.roots[key]))
            except (ItemRejected, Transient) as error:
                problems.append(ProblemRow(self._workspace.collections[key].name, "", str(error)))
        return problems

    def share(self, books: Books, failed: set[str], clashes: Clashes) -> list[ProblemRow]:
        """Publish each book's branches, and exchange commits with its remotes."""
        remotes = remotes_by_book(books, self._workspace.folder, self._workspace.service)
        problems = []
        for key, book in self._workspace.collections.items():
            urls = [url for id, url in remotes if id == book.id]
            # What is private is known only from a listing.
            unlisted = books.branches and self._store.remote.any_refused([key])
            if urls and not self._books.selects(book):
                problems.append(ProblemRow(book.name, "", _NOT_CHOSEN))
            elif key in self._workspace.selected and book.name not in failed and not unlisted:
                problems += self._share_one(key, books, urls, clashes)
        return problems

    def _share_one(
        self, key: int, books: Books, urls: list[str], clashes: Clashes
    ) -> list[ProblemRow]:
        """A branch that could not be brought up to date is not pushed."""
        problems: list[ProblemRow] = []
        ready: dict[str, bool] = {}

        def publish(name: str, history: BookHistory) -> None:
            ready[name] = history.publish(name, books.branches[name], self._links)

        for name in books.branches:
            problems += self.each(partial(publish, name), {key})
        public_only = {name for name in ready if not books.branches[name].include_private}

        def share(url: str, _: BookHistory) -> None:
            root = self._books.roots[key]
            remote = BookRemote(self._workspace, self._links, clashes, key, root, url)
            if url == urls[0]:
                remote.name_origin(with_main=not books.branches)
            if books.branches:  # ours stays here: it has what they leave out
                remote.push(list(ready), public_only)
            else:
                remote.exchange()

        for url in urls:
            problems += self.each(partial(share, url), {key})
        if urls and public_only and not any(ready.values()):
            articles = self._store.articles.described(key).values()
            if articles and not any(article.public for article in articles):
                problems.append(
                    ProblemRow(
                        self._workspace.collections[key].name,
                        "",
                        self._all_private(),
                    )
                )
        return problems

    def _all_private(self) -> str:
        return msg(
            "No document of this book is public at {service}, so its branches publish nothing. To "
            "publish private documents, give a branch 'include_private: true' in the settings.",
            service=term(self._workspace.spec.title),
        )
