"""Merges pages block by block."""

from contextlib import suppress

from desktopsync.connectors.yuque import rules
from desktopsync.core.codec import Codec
from desktopsync.core.errors import ItemRejected
from desktopsync.formats.markdown.merge import merge_markdown


class PageCodec(Codec):
    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        with suppress(ItemRejected):
            if (merged := merge_markdown(*map(rules.decoded, (base, local, remote)))) is not None:
                return merged.encode()
        return None

    def article_in(self, original: bytes) -> bytes | None:
        from desktopsync.connectors.yuque.originals import Original
        from desktopsync.connectors.yuque.render import render

        with suppress(ItemRejected):
            return render(Original(original).data, "").markdown.encode()
        return None
