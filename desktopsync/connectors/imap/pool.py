"""An IMAP account's connections."""

from functools import cached_property

from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.long_commands import LineLimit
from desktopsync.connectors.imap.wire import Wire
from desktopsync.connectors.mail.pool import Connections


class Pool(Connections[Link]):
    protocol = Wire.protocol

    @cached_property
    def _line_limit(self) -> LineLimit:
        return LineLimit()

    def _new(self) -> Link:
        return Link(Wire(self._account), self._meter, self._gauge, self._line_limit)
