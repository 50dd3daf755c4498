"""A table of contents as a nested list, as mdBook, GitBook and MkDocs' literate-nav read it."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats.charsets import decoded

_LARGEST, _LONGEST_LINE = 5_000_000, 4000
_MARKUP = re.compile(r"[\\`*_\[\]]|\.(?=md$)|^[#+-]|(?<=\d)[.)](?= )")
_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_BULLET = re.compile(r"(?:[-*+•\u2013\u2014]|\d+[.)、])(?:\s+|(?=\[))")
_LINK = re.compile(r"\[((?:\\.|[^\\])*?)\][(\uff08](.*)[)\uff09]")
_BROKEN_LINK = re.compile(r"\] ?[(\uff08]|\.md$")
_PLAIN_PATH = re.compile(r"[\w./-]+")
_TOOLTIP = re.compile(r"""\s(?:"[^"]*"|'[^']*')$""")
_RULE = re.compile(r"[-*_=\s]*")
_UNSEEN = str.maketrans({"\u3000": "  ", "\u200b": None, "\ufeff": None})


class Line(NamedTuple):
    depth: int
    title: str
    link: str = ""
    """A group has none."""
    number: int = 0


def written(lines: Iterable[Line]) -> str:
    def shown(line: Line) -> str:
        title = _MARKUP.sub(r"\\\g<0>", html.escape(tidy(line.title), quote=False))
        # MkDocs would not decode a percent sign, so spaces and brackets go between < and >.
        link = f"./{line.link}" if line.link.startswith("!") else line.link
        link = link if _PLAIN_PATH.fullmatch(link) else f"<{link}>"
        return f"[{title}]({link})" if line.link else title

    return "".join(f"{'    ' * line.depth}- {shown(line)}\n" for line in lines)


def tidy(title: str) -> str:
    """As it is read back."""
    return " ".join(unicodedata.normalize("NFC", title.translate(_UNSEEN)).split())


def read(content: bytes) -> Iterator[Line]:
    """Any deeper indent nests, since editors and people differ in how far they go."""
    if len(content) > _LARGEST:
        raise ItemRejected(msg("A table of contents may have 5 MB at most."))
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), decoded(content))
    indents: list[int] = []
    for number, raw in enumerate(re.split(r"\r*\n|\r", text), 1):
        line = raw.translate(_UNSEEN).expandtabs(4).rstrip()
        words = line.lstrip()
        if len(line) > _LONGEST_LINE or words.startswith(("<<<<<<<", ">>>>>>>")):
            raise unreadable(number, words)
        bullet = _BULLET.match(words)
        item = words[bullet.end() :] if bullet else words
        link = _LINK.fullmatch(item.strip("*_ "))
        if not link and _BROKEN_LINK.search(_ESCAPED.sub("", item)):
            raise unreadable(number, words)
        if _RULE.fullmatch(words) or not (bullet or link):
            continue
        indent = len(line) - len(words)
        while indents and indents[-1] >= indent - 1:  # one space is a slip, in Markdown too
            indents.pop()
        title = tidy(_plain(link[1] if link else item))
        yield Line(len(indents), title, _destination(link[2]) if link else "", number)
        indents.append(indent)


def unreadable(number: int, words: str) -> ItemRejected:
    return ItemRejected(
        msg("Line {number} names no page of this book: {words}", number=number, words=words[:200]),
        remedy=msg("Write it as - [Title](File.md), or take it out."),
    )


def repeated(number: int, words: str) -> ItemRejected:
    return ItemRejected(
        msg("Line {number} names a page again: {words}", number=number, words=words[:200]),
        remedy=msg("Keep one of the two lines."),
    )


def _plain(text: str) -> str:
    return html.unescape(_ESCAPED.sub(r"\1", text))


def _destination(text: str) -> str:
    path = _TOOLTIP.sub("", text.strip()).strip().removeprefix("<").removesuffix(">")
    path = re.sub(r"(?i)(?<=\.md)#.*", "", _ESCAPED.sub(r"\1", path).replace("\\", "/"))
    return unicodedata.normalize("NFC", path)
