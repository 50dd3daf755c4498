"""What is assumed of every Source. None of it changes anything."""

import hashlib
import heapq
from itertools import islice

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import count, msg
from desktopsync.core.model import SEEN, Entry
from desktopsync.core.probing import Assumption, NotChecked, Probe, Untrue, expect
from desktopsync.core.source import Source
from desktopsync.daemon.probe.listing import LARGEST_BYTES, Listing, Memory

_CANDIDATES, _DOWNLOADS = 20, 3


class Reading:
    def __init__(self, source: Source, probe: Probe, memory: Memory, *, online: bool) -> None:
        """`online` says whether `collections` asks the service, and so proves the login."""
        self._online = online
        self._source, self._probe, self._trial, self._memory = source, probe, probe.trial, memory
        self._listing: Listing | None = None
        self._sizes: dict[str, int] = {}

    def assumptions(self) -> list[Assumption]:
        found = [
            Assumption("login", msg("The login works, and the service answers."), self._login),
            Assumption("list", msg("A listing comes to its end, with no gap."), self._list),
            Assumption("cursor", msg("It can be asked what has changed since."), self._cursor),
            Assumption("download", msg("An item can be downloaded whole."), self._download),
            Assumption(
                "same-bytes",
                msg("A second download has the same bytes."),
                self._same_bytes,
                costly=True,
            ),
            Assumption(
                "same-ids",
                msg("Items keep their ids and versions on a new connection."),
                self._same_ids,
                costly=True,
            ),
        ]
        if self._source.reuses_ids:
            text = msg("Messages keep their sizes on a new connection.")
            found.append(Assumption("same-sizes", text, self._same_sizes, needed=False))
        return found if self._online else found[1:]

    @property
    def listing(self) -> Listing:
        """Its cursor lies beyond the snapshot."""
        if self._trial.collection and self._listing and self._listing.cursor:
            return self._listing
        raise NotChecked(msg("The listing did not come to its end."))

    def _login(self) -> None:
        trial = self._trial
        trial.collections = self._source.collections()
        trial.chosen = next(iter(self._probe.ranked(trial.collections)), None)
        for gap in self._source.gaps:
            raise gap.error

    def _list(self) -> None:
        trial = self._trial
        if not self._online:
            self._login()
        listing = Listing(self._source, trial.collection)
        trial.whole = listing.read()
        trial.entries, self._listing = dict(listing.entries), listing
        if self._source.reuses_ids:
            self._sizes = self._described(list(islice(trial.entries.values(), _CANDIDATES)))
        expect(
            not (listing.shortfall or trial.collection.shortfall),
            msg("The service is known to leave items out. The account's problems say why."),
        )
        if not trial.whole:
            listing.cursor = self._probe.skip_listing(listing.cursor or "")
            raise NotChecked(msg("It is too long to read to the end here."))

    def _cursor(self) -> None:
        listing = self.listing
        before = set(listing.entries)
        listing.read()
        lost = len(before - listing.entries.keys())
        expect(lost <= len(before) / 2, msg("Most of the items were then missing."))

    def _download(self) -> str:
        """One flagged or damaged item says nothing of the service."""
        fitting = filter(self._suits, self._trial.entries.values())
        refusals: list[ItemRejected] = []
        for entry in heapq.nsmallest(_DOWNLOADS, fitting, key=self._preference):
            try:
                self._download_one(entry)
            except ItemRejected as error:
                refusals.append(error)
            else:
                refused = count(len(refusals), "item")
                return msg("It refused {items} first.", items=refused) if refusals else ""
        raise refusals[0] if refusals else NotChecked(msg("There is no item to try it on."))

    def _download_one(self, entry: Entry) -> None:
        trial = self._trial
        _, body = trial.fetched = self._memory.fetch(self._source, trial.collection, entry)
        kind, _, stated = entry.version.partition(":")
        if kind in ("md5", "sha256"):
            digest = hashlib.new(kind, body, usedforsecurity=False).hexdigest()
            expect(digest == stated, msg("Its checksum is not the listed one."))

    def _same_bytes(self) -> None:
        fetched, body = self._trial.sample
        expect(self._memory.fetch(self._source, self._trial.collection, fetched.entry)[1] == body)

    def _same_ids(self) -> None:
        trial = self._trial
        again = Listing(self._source, trial.collection)
        if not trial.entries:
            raise NotChecked(msg("There is no item to try it on."))
        self._source.close()
        self._source.collections()
        again.read(enough=lambda: again.entries)
        known = {(entry.id, entry.version) for entry in trial.entries.values()}
        other = sum((entry.id, entry.version) not in known for entry in again.entries.values())
        # A few may have come or changed meanwhile.
        if not again.entries or other > len(again.entries) / 2:
            raise Untrue(msg("{items} had changed.", items=count(other, "item")))

    def _same_sizes(self) -> None:
        entries = [self._trial.entries[id] for id in self._sizes]
        if not (now := self._described(entries)):
            raise NotChecked(msg("There is no item to try it on."))
        other = sum(size != self._sizes[id] for id, size in now.items())
        expect(not other, msg("{items} had changed.", items=count(other, "item")))

    def _described(self, entries: list[Entry]) -> dict[str, int]:
        collection = self._trial.collection
        heads = self._source.describe(collection, entries, headers=False) if entries else []
        return {head.id: head.size for head in heads}

    def _suits(self, entry: Entry) -> bool:
        is_folder = entry.file and entry.file.is_folder
        return not is_folder and entry.size <= LARGEST_BYTES and self._probe.suits(entry)

    def _preference(self, entry: Entry) -> tuple[bool, bool, int]:
        """Mail that has been read, where even a faulty server can leave no mark; then small."""
        size = self._sizes.get(entry.id, entry.size)
        return SEEN not in (entry.tags or ()), not size, size
