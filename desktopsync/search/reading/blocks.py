"""Paragraphs and table rows, gathered into sections that are safe and quick to lay out."""

import re
from collections.abc import Iterator
from html import escape, unescape

import nh3
from msgspec import Struct

from desktopsync.core.shown import LINK_SCHEMES, PAGE_WEIGHT, Section

LONGEST_PARAGRAPH = 3000
BLOCK_WEIGHT, TAG_WEIGHT, PICTURE_WEIGHT = 50, 10, 500
DEEPEST_INDENT = 5

_SECTION_WEIGHT = PAGE_WEIGHT // 4
_OTHER_SCRIPTS = 3
"""Their letters need another font, and shaping."""
_SHORT_QUOTE = 400
_TAG = re.compile("<[^>]*>")
_CELL_END = re.compile("</t[dh]>")
_ADDRESS = re.compile(r"(?i)\b(?:https?://|www\.)[^\s<>\"\u3000-\u303f\uff00-\uffef]{1,2000}")
_CLEANER = nh3.Cleaner(
    tags={
        *("p", "div", "h1", "h2", "h3", "h4", "br", "hr", "blockquote", "ul", "ol", "li"),
        *("table", "tr", "td", "th", "a", "img", "b", "i", "u", "s", "code", "sub", "sup"),
    },
    attributes={
        "*": set(),
        "a": {"href"},
        "img": {"src", "width"},
        "ol": {"start"},
        **{tag: {"align", "colspan", "rowspan"} for tag in ("td", "th")},
    },
    attribute_filter=lambda _, name, value: value if _may_refer(name, value) else None,
    url_schemes={*LINK_SCHEMES, "cid"},
    url_relative="deny",
    link_rel=None,
)


class Frame:
    """A quote, list, list item or table. The blocks in one share the same object."""

    def __init__(self, tag: str, number: int = 0) -> None:
        self.tag, self.number = tag, number


class Block(Struct):
    html: str
    frames: tuple[Frame, ...] = ()
    quoted: bool = False


def cleaned(html: str) -> str:
    """The last word on what is shown: no script, no style, and no picture but our own."""
    return _CLEANER.clean(html)


def sections(blocks: list[Block]) -> list[Section]:
    """Quotes count as such if they are worth folding, and are not all that there is."""
    runs: list[list[Block]] = []
    for block in blocks:
        if not runs or runs[-1][0].quoted != block.quoted:
            runs.append([])
        runs[-1].append(block)
    return [
        Section(cleaned(_joined(piece)), weight, folds)
        for run in runs
        for folds in [run[0].quoted and len(runs) > 1 and _is_long(run)]
        for piece, weight in _bounded(run)
    ]


def linked(text: str) -> str:
    """As HTML, with its web addresses made links."""
    html: list[str] = []
    at = 0
    for found in _ADDRESS.finditer(text):
        address = found[0].rstrip(".,;:!?'*]" + ("" if "(" in found[0] else ")"))
        target = f"https://{address}" if address[0] in "wW" else address
        html += escape(text[at : found.start()], False), f'<a href="{escape(target)}">'
        html += escape(address, False), "</a>"
        at = found.start() + len(address)
    return "".join(html) + escape(text[at:], False)


def pieces(text: str) -> Iterator[str]:
    """A giant line is cut, at spaces if it has any."""
    at = 0
    while len(text) - at > LONGEST_PARAGRAPH:
        end = at + LONGEST_PARAGRAPH
        end = text.rfind(" ", end - 200, end) + 1 or end
        yield text[at:end]
        at = end
    yield text[at:]


def text_of(blocks: list[Block]) -> str:
    lines = []
    for block in blocks:
        html = _CELL_END.sub("\t", block.html).replace("<br>", " ")
        gap = "" if html.startswith(("<div", "<tr")) else "\n"
        if line := unescape(_TAG.sub("", html)).rstrip():
            lines.append(gap + line.replace("\xa0", " "))
    return "\n".join(lines).strip()


def weight_of(html: str) -> int:
    text = _TAG.sub("", html)
    others = len(text) - len(text.encode("ascii", "ignore"))
    blocks = 1 + html.count("<td") + html.count("<th") + html.count("<br")
    marks = TAG_WEIGHT * html.count("</") + PICTURE_WEIGHT * html.count("<img")
    return len(text) + _OTHER_SCRIPTS * others + BLOCK_WEIGHT * blocks + marks + len(html) // 20


def _may_refer(name: str, value: str) -> bool:
    return name not in ("src", "href") or (name == "src") == value.startswith("cid:")


def _is_long(run: list[Block]) -> bool:
    return len(run) > 4 or sum(weight_of(block.html) for block in run) > _SHORT_QUOTE


def _bounded(run: list[Block]) -> Iterator[tuple[list[Block], int]]:
    piece: list[Block] = []
    total = 0
    for block in run:
        weight = weight_of(block.html)
        # A table is cut only if it fills a page, since each piece gets its own widths.
        in_table = piece and block.html.startswith("<tr") and piece[-1].frames == block.frames
        if piece and total + weight > (PAGE_WEIGHT if in_table else _SECTION_WEIGHT):
            yield piece, total
            piece, total = [], 0
        piece.append(block)
        total += weight
    yield piece, total


def _joined(blocks: list[Block]) -> str:
    html: list[str] = []
    opened: tuple[Frame, ...] = ()
    for block in [*blocks, Block("")]:
        frames, same = block.frames, 0
        while same < min(len(opened), len(frames)) and opened[same] is frames[same]:
            same += 1
        html += (f"</{frame.tag}>" for frame in reversed(opened[same:]))
        for place, frame in enumerate(frames[same:], same):
            number = frames[place + 1].number if frame.tag == "ol" and frames[place + 1 :] else 1
            html.append(f'<ol start="{number}">' if number > 1 else f"<{frame.tag}>")
        html.append(block.html)
        opened = frames
    return "".join(html)
