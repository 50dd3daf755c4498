"""A document's raw source, as the copy keeps it. Sent back, it loses no rich text or image."""

from urllib.parse import quote

import msgspec
from msgspec import Struct

from desktopsync.connectors.yuque.api import read
from desktopsync.connectors.yuque.bodies import Data
from desktopsync.connectors.yuque.entries import is_page
from desktopsync.connectors.yuque.replies import Doc
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg


class _Stored(Struct):
    data: Data


class Original:
    def __init__(self, stored: bytes) -> None:
        try:
            self.data = msgspec.json.decode(stored, type=_Stored).data
            self.doc = read(self.data, Doc)
        except (msgspec.DecodeError, RecursionError, Transient):
            raise ItemRejected(msg("The page's raw source cannot be read.")) from None

    def fields(self, namespace: str = "") -> Data:
        """Its format and body. Links within its book lead to the book at `namespace`, if given."""
        form = self.doc.format or "markdown"
        body = self.data.get("body_lake" if form == "lake" else "body")
        if not (
            is_page(self.doc) and form in ("lake", "markdown", "html") and isinstance(body, str)
        ):
            raise ItemRejected(msg("Yuque lets no program write a sheet, a table or a board."))
        book = self.data.get("book")
        if namespace and isinstance(book, dict) and (was := book.get("namespace")):
            old, new = f"/{was}/", f"/{namespace}/"
            # A card in rich text holds its address URL-encoded.
            body = body.replace(old, new).replace(quote(old, safe=""), quote(new, safe=""))
        return {"format": form, "body": body}
