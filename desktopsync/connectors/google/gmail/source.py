"""One Gmail account as a Source."""

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial

from desktopsync.connectors.google.api import GoogleApi
from desktopsync.connectors.google.gmail import forecast
from desktopsync.connectors.google.gmail.changes import Changes
from desktopsync.connectors.google.gmail.conversations import Conversations
from desktopsync.connectors.google.gmail.identify import identify
from desktopsync.connectors.google.gmail.labels import check_retag, make_label
from desktopsync.connectors.google.gmail.order import USUAL_SIZE
from desktopsync.connectors.google.gmail.raw import COST_PER_BYTE, fetch_raw
from desktopsync.connectors.google.gmail.retag import MOST_IDS, Retagger
from desktopsync.connectors.google.gmail.upload import check_create, create
from desktopsync.connectors.google.gmail.watch import Poll
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.change import Change, Create, Discard, Receipt
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Claim, Collection, Cursor, Entry, Outcome, Page, Retag
from desktopsync.core.probing import Probe, Trial
from desktopsync.core.source import Sink, Source, Watch, Writable
from desktopsync.net.quota import Meter, earliest_finish

_LARGE = 1_000_000
_MOST_OVER_GUESS = 1.5


class GmailSource(Source, Writable):
    identifies = True

    def __init__(
        self, name: str, account: GoogleAccount, secret: Callable[[], str], meter: Meter
    ) -> None:
        resource = "gmail", "v1", "users"
        self._new_api = partial(GoogleApi, "Gmail", resource, name, account, secret, meter)
        self._api, self._meter = self._new_api(), meter
        self._changes = Changes(self._api, meter)
        self._retagger = Retagger(self._api, meter)
        self._conversations = Conversations(self._api)
        self._among_large = False
        self._fast = None
        if account.fast:
            from desktopsync.connectors.google.gmail.fast import FastRoute

            self._fast = FastRoute(account, self._api.login.token, meter.sibling("gmail_imap"))

    @property
    def concurrency(self) -> int:
        """One large message fills the line. Several would pass the budget together, spend the
        reserve, and keep new mail waiting."""
        return 1 if self._among_large else self._meter.concurrency

    @property
    def fetch_size(self) -> int:
        return self._fast.fetch_size if self._fast else 1

    def collections(self) -> list[Collection]:
        return [self._changes.collection()]

    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        return self._changes.after(collection, cursor)

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        def through_api(entry: Entry) -> Outcome:
            # Each request in flight may bring as much, and none of it is counted yet.
            most = entry.size * _MOST_OVER_GUESS * COST_PER_BYTE * self.concurrency
            return fetch_raw(self._api, entry, sink, round(most))

        if backlog := all(entry.rank for entry in entries):
            self._among_large = any(entry.size >= _LARGE for entry in entries)
        if self._fast and backlog:
            yield from self._fast.fetch(entries, sink, through_api)
        else:
            yield from map(through_api, entries)

    def identify(self, claims: list[Claim]) -> Iterator[dict[Claim, str | None]]:
        return identify(self._api, claims)

    def push_size(self, change: Change) -> int:
        return 1 if isinstance(change, Create) else MOST_IDS

    def check(self, collection: Collection, change: Change) -> None:
        if isinstance(change, Retag):
            check_retag(collection, change)
        elif isinstance(change, Create):
            check_create(change)
        elif not isinstance(change, Discard):
            raise ItemRejected(msg("Of a message in Gmail, only the labels can change."))

    def push(self, collection: Collection, changes: list[Change]) -> Generator[Receipt, None, None]:
        yield from self._retagger.retag([c for c in changes if isinstance(c, Retag)])
        yield from self._retagger.discard([c for c in changes if isinstance(c, Discard)])
        for change in changes:
            if isinstance(change, Create):
                yield create(self._api, self._meter, self._conversations, collection, change)

    def make_folders(
        self, paths: list[tuple[str, ...]]
    ) -> Generator[tuple[tuple[str, ...], ItemRejected | None], None, None]:
        for path in paths:
            try:
                make_label(self._api, "/".join(path))
            except ItemRejected as refusal:
                yield path, refusal
            else:
                yield path, None

    def earliest_finish(self, size: int) -> float:
        routes = [(self._meter, COST_PER_BYTE)]
        if self._fast and self._fast.works:
            routes.append((self._fast.meter, 1))
        return earliest_finish(size, *routes)

    def download_forecast(self) -> str:
        messages = self._changes.profile().messages_total
        by_bytes_s = self.earliest_finish(messages * USUAL_SIZE) - self._meter.clock.now()
        limits = None if self._fast else self._meter.limits
        return forecast.of_download(messages, by_bytes_s, limits)

    def upload_forecast(self, sizes: Iterable[int]) -> str:
        return forecast.of_upload(sizes, self._meter.limits)

    def watch(self) -> Watch:
        return Poll(self._new_api(), self._meter)

    def rest(self) -> None:
        """Connecting is quick beside the wait for the next poll, so none is kept."""
        self._among_large = False
        self.close()

    def probe(self, trial: Trial) -> Probe:
        from desktopsync.connectors.google.gmail.probe import GmailProbe

        return GmailProbe(trial, self._api, self._fast)

    def close(self) -> None:
        self._api.close()
        if self._fast:
            self._fast.close()
