"""Sends committed edits of each book's table of contents."""

from desktopsync.core.chapters import Rearranges
from desktopsync.core.errors import ItemRejected
from desktopsync.core.source import Source
from desktopsync.state.rows import ProblemRow
from desktopsync.sync.layouts.git.books import BookMap
from desktopsync.sync.layouts.git.contents import RESHAPED, BookContents
from desktopsync.sync.layouts.git.history import REWOUND, BookHistory
from desktopsync.sync.layouts.git.repositories import Repositories
from desktopsync.sync.layouts.workspace import Workspace

_PROBLEMS = "contents trouble"


class Rearranging:
    def __init__(self, workspace: Workspace, books: BookMap, repositories: Repositories) -> None:
        self._workspace, self._books, self._repositories = workspace, books, repositories
        self._facts = workspace.store.facts

    def notice_edits(self) -> None:
        """Like an edited page, an edited table of contents makes the working tree the person's."""
        if self._workspace.sending and not self._workspace.read_only:
            open = self._open(self._workspace.selected)
            self._books.set_apart({self._books.roots[k] for k, c in open if c.is_edited_in_place()})

    def send(self, source: Source, keys: list[int]) -> bool:
        """Returns whether the service has to be listed again."""
        if not (self._workspace.sending and isinstance(source, Rearranges)):
            return False
        problems = self._problems()
        for key, contents in self._open(keys):
            book = self._workspace.collections[key]
            problems.pop(key, None)
            try:
                if self._send(source, key, contents):
                    source.poke(book.id)
                    return True
            except ItemRejected as error:
                problems[key] = ProblemRow(book.name, contents.name, str(error))
            finally:
                self._facts.put(_PROBLEMS, problems or None)
        return False

    def problems(self) -> list[ProblemRow]:
        chosen = self._workspace.selected if self._workspace.sending else []
        return [row for key, row in self._problems().items() if key in chosen]

    def _send(self, source: Rearranges, key: int, contents: BookContents) -> bool:
        workspace, root = self._workspace, self._books.roots[key]
        if root in workspace.paths.apart and contents.has_edit():
            self._repositories.each(BookHistory.catch_up, {key})
            if edit := contents.edit(key in (self._facts.get(REWOUND, list[int]) or [])):
                wanted, digest = edit
                if wanted.placings or wanted.titles:
                    self._facts.put(f"{RESHAPED} {key}", True)
                    for _ in source.rearrange(workspace.collections[key], wanted):
                        workspace.context.check_halt()
                contents.settle(digest)
        if self._facts.put(f"{RESHAPED} {key}", None):
            return True
        if contents.is_settled:  # the next edit needs its base, also if this pass does not tidy up
            self._repositories.each(BookHistory.catch_up, {key})
            self._repositories.each(BookHistory.update_contents, {key})
        return False

    def _open(self, keys: list[int]) -> list[tuple[int, BookContents]]:
        roots = {key: self._books.roots[key] for key in keys if key in self._workspace.selected}
        return [
            (key, BookContents(self._workspace, key, root))
            for key, root in roots.items()
            if self._books.enters(root)
        ]

    def _problems(self) -> dict[int, ProblemRow]:
        return self._facts.get(_PROBLEMS, dict[int, ProblemRow]) or {}
