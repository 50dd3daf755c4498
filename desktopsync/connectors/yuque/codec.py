"""Merges pages block by block, and reads what a restore needs. An idle sync needs no parser."""

import re
from contextlib import suppress

import msgspec

from desktopsync.connectors.yuque.entries import UNTITLED
from desktopsync.connectors.yuque.replies import Node
from desktopsync.core.chapters import Chapter
from desktopsync.core.codec import Codec, Outline
from desktopsync.core.errors import ItemRejected
from desktopsync.core.merge import Merged
from desktopsync.core.model import Cursor

_LEFT_OUT = re.compile(rb"\[Yuque (?:image|(?!data table|locked text)[^\[\]]* card): see the raw")


class _Listed(msgspec.Struct):
    toc: list[Node] = []


class PageCodec(Codec):
    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        from desktopsync.connectors.yuque import rules
        from desktopsync.formats.markdown.merge import merge_markdown

        with suppress(ItemRejected):
            if (merged := merge_markdown(*map(rules.decoded, (base, local, remote)))) is not None:
                return merged.encode()
        return None

    def merge_around(self, base: bytes, local: bytes, remote: bytes) -> Merged | None:
        from desktopsync.connectors.yuque import rules
        from desktopsync.formats.markdown.merge import merge_around

        with suppress(ItemRejected):
            return merge_around(*map(rules.decoded, (base, local, remote)))
        return None

    def may_render_better(self, page: bytes) -> bool:
        return bool(_LEFT_OUT.search(page))

    def chapters(self, cursor: Cursor) -> list[Chapter]:
        found: dict[str, Chapter] = {}
        with suppress(msgspec.DecodeError):
            for node in msgspec.json.decode(cursor, type=_Listed).toc:
                parent = node.parent_uuid if node.parent_uuid in found else ""
                found[node.uuid] = Chapter(
                    node.uuid, parent or "", node.title or UNTITLED, node.doc
                )
        return list(found.values())

    def outline(self, cursor: Cursor) -> Outline:
        paths: dict[str | None, tuple[str, ...]] = {}
        with suppress(msgspec.DecodeError):
            for node in msgspec.json.decode(cursor, type=_Listed).toc:
                paths[node.uuid] = (*paths.get(node.parent_uuid, ()), node.title or "")
        return list(paths.values())

    def article_in(self, original: bytes) -> tuple[str, list[bytes]] | None:
        from desktopsync.connectors.yuque.originals import Original
        from desktopsync.connectors.yuque.render import render

        with suppress(ItemRejected):
            source = Original(original)
            pages = (render(source.data, "", earlier=each).markdown for each in (False, True))
            return source.doc.title or "", [page.encode() for page in dict.fromkeys(pages)]
        return None
