"""Finding and changing the destinations of links and images, and no other byte of a page."""

import html
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from markdown_it.token import Token

_MAY_LINK = re.compile(r"\][(:]|<(?:a|img)\s", re.I)
_LANDMARK = re.compile(r"[\]<]")
_LINE_END = re.compile(r"\r\n?|\n")
_LEAD = re.compile(r"\][(:][ \t]*(?:(?:\r\n?|\n)[ \t>]*)?")
_LABEL = re.compile(r"(?:\\.|[^\\\]])*", re.S)
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(?:(a)|img)(?=\s)", re.I | re.S)
_ATTRIBUTE = re.compile(
    r"""(?:[\r\n][ \t>]*>|\s)+([\w:.-]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s"'=<>`]+))?"""
)
_ENTITY = re.compile(r"&#?\w+;")


class _Place(NamedTuple):
    start: int
    end: int
    destination: str
    in_tag: bool


def relink(text: str, change: Callable[[str], str]) -> str:
    """`change` gets and gives a destination without Markdown's or HTML's escapes."""
    pieces, done = [], 0
    for start, end, old, in_tag in _places(text):
        if (new := change(old)) != old:
            pieces += [text[done:start], f'"{html.escape(new)}"' if in_tag else _written(new)]
            done = end
    return "".join([*pieces, text[done:]])


def destinations(text: str) -> list[str]:
    """In the order of the page, as `relink` would offer them."""
    return [place.destination for place in _places(text)]


def _written(destination: str) -> str:
    escaped = re.sub(r"[\\<>|]|&(?=#?\w+;)", r"\\\g<0>", destination)
    # A bare "$" or "`" could close a formula or code span that something before the link opens.
    escaped = re.sub(r"[\x00-\x1f\x7f$`]", lambda found: f"&#{ord(found[0])};", escaped)
    return f"<{escaped}>" if re.search(r"[ ()]|^$", escaped) else escaped


def _places(text: str) -> Iterator[_Place]:
    if not _MAY_LINK.search(text):
        return
    from desktopsync.formats.markdown.syntax import PARSER, clean

    blocks: list[Token] = []
    known: dict[str, Any] = {}
    PARSER.block.parse(clean(text), PARSER, known, blocks)
    lines = [0, *(found.end() for found in _LINE_END.finditer(text))]
    done = 0
    for block in blocks:
        if not block.map:
            continue
        done = max(done, lines[block.map[0]])
        if block.type == "definition" and (label := _LABEL.match(text, done)):
            yield from _after_bracket(text, label.end())
        elif block.type in ("inline", "html_block"):
            # A block's content lacks the page's indents and quote marks but has each "]" and "<",
            # so these lead from one to the other.
            pairs = zip(_LANDMARK.finditer(block.content), _LANDMARK.finditer(text, done))  # noqa: B905
            in_page = {inner.start(): outer.start() for inner, outer in pairs}
            for at in _starts(block, known):
                read = _after_bracket if block.content[at] == "]" else _in_tag
                yield from read(text, in_page[at])
            done = max(in_page.values(), default=done - 1) + 1


def _starts(block: "Token", known: dict[str, Any]) -> list[int]:
    from desktopsync.formats.markdown.syntax import PARSER

    if not _MAY_LINK.search(block.content):
        return []
    if block.type == "html_block":
        return [found.start() for found in _TAG.finditer(block.content)]
    tokens = PARSER.inline.parse(block.content, PARSER, known, [])
    return sorted(token.meta["at"] for token in tokens if "at" in token.meta)


def _after_bracket(text: str, at: int) -> Iterator[_Place]:
    import markdown_it  # noqa: F401  (first, or two threads that load it may get half of it)
    from markdown_it.helpers import parseLinkDestination

    if lead := _LEAD.match(text, at):
        found = parseLinkDestination(text, lead.end(), len(text))
        if found.ok:
            yield _Place(lead.end(), found.pos, found.str, in_tag=False)


def _in_tag(text: str, at: int) -> Iterator[_Place]:
    tag = _TAG.match(text, at)
    if not tag or tag[0].startswith("<!"):
        return
    at = tag.end()
    while attribute := _ATTRIBUTE.match(text, at):
        name, value = attribute.groups()
        if value and name.lower() == ("href" if tag[1] else "src"):
            value = value[1:-1] if value[0] in "\"'" else value
            # Only whole entities: "?a=1&copy=2" holds no copyright sign.
            value = _ENTITY.sub(lambda found: html.unescape(found[0]), value)
            yield _Place(*attribute.span(2), value, in_tag=True)
            return
        at = attribute.end()
