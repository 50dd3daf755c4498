"""The text of one paragraph, heading or cell.

Elements are first flattened into runs of one style each: the editor splits a bold phrase into
several elements, and `**a****b**` is not bold.
"""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from desktopsync.connectors.yuque.render import cards, syntax
from desktopsync.connectors.yuque.render.context import LakeContext
from desktopsync.connectors.yuque.render.tree import BLOCKS, COMMENT, Node

_STYLES = {tag: tag for tag in ("strong", "em", "del", "u", "sub", "sup", "kbd", "mark")} | {
    "b": "strong",
    "i": "em",
    "s": "del",
    "strike": "del",
    "ins": "u",
}
_DELIMITERS = {"strong": "**", "em": "*", "del": "~~"}
_EMBEDS = frozenset({"iframe", "video", "audio", "embed", "object", "svg", "canvas"})
_PLAIN_ATTRIBUTES = frozenset(
    {"id", "data-lake-id", "fid", "list", "version", "start", "data-lake-indent", "href", "target"}
    | {"data-lake-index-type", "class"}
)
_PLAIN_CLASSES = frozenset({"lake-list", "lake-list-node", "lake-list-task", "lake-table"})
_LINK = "]"  # a link is the style of this character and its address


class _Run(NamedTuple):
    styles: tuple[str, ...]
    kind: str  # text, code, markdown, or edge (of a block inside a cell)
    content: str


def note_styling(node: Node, page: LakeContext) -> None:
    """Colour, size, alignment and the like have no Markdown."""
    if not _PLAIN_ATTRIBUTES.issuperset(node.attrs) or (
        "class" in node.attrs and not _PLAIN_CLASSES.issuperset(node.attrs["class"].split())
    ):
        page.lossless = False


def lines(children: Sequence[Node | str], page: LakeContext) -> list[str]:
    runs: list[_Run] = []
    _flatten(children, (), "text", runs, page)
    found = [each.strip(" \t") for each in _styled(_merged(runs, page), ()).split("\n")]
    shown = [at for at, each in enumerate(found) if each.strip()]
    return found[shown[0] : shown[-1] + 1] if shown else []


def _flatten(
    children: Sequence[Node | str],
    styles: tuple[str, ...],
    kind: str,
    runs: list[_Run],
    page: LakeContext,
) -> None:
    for node in children:
        if isinstance(node, str):
            if node.strip("\u200b"):
                runs.append(_Run(styles, kind, node))
        elif node.tag == "span":
            note_styling(node, page)
            _flatten(node.children, styles, kind, runs, page)
        elif node.tag == "card" and (table := cards.older_table(node, page)):
            _flatten(table.children, styles, kind, runs, page)
        elif markdown := _whole(node, page):
            # Links do not nest, so a card's own link wins.
            linked = markdown[0] == "["
            kept = tuple(each for each in styles if not (linked and each[0] == _LINK))
            apart = node.tag == "pre" or node.get("name") in cards.BLOCK_CARDS
            run = _Run(kept, "markdown", markdown)
            runs += (_Run((), "edge", ""), run, _Run((), "edge", "")) if apart else (run,)
        elif node.tag in BLOCKS:
            note_styling(node, page)
            page.lossless &= node.tag == "p"
            runs.append(_Run((), "edge", "• " if node.tag == "li" else ""))
            _flatten(node.children, styles, kind, runs, page)
            runs.append(_Run((), "edge", ""))
        else:
            note_styling(node, page)
            style = _style(node, styles, page)
            inner = (*styles, style) if style and style not in styles else styles
            count = len(runs)
            _flatten(node.children, inner, "code" if node.tag == "code" else kind, runs, page)
            page.grow(len(style) * (len(runs) - count))


def _whole(node: Node, page: LakeContext) -> str:
    """The Markdown of an element whose children need no walk."""
    match node.tag:
        case "br":
            return "\n"
        case "card":
            return cards.card(node, page, block=False)
        case "img":
            note_styling(node, page)
            return page.image(node.get("src"), node.get("alt"), node.get("title"))
        case "pre":
            return cards.code_lines(node.text(), page)
        case tag if tag == COMMENT:
            return " ".join(node.get("source").splitlines())
        case tag if tag in _EMBEDS:
            return page.mark(f"{tag} element")
    return ""


def _style(node: Node, styles: tuple[str, ...], page: LakeContext) -> str:
    if node.tag != "a":
        page.lossless &= node.tag in _STYLES or node.tag in ("code", "meta")
        return _STYLES.get(node.tag, "")
    url = page.address(node.get("href"))
    page.lossless &= url == node.get("href")
    if not url or any(each[0] == _LINK for each in styles):
        return ""
    if page.is_attachment(url):
        page.asset(url)
    return _LINK + url


def _merged(runs: list[_Run], page: LakeContext) -> list[_Run]:
    merged: list[_Run] = []
    for (styles, kind), group in groupby(runs, lambda run: run[:2]):
        if kind == "markdown":
            merged += group
            continue
        parts = [run.content for run in group]
        if kind == "text":
            content = page.text("".join(parts))
        elif kind == "code":
            content = syntax.code_span("".join(parts))
        else:
            content = "\n" + "".join(parts)
        merged.append(_Run(styles, kind, content))
    return merged


def _styled(runs: list[_Run], open_: tuple[str, ...]) -> str:
    pieces: list[tuple[str, str]] = []
    at = 0
    while at < len(runs):
        # The style that reaches furthest goes outermost.
        style, end = "", at
        for candidate in runs[at].styles:
            if candidate not in open_:
                reach = at
                while reach < len(runs) and candidate in runs[reach].styles:
                    reach += 1
                if reach > end:
                    style, end = candidate, reach
        if style:
            inner = _styled(runs[at:end], (*open_, style))
            core = inner.strip()
            before, _, after = inner.partition(core) if core else (inner, "", "")
            pieces += (("", before), (style, core), ("", after))
        else:
            pieces.append(("", runs[at].content))
        at = max(end, at + 1)
    return _joined([piece for piece in pieces if piece[1]])


def _joined(pieces: list[tuple[str, str]]) -> str:
    out: list[str] = []
    for at, (style, content) in enumerate(pieces):
        before = out[-1][-1] if out else " "
        if style.startswith(_LINK):
            content = syntax.link(content, style[1:])
        elif style:
            next_style, following = pieces[at + 1] if at + 1 < len(pieces) else ("", " ")
            content = _emphasised(style, content, before, "<" if next_style else following[0])
        if before == "!" and content[0] == "[":
            out[-1] = out[-1][:-1] + "\\!"
        elif out and _would_fuse(out[-1], content):
            out.append("<!---->")
        out.append(content)
    return "".join(out)


def _would_fuse(left: str, right: str) -> bool:
    """Two code spans that touch are one, and `$x$2` is no formula."""
    if left[-1] == "$" and not left.endswith("\\$"):
        return right[0] == "$" or right[0].isdecimal()
    return left[-1] == right[0] == "`"


def _emphasised(style: str, content: str, before: str, after: str) -> str:
    delimiter = _DELIMITERS.get(style)
    # Readers pair `***a*b*c***` differently from how it was meant.
    tangled = "*" in (content[0], content[-1]) and len(re.findall(r"\*+", content)) > 2
    if (
        delimiter
        and not tangled
        and syntax.can_delimit(content[0], before)
        and syntax.can_delimit(content[-1], after)
    ):
        return f"{delimiter}{content}{delimiter}"
    return f"<{style}>{content}</{style}>"
