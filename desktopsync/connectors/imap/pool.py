"""An IMAP account's connections."""

from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.wire import Wire
from desktopsync.connectors.mail.pool import Connections


class Pool(Connections[Link]):
    protocol = Wire.protocol

    def _new(self) -> Link:
        return Link(Wire(self._account), self._meter, self._gauge)
