"""New Markdown as lake."""

import hashlib
import html
import itertools
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from desktopsync.connectors.yuque import refusals
from desktopsync.connectors.yuque.patch import lists, markup
from desktopsync.connectors.yuque.patch.typed import SUMMARY, gathered
from desktopsync.connectors.yuque.render import cards, syntax
from desktopsync.connectors.yuque.render.context import LakeContext
from desktopsync.connectors.yuque.render.tree import HEADINGS, WHOLE_COMMENT, parse
from desktopsync.connectors.yuque.rules import is_local
from desktopsync.formats.markdown.blocks import Block
from desktopsync.formats.markdown.runs import Run

DIAGRAMS = {"mermaid": "mermaid", "plantuml": "puml", "puml": "puml"}
DIAGRAMS |= {"dot": "graphviz", "graphviz": "graphviz", "flowchart": "flowchart"}
"""Yuque's name for each, by the language of a fence."""
CALLOUTS = {"NOTE": "info", "TIP": "tips", "WARNING": "warning", "CAUTION": "danger"}
CALLOUTS |= {"IMPORTANT": "info"}
TABLE_WIDTH = 750


def callout(alert: str) -> dict[str, str]:
    """Its attributes. Yuque has no kind for what is important."""
    style = {"class": f"lake-alert lake-alert-{CALLOUTS[alert]}"}
    return style | ({"data-alert": "important"} if alert == "IMPORTANT" else {})


def is_display(block: Block) -> bool:
    """A formula of several lines is shown as a block anyway."""
    if [run.kind for run in block.runs] != ["math"]:
        return False
    is_fenced = block.source.startswith("```") and "\n" not in block.runs[0].text
    return is_fenced or block.source.startswith("$$")


def heading_slugs(lake: str) -> dict[str, str]:
    headings = parse(lake)[0].find(HEADINGS)
    return syntax.slugs((h.get("id") or h.get("data-lake-id"), h.text()) for h in headings)


class LakeWriter:
    """Writes for one document, whose images and anchors it knows."""

    def __init__(self, lake: str, page: LakeContext) -> None:
        self._page = page
        self._slugs = heading_slugs(lake)
        self._anchors = {slug: id_ for id_, slug in self._slugs.items()}
        self._seed = hashlib.sha256(lake.encode(errors="replace")).hexdigest()
        self._count = itertools.count()
        self._images: dict[str, dict[str, Any]] = {}
        for node in markup.cards(lake):
            if node.get("name") == "image" and isinstance(data := cards.value(node), dict):
                address = self.page().address(str(data.get("src"))).partition("#")[0]
                self._images.setdefault(address, data)
                (own := self.page()).image(str(data.get("src")), "")
                self._images |= {own.file(name): data for name in own.pictures}

    def page(self) -> LakeContext:
        """For rendering a part of the document as it is in the whole."""
        page = self._page.anew()
        page.slugs |= self._slugs
        return page

    def new_id(self) -> str:
        return "u" + hashlib.sha256(f"{self._seed}{next(self._count)}".encode()).hexdigest()[:8]

    def element(self, name: str, inner: str, attributes: dict[str, str] | None = None) -> str:
        ids = dict.fromkeys(("data-lake-id", "id"), self.new_id())
        return f"{markup.tag(name, ids | (attributes or {}))}{inner}</{name}>"

    def card(self, name: str, data: dict[str, Any], type_: str = "inline") -> str:
        return markup.card({"type": type_, "name": name}, data | {"id": self.new_id()})

    def blocks(self, blocks: Sequence[Block]) -> str:
        return "".join(map(self._block, gathered(blocks)))

    def _block(self, block: Block) -> str:
        match block.kind:
            case "paragraph" if is_display(block):
                formula = {"code": block.runs[0].text, "display": True}
                return self.element("p", self.card("math", formula))
            case "html_block" if WHOLE_COMMENT.fullmatch(block.text):
                return block.text
            case "details":
                return self._details(block)
            case "paragraph" | "heading":
                return self.element(block.detail or "p", self.runs(block.runs))
            case "hr":
                return self.card("hr", {}, "block")
            case "fence" if block.detail in DIAGRAMS:
                data = {"type": DIAGRAMS[block.detail], "code": block.text}
                return self.card("diagram", data, "block")
            case "fence":
                return self.card("codeblock", {"mode": block.detail or "plain", "code": block.text})
            case "blockquote":
                match block.children:
                    case [Block("alert", kind), *rest] if kind in CALLOUTS:
                        return self.element("blockquote", self.blocks(rest), callout(kind))
                return self.element("blockquote", self.blocks(block.children))
            case "lists":
                return lists.write(block, self)
            case "table":
                count = len(block.children[0].children)
                columns = f'<col width="{TABLE_WIDTH // count}">' * count
                rows = "".join(map(self.row, block.children))
                inner = f"<colgroup>{columns}</colgroup><tbody>{rows}</tbody>"
                return self.element("table", inner, {"class": "lake-table"})
        raise refusals.not_writable(block.source)

    def _details(self, block: Block) -> str:
        match block.children:
            case [head, *rest, _] if found := SUMMARY.fullmatch(head.text):
                title = self.runs([Run("text", html.unescape(found[1]))])
            case [_, Block("paragraph") as styled, Block(text="</summary>"), *rest, _]:
                title = self.runs(styled.runs)
            case _:
                raise refusals.not_writable(block.source)
        inner = self.element("summary", title, {"class": "lake-summary"}) + self.blocks(rest)
        return self.element("details", inner, {"class": "lake-collapse", "open": "false"})

    def row(self, row: Block) -> str:
        return self.element("tr", "".join(map(self.cell, row.children)))

    def cell(self, cell: Block) -> str:
        style = {"style": cell.detail} if cell.detail else {}
        return self.element("td", self.element("p", self.runs(cell.runs) or "<br>", style))

    def runs(self, runs: Sequence[Run]) -> str:
        written = []
        for link, group in itertools.groupby(runs, link_around):
            inner = ""
            for run in group:
                text = self.element("span", self.run(run)) if run.kind == "text" else self.run(run)
                for mark in sorted(run.marks):
                    text = f"<{mark}>{text}</{mark}>"
                inner += text
            written.append(inner if link is None else f"{self.link(link)}{inner}</a>")
        return "".join(written)

    def run(self, run: Run) -> str:
        """Without its marks or the link around it."""
        match run.kind:
            case "text":
                return html.escape(run.text, quote=False)
            case "break":
                return "<br>"
            case "math":
                return self.card("math", {"code": run.text})
            case "html" if WHOLE_COMMENT.fullmatch(run.text):
                return run.text
            case "image":
                # An image that the document already has keeps its size and crop.
                data = self._images.get(run.image) or {"src": self._address(run.image)}
                data = data | {"name": run.text, "title": run.title, "showTitle": bool(run.title)}
                link = self._address(run.link) if run.link else ""
                return self.card("image", data | {"link": link, "status": "done"})
        if found := re.search(r"""\b(?:src|href)=["']?([^"' >]+)""", run.text):
            self._address(found[1])
        raise refusals.not_writable(run.text)

    def link(self, destination: str) -> str:
        return markup.tag("a", {"href": self._address(destination)})

    def _address(self, destination: str) -> str:
        if is_local(destination):
            raise refusals.no_upload(destination)
        if destination.startswith("#"):
            return "#" + self._anchors.get(unquote(destination[1:]), destination[1:])
        return destination


def link_around(run: Run) -> str | None:
    """An image's card holds its link itself."""
    return None if run.kind == "image" else run.link
