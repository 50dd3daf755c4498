"""Items' text: many in one multiget, fewer where that fails, and in the end one GET."""

from collections.abc import Callable

from msgspec import Struct

from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.errors import Refused, error_of, not_dav
from desktopsync.connectors.dav.multistatus import DAV, ETAG, Row, document, element
from desktopsync.connectors.dav.paths import collection_id, item_id
from desktopsync.connectors.dav.protocols import CALENDARS, Protocol
from desktopsync.core.errors import ItemRejected, Transient, Unavailable
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed

_MOST_FAULTS = 12  # halving down to one bad item among 250 takes 9


class Body(Struct, frozen=True, gc=False):
    id: str
    etag: str
    text: bytes


Take = Callable[[Body | Failed], object]


class Bodies:
    """For one collection, and one thread."""

    def __init__(self, client: Client, protocol: Protocol, url: str) -> None:
        self._client, self._protocol, self._url = client, protocol, url
        self._faults = 0
        """In a row."""
        self._most = 0
        """How many to ask for at once, after a refusal."""

    def read(self, ids: list[str], take: Take) -> None:
        """`take` hears of each once. Raises if the fault seems to be the server's."""
        waiting = dict.fromkeys(ids)
        self._most = len(ids)
        while waiting:
            batch = list(waiting)[: self._most]
            try:
                self.multiget(batch, waiting, take)
            except (Refused, Transient) as error:
                self._count(error)
                if len(batch) > 1:
                    self._most = (len(batch) + 1) // 2
                    continue
            # A reply without an item is no deletion.
            for id in batch:
                if id in waiting:
                    take(self._outcome(id))
                    del waiting[id]

    def get(self, id: str) -> Body | None:
        """None if the server says that it has no such item."""
        accept = "text/calendar" if self._protocol is CALENDARS else "text/vcard; version=4.0"
        headers = {"Accept": f"{accept}, */*; q=0.5", "Accept-Encoding": "identity"}
        answer = self._client.request("GET", self._url + id, headers=headers)
        if answer.status in (404, 410):
            return None
        if answer.status != 200:
            raise error_of(answer)
        if not self._is_item(answer.body):
            problem = msg("sent a web page or other text, and no calendar or address book data")
            raise not_dav(answer.url, problem)
        return Body(id, answer.headers.get("ETag", ""), answer.body)

    def multiget(self, ids: list[str], waiting: dict[str, None], take: Take) -> None:
        protocol, path = self._protocol, collection_id(self._url)

        def hand_over(row: Row) -> None:
            data = row.props.get(protocol.data)
            if data is None or (id := item_id(row.href)) not in waiting:
                return
            text = (data.text or "").lstrip().encode()
            if b"\r" not in text:  # XML turns every line's end into a line feed
                text = text.replace(b"\n", b"\r\n")
            if self._is_item(text):
                del waiting[id]
                self._faults = 0
                take(Body(id, row.text(ETAG), text))

        form = "" if protocol is CALENDARS else 'content-type="text/vcard" version="4.0"'
        asked = element(f"{DAV}prop", element(ETAG) + element(protocol.data, "", form))
        hrefs = "".join(f"<d:href>{path}{id}</d:href>" for id in ids)
        body = document(protocol.multiget, asked + hrefs)
        self._client.multistatus("REPORT", self._url, body, 1, hand_over)

    def _outcome(self, id: str) -> Body | Failed:
        try:
            body = self.get(id)
        except (ItemRejected, Transient) as error:
            self._count(error)
            return Failed(id, error)
        self._faults = 0
        return body or Failed(id, _withheld())

    def _count(self, error: ItemRejected | Transient) -> None:
        self._faults += isinstance(error, Transient)
        if isinstance(error, Unavailable) or self._faults > _MOST_FAULTS:
            raise error

    def _is_item(self, text: bytes) -> bool:
        start = text[:200].removeprefix(b"\xef\xbb\xbf").lstrip().upper()
        end = self._protocol.begins.replace(b"BEGIN", b"END")
        return start.startswith(self._protocol.begins) and end in text[-200:].upper()


def _withheld() -> ItemRejected:
    """Only a listing proves a deletion: a proxy answers 404 too."""
    return ItemRejected(msg("The server lists it, but does not send it."), soon=True)
