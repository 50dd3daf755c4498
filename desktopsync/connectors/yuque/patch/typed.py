"""Callouts, comments and collapsible blocks as people type them, and as a page shows them."""

import re
from collections.abc import Sequence

from desktopsync.connectors.yuque.patch import lists
from desktopsync.connectors.yuque.render.body import with_alerts
from desktopsync.connectors.yuque.render.shield import Shield
from desktopsync.formats.markdown.blocks import Block, blocks
from desktopsync.formats.markdown.syntax import clean

SUMMARY = re.compile(r"<details>\n<summary>([^<\n]*)</summary>")
_OPENING = re.compile(
    r"<details(?: open(?:=\S*?)?)?>(?:\s*<summary>(.*?)</summary>|(?!\s*<summary))", re.S
)
_LEADING_COMMENT = re.compile(r"(<!--(?:(?!-->).)+-->)[ \t]*(?=\S)", re.S)


def as_shown(edited: str) -> str:
    text = with_alerts(clean(edited))
    if "<details" not in text and "<!--" not in text:
        return text
    return "".join(block.gap + _spaced(block) for block in blocks(text)).lstrip("\n") + "\n"


def gathered(found: Sequence[Block]) -> list[Block]:
    """Makes one block of lists that touch, and one of the kind `details` from tag to tag."""
    out: list[Block] = []
    opened: list[int] = []
    for block in found:
        out.append(block)
        if block.kind == "html_block" and block.text.startswith("<details"):
            opened.append(len(out) - 1)
        elif block.kind == "html_block" and block.text == "</details>" and opened:
            inside = tuple(out[(first := opened.pop()) :])
            source = "\n\n".join(each.source for each in inside)
            out[first:] = [Block("details", children=inside, source=source)]
    return lists.gathered(out)


def _spaced(block: Block) -> str:
    def opening(found: re.Match[str]) -> str:
        title = " ".join((found[1] or "").split())
        title = f"\n\n{title}\n\n" if "<" in shield.restore(title) else title
        return f"\n\n<details>\n<summary>{title}</summary>\n\n"

    if block.kind == "html_block" and _LEADING_COMMENT.match(block.source):
        comments, at = [], 0
        while comment := _LEADING_COMMENT.match(block.source, at):
            comments.append(comment[1])
            at = comment.end()
        return "\n\n".join([*comments, block.source[at:]])
    if block.kind != "html_block" or not block.text.startswith(("<details", "</details>")):
        return block.source
    shield = Shield(block.source)
    text = _OPENING.sub(opening, shield.without_comments())
    text = text.replace("</details>", "\n\n</details>\n\n")
    return shield.restore(re.sub(r"\n\s*\n\s*", "\n\n", text).strip())
