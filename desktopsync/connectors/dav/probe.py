"""What is assumed of a CalDAV or CardDAV server. Syncs are slower without most of it."""

from desktopsync.connectors.dav.bodies import Bodies
from desktopsync.connectors.dav.changes import Lister
from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.items import NO_ETAG
from desktopsync.connectors.dav.multistatus import ETAG
from desktopsync.connectors.dav.paths import item_id
from desktopsync.connectors.dav.protocols import Protocol
from desktopsync.connectors.dav.shelf import Shelf
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.core.probing import Assumption, NotChecked, Probe, Trial, expect


class DavProbe(Probe):
    write_calls = 30

    def __init__(self, trial: Trial, client: Client, shelf: Shelf, protocol: Protocol) -> None:
        super().__init__(trial)
        self._client, self._shelf, self._protocol = client, shelf, protocol

    def assumptions(self) -> list[Assumption]:
        optional = [
            ("token", msg("One request shows which collections have changed."), self._token),
            ("sync-collection", msg("The server reports changes by themselves."), self._reports),
            ("multiget", msg("Many items can be downloaded in one request."), self._multiget),
            ("etags", msg("Every item has a version."), self._etags),
        ]
        return [
            *(Assumption(*each, needed=False) for each in optional),
            Assumption("same-list", msg("Both ways of listing show the same items."), self._same),
        ]

    def ranked(self, collections: list[Collection]) -> list[Collection]:
        def rank(each: Collection) -> tuple[bool, bool]:
            info = self._shelf.info(each)
            return not info.may_write, bool(info.components) and "VEVENT" not in info.components

        return sorted(collections, key=rank)

    @property
    def _url(self) -> str:
        return self._shelf.url_of(self.trial.collection)

    def _token(self) -> None:
        expect(self.trial.collection.token)

    def _reports(self) -> None:
        Lister(self._client, self._url, self.trial.collection, 0).reported()

    def _multiget(self) -> None:
        waiting = {self.trial.sample[0].entry.id: None}
        bodies = Bodies(self._client, self._protocol, self._url)
        bodies.multiget(list(waiting), waiting, lambda body: None)
        expect(not waiting)

    def _etags(self) -> None:
        if not self.trial.entries:
            raise NotChecked(msg("There is no item to try it on."))
        expect(not any(e.version.startswith(NO_ETAG) for e in self.trial.entries.values()))

    def _same(self) -> None:
        if not self.trial.whole:
            raise NotChecked(msg("The listing did not come to its end."))
        rows = self._client.propfind(self._url, [ETAG], depth=1)
        own = item_id(self.trial.collection.id[:-1])
        expect({item_id(row.href) for row in rows} - {"", own} == self.trial.entries.keys() - {own})
