"""The account's books, whose list also hints at which of them have changed."""

import hashlib
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from desktopsync.connectors.yuque.api import (
    Api,
    DocListing,
    Forbidden,
    NotFound,
    read,
    refusable,
    together,
)
from desktopsync.connectors.yuque.entries import EXTENSION, BookOrigin
from desktopsync.connectors.yuque.replies import PUBLIC, Book, User, seconds
from desktopsync.connectors.yuque.settings import YuqueAccount
from desktopsync.core.choosing import in_present_names, with_unique_names
from desktopsync.core.errors import ItemRejected, NeedsLogin, Throttled, Transient, Unreachable
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.core.source import Gap

_TEAMS = "Teams"
_NO_TEAMS = ItemRejected(
    msg("This token may not list your teams, so their books may be missing from the copy."),
    remedy=msg(
        "Make a token that may read teams and sign in again, or choose the books that you want."
    ),
)
_NO_BOOKS = ItemRejected(
    msg("Yuque refuses to list these books. Those that are copied already are kept."),
    remedy=msg(
        "Check the token's permissions and your membership, or choose the books that you want."
    ),
)
_CLOSED = ItemRejected(
    msg("Yuque no longer lets this account read the book. Its copy is kept."),
    remedy=msg("Ask its owner for access, or leave it out with skip."),
)
_PAGE = 100
_WITHOUT_DOCUMENTS = ("Design", "Resource")
_CALLS_PER_BOOK = 3
_DISTRUST_S = 1800
_FRESH_S = 60
_POLL_SHARE, _BURST_SHARE, _DISTRUST_SHARE = 0.15, 0.06, 0.1
"""Of the budget: for looks at the list, for those in quick succession, and for reading books of
which it shows no change."""

_OwnersBooks = tuple[list[Book], float, ItemRejected | Transient | None]
"""One owner's books, when they were listed, and why some or all are missing."""


