"""The text and the facts in a file of the copy, for the index and for previews."""

from desktopsync.search.extract.document import Document
from desktopsync.search.extract.formats import extract
from desktopsync.search.extract.pool import Extractors

__all__ = ["Document", "Extractors", "extract"]
