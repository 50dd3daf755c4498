"""The account's books, whose list also hints at which of them have changed."""

import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

from desktopsync.connectors.yuque.api import Api, Forbidden, NotFound, read, together
from desktopsync.connectors.yuque.entries import EXTENSION
from desktopsync.connectors.yuque.replies import Book, User, seconds
from desktopsync.core.accounts import YuqueAccount
from desktopsync.core.errors import NeedsLogin, Throttled
from desktopsync.core.model import Collection

_PAGE = 100
_WITHOUT_DOCUMENTS = ("Design", "Resource")
_CALLS_PER_BOOK = 3
_DISTRUST_S = 1800
_FRESH_S = 60
_POLL_SHARE, _BURST_SHARE, _DISTRUST_SHARE = 0.15, 0.06, 0.1
"""Of the budget: for looks at the list, for those in quick succession, and for reading books of
which it shows no change."""


class Books:
    def __init__(self, api: Api, account: YuqueAccount) -> None:
        self._api, self._account, self._meter = api, account, api.meter
        self.people: dict[int, User] = {}
        self.unasked_since: float | None = None
        self._lock = threading.Lock()
        self._teams: list[User] | None = None
        self._me: User | None = None
        self._books: dict[str, Book] | None = None
        self._hints: dict[str, str] = {}
        self._pokes: dict[str, str] = {}
        self._poked: set[str] = set()
        self._round = 0
        self._looked_at = self._paid_until = 0.0

    def poke(self, id: str) -> None:
        with self._lock:
            self._poked.add(id)

    def collections(self) -> list[Collection]:
        with self._lock:
            poked, self._poked = self._poked, set()
        self._pokes |= dict.fromkeys(poked, uuid.uuid4().hex)
        if self._books is None or not poked <= self._books.keys() or self._is_due(bool(poked)):
            self._books, self.unasked_since = self._look(), None
        else:
            self.unasked_since = self._looked_at
        self._pokes = {id: mark for id, mark in self._pokes.items() if id in self._books}
        return [
            Collection(
                id,
                (book.name,),
                f"{self._hints[id]} {self._round} {self._pokes.get(id, '')}",
                extension=EXTENSION,
                nested=True,
            )
            for id, book in self._books.items()
        ]

    def address(self, id: str) -> str:
        book = (self._books or {}).get(id) or self._read(id)
        return f"{self._api.host}/{book.namespace}"

    def _is_due(self, poked: bool) -> bool:
        """If not, the last list stands: an error would keep pushes and downloads waiting too."""
        now = self._meter.clock.now()
        if poked and 0 <= now - self._looked_at < _FRESH_S:
            return False
        try:
            self._meter.check(backlog=True)
        except Throttled as error:
            return not (error.backlog_only and self._meter.calls_per_day)
        burst_s = self._meter.budget[1] * _BURST_SHARE / _POLL_SHARE
        return self._paid_until - now < burst_s or now < self._looked_at

    def _look(self) -> dict[str, Book]:
        meter, known = self._meter, self._books or {}
        now, (calls, period_s) = meter.clock.now(), meter.budget
        calls_at_once: list[Callable[[], Any]] = [self._own_books]
        if guessing := not self._me:
            calls_at_once = [self._guess_books, self._check_owner]
        if self._teams is None or self._round != self._round_at(now, known):
            calls_at_once.append(self._find_teams)
        own = together(calls_at_once, 3)[0]
        lists = [self._own_books() if guessing and (self._is_team or not own) else own]
        lists += together((partial(self._books_of_team, t) for t in self._teams or ()), meter.lanes)
        found = {str(book.id): (book, at) for books, at in lists for book in books}
        for id in known.keys() - found.keys():
            with suppress(NotFound, Forbidden):
                found[id] = self._read(id), now
        books = {id: book for id, (book, _) in found.items()}
        self._hints = {id: _hint(book, at) for id, (book, at) in found.items()}
        self._round, self._looked_at = self._round_at(now, books), now
        cost_s = len(lists) * period_s / (calls * _POLL_SHARE)
        self._paid_until = min(max(self._paid_until, now) + cost_s, now + period_s)
        return books

    def _round_at(self, now: float, books: dict[str, Book]) -> int:
        """It is part of every token, so each round reads every book, whatever its hint says."""
        chosen = sum(self._account.books.selects(book.name) for book in books.values())
        calls, period_s = self._meter.budget
        affordable_s = chosen * _CALLS_PER_BOOK * period_s / (calls * _DISTRUST_SHARE)
        return int(now // max(_DISTRUST_S, affordable_s))

    def _own_books(self) -> tuple[list[Book], float]:
        owner = f"/{'groups' if self._is_team else 'users'}/{quote(self._account.user)}"
        return self._books_of(owner)

    def _guess_books(self) -> tuple[list[Book], float] | None:
        """While the token's owner is being asked for. Most often it is a person."""
        with suppress(Forbidden, NotFound):
            return self._books_of(f"/users/{quote(self._account.user)}")
        return None

    @property
    def _is_team(self) -> bool:
        return bool(self._me and self._me.type == "Group")

    def _check_owner(self) -> None:
        me = read(self._api.get("/user").data, User)
        if me.login.lower() != self._account.user.lower():
            raise NeedsLogin(
                f"The token is that of {me.login}, not of {self._account.user}.",
                remedy=self._api.sign_in,
            )
        self._me = self.people[me.id] = me

    def _find_teams(self) -> None:
        rows = []
        if not self._is_team:
            with suppress(Forbidden, NotFound, NeedsLogin):  # the token may have no right to teams
                rows = self._api.pages(f"/users/{quote(self._account.user)}/groups", _PAGE).rows
        self._teams = [team for team in read(rows, list[User]) if team.login]

    def _books_of_team(self, team: User) -> tuple[list[Book], float]:
        with suppress(Forbidden, NotFound, NeedsLogin):  # 401 is also a missing permission
            return self._books_of(f"/groups/{quote(team.login)}")
        return [], 0

    def _books_of(self, owner: str) -> tuple[list[Book], float]:
        listing = self._api.pages(f"{owner}/repos", _PAGE, limit=_PAGE)
        books = read(listing.rows, list[Book])
        return [book for book in books if book.type not in _WITHOUT_DOCUMENTS], listing.at

    def _read(self, id: str) -> Book:
        return read(self._api.get(f"/repos/{id}").data, Book)


def _hint(book: Book, at: float) -> str:
    times = seconds(book.content_updated_at), seconds(book.updated_at)
    if abs(at - max(times)) < 1:  # another change within this second would look the same
        return uuid.uuid4().hex
    return f"{times[0]} {times[1]} {book.items_count} {book.namespace}"
