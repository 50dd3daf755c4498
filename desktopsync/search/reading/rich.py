"""HTML as a reading view: its structure, without the sender's layout, colours and type.

The view is written afresh from the parsed page, so nothing passes that is not named here.
"""

import re
from html import escape

import css_inline
from msgspec import Struct
from msgspec.structs import replace
from selectolax.lexbor import LexborHTMLParser, LexborNode

from desktopsync.core.shown import LINK_SCHEMES, PAGE_WEIGHT
from desktopsync.search.reading import tables
from desktopsync.search.reading.blocks import (
    DEEPEST_INDENT,
    LONGEST_PARAGRAPH,
    PICTURE_WEIGHT,
    TAG_WEIGHT,
    Block,
    Frame,
    linked,
    pieces,
    weight_of,
)
from desktopsync.search.reading.pictures import Pictures

DEEPEST = 200
MOST_TAGS = 200_000
MOST_WRITTEN = 4_000_000

_UNSEEN = {"head", "title", "script", "style", "template", "svg", "iframe", "object", "select"}
_SPACED = {"p", "table", "td", "th", "ul", "ol", "dl", "blockquote", "pre", "figure", "section"}
_LINES = {"div", "tr", "li", "dt", "dd", "center", "address", "caption", "figcaption", "summary"}
_LINES |= {"article", "header", "footer", "details", "form"}
_HEADINGS = {"h1": "h1", "h2": "h2", "h3": "h3", "h4": "h4", "h5": "h4", "h6": "h4"}
_MARKS = {tag: tag for tag in ("b", "i", "u", "s", "code", "sub", "sup")}
_MARKS |= {"strong": "b", "th": "b", "dt": "b", "summary": "b", "em": "i", "cite": "i"}
_MARKS |= {"del": "s", "strike": "s", "ins": "u", "tt": "code", "kbd": "code", "pre": "code"}
_STYLES = {
    "b": re.compile(r"(?<![\w-])font-weight:(?:bold|[6-9]00)"),
    "i": re.compile("font-style:italic"),
    "s": re.compile("line-through"),
}
_HIDDEN = re.compile(
    r"(?<![\w-])(?:display:none|visibility:hidden|(?:opacity|max-height):0(?![.\d]))"
)
_HIDING_RULE = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden")
_QUOTE_CLASS = re.compile("gmail_quote|yahoo_quoted|protonmail_quote")
_REST_IS_QUOTED = {"divRplyFwdMsg", "isReplyContent", "OLK_SRC_BODY_SECTION"}
_SPACE = re.compile(r"[ \t\r\n\f]+")
_FILLER = " \t\xa0\xad\u034f\u2007\u200a\u200b\u200c\u200d\u2060\ufeff"
_NO_TEXT = re.compile(r"(?i)\S+\.(?:png|jpe?g|gif|webp)|image|logo|spacer|picture|photo|icon")


class TooComplex(Exception):
    """Its text has to do."""


class _Place(Struct, frozen=True):
    frames: tuple[Frame, ...] = ()
    marks: tuple[str, ...] = ()
    link: str = ""
    heading: str = ""
    keeps_space: bool = False
    quoted: bool = False


def rich_blocks(html: str, pictures: Pictures, *, reply: bool = False) -> list[Block]:
    """In a `reply`, the earlier messages that mail programs add count as quoted."""
    if html.count("<") > MOST_TAGS:
        raise TooComplex
    tree = LexborHTMLParser(html)
    if any(_HIDING_RULE.search(sheet.text()) for sheet in tree.css("style")):
        tree = LexborHTMLParser(_inlined(html))
    writer = _Writer(pictures, reply)
    if tree.body:
        writer.children(tree.body, _Place(), 0)
    blocks = writer.finish()
    if sum(len(block.html) for block in blocks) > MOST_WRITTEN:
        raise TooComplex
    return blocks


def _inlined(html: str) -> str:
    """So that hiding by a class is seen."""
    try:
        return css_inline.inline(html, link_tags="remove")  # or it would load them
    except ValueError:
        return html


