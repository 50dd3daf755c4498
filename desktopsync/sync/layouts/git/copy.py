"""The parts of a copy of books."""

from dataclasses import dataclass

from desktopsync.core.accounts import Books
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.copy import FileCopy
from desktopsync.sync.layouts.git.books import BookMap
from desktopsync.sync.layouts.git.checkouts import Checkouts
from desktopsync.sync.layouts.git.conflicts import BookConflicts
from desktopsync.sync.layouts.git.layout import BookLayout
from desktopsync.sync.layouts.git.links import PageLinks
from desktopsync.sync.layouts.git.sender import BookSender
from desktopsync.sync.layouts.workspace import Workspace


@dataclass(frozen=True)
class BookCopy(FileCopy):
    layout: BookLayout


def book_copy(workspace: Workspace) -> BookCopy:
    clearer = PathClearer(workspace)
    choice = workspace.context.choice
    links = PageLinks(workspace.store, clearer, isinstance(choice, Books) and choice.front_matter)
    conflicts = BookConflicts(workspace, clearer, links)
    books = BookMap(workspace, Checkouts(workspace, conflicts.merge_commit))
    layout = BookLayout(workspace, books, clearer, conflicts, links)
    return BookCopy(workspace, layout, BookSender(workspace, books, clearer, conflicts, links))
