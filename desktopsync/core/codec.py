"""What only a service knows about its files. None of it uses the network."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache

from desktopsync.core import registry
from desktopsync.core.merge import merge_text
from desktopsync.core.model import Entry, Exported, Fetched
from desktopsync.core.source import Sink, Source


class Codec:
    """It does no I/O. As it is, it takes a file for lines of text."""

    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        """A file with both sides' changes. None if they overlap, or if one cannot be read.

        `base` and `local` may be as any program saves them.
        """
        return merge_text(base, local, remote)

    def says_all(self, rewritten: bytes, sent: bytes) -> bool:
        """Whether the service's own form of a sent file has lost nothing. In doubt, False."""
        return False


class Importer(ABC):
    """Reads the service's export of its articles. It is made of the account's source."""

    @abstractmethod
    def exported(self, path: str) -> Iterator[Exported]:
        """In the same order every time. Raises BadInput if the file is no such export."""

    @abstractmethod
    def from_export(self, entry: Entry, raw: bytes, sink: Sink) -> Fetched | None:
        """As `fetch` would give it, if the export is known to have this very version."""


@cache
def codec_of(service: str) -> Codec:
    name = registry.services()[service].codec
    return registry.load(registry.kind_of(service), name)() if name else Codec()


def importer_of(service: str, source: Source) -> Importer | None:
    name = registry.services()[service].importer
    return registry.load(registry.kind_of(service), name)(source) if name else None
