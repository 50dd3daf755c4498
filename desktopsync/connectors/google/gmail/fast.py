"""The fast route: the backlog comes over Gmail's IMAP, whose daily allowance is counted apart.

IMAP only ever carries bodies. Whatever it does not bring, for any reason, is left to the API.
"""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing

from msgspec.structs import replace

from desktopsync.connectors.google.gmail.chats import is_chat
from desktopsync.connectors.google.gmail.order import USUAL_SIZE
from desktopsync.connectors.google.gmail.uids import ALL, locate, role_of, special_folders
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.connectors.imap.bodies import BodyDownload
from desktopsync.connectors.imap.pool import Pool
from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.core.errors import DiskError, Interrupted, SyncError, Throttled
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, Fetched, Outcome
from desktopsync.core.source import Sink
from desktopsync.net.quota import Meter

log = logging.getLogger(__name__)

_FIRST_LIST, _LONGEST_LIST = 10, 100
_LIST_S = 2
_PORTION_BYTES = 1_000_000
_LONGEST_DETOUR_S = 4
_FIRST_REST_S, _LONGEST_REST_S = 30, 3600


class FastRoute:
    def __init__(self, account: GoogleAccount, token: Callable[[], str], meter: Meter) -> None:
        imap = ImapAccount(
            user=account.user,
            host=account.imap_host,
            port=account.imap_port,
            ca_file=account.imap_ca_file,
            login="xoauth2",
        )
        self.meter, self._clock = meter, meter.clock
        self._pool = Pool(imap, token, meter)
        self._folders: dict[bytes, Collection] = {}
        self._list_size = _FIRST_LIST
        self._rest_s = self._resting_until = 0.0

    @property
    def works(self) -> bool:
        """False from a failure until the next body. A spent allowance is no failure."""
        return not self._rest_s

    @property
    def fetch_size(self) -> int:
        return 1 if self._closed_until() else self._list_size

    def fetch(
        self, entries: list[Entry], sink: Sink, through_api: Callable[[Entry], Outcome]
    ) -> Iterator[Outcome]:
        left, started = {entry.id: entry for entry in entries}, self._clock.now()
        if not self._closed_until():
            with closing(self._attempt(entries, sink)) as bodies:
                for fetched in bodies:
                    del left[fetched.entry.id]
                    yield fetched
            self._resize(len(entries) - len(left), self._clock.now() - started)
        started = self._clock.now()
        for entry in left.values():
            # A list cut for IMAP takes the API minutes, and new mail would wait for it.
            if (now := self._clock.now()) - started > _LONGEST_DETOUR_S:
                raise Throttled(msg("The download is changing over to Gmail's API."), until=now)
            try:
                yield through_api(entry)
            except Throttled as error:
                if error.backlog_only:
                    error.until = min(error.until, self._closed_until() or error.until)
                raise

    def close(self) -> None:
        self._pool.close()

    def _closed_until(self) -> float | None:
        try:
            self.meter.check(backlog=True)
        except Throttled as error:
            return error.until
        return self._resting_until if self._clock.now() < self._resting_until else None

    def _attempt(self, entries: list[Entry], sink: Sink) -> Generator[Fetched, None, None]:
        closings = self._pool.closings
        try:
            yield from self._download(entries, sink)
        except Throttled:
            pass  # the meter remembers it
        except SyncError as error:
            if isinstance(error, DiskError | Interrupted) or self._pool.closings != closings:
                raise
            self._rest(error)

    def _download(self, entries: list[Entry], sink: Sink) -> Iterator[Fetched]:
        self._folders = folders = self._folders or self._pool.call(special_folders)
        if ALL not in folders:
            raise SyncError(msg("All Mail is hidden from IMAP."))
        for role, folder in folders.items():
            if here := [e for e in entries if role_of(e) == role and not is_chat(e.tags)]:
                yield from self._download_from(folder, here, sink)

    def _download_from(
        self, folder: Collection, entries: list[Entry], sink: Sink
    ) -> Iterator[Fetched]:
        located = self._pool.call(lambda link: locate(link, folder, entries))
        # What is on its way when a request is given up would be fetched twice. So the budget is
        # checked between small requests, and rank 0 lets each one end within the reserve.
        for asked in _portions(replace(entry, id=id, rank=0) for id, entry in located.items()):
            self.meter.check(backlog=True)
            with closing(
                BodyDownload(self.meter, folder, asked, sink).outcomes(self._pool)
            ) as bodies:
                for outcome in bodies:
                    if isinstance(outcome, Fetched):
                        self._rest_s = 0
                        yield replace(outcome, entry=located[outcome.entry.id])

    def _resize(self, fetched: int, took_s: float) -> None:
        """Messages grow a thousandfold in the course of a download, and lists shrink with them."""
        fitting = int(fetched * _LIST_S / max(took_s, 0.001))
        self._list_size = max(1, min(fitting, _LONGEST_LIST))

    def _rest(self, error: SyncError) -> None:
        if (
            now := self._clock.now()
        ) >= self._resting_until:  # the other threads fail with this one
            self._rest_s = min(2 * self._rest_s or _FIRST_REST_S, _LONGEST_REST_S)
            self._resting_until, self._folders = now + self._rest_s, {}
            log.info("The fast route rests for %d s: %s", self._rest_s, error.message)


def _portions(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    portion, size = [], 0
    for entry in entries:
        portion.append(entry)
        if (size := size + (entry.size or USUAL_SIZE)) >= _PORTION_BYTES:
            yield portion
            portion, size = [], 0
    if portion:
        yield portion
