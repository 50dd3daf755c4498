"""Plain text as a reading view, with its quotes, links and columns."""

import re
from itertools import groupby

from desktopsync.search.reading.blocks import DEEPEST_INDENT, Block, Frame, linked, pieces

_QUOTE = re.compile(r" ?(?:> ?)+")
_ORIGINAL = re.compile(r"(?i)\s?-{2,} ?(?:original message|原始邮件) ?-{2,}\s*")
_COLUMNS = re.compile(r"[^\s.?!:](?: {3}|\t)\s{0,80}\S|\|.{1,80}\|")
_RULE = re.compile(r"\s?([-=_*~])\1{19,}\s*")
_WRAPPED = range(55, 81)
"""The lengths of a line that its sender's program broke."""


def plain_blocks(text: str, *, mail: bool = False, reply: bool = False) -> list[Block]:
    """A `reply` may end with the message that it answers, with no marks in front."""
    blocks: list[Block] = []
    frames: tuple[Frame, ...] = ()
    original, gap = False, True
    lines = (_unquoted(line) if mail else (0, line) for line in text.splitlines())
    for (depth, filled), group in groupby(lines, lambda line: (line[0], bool(line[1].strip()))):
        if not filled:
            gap = True
            continue
        gap |= depth != len(frames)
        frames = (*frames, *(Frame("blockquote") for _ in range(depth)))[:depth]
        paragraph = [line.rstrip() for _, line in group]
        columns = sum(bool(_COLUMNS.search(line[:200])) for line in paragraph) > 1
        for line in _rejoined(paragraph) if mail and not columns else paragraph:
            original |= reply and bool(_ORIGINAL.fullmatch(line))
            for piece in pieces(line):
                tag = "p" if gap else "div"
                inner = f"<code>{linked(piece)}</code>" if columns else linked(piece)
                html = "<hr>" if _RULE.fullmatch(piece) else f"<{tag}>{inner}</{tag}>"
                blocks.append(Block(html, frames, original or (reply and depth > 0)))
                gap = False
    return blocks


def _unquoted(line: str) -> tuple[int, str]:
    if line.startswith(">From ") or not (marks := _QUOTE.match(line[:200])):
        return 0, line
    return min(marks[0].count(">"), DEEPEST_INDENT), line[marks.end() :]


def _rejoined(lines: list[str]) -> list[str]:
    """Prose that was broken for an 80-column screen would be ragged in a narrow pane."""
    joined = [[lines[0]]]
    for line in lines[1:]:
        last = joined[-1][-1]
        goes_on = line[0].islower() or (line[0].isalpha() and len(last) + line.find(" ") > 68)
        if len(last) in _WRAPPED and goes_on and ":" not in line.partition(" ")[0]:
            joined[-1].append(line)
        else:
            joined.append([line])
    return [" ".join(parts) for parts in joined]
