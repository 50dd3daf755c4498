"""A page as a tree of blocks, which are equal where they mean the same."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import markdown_it  # noqa: F401  (first, or two threads that load it may get half of it)
from markdown_it.tree import SyntaxTreeNode

from desktopsync.formats.markdown.runs import Run, runs
from desktopsync.formats.markdown.syntax import DEEPEST, PARSER, clean

ITEM_MARK = re.compile(r" *(?:[-+*]|\d+[.)])(?: {1,4}(?=\S)| |$)")
LISTS = ("bullet_list", "ordered_list")
_CELL_END = re.compile(r"(?<!\\)\|")
_QUOTE_MARK = re.compile(r"^ {0,3}> ?")


@dataclass(frozen=True, slots=True)
class Block:
    kind: str
    """markdown-it's, but indented code is a `fence`, a formula a `paragraph` and `th` a `td`."""
    detail: str = ""
    """A heading's tag, a fence's language, a list's first number or a cell's alignment."""
    text: str = ""
    """The content of code, raw HTML or a definition, or what the parser leaves unread."""
    runs: tuple[Run, ...] = ()
    children: tuple["Block", ...] = ()
    """A table's are its rows."""
    source: str = field(default="", compare=False)
    """Its lines as written, without the marks and indents of what it is inside."""
    gap: str = field(default="\n\n", compare=False)
    """What parts it from the block before."""

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()


def blocks(text: str) -> list[Block]:
    text = clean(text)

    tokens = PARSER.parse(text)
    for token in tokens:
        token.meta["runs"], token.children = runs(token.children or ()), None
    return _read(SyntaxTreeNode(tokens).children, text.split("\n"), 0)


def content(text: str) -> list[Block]:
    """The blocks that a reader sees. Their links hold what the definitions say."""
    return [block for block in blocks(text) if block.kind != "definition"]


def same_meaning(a: str, b: str) -> bool:
    """Whether two pages differ in formatting at most."""
    return a == b or content(a) == content(b)


def _read(nodes: Sequence[SyntaxTreeNode], lines: list[str], first: int) -> list[Block]:
    """`first` is the number in the page of `lines[0]`."""
    found, done = [], first
    for node in nodes:
        start, end = node.map or (first, first)
        own = lines[start - first : end - first]
        while own and not own[-1].strip(" \t"):
            own.pop()
        found.append(_block(node, own, start, "\n" * (start - done + 1)))
        done = start + len(own)
    return found


def _block(node: SyntaxTreeNode, lines: list[str], first: int, gap: str) -> Block:
    kind, detail, text, inside = node.type, "", "", node.children
    source = "\n".join(lines)
    match kind:
        case "paragraph" | "heading" | "th" | "td":
            detail = node.tag if kind == "heading" else str(node.attrs.get("style", ""))
            kind = "td" if kind == "th" else kind
            return Block(kind, detail, runs=inside[0].meta["runs"], source=source, gap=gap)
        case "math_block" | "fence" if kind == "math_block" or node.info.strip() == "math":
            tex = node.content.strip()
            formula = Run("math", tex if "\n" in tex else " ".join(tex.split()))
            return Block("paragraph", runs=(formula,), source=source, gap=gap)
        case "alert":
            detail = node.info
        case "fence" | "code_block":
            kind, detail, text = "fence", node.info.strip(), node.content.removesuffix("\n")
        case "html_block":
            text = node.content.strip()
        case "definition":
            text = "{id} {url} {title}".format_map(node.meta)
        case "ordered_list":
            detail = str(node.attrs.get("start", 1))
        case "table":
            inside = [row for part in inside for row in part.children]
        case "tr":
            cells = _CELL_END.split(source.strip().removeprefix("|"))
            text = "".join(cells[len(inside) :]).strip()
        case "blockquote" | "list_item" if node.level >= DEEPEST - 1:
            text = source
        case "blockquote":
            lines = [_QUOTE_MARK.sub("", line) for line in lines]
        case "list_item":
            lines = item_lines(source)
    children = tuple(_read(inside, lines, first))
    return Block(kind, detail, text, children=children, source=source, gap=gap)


def item_lines(source: str) -> list[str]:
    """A list item without its mark and indent."""
    head, *rest = source.split("\n")
    head = re.sub(r"^([^\t]{0,12}?(?:[-+*]|\d[.)]))\t", r"\1 ", head)
    width = mark.end() if (mark := ITEM_MARK.match(head)) else 0
    return [head[width:], *(re.sub(rf"^(?:\t| {{0,{width}}})", "", line) for line in rest)]
