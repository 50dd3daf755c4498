"""Gives a connector an article with the service's addresses in its links."""

from typing import TYPE_CHECKING

from desktopsync.core.change import Body
from desktopsync.core.errors import ItemRejected
from desktopsync.core.plan import Send, Step
from desktopsync.engine.files.sender import FileSender
from desktopsync.engine.up.sender import Job, NotYet
from desktopsync.state.rows import Item

if TYPE_CHECKING:
    from desktopsync.engine.books.copy import BookCopy

_LARGEST_ARTICLE = 20_000_000


class BookSender(FileSender):
    _copy: "BookCopy"

    def prepare(self, items: list[Item]) -> None:
        self._copy.look_for_obstacles()  # files that Git has just changed are nobody's edits

    def job(self, item: Item, send: Send, step: Step) -> Job | None:
        if not self._copy.enters(item.directory):
            raise NotYet
        return super().job(item, send, step)

    def _content(self, item: Item, digest: bytes | None) -> Body:
        body = self._body(item, digest)
        if item.owner:
            return body
        if body.size > _LARGEST_ARTICLE:
            raise ItemRejected("A page may have 20 MB at most.", remedy="Split it.")
        body.stand_in(self._copy.links.to_service(item, body.read()))
        return body
