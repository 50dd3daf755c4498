"""One IMAP account as a Source."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from desktopsync.auth.secret import Secret
from desktopsync.connectors.imap import flags, moves, uploads
from desktopsync.connectors.imap.bodies import BodyDownload
from desktopsync.connectors.imap.changes import arrivals, next_page
from desktopsync.connectors.imap.folders import INBOX, confirm, list_folders
from desktopsync.connectors.imap.heads import LONGEST, read_heads
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.new_folder import make_folders
from desktopsync.connectors.imap.overviews import Overviews
from desktopsync.connectors.imap.pool import Pool
from desktopsync.connectors.imap.settings import GmailImap, ImapAccount
from desktopsync.connectors.imap.syntax import MOST_UIDS
from desktopsync.connectors.imap.turns import Turns
from desktopsync.connectors.imap.watch import InboxWatch
from desktopsync.connectors.imap.windows import Windows
from desktopsync.connectors.mail.secret import password_or_token
from desktopsync.core import messages
from desktopsync.core.change import Change, Create, Discard, Receipt, Relocate, Update
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor, Entry, Failed, Head, Outcome, Page, Retag
from desktopsync.core.probing import Probe, Trial
from desktopsync.core.source import Sink, Source, Writable
from desktopsync.net.quota import Meter

_GMAIL_UPLOAD_BYTES_PER_DAY = 500_000_000


class ImapSource(Source, Writable):
    renumbers = reuses_ids = True
    fetch_size = 500

    def __init__(self, account: ImapAccount, secret: Callable[[], str], meter: Meter) -> None:
        self._account, self._secret, self._meter = account, secret, meter
        self._pool = Pool(account, secret, meter, on_dead=self._end_watch)
        self._watch: InboxWatch | None = None
        self._counts: dict[str, int] = {}
        self._windows = Windows(account.selects, meter.clock)
        self._listed_at = 0.0
        self._only_news = False
        self._trash: Collection | None = None
        self._turns = Turns(self._pool)
        self._overviews = Overviews(account.selects)

    @property
    def concurrency(self) -> int:
        return self._meter.concurrency

    @property
    def unasked_since(self) -> float | None:
        return self._listed_at if self._only_news else None

    def collections(self) -> list[Collection]:
        self._meter.spend("list")
        now = self._meter.clock.now()
        collections = self._pool.call(self._list)
        self._listed_at, self._only_news = now, False
        self._trash = next((folder for folder in collections if folder.bin == "trash"), None)
        if self._watch and self._watch.heard_of_changes:  # which a rough token may not show
            return [replace(c, token=None) if c.id == INBOX.id else c for c in collections]
        return collections

    def news(self) -> list[str] | None:
        self._only_news = bool(self._listed_at and self._watch and self._watch.active)
        return [INBOX.id] if self._only_news else None

    def confirm(self, collection: Collection) -> Collection | None:
        self._meter.spend("changes")
        return self._pool.call(partial(confirm, folder=collection))

    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        self._meter.spend("changes")
        count, size = self._counts.get(collection.id), self._meter.limits.page_size
        announced = None
        if self._watch and collection.id == INBOX.id:
            news = self._watch.take_news()
            if self._only_news:
                count = news.count
                announced = news.count if news.only_arrivals else None

        def read(link: Link) -> Page:
            if collection.gathers:
                listing = partial(next_page, link, collection, count=count, page_size=size)
                return self._overviews.next_page(link, collection, cursor, listing)
            page = None if announced is None else arrivals(link, collection, cursor, announced)
            return page or next_page(link, collection, cursor, count, size)

        return self._pool.call(read)

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        return BodyDownload(self._meter, collection, entries, sink).outcomes(self._pool)

    def heads(self, collection: Collection, entries: list[Entry]) -> list[Head]:
        self._meter.spend("heads", backlog=any(entry.rank for entry in entries))
        heads = self._pool.call(lambda link: read_heads(link, collection, entries))
        return [head for head in heads if 0 < len(head.header) < LONGEST and head.arrived_at]

    def describe(
        self, collection: Collection, entries: list[Entry], *, headers: bool
    ) -> list[Head]:
        self._meter.spend("heads")
        return self._pool.call(lambda link: read_heads(link, collection, entries, headers=headers))

    def upload_forecast(self, sizes: Iterable[int]) -> str:
        if not isinstance(self._meter.limits, GmailImap):
            return ""
        if (days := math.ceil(sum(sizes) / _GMAIL_UPLOAD_BYTES_PER_DAY)) <= 1:
            return ""
        return msg(
            "Gmail takes about 500 MB a day over IMAP, so this may take {time}. An account that "
            "is added with Google's sign-in is restored sooner.",
            time=messages.count(days, "day"),
        )

    def push_size(self, change: Change) -> int:
        if isinstance(change, Create):
            return 250
        if isinstance(change, Relocate):  # connections that empty one folder wait for each other
            return 16 * MOST_UIDS
        return 4 * MOST_UIDS if isinstance(change, Retag) else MOST_UIDS

    def check(self, collection: Collection, change: Change) -> None:
        match change:
            case Retag():
                flags.check(collection, change.add | change.remove)
            case Create():
                uploads.check(collection, change)
            case Update():
                raise ItemRejected(
                    msg("A message on an IMAP server cannot be edited."),
                    remedy=msg("Save it as a new message."),
                )
            case Discard() if collection.bin == "trash":
                raise ItemRejected(
                    msg("Mail in {name} is never erased from the server.", name=collection.name),
                    remedy=msg("Empty the trash in your mail program or on the web."),
                )

    def push(self, collection: Collection, changes: list[Change]) -> Generator[Receipt, None, None]:
        self._meter.spend("push")
        unanswered = dict.fromkeys(change.id for change in changes)
        try:
            for receipt in self._push(collection, changes):
                del unanswered[receipt.id]
                yield receipt
        except ItemRejected as error:  # it is about a whole folder
            yield from (Failed(id, error) for id in unanswered)

    def make_folders(
        self, paths: list[tuple[str, ...]]
    ) -> Generator[tuple[tuple[str, ...], ItemRejected | None], None, None]:
        self._meter.spend("push")
        yield from self._pool.stream(partial(make_folders, paths=paths))

    def watch(self) -> InboxWatch:
        own = Pool(self._account, self._secret, self._meter)
        self._watch = InboxWatch(own, self._pool, self._meter)
        return self._watch

    def rest(self) -> None:
        self._pool.drop_idle(keep=1)

    def probe(self, trial: Trial) -> Probe:
        from desktopsync.connectors.imap.probe import ImapProbe

        second = Pool(self._account, self._secret, self._meter)
        return ImapProbe(trial, self._pool, second, self._account.host, self._meter.clock)

    def close(self) -> None:
        self._pool.close()

    def _list(self, link: Link) -> list[Collection]:
        folders, statuses = list_folders(link, self._account)
        self._counts = {id: s[b"MESSAGES"] for id, s in statuses.items() if b"MESSAGES" in s}
        return self._windows.marked(link, folders, statuses)

    def _push(self, folder: Collection, changes: list[Change]) -> Iterator[Receipt]:
        if retags := [change for change in changes if isinstance(change, Retag)]:
            yield from self._turns.write(folder, lambda link: flags.retag(link, folder, retags))
        creates = [change for change in changes if isinstance(change, Create)]
        yield from uploads.upload(self._turns, folder, creates)
        if targets := {
            change.id: change.to if isinstance(change, Relocate) else self._find_trash(folder)
            for change in changes
            if isinstance(change, Relocate | Discard)
        }:
            yield from self._pool.stream(partial(moves.move, folder=folder, targets=targets))

    def _find_trash(self, beside: Collection) -> Collection:
        if not self._trash:
            self.collections()
        if not (self._trash or beside.tag_names):  # on Gmail it would be a mere label
            ((_, refusal),) = self.make_folders([("Trash",)])
            if refusal:
                raise refusal
            self.collections()
        if not (trash := self._trash):
            raise ItemRejected(
                msg("The server shows no trash folder, so the message was not deleted."),
                remedy=msg("Make one, or have it shown in IMAP, in your provider's settings."),
            )
        return trash

    def _end_watch(self) -> None:
        """Its connection has probably died too, and a new watch costs only a login."""
        if self._watch:
            self._watch.close()


def connect(name: str, account: ImapAccount, secret: Secret, meter: Meter) -> ImapSource:
    return ImapSource(account, password_or_token(account, secret, meter), meter)
