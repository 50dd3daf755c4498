"""Items' text: many in one multiget, fewer where that fails, and in the end one GET."""

import re
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.errors import NotDav, Refused, ServerFault, error_of, not_dav
from desktopsync.connectors.dav.multistatus import DAV, ETAG, Row, document, element
from desktopsync.connectors.dav.paths import collection_id, item_id
from desktopsync.connectors.dav.protocols import CALENDARS, Protocol
from desktopsync.core.errors import ItemRejected, Transient, Unavailable
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed

# In a row. Halving down to one bad item among 250 takes 9, and each further one 2.
_MOST_FAULTS = 48
_FAULTS_A_SILENCE = 4  # which may have taken a minute
_SIZE = f"{DAV}getcontentlength"
_NAME = re.compile(rb"\nN[;:]")  # which 3.0 demands
_AS_VERSION_4 = 'content-type="text/vcard" version="4.0"'
_OF_VERSION_4 = re.compile(
    rb"\n(?:GENDER|ANNIVERSARY|KIND|MEMBER|RELATED|LANG|CLIENTPIDMAP|XML)[;:]"
    rb"|\n(?:UID:urn:uuid:|BDAY:--)|;(?:(?:PREF|PID|ALTID|SORT-AS|MEDIATYPE|LABEL)=|VALUE=uri\S*:tel:)"
)


class Body(Struct, frozen=True, gc=False):
    id: str
    etag: str
    text: bytes


Take = Callable[[Body | Failed], object]
_TakeBody = Callable[[Body], object]


class Bodies:
    """For one collection, and one thread."""

    def __init__(self, client: Client, protocol: Protocol, url: str) -> None:
        self._client, self._protocol, self._url = client, protocol, url
        self._faults = 0

    def read(self, ids: list[str], take: Take) -> None:
        """`take` hears of each once. Raises if the fault seems to be the server's."""
        waiting = dict.fromkeys(ids)
        size = most = len(ids)
        while waiting:
            batch = list(waiting)[: size or None]
            try:
                if size:
                    self.multiget(batch, waiting, take)
                size = min(2 * size, most)
            except (Refused, Transient) as error:
                self._count(error)
                if isinstance(error, Refused):  # it is the number, and no one item
                    size = most = len(batch) // 2
                if len(batch) > 1:
                    size = len(batch) // 2
                    continue
            # A reply without an item is no deletion.
            for id in batch:
                if id in waiting:
                    take(self._outcome(id))
                    del waiting[id]

    def one(self, id: str) -> Body | None:
        """None if the server says that it has no such item."""
        found: list[Body] = []
        if self._protocol is not CALENDARS:  # only a multiget shows whether a card was converted
            with suppress(Refused, ServerFault, NotDav):
                self.multiget([id], {id: None}, found.append)
        return found[0] if found else self._get(id)

    def multiget(self, ids: list[str], waiting: dict[str, None], take: _TakeBody) -> None:
        """Those that arrive leave `waiting`."""
        doubted: dict[str, Body] = {}

        def hand_over(body: Body) -> None:
            del waiting[body.id]
            self._faults = 0
            take(body)

        def take_first(body: Body, size: str) -> None:
            if body.id in waiting and self._may_be_converted(body.text, size):
                doubted[body.id] = body
            elif body.id in waiting:
                hand_over(body)

        def take_second(body: Body, size: str) -> None:
            if body.id in doubted and _has_size(body.text, size):
                doubted[body.id] = body

        self._report(ids, "", take_first)
        if doubted:
            with suppress(Refused):
                self._report(list(doubted), _AS_VERSION_4, take_second)
        for id in doubted.keys() & waiting.keys():
            hand_over(doubted[id])

    def _may_be_converted(self, text: bytes, size: str = "") -> bool:
        """Cyrus and Nextcloud convert a card to the version that is asked for, by default 3.0.

        Neither says which one it has. The stored size shows it, or else what only 4.0 has.
        """
        if self._protocol is CALENDARS or b"\nVERSION:3" not in text:
            return False
        return (
            not _has_size(text, size) or bool(_OF_VERSION_4.search(text)) or not _NAME.search(text)
        )

    def _report(self, ids: list[str], form: str, take: Callable[[Body, str], None]) -> None:
        protocol, path = self._protocol, collection_id(self._url)

        def take_row(row: Row) -> None:
            if (data := row.props.get(protocol.data)) is not None:
                text = (data.text or "").lstrip().encode()
                if b"\r" not in text:  # XML turns every line's end into a line feed
                    text = text.replace(b"\n", b"\r\n")
                if self._is_item(text):
                    take(Body(item_id(row.href), row.text(ETAG), text), row.text(_SIZE))

        asked = element(ETAG) + ("" if protocol is CALENDARS else element(_SIZE))
        asked = element(f"{DAV}prop", asked + element(protocol.data, "", form))
        hrefs = "".join(f"<d:href>{path}{id}</d:href>" for id in ids)
        body = document(protocol.multiget, asked + hrefs)
        self._client.multistatus("REPORT", self._url, body, 1, take_row)

    def _get(self, id: str, parameters: str = "") -> Body | None:
        # Some servers change the ETag of what they compress.
        accept = f"{self._protocol.media_type}{parameters}, */*; q=0.5"
        headers = {"Accept": accept, "Accept-Encoding": "identity"}
        answer = self._client.request("GET", self._url + id, headers=headers)
        if answer.status in (404, 410):
            return None
        if answer.status != 200:
            raise error_of(answer)
        if not self._is_item(answer.body):
            problem = msg("sent a web page or other text, and no calendar or address book data")
            raise not_dav(answer.url, problem)
        if not parameters and self._may_be_converted(answer.body):
            return self._get(id, "; version=4.0")
        return Body(id, answer.headers.get("ETag", ""), answer.body)

    def _outcome(self, id: str) -> Body | Failed:
        try:
            body = self._get(id)
        except (ItemRejected, Transient) as error:
            self._count(error)
            return Failed(id, error)
        self._faults = 0
        return body or Failed(id, _withheld())

    def _count(self, error: ItemRejected | Transient) -> None:
        if isinstance(error, Transient):
            self._faults += 1 if isinstance(error, ServerFault | NotDav) else _FAULTS_A_SILENCE
        if isinstance(error, Unavailable) or self._faults > _MOST_FAULTS:
            raise error

    def _is_item(self, text: bytes) -> bool:
        start = text[:200].removeprefix(b"\xef\xbb\xbf").lstrip().upper()
        end = self._protocol.begins.replace(b"BEGIN", b"END")
        return start.startswith(self._protocol.begins) and end in text[-200:].upper()


def _has_size(text: bytes, size: str) -> bool:
    """With either kind of line end, or if none is stated."""
    return size in ("", str(len(text))) or size == str(len(text) - text.count(b"\r"))


def _withheld() -> ItemRejected:
    """Only a listing proves a deletion: a proxy answers 404 too."""
    return ItemRejected(msg("The server lists it, but does not send it."), soon=True)
