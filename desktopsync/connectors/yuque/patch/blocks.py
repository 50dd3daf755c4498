"""Replacing, inserting, moving and deleting the blocks of a lake, or of an element in it."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from desktopsync.connectors.yuque import refusals
from desktopsync.connectors.yuque.patch import lists, markup
from desktopsync.connectors.yuque.patch.tables import patch_table
from desktopsync.connectors.yuque.patch.text import patch_text
from desktopsync.connectors.yuque.patch.typed import SUMMARY, gathered
from desktopsync.connectors.yuque.patch.writer import (
    CALLOUTS,
    DIAGRAMS,
    LakeWriter,
    callout,
    is_display,
)
from desktopsync.connectors.yuque.render import cards
from desktopsync.connectors.yuque.render.blocks import convert
from desktopsync.connectors.yuque.render.page import LakeBlock
from desktopsync.connectors.yuque.render.tree import HEADINGS, Node
from desktopsync.core.errors import ItemRejected
from desktopsync.formats.markdown.blocks import Block, content
from desktopsync.formats.markdown.diff import in_place, origins
from desktopsync.formats.markdown.runs import Run


class _Part(NamedTuple):
    """Blocks of the edited page, and the index of the lake block that they came from."""

    origin: int | None
    blocks: list[Block]


@dataclass(frozen=True)
class Patcher:
    writer: LakeWriter
    rewrite: bool
    """Whether an edited block that Markdown holds in full is written anew."""

    def patch(self, lake: str, edited: Sequence[Block]) -> str:
        old = convert(lake, self.writer.page())
        shown = [gathered(content(block.markdown)) if block.markdown else [] for block in old]
        parts = parts_of(shown, new := gathered(edited))
        for own in filter(None, shown):
            if own[0].kind == "details" and own[0].children[0] in new:  # its end tag is gone
                raise refusals.too_rich(own[0].source)
        fixed = in_place([part.origin for part in parts])
        # What shows nothing stays where it is, and the document's own head stays first.
        done = next((index for index, blocks in enumerate(shown) if blocks), len(old))
        out = [block.source for block in old[:done]]

        def unseen(until: int) -> list[str]:
            return [old[index].source for index in range(done, until) if not shown[index]]

        for origin, blocks in parts:
            if origin is None:
                out.append(self.writer.blocks(blocks))
                continue
            if origin in fixed:
                out += unseen(origin)
                done = origin
            out.append(self._block(old[origin], shown[origin], blocks))
        return "".join(out + unseen(len(old)))

    def _block(self, lake: LakeBlock, old: list[Block], new: list[Block]) -> str:
        if old == new:
            return lake.source
        # A heading's id is the anchor that other documents link to.
        anew = self.rewrite and lake.lossless and old[0].kind != "heading"
        anew |= lake.lossless and is_display(new[0])
        try:
            if not anew and (patched := self._edit(lake, old, new)):
                return patched
        except ItemRejected:
            if not lake.lossless:
                raise
        if not lake.lossless:
            raise refusals.too_rich(lake.markdown)
        return self.writer.blocks(new)

    def _edit(self, lake: LakeBlock, old: list[Block], new: list[Block]) -> str | None:
        source = lake.source
        node = next(iter(markup.elements(source)), Node("", {}, []))
        if cards.older_table(node, self.writer.page()):
            data = cards.value(node)
            data["html"] = self.patch(data["html"], new)
            if rows := next((block.children for block in new if block.kind == "table"), None):
                data |= {"rows": len(rows), "cols": len(rows[0].children)}
            return markup.card(node.attrs, data) if rows else None
        match old, new:
            case _, [*title, Block("fence") as now] if node.tag == "card":
                return _code(node, title, old[-1], now)
            case _ if node.get("type") == "block" and node.get("name") not in ("math", "image"):
                return None
            case [Block("paragraph" | "heading") as was], [Block("paragraph" | "heading") as now]:
                if was.detail != now.detail and node.tag in ("p", *HEADINGS):
                    name = now.detail or "p"
                    source = f"{markup.tag(name, node.attrs)}{markup.cut(source, node)[1]}</{name}>"
                return patch_text(source, was.runs, now.runs, self.writer)
            case [Block("lists") as was], [Block("lists") as now]:
                return lists.patch(source, was, now, self.writer, self.patch)
            case [Block("table") as was, *note], [Block("table") as now, *rest] if note == rest:
                return patch_table(source, node, was, now, self.writer)
            case [Block("blockquote") as was], [Block("blockquote") as now]:
                return self._quote(source, node, was, now)
            case [Block("details") as was], [Block("details") as now] if node.tag == "details":
                return self._details(source, node, list(was.children), list(now.children))
        if "lake-columns" in node.get("class") and old[-1] == new[-1]:
            new = new[:-1]
        elif node.tag not in ("p", "div", "article") or "lake-columns" in node.get("class"):
            return None
        opening, inner, closing = markup.cut(source, node)
        return opening + self.patch(inner, new) + closing

    def _quote(self, source: str, node: Node, old: Block, new: Block) -> str | None:
        opening, inner, closing = markup.cut(source, node)
        was, now = (
            next((child.detail for child in quote.children if child.kind == "alert"), "")
            for quote in (old, new)
        )
        if was != now:
            if now not in CALLOUTS:
                return None
            kept = {name: value for name, value in node.attrs.items() if name != "data-alert"}
            opening = markup.tag(node.tag, kept | callout(now))
        return opening + self.patch(inner, new.children[bool(now) :]) + closing

    def _details(self, source: str, node: Node, old: list[Block], new: list[Block]) -> str | None:
        summary = next(node.find(frozenset({"summary"})), None)
        # A title with styles is a block of its own, between two of HTML.
        head = 1 if SUMMARY.fullmatch(old[0].text) else 3
        if summary is None or len(new) <= head or old[-1] != new[-1]:
            return None
        opening, title, closing = markup.cut(source, summary)
        if head == 3 and (old[0], old[2]) == (new[0], new[2]):
            title = self.patch(title, new[1:2])
        elif (was := SUMMARY.fullmatch(old[0].text)) and (now := SUMMARY.fullmatch(new[0].text)):
            before, after = ([Run("text", html.unescape(found[1]))] for found in (was, now))
            title = patch_text(title, before, after, self.writer)
        else:
            return None
        body = self.patch(source[summary.end :].removesuffix("</details>"), new[head:-1])
        return f"{source[: summary.start]}{opening}{title}{closing}{body}</details>"


def _code(node: Node, title: list[Block], old: Block, new: Block) -> str | None:
    """The card of a code block or diagram, with its theme and other settings."""
    data = cards.value(node)
    if not isinstance(data, dict) or old.kind != "fence":
        return None
    data["code"] = new.text
    if name := "".join(run.text for block in title for run in block.runs) or data.get("name"):
        data["name"] = name if title else ""
    if node.get("name") == "diagram":
        data.pop("url", None)  # A picture of what it said before.
        data["type"] = DIAGRAMS.get(new.detail, new.detail)
    elif old.detail != new.detail:
        data["mode"] = new.detail or "plain"
    return markup.card(node.attrs, data)


def parts_of(shown: list[list[Block]], new: list[Block]) -> list[_Part]:
    """A lake block may show as several. It then gets all from the first of them to the last."""
    old: list[Block] = []
    owners: list[int] = []
    for index, blocks in enumerate(shown):
        own = blocks
        if len(blocks) > 1:
            # Unchanged, it is compared whole, so that no other block takes its `</details>`.
            size = len(blocks)
            for at in range(len(new)):
                if new[at] == blocks[0] and new[at : at + size] == blocks:
                    own = new[at : at + size] = [Block("whole", children=tuple(blocks))]
                    break
        old += own
        owners += [index] * len(own)
    found = [None if origin is None else owners[origin] for origin in origins(old, new)]
    last = {owner: at for at, owner in enumerate(found)}
    parts: list[_Part] = []
    used: set[int | None] = set()
    at = 0
    while at < len(new):
        owner = None if found[at] in used else found[at]
        end = at + 1 if owner is None else last[owner] + 1
        wholes = (block.children if block.kind == "whole" else [block] for block in new[at:end])
        parts.append(_Part(owner, [block for whole in wholes for block in whole]))
        used.update(found[at:end])
        at = end
    return parts
