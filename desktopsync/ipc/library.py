"""The client's calls that search, browse and read the copies. docs/search.md has the syntax."""

import os

from desktopsync.core.hits import (
    Hit,
    HitPreview,
    LibraryFolder,
    Results,
    Sort,
    TopSender,
    Totals,
)
from desktopsync.ipc.calling import Caller, StrPath


class LibraryCalls(Caller):
    def search(
        self, query: str, limit: int = 50, offset: int = 0, sort: Sort = "newest"
    ) -> Results:
        """Hits among what is indexed so far. A page that is short is the last."""
        return self._ask(Results, "search", query=query, limit=limit, offset=offset, sort=sort)

    def totals(self, query: str) -> Totals:
        return self._ask(Totals, "totals", query=query)

    def top_senders(self, query: str = "in:anywhere", limit: int = 20) -> list[TopSender]:
        """Of the messages that the query finds, those with the most first."""
        return self._ask(list[TopSender], "top_senders", query=query, limit=limit)

    def library(self) -> list[LibraryFolder]:
        """Each account, with its folders, labels, calendars, contacts, files and books."""
        return self._ask(list[LibraryFolder], "library")

    def thread(self, path: StrPath) -> list[Hit]:
        """A message's conversation across folders, oldest first, with each message once."""
        return self._ask(list[Hit], "thread", path=os.fspath(path))

    def hit_preview(self, path: StrPath) -> HitPreview:
        """The text of a hit. A path that is not in the index is BadInput."""
        return self._ask(HitPreview, "hit_preview", path=os.fspath(path))

    def index(self) -> None:
        """Returns when the index holds all that was on disk at the time of the call."""
        self._tell("index")

    def index_along(self) -> None:
        """Has an inline engine index what arrives from now on, as a running one always does."""
        self._tell("index_along")