class BookList:
    def __init__(self, api: Api, account: YuqueAccount) -> None:
        self._api, self._account, self._meter = api, account, api.meter
        self.people: dict[int, User] = {}
        self.unasked_since: float | None = None
        self._gaps: dict[str, Gap] = {}
        """By the owner's login, or `_TEAMS`."""
        self._closed: set[str] = set()
        """Unlisted books that were refused since the last look."""
        self._lock = threading.Lock()
        self._teams: list[User] | None = None
        self._me: User | None = None
        self._books: dict[str, Book] | None = None
        self._hints: dict[str, str] = {}
        self._pokes: dict[str, str] = {}
        self._poked: set[str] = set()
        self._round, self._looks = 0, ""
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
        return list(map(self._collection, self._books.values()))

    @property
    def gaps(self) -> list[Gap]:
        return list(self._gaps.values())

    def confirm(self, known: Collection) -> Collection | None:
        if known.id not in self._closed:
            try:
                book = refusable(partial(self.read, known.id))
            except NotFound:
                # Yuque also says that of what it will not show.
                hidden = _TEAMS in self._gaps and not self.is_own(known)
                if not (hidden or _owner(known) in self._gaps):
                    return None
            except Forbidden:
                pass
            else:
                self._books = (self._books or {}) | {known.id: book}
                self._hints[known.id] = _hint(book, self._meter.clock.now())
                return self._collection(book)
        self._closed.add(known.id)
        raise _CLOSED.with_traceback(None)

    def make(self, name: str) -> None:
        """A private book of the token's owner, unless they have one of this name."""
        self._books = self._look()
        if gap := self._gaps.get(self._account.user.lower()):
            raise gap.error
        own = [book for book in self._books.values() if self.is_own(_named(book))]
        if all(book.name != name for book in own):
            # Yuque refuses a slug twice, so a request that arrives late makes no second book.
            slugs = (_slug(name, number) for number in range(len(own) + 1))
            taken = {book.namespace.partition("/")[2] for book in own}
            fields = {"name": name, "slug": next(s for s in slugs if s not in taken), "public": 0}
            book = read(self._api.call("POST", f"{self._own_path}/repos", fields).data, Book)
            self._books[str(book.id)] = book
            self._hints[str(book.id)] = _hint(book, self._meter.clock.now())

    def is_own(self, book: Collection) -> bool:
        return _owner(book) == self._account.user.lower()

    def book(self, id: str) -> Book:
        return (self._books or {}).get(id) or self.read(id)

    def read(self, id: str) -> Book:
        return read(self._api.get(f"/repos/{id}").data, Book)

    def origin(self, id: str) -> BookOrigin:
        book = self.book(id)
        return BookOrigin(f"{self._api.host}/{book.namespace}", book.public == PUBLIC)

    def is_published(self, book: Book) -> bool:
        """Then each look lists all of it: no time is known to move when a document goes private."""
        filters = any(not rule.include_private for rule in self._account.books.branches.values())
        return filters and book.public == PUBLIC

    def _collection(self, book: Book) -> Collection:
        id = str(book.id)
        look = self._looks if self.is_published(book) and not self._meter.calls_per_day else ""
        token = f"{self._hints[id]} {self._round} {self._pokes.get(id, '')} {look}"
        return replace(_named(book), token=token)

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
        retrying = _TEAMS in self._gaps and not meter.calls_per_day
        if self._teams is None or retrying or self._round != self._round_at(now, known):
            calls_at_once.append(self._find_teams)
        own = together(calls_at_once, 3)[0]
        lists = [self._own_books() if guessing and (self._is_team or not own) else own]
        teams = [] if self._is_team else self._teams or []
        lists += together((partial(self._books_of_team, team) for team in teams), meter.concurrency)
        found = {str(book.id): (book, at) for books, at, _ in lists for book in books}
        owners = [User(login=self._account.user), *teams]
        self._gaps = {_TEAMS: self._gaps[_TEAMS]} if _TEAMS in self._gaps else {}
        if self._is_team:
            self._gaps.clear()
        for owner, (_, _, error) in zip(owners, lists, strict=True):
            if error:
                shown = error if isinstance(error, Transient) else _NO_BOOKS
                self._gaps[owner.login.lower()] = Gap(owner.name or owner.login, shown)
        books = {id: book for id, (book, _) in found.items()}
        self._hints = {id: _hint(book, at) for id, (book, at) in found.items()}
        self._round, self._looked_at = self._round_at(now, books), now
        self._looks, self._closed = uuid.uuid4().hex, set()
        published = [] if meter.calls_per_day else filter(self.is_published, self._chosen(books))
        spent = len(lists) + sum(2 + (book.items_count or 0) // _PAGE for book in published)
        cost_s = spent * period_s / (calls * _POLL_SHARE)
        self._paid_until = min(max(self._paid_until, now) + cost_s, now + period_s)
        return books

    def _chosen(self, books: dict[str, Book]) -> list[Book]:
        """Near enough for a budget: a name that was pinned to a book may no longer fit it."""
        named = with_unique_names(map(_named, books.values()))
        choice = in_present_names(self._account.books, named, {})
        return [books[each.id] for each in named if choice.selects(each.name)]

    def _round_at(self, now: float, books: dict[str, Book]) -> int:
        """It is part of every token, so each round reads every book, whatever its hint says."""
        chosen = len(self._chosen(books))
        calls, period_s = self._meter.budget
        affordable_s = chosen * _CALLS_PER_BOOK * period_s / (calls * _DISTRUST_SHARE)
        return int(now // max(_DISTRUST_S, affordable_s))

    @property
    def _own_path(self) -> str:
        return f"/{'groups' if self._is_team else 'users'}/{quote(self._account.user)}"

    def _own_books(self) -> _OwnersBooks:
        try:
            return self._books_of(self._own_path)
        except (Forbidden, NotFound) as error:
            return [], 0, error

    def _guess_books(self) -> _OwnersBooks | None:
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
                msg(
                    "The token is that of {login}, not of {user}.",
                    login=me.login,
                    user=self._account.user,
                ),
                remedy=self._api.sign_in,
            )
        self._me = self.people[me.id] = me

    def _find_teams(self) -> None:
        """Those that were known stay so, unless the whole list is had."""
        teams: list[User] = []
        error: ItemRejected | Transient | None = None
        try:
            if not self._is_team:
                listing = refusable(
                    partial(self._pages, f"/users/{quote(self._account.user)}/groups")
                )
                teams = [team for team in read(listing.rows, list[User]) if team.login]
                error = _NO_TEAMS if listing.refusal or len(teams) < len(listing.rows) else None
        except Unreachable:
            raise
        except (ItemRejected, Transient) as failure:
            error = failure if isinstance(failure, Transient) else _NO_TEAMS
        self._gaps.pop(_TEAMS, None)
        if error:
            self._gaps[_TEAMS] = Gap(_TEAMS, error)
            teams = list({team.login: team for team in (*(self._teams or ()), *teams)}.values())
        self._teams = teams

    def _books_of_team(self, team: User) -> _OwnersBooks:
        try:
            return refusable(partial(self._books_of, f"/groups/{quote(team.login)}"))
        except Unreachable:
            raise
        except (ItemRejected, Transient) as error:
            return [], 0, error

    def _books_of(self, owner: str) -> _OwnersBooks:
        listing = self._pages(f"{owner}/repos", limit=_PAGE)
        books = [b for b in read(listing.rows, list[Book]) if b.type not in _WITHOUT_DOCUMENTS]
        return books, listing.at, listing.refusal

    def _pages(self, path: str, **query: int) -> DocListing:
        return self._api.pages(path, _PAGE, **query)


def _owner(book: Collection) -> str:
    return book.address.partition("/")[0].lower()


def _slug(name: str, number: int) -> str:
    return "b" + hashlib.sha256(f"{number} {name}".encode()).hexdigest()[:11]


def _named(book: Book) -> Collection:
    id, path = str(book.id), (book.name,)
    return Collection(id, path, extension=EXTENSION, nested=True, address=book.namespace)


def _hint(book: Book, at: float) -> str:
    times = seconds(book.content_updated_at), seconds(book.updated_at)
    if abs(at - max(times)) < 1:  # another change within this second would look the same
        return uuid.uuid4().hex
    return f"{times[0]} {times[1]} {book.items_count} {book.namespace} {book.public}"
