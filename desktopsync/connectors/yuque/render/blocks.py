"""Lake or HTML to Markdown, block by block."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from desktopsync.connectors.yuque.render import cards, inline, limits, syntax
from desktopsync.connectors.yuque.render.context import LakeContext
from desktopsync.connectors.yuque.render.page import LakeBlock
from desktopsync.connectors.yuque.render.tables import table
from desktopsync.connectors.yuque.render.tree import BLOCKS, COMMENT, HEADINGS, LISTS, Node, parse

_CALLOUT = re.compile(r"(?:lake|ne)-alert(?:-(\w+))?(?!.*lake-alert-)")
_LANGUAGE = re.compile(r"language-(\S+)")
_FOOTNOTE = re.compile(r">\[\^([\w-]+)\]:")
_CODE = frozenset({"code"})


def convert(source: str, page: LakeContext) -> list[LakeBlock]:
    """What lies between blocks, such as the opening `<meta>` tags, comes as blocks with no text."""
    root, spans = parse(source, comments=page.comments and not page.earlier)
    page.footnotes.update(_FOOTNOTE.findall(source))
    if "#" in source:
        page.slugs |= syntax.slugs(
            (node.get("id") or node.get("data-lake-id"), node.text())
            for node in root.find(HEADINGS)
        )
    blocks = []
    at = 0
    for first, last in _groups(root.children):
        start, end = spans[first][0], spans[last - 1][1]
        if start > at:
            blocks.append(LakeBlock(source[at:start], "", True))
        page.lossless = True
        markdown = syntax.encodable(_group(root.children[first:last], page))
        blocks.append(LakeBlock(source[start:end], markdown, page.lossless))
        at = end
    if at < len(source):
        blocks.append(LakeBlock(source[at:], "", True))
    return blocks


def to_markdown(source: str, page: LakeContext) -> str:
    return "\n\n".join(block.markdown for block in convert(source, page) if block.markdown)


def _groups(children: Sequence[Node | str]) -> Iterator[tuple[int, int]]:
    """The ranges that make one block each: an element, a run of lists, or loose text."""
    at = 0
    while at < len(children):
        first, node = at, children[at]
        at += 1
        if isinstance(node, Node) and node.tag == COMMENT:
            pass
        elif _is_list(node):
            # Markdown would join two lists across an empty paragraph anyway.
            for ahead in range(at, len(children)):
                if _is_list(children[ahead]):
                    at = ahead + 1
                elif not _is_blank(children[ahead]):
                    break
        elif isinstance(node, Node) and node.tag == "meta":
            continue
        elif not _is_block(node):
            while at < len(children) and not _is_block(children[at]):
                at += 1
        yield first, at


def _is_list(node: Node | str) -> bool:
    return isinstance(node, Node) and node.tag in LISTS


def _is_blank(node: Node | str) -> bool:
    if isinstance(node, str):
        return not node.replace("\u200b", "").strip()
    return node.tag in ("p", "span", "br") and all(map(_is_blank, node.children))


def _is_block(node: Node | str) -> bool:
    if isinstance(node, str):
        return False
    if node.tag == "card":
        return node.get("type") == "block" or node.get("name") in cards.BLOCK_CARDS
    return node.tag in BLOCKS


def _flow(children: Sequence[Node | str], page: LakeContext) -> str:
    parts = (_group(children[first:last], page) for first, last in _groups(children))
    return "\n\n".join(filter(None, parts))


def _group(nodes: Sequence[Node | str], page: LakeContext) -> str:
    node = nodes[0]
    if isinstance(node, Node) and node.tag == COMMENT:
        return node.get("source")
    if isinstance(node, str) or not _is_block(node):
        return _paragraph(nodes, page)
    if node.tag in LISTS:
        return _lists([each for each in nodes if isinstance(each, Node) and _is_list(each)], page)
    if node.tag == "card":
        return _card(node, page)
    inline.note_styling(node, page)
    return _element(node, page)


def _card(node: Node, page: LakeContext) -> str:
    if (table_ := cards.older_table(node, page)) and (markdown := _flow(table_.children, page)):
        return markdown
    markdown = cards.card(node, page, block=True)
    is_whole = node.get("name") in cards.BLOCK_CARDS or cards.key(node) in page.fallbacks
    return markdown if is_whole else syntax.line(markdown)


def _paragraph(nodes: Sequence[Node | str], page: LakeContext) -> str:
    match [node for node in nodes if not _is_blank(node)]:
        case [Node(tag="card", attrs={"name": "math"}) as formula]:
            return cards.card(formula, page, block=True)
        case [Node(tag="card") as card] if (
            cards.older_table(card, page) or cards.key(card) in page.fallbacks
        ):
            return _card(card, page)
    return "\\\n".join(map(syntax.line, inline.lines(nodes, page)))


def _element(node: Node, page: LakeContext) -> str:
    match node.tag:
        case "p":
            return _flow(node.children, page)
        case tag if tag in HEADINGS:
            title = "<br>".join(inline.lines(node.children, page))
            title = f"{title[:-1]}\\#" if title.endswith(" #") or title == "#" else title
            return title and f"{'#' * int(tag[1])} {title}"
        case "hr":
            return "***"
        case "table":
            return table(node, page)
        case "pre":
            classes = " ".join(each.get("class") for each in (node, *node.find(_CODE)))
            language = node.get("data-language") or "".join(_LANGUAGE.findall(classes)[:1])
            return syntax.fence(node.text().removeprefix("\n").removesuffix("\n"), language)
        case "details":
            return _details(node, page)
    content = _flow(node.children, page)
    page.grow(2 * content.count("\n"))
    if found := _CALLOUT.search(node.get("class")):
        return syntax.callout(node.get("data-alert") or found[1] or node.get("data-type"), content)
    if node.tag == "blockquote":
        return content and syntax.indent(content, "> ")
    page.lossless = False
    if "lake-columns" in node.get("class"):
        return f"{content}\n\n{page.mark('columns, shown above in order')}".lstrip("\n")
    return content


def _details(node: Node, page: LakeContext) -> str:
    page.lossless = False
    title, rest = "", list(node.children)
    for at, child in enumerate(rest):
        if isinstance(child, Node) and child.tag == "summary":
            # Markdown is read inside these tags only between blank lines.
            title = _flow(child.children, page)
            plain = " ".join(child.text().replace("\u200b", "").split())
            title = html.escape(plain, quote=False) if title == plain else f"\n\n{title}\n\n"
            del rest[at]
            break
    parts = (f"<details>\n<summary>{title}</summary>", _flow(rest, page), "</details>")
    return "\n\n".join(filter(None, parts))


@dataclass(slots=True)
class _Level:
    indent: int
    margin: str
    name: str | None = None  # lake gives the parts of one list the same name
    number: int | None = None  # of the last item, or None in a list of bullets
    delimiter: str = "."
    width: int = 0

    def marker(self, node: Node, first: bool) -> str:
        if node.tag == "ul":
            self.number = None
            return "- "
        following = 1 if self.number is None else self.number + 1
        number = following
        if first:
            same = self.name and self.name == node.get("list")
            number = node.number("start", following if same else 1)
        if self.number is not None and number != following:
            # Only another delimiter starts the count afresh.
            self.delimiter = ")" if self.delimiter == "." else "."
        self.name, self.number = node.get("list"), number
        return f"{number}{self.delimiter} "


def _lists(nodes: list[Node], page: LakeContext) -> str:
    """Lake has no list within a list: they are siblings, and each has an indent."""
    out: list[str] = []
    levels: list[_Level] = []
    content = ""
    for node in nodes:
        inline.note_styling(node, page)
        indent = node.number("data-lake-indent", node.number("lake-indent", 0))
        for at, item in enumerate(_items(node)):
            while len(levels) > 1 and levels[-2].indent >= indent:
                levels.pop()
            opens = not levels or levels[-1].indent < indent
            if opens:
                limits.check(len(levels) + 1, limits.DEPTH)
                margin = levels[-1].margin + " " * levels[-1].width if levels else ""
                levels.append(_Level(indent, margin))
            level = levels[-1]
            level.indent = indent
            page.lossless &= indent == len(levels) - 1
            marker = level.marker(node, first=at == 0)
            level.width = len(marker)
            above, content = content, _item(item, page)
            # Neither an empty item nor a count from above 1 may interrupt a paragraph.
            if above.endswith("</details>") or (
                opens and above and (not content or level.number not in (None, 1))
            ):
                out.append("")
            margin = level.margin + " " * level.width
            page.grow(len(margin) * (content.count("\n") + 1))
            body = syntax.indent(content, margin)[len(margin) :]
            out.append(level.margin + (marker + body if body else marker.rstrip()))
    return "\n".join(out)


def _items(node: Node) -> list[Node]:
    """What strays between the items joins the one before it."""
    items: list[Node] = []
    for child in node.children:
        if isinstance(child, Node) and child.tag == "li":
            items.append(child)
        elif not _is_blank(child):
            items = items or [Node("li", {}, [])]
            items[-1].children.append(child)
    return items


def _item(item: Node, page: LakeContext) -> str:
    inline.note_styling(item, page)
    match item.children:
        case [Node(tag="card", attrs={"name": "checkbox"}) as box, *rest]:
            done = cards.value(box) is True
        case [Node(tag="input", attrs={"type": "checkbox"}) as box, *rest]:
            done = "checked" in box.attrs
        case _:
            return _flow(item.children, page)
    content = _flow(rest, page)
    first = next((node for node in rest if not _is_blank(node)), "")
    gap = "\n\n" if _is_block(first) and isinstance(first, Node) and first.tag != "p" else " "
    return ("[x]" if done else "[ ]") + (content and gap + content)