class _Writer:
    def __init__(self, pictures: Pictures, reply: bool) -> None:
        self._pictures, self._reply = pictures, reply
        self._blocks: list[Block] = []
        self._line: list[str] = []
        self._length = 0
        self._place = _Place()
        """Where the line began."""
        self._gap = self._after_space = True
        self._rest_is_quoted = False
        self._described = ""
        """The last picture's description, which a heading often repeats."""

    def finish(self) -> list[Block]:
        self._end_line()
        return self._blocks

    def children(self, parent: LexborNode, place: _Place, depth: int) -> None:
        if depth > DEEPEST:
            raise TooComplex
        for node in parent.iter(include_text=True):
            if (tag := node.tag or "-") == "-text":
                self._text(node.text_content or "", place)
            elif tag[0] != "-" and tag not in _UNSEEN:
                self._element(node, tag, place, depth + 1)

    def _element(self, node: LexborNode, tag: str, place: _Place, depth: int) -> None:
        given = node.attributes
        style = (given.get("style") or "").lower().replace(" ", "")
        if "hidden" in given or _HIDDEN.search(style):
            return
        if self._reply and given.get("id") in _REST_IS_QUOTED:
            self._end_line()
            self._rest_is_quoted = True
        if tag == "br":
            self._break_line()
        elif tag == "img":
            self._picture(given, place)
        elif tag == "hr":
            self._end_line()
            if self._blocks and self._blocks[-1].html != "<hr>":
                self._add("<hr>", place)
        elif tag in _SPACED or tag in _LINES or tag in _HEADINGS:
            # Word makes each line a paragraph with no margin.
            spaced = tag not in _LINES and "MsoNormal" not in (given.get("class") or "")
            spaced &= tag not in ("ul", "ol") or not place.frames
            self._end_line()
            self._gap |= spaced
            inner = self._framed(tag, given, _styled(tag, given, style, place))
            if tag != "table" or not self._table(node, inner, depth):
                self.children(node, inner, depth)
            self._end_line()
            self._gap |= spaced
        else:
            self.children(node, _styled(tag, given, style, place), depth)

    def _framed(self, tag: str, given: dict[str, str | None], place: _Place) -> _Place:
        frames = place.frames
        known = _QUOTE_CLASS.search(given.get("class") or "")
        if tag == "blockquote":
            cites = bool(known) or given.get("type") == "cite"
        else:  # Gmail's also holds who wrote it, or a forwarded message
            cites = bool(known and known[0] != "gmail_quote")
        if cites and self._reply:
            place = replace(place, quoted=True)
        if tag == "li" and frames and frames[-1].tag in ("ul", "ol"):
            frames[-1].number += 1
            return replace(place, frames=(*frames, Frame(tag, frames[-1].number)))
        indents = sum(frame.tag != "li" for frame in frames)
        if tag in ("blockquote", "ul", "ol") and indents < DEEPEST_INDENT:
            before = max(tables.number(given.get("start")) - 1, 0)
            return replace(place, frames=(*frames, Frame(tag, before)))
        return place

    def _table(self, node: LexborNode, place: _Place, depth: int) -> bool:
        """False if it only arranges the page."""
        if not (rows := tables.rows_of(node)):
            return False
        written = [[(cell, self._cell(cell, place, depth)) for cell in row] for row in rows]
        html = tables.written(written)
        if not html or any(weight_of(row) > PAGE_WEIGHT // 2 for row in html):
            return False
        inner = replace(place, frames=(*place.frames, Frame("table")))
        for row in html:
            self._add(row, inner)
        return True

    def _cell(self, cell: LexborNode, place: _Place, depth: int) -> str:
        writer = _Writer(self._pictures, False)
        writer._element(cell, "td", replace(place, frames=()), depth + 2)
        lines = (block.html.partition(">")[2].rpartition("<")[0] for block in writer.finish())
        return "<br>".join(filter(None, lines))

    def _picture(self, given: dict[str, str | None], place: _Place) -> None:
        width, height = tables.number(given.get("width")), tables.number(given.get("height"))
        if 0 < width < 4 or 0 < height < 4:  # a spacer, or one that reports being seen
            return
        if address := self._pictures.address((given.get("src") or "").strip()):
            size = f' width="{width}"' if width else ""
            self._write(f'<img src="{address}"{size}>', PICTURE_WEIGHT, place)
            self._after_space = False
        elif (said := (given.get("alt") or "").strip()[:200]) and not _NO_TEXT.fullmatch(said):
            self._text(f" {said} ", replace(place, marks=("i",)))
            self._described = said

    def _text(self, text: str, place: _Place) -> None:
        if not place.keeps_space:
            text = _SPACE.sub(" ", text)
            self._words(text.lstrip(" ") if self._after_space else text, place)
            return
        for number, line in enumerate(text.split("\n")):
            if number:
                self._break_line()
            self._words(line, place)

    def _words(self, text: str, place: _Place) -> None:
        if not text:
            return
        if not (said := text.strip(_FILLER)):
            if not self._line and not place.keeps_space:
                self._gap |= text != " "
                return
            text = text if place.keeps_space else " "
        elif self._described:
            if said == self._described and not self._line and self._blocks:
                alone = f"><i>{escape(said, False)} </i></"
                del self._blocks[len(self._blocks) - (alone in self._blocks[-1].html) :]
            self._described = ""
        for piece in pieces(text):
            html = escape(piece, False) if place.link else linked(piece)
            for mark in place.marks:
                html = f"<{mark}>{html}</{mark}>"
            self._write(html, len(piece) + TAG_WEIGHT * len(place.marks), place)
        self._after_space = text[-1] == " "

    def _write(self, html: str, length: int, place: _Place) -> None:
        if place.link:
            html = f'<a href="{escape(place.link)}">{html}</a>'
            length += TAG_WEIGHT + len(place.link) // 20
        if self._length + length > LONGEST_PARAGRAPH:
            self._end_line()
        if not self._line:
            self._place = place
        self._line.append(html)
        self._length += length

    def _break_line(self) -> None:
        """Any number of empty lines make one gap."""
        self._gap |= not self._line
        self._end_line()

    def _end_line(self) -> None:
        self._after_space = True
        if not self._line:
            return
        tag = self._place.heading or ("p" if self._gap else "div")
        self._add(f"<{tag}>{''.join(self._line)}</{tag}>", self._place)
        self._line, self._length, self._gap = [], 0, False

    def _add(self, html: str, place: _Place) -> None:
        self._blocks.append(Block(html, place.frames, place.quoted or self._rest_is_quoted))


def _styled(tag: str, given: dict[str, str | None], style: str, place: _Place) -> _Place:
    marks = [mark for mark, pattern in _STYLES.items() if pattern.search(style)] if style else []
    if tag in _MARKS and "font-weight:normal" not in style:
        marks.append(_MARKS[tag])
    if marks:
        place = replace(place, marks=tuple(dict.fromkeys([*place.marks, *marks])))
    if tag == "a":
        link = (given.get("href") or "").strip()
        if link.partition(":")[0].lower() in LINK_SCHEMES and len(link) < 8000:
            place = replace(place, link=link)
    if tag in _HEADINGS:
        place = replace(place, heading=_HEADINGS[tag])
    if tag == "pre" or "white-space:pre" in style:
        place = replace(place, keeps_space=True)
    return place
