"""An event is only a reason to look at one book. Nothing else in it is read or kept."""

import logging
import threading
from collections.abc import Callable
from typing import Annotated

import msgspec

log = logging.getLogger(__name__)

Poke = Callable[[str, str], object]
"""Is given the account's name and the book's id."""

_Id = Annotated[int, msgspec.Meta(gt=0, lt=2**63 - 1)]
_CHANGES = ("publish", "update", "delete")
_FIRST_REST_S, _LONGEST_REST_S = 0.05, 2


class _Book(msgspec.Struct):
    id: _Id


class _Data(msgspec.Struct):
    action_type: str = ""
    webhook_subject_type: str = ""
    book_id: _Id | None = None
    book: _Book | None = None
    status: int | str | None = None


class _Event(msgspec.Struct):
    data: _Data


def changed_book(body: bytes) -> str | None:
    """None for a draft, a comment or a review. Raises ValueError unless it is an event."""
    try:
        data = msgspec.json.decode(body, type=_Event).data
    except (msgspec.DecodeError, RecursionError):
        raise ValueError from None
    action = data.action_type or data.webhook_subject_type
    is_draft = data.status in (0, "0") and action != "delete"
    book = data.book_id or (data.book and data.book.id)
    return str(book) if book and action in _CHANGES and not is_draft else None


class Merger:
    """Passes the first event on at once, and those of the next moment as one for each book."""

    def __init__(self, poke: Poke) -> None:
        self._poke = poke
        self._due: set[tuple[str, str]] = set()
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="webhook events", daemon=True)
        self._thread.start()

    def add(self, name: str, book: str) -> None:
        with self._changed:
            self._due.add((name, book))
            self._changed.notify()

    def close(self) -> None:
        """What was added is still passed on."""
        with self._changed:
            self._closed.set()
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        rest_s = _FIRST_REST_S
        while due := self._take():
            for name, book in due:
                try:
                    self._poke(name, book)
                except Exception:
                    log.exception("A webhook event hit a bug")
            self._closed.wait(rest_s)
            # Each poll costs quota, so they grow rarer for as long as a burst lasts.
            rest_s = min(2 * rest_s, _LONGEST_REST_S) if self._due else _FIRST_REST_S

    def _take(self) -> set[tuple[str, str]]:
        with self._changed:
            self._changed.wait_for(lambda: self._due or self._closed.is_set())
            due, self._due = self._due, set()
        return due
