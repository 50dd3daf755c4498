"""What Yuque's own Markdown shows for a card that we do not know.

That Markdown does not say where a card is, so it is what stands between the same neighbours.
"""

import re
from difflib import SequenceMatcher

from desktopsync.connectors.yuque.render import blocks, syntax
from desktopsync.connectors.yuque.render.body import clean
from desktopsync.connectors.yuque.render.context import LakeContext
from desktopsync.core.errors import ItemRejected
from desktopsync.formats.markdown.blocks import content
from desktopsync.formats.markdown.links import relink
from desktopsync.formats.markdown.syntax import PARSER

_SPOT = re.compile(r"\0(\d+)\0")
_SPELLING = re.compile(r"</?\w+ ?/?>|^[ >]*(?:\d+[.)] |```.*)")
_MARK = re.compile(r"\[Yuque [^\[\]]*\]\(yuque:\d+/raw\)(?: — [^\0|\n]*)?")
_FEW_PAIRS = 250_000


def find(lake: str, body: str, read: LakeContext) -> dict[str, str]:
    """`read` has converted the lake, and so knows its unknown cards."""
    page = read.anew()
    page.fallbacks = {key: f"\0{at}\0" for at, key in enumerate(read.unknown)}
    if not read.unknown or body[:15].lower() == "<!doctype lake>":
        return {}
    try:
        exported = clean(body, read.anew(), exported=True)
    except ItemRejected:
        return {}
    ours = _MARK.sub("", blocks.to_markdown(lake, page)).split("\n")
    theirs = _MARK.sub("", exported).split("\n")
    a, b = (
        [at for at, line in enumerate(side) if _letters(line) or "\0" in line]
        for side in (ours, theirs)
    )
    keys = [ours[at] if "\0" in ours[at] else _letters(ours[at]) for at in a]
    matcher = SequenceMatcher(
        None, keys, [_letters(theirs[at]) for at in b], len(a) * len(b) > _FEW_PAIRS
    )
    fences = [t.map for t in PARSER.parse("\n".join(theirs)) if t.type == "fence" and t.map]
    found = {}
    for tag, i, end, j, stop in matcher.get_opcodes():
        before, *rest = _SPOT.split("\n".join(ours[at] for at in a[i:end]))
        if tag == "replace" and rest and int(rest[0]) < len(read.unknown):
            first = next((top for top, below in fences if top <= b[j] < below), b[j])
            last = next((below for top, below in fences if top <= b[stop - 1] < below), 0)
            text = _between("\n".join(theirs[first : last or b[stop - 1] + 1]), before, rest[-1])
            if _letters(text):
                found[read.unknown[int(rest[0])]] = _closed(relink(text, page.address))
    return found


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, _SPELLING.sub("", text)))


def _between(text: str, before: str, after: str) -> str:
    """Without the words around an inline card. If they are not found, all of it stays."""
    for step, beside in (1, before), (-1, after):
        text, beside = text[::step], beside.strip()[::step]
        letters = "".join(filter(str.isalnum, beside))
        places = [at for at, char in enumerate(text) if char.isalnum()][: len(letters)]
        if letters and "".join(text[at] for at in places) == letters:
            last = max(at for at, char in enumerate(beside) if char.isalnum())
            text = text[places[-1] + 1 :].removeprefix(beside[last + 1 :])
        text = text[::step]
    return text.strip()


def _closed(markdown: str) -> str:
    """An open fence or comment would swallow the rest of the page."""
    is_closed = content(f"{markdown}\n\nend")[-1].source == "end"
    return markdown if is_closed else syntax.fence(markdown, "")
