"""An account's connections, shared by its threads."""

import ssl
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from typing import Generic, TypeVar

from desktopsync.connectors.mail.conversation import Conversation
from desktopsync.connectors.mail.gauge import Gauge
from desktopsync.connectors.mail.settings import MailAccount
from desktopsync.connectors.mail.transport import tls_context
from desktopsync.core import tracing
from desktopsync.core.errors import BadInput, NeedsLogin, SyncError, Transient
from desktopsync.core.locks import Lock, Rank
from desktopsync.core.messages import msg
from desktopsync.net.quota import Meter

T = TypeVar("T")
C = TypeVar("C", bound=Conversation)

_DOUBTFUL_AFTER_S = 30  # idle for this long, a connection may have died without a word
_LOGGED_OUT_AFTER_S = 1800  # RFC 3501, 5.4
_REFUSAL_STANDS_S = 10


class Connections(ABC, Generic[C]):
    """Connections open in the background, and a thread takes whichever is free first."""

    protocol: str

    def __init__(
        self,
        account: MailAccount,
        secret: Callable[[], str],
        meter: Meter,
        *,
        on_dead: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_dead` is called when a connection turns out to have died idle."""
        self._account, self._secret, self._meter = account, secret, meter
        self._on_dead = on_dead
        self._gauge = Gauge(meter)
        self._context: ssl.SSLContext | None = None
        self._password = ""
        self._refusal: tuple[str, float, NeedsLogin] | None = None
        self._changed = Lock(Rank.POOL)
        self._opening: set[C] = set()
        self._open: set[C] = set()
        self._idle: list[tuple[C, float]] = []
        self._waiting = 0
        self._failure: list[Exception] = []
        """Shared by the threads that wait now; filled and replaced to fail them all."""
        self.closings = 0

    def call(self, work: Callable[[C], T]) -> T:
        (result,) = self.stream(lambda link: [work(link)])
        return result

    def stream(self, work: Callable[[C], Iterable[T]]) -> Generator[T, None, None]:
        """Do `work` on a connection; on another, if the first had died idle or has expired."""
        span = tracing.span(self.protocol, client=True)
        try:
            yield from self._stream(work, span)
        except Exception as error:
            span.fail(error)
            raise
        finally:
            span.end()

    def _stream(self, work: Callable[[C], Iterable[T]], span: tracing.Span) -> Iterator[T]:
        fresh = True
        while True:
            link, was_idle = self._take()
            link.span = span
            try:
                for result in work(link):
                    fresh = False
                    yield result
                return
            except Transient:
                if link.wire.aborted or not link.wire.broken:
                    raise
                replace = fresh and (link.expired or (was_idle and not link.answered))
                if replace or link.expired:
                    self.drop_idle()  # whatever killed this one has killed them too
                else:
                    self._meter.failed()
                if not replace:
                    raise
                if not link.expired:
                    self._on_dead()
                fresh = False
            finally:
                self._give_back(link)
                link.gauge.report()

    def close(self) -> None:
        with self._changed:
            self.closings += 1
            self.drop_idle()
            for link in self._open | self._opening:
                link.wire.sever()
            self._open, self._opening = set(), set()
            self._fail(
                Transient(msg("The connection to {host} was closed.", host=self._account.host))
            )

    def drop_idle(self, *, keep: int = 0) -> None:
        with self._changed:
            while len(self._idle) > keep:
                link, _ = self._idle.pop(0)
                self._open.discard(link)
                link.wire.shutdown()
            while self._opening and not self._waiting:
                self._opening.pop().wire.sever()

    def swap_idle(self, other: "Connections[C]") -> None:
        """Exchange an idle connection for the one that `other` would use next, if it has one."""
        with self._changed:
            if not self._idle:
                return
            idle = self._idle.pop()
            self._open.remove(idle[0])
        with other._changed:
            if other._idle:
                other._open.add(idle[0])
                idle, other._idle[-1] = other._idle[-1], idle
                other._open.remove(idle[0])
        with self._changed:
            self._open.add(idle[0])
            self._idle.append(idle)

    @abstractmethod
    def _new(self) -> C:
        """One that is not connected yet."""

    def _take(self) -> tuple[C, bool]:
        with self._changed:
            if self._idle and self._meter.clock.now() - self._idle[-1][1] > _LOGGED_OUT_AFTER_S:
                self.drop_idle()
            failure, was_idle = self._failure, bool(self._idle)
            self._waiting += 1
            try:
                while not (failure or self._idle):
                    self._grow()
                    self._changed.wait()  # whoever opens or uses a connection has a deadline
            finally:
                self._waiting -= 1
            if failure:
                raise failure[0]
            link, since = self._idle.pop()
            self._grow()
        link.lend(doubtful=self._meter.clock.now() - since > _DOUBTFUL_AFTER_S)
        return link, was_idle

    def _give_back(self, link: C) -> None:
        with self._changed:
            if link.reusable and len(self._open) <= self._meter.concurrency:
                self._idle.append((link, self._meter.clock.now()))
            else:
                self._open.discard(link)
                link.wire.shutdown()
            self._changed.notify_all()

    def _grow(self) -> None:
        if not (self._open or self._opening):
            self._gauge = Gauge(self._meter)  # this may be another network
        # One login proves the password before any other is tried.
        room = (self._meter.concurrency if self._open else 1) - len(self._open)
        for _ in range(min(room, self._waiting - len(self._idle)) - len(self._opening)):
            self._start(first=not self._open)

    def _start(self, *, first: bool, renew: Callable[[], str] | None = None) -> None:
        link = self._new()
        self._opening.add(link)
        threading.Thread(
            target=self._add, args=(link, first, renew), name="mail-connect", daemon=True
        ).start()

    def _add(self, link: C, first: bool, renew: Callable[[], str] | None) -> None:
        password = None
        try:
            password = renew() if renew else self._read_secret(first)
            self._connect(link, password)
        except Exception as error:
            link.wire.shutdown()
            renewal = self._renewal(password) if password and not renew else None
            with self._changed:
                if link not in self._opening:
                    return
                self._opening.remove(link)
                repeated = self._refusal and error is self._refusal[2]
                if password and isinstance(error, NeedsLogin) and not repeated:
                    if renewal:
                        self._start(first=first, renew=renewal)
                        return
                    if first:
                        self._refusal = password, self._meter.clock.now() + _REFUSAL_STANDS_S, error
                if first or password is None or not isinstance(error, SyncError):
                    self._fail(error)
                elif self._open:
                    # Servers word this refusal in every way, even as a wrong password.
                    self._meter.crowded(len(self._open) + len(self._opening))
                self._changed.notify_all()
        else:
            with self._changed:
                if link in self._opening:
                    self._opening.remove(link)
                    self._open.add(link)
                self._give_back(link)

    def _read_secret(self, first: bool) -> str:
        if first or self._account.login == "xoauth2":  # a token may have expired since
            self._password = self._secret()
        return self._password

    def _renewal(self, refused: str) -> Callable[[], str] | None:
        """An access token may be withdrawn early, while the login that gave it is still good."""
        if self._account.login != "xoauth2":
            return None
        from desktopsync.auth.tokens import AccessToken  # it brings the HTTP libraries

        return partial(self._secret, refused) if isinstance(self._secret, AccessToken) else None

    def _connect(self, link: C, password: str) -> None:
        self._context = self._context or tls_context(self._account.ca_file)
        now = self._meter.clock.now()
        if self._refusal and self._refusal[0] == password and now < self._refusal[1]:
            raise self._refusal[2]
        login = (
            _one_line(self._account.user, msg("user name")),
            _one_line(password, msg("password")),
        )
        link.wire.connect(self._context, self._meter.limits.connect_timeout_s)
        link.sign_in(*login)

    def _fail(self, error: Exception) -> None:
        self._failure.append(error)
        self._failure = []
        self._changed.notify_all()


def _one_line(text: str, what: str) -> bytes:
    if not text or any(c in text for c in "\r\n\0"):
        raise BadInput(
            msg("The {what} is empty, or holds a line break or a null character.", what=what),
            remedy=msg("Enter it again, on one line."),
        )
    return text.encode(errors="surrogateescape")
