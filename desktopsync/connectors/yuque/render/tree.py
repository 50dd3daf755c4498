"""Lake and HTML as a tree.

An HTML parser would not do: it forgets where each element began, which a patch must know, and
moves elements that it finds out of place.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

from desktopsync.connectors.yuque.render import limits
from desktopsync.connectors.yuque.render.syntax import ENTITY

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
LISTS = frozenset({"ul", "ol"})
BLOCKS = HEADINGS.union(
    LISTS,
    ("p", "div", "li", "blockquote", "pre", "hr", "table", "tr", "td", "th", "caption", "details"),
    ("summary", "article", "section", "header", "footer", "main", "nav", "aside", "figure"),
    ("figcaption", "dl", "dt", "dd", "center", "html", "body"),
)
COMMENT = "!--"
_VOID = frozenset({"br", "hr", "img", "col", "meta", "link", "input", "source", "wbr", "embed"})
# The open elements that a start tag ends, since HTML lets their end tags be left out.
_ENDS = dict.fromkeys(BLOCKS, ("p",)) | {
    "li": ("p", "li"),
    "tr": ("p", "td", "th", "tr"),
    "tbody": ("p", "td", "th", "tr", "thead"),
    **dict.fromkeys(("td", "th"), ("p", "td", "th")),
    **dict.fromkeys(("dt", "dd"), ("p", "dt", "dd")),
}
_TOKEN = re.compile(
    r"""<(?:!--.*?(?:-->|\Z)|[!?][^<>]*+>
    |(?P<unseen>script|style|title|template)(?=[\s>]).*?(?:</(?P=unseen)\s*>|\Z)
    |(/?)([a-z][^\s/<>"']*+)((?:[^<>"']++|"[^"]*+"|'[^']*+')*+)>)""",
    re.I | re.S | re.X,
)
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
WHOLE_COMMENT = re.compile(r"<!--(?!-?>)(?:(?!--!?>).)+-->", re.S)
_HIDDEN = re.compile(r"display:\s*none|visibility:\s*hidden", re.I)


@dataclass(slots=True)
class Node:
    tag: str
    attrs: dict[str, str]
    children: list["Node | str"]
    start: int = 0
    end: int = 0

    def get(self, name: str) -> str:
        return self.attrs.get(name, "")

    def number(self, name: str, default: int) -> int:
        value = self.get(name).strip()
        return int(value) if value.isdecimal() and len(value) < 9 else default

    def find(self, tags: frozenset[str]) -> Iterator["Node"]:
        """The outermost elements below this one that have one of these tags."""
        for child in self.children:
            if isinstance(child, Node):
                yield from (child,) if child.tag in tags else child.find(tags)

    def text(self) -> str:
        if self.tag == "br":
            return "\n"
        return "".join(each if isinstance(each, str) else each.text() for each in self.children)


def parse(source: str, *, comments: bool = False) -> tuple[Node, list[tuple[int, int]]]:
    """The tree, and where in the source each child of its root begins and ends."""
    limits.check(len(source), limits.CHARACTERS)
    limits.check(source.count("<"), limits.TAGS)
    root = Node("", {}, [])
    stack = [root]
    texts: list[tuple[int, int]] = []

    def add_text(start: int, end: int) -> None:
        stack[-1].children.append(_unescape(source[start:end]))
        if len(stack) == 1:
            texts.append((start, end))

    def close(end: int) -> None:
        node = stack.pop()
        node.end = end
        if node.tag == "card" or "hidden" in node.attrs or _HIDDEN.search(node.get("style")):
            node.children.clear()

    at = 0
    for token in _TOKEN.finditer(source):
        start = token.start()
        if start > at:
            add_text(at, start)
        at = token.end()
        _, closing, tag, rest = token.groups()
        if not tag:
            if comments and WHOLE_COMMENT.fullmatch(token[0]):
                stack[-1].children.append(Node(COMMENT, {"source": token[0]}, [], start, at))
            continue
        tag = tag.lower()
        if closing:
            if stack[-1].tag == tag or any(node.tag == tag for node in stack):
                while stack[-1].tag != tag:
                    close(start)
                close(at)
            continue
        while stack[-1].tag in _ENDS.get(tag, ()):
            close(start)
        attrs = {
            m[1].lower(): _unescape(m[2] or m[3] or m[4] or "") for m in _ATTRIBUTE.finditer(rest)
        }
        node = Node(tag, attrs, [], start, at)
        stack[-1].children.append(node)
        if tag not in _VOID and not rest.endswith(('"/', " /")):
            limits.check(len(stack), limits.DEPTH)
            stack.append(node)
    if at < len(source):
        add_text(at, len(source))
    while len(stack) > 1:
        close(len(source))
    spans = iter(texts)
    return root, [next(spans) if isinstance(n, str) else (n.start, n.end) for n in root.children]


def _unescape(text: str) -> str:
    # Only with its semicolon: `&copy=1` in an address is no entity.
    return ENTITY.sub(lambda found: html.unescape(found[0]), text) if "&" in text else text
