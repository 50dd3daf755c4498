"""A long list that is fetched a page at a time, as it is scrolled."""

from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.latest import Latest
from desktopsync.ipc.client import Client

T = TypeVar("T")

PAGE_SIZE = 100


class Paged(Generic[T]):
    def __init__(self, bridge: Bridge, arrived: Callable[[], object]) -> None:
        self.rows: list[T] = []
        self.fault: Fault | None = None
        """Why the last page did not come."""
        self._arrived, self._latest = arrived, Latest(bridge)
        self._fetch: Callable[..., list[T]] | None = None
        self._complete = True

    @property
    def loading(self) -> bool:
        return self._latest.busy

    def start(self, fetch: Callable[..., list[T]] | None) -> None:
        """`fetch` is a method of the client that takes `offset` and `limit`."""
        self._fetch, self.rows, self.fault = fetch, [], None
        self.reload()

    def reload(self) -> None:
        """As many as are on show, which stay until then."""
        self._ask(0, max(PAGE_SIZE, len(self.rows)))

    def more(self) -> None:
        if not (self._complete or self.loading):
            self._ask(len(self.rows), PAGE_SIZE)

    def _ask(self, offset: int, limit: int) -> None:
        def call(client: Client) -> list[T]:
            return fetch(client, offset=offset, limit=limit) if fetch else []

        fetch = self._fetch
        self._latest.ask(call, partial(self._take, offset, limit), self._fail)

    def _take(self, offset: int, limit: int, page: list[T]) -> None:
        self.rows, self.fault = self.rows[:offset] + page, None
        self._complete = len(page) < limit
        self._arrived()

    def _fail(self, fault: Fault) -> None:
        self.fault = fault
        self._arrived()
