"""What a patched lake must pass, however it was made."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from urllib.parse import unquote

from desktopsync.connectors.yuque import refusals
from desktopsync.connectors.yuque.patch import markup
from desktopsync.connectors.yuque.patch.writer import DIAGRAMS, heading_slugs
from desktopsync.connectors.yuque.render import cards
from desktopsync.connectors.yuque.render.page import LakeBlock, PageContext
from desktopsync.connectors.yuque.render.tree import BLOCKS, Node, parse
from desktopsync.formats.markdown.blocks import Block, content
from desktopsync.formats.markdown.links import destinations, relink

_WRITABLE_CARDS = frozenset({"image", "math", "codeblock", "diagram", "hr", "checkbox"})
_PROBE = 10
_WORD = re.compile(r"[A-Za-z0-9]+|\w\w")


def check_meaning(lake: str, new: Sequence[LakeBlock], edited: str, page: PageContext) -> None:
    """The page that the patched lake gives must say what the edited one says."""
    # A link to a heading follows it, though the heading's new text gives it another slug.
    sources = (lake, "".join(block.source for block in new))
    ids = {slug: id_ for source in sources for id_, slug in heading_slugs(source).items()}

    def canonical(destination: str) -> str:
        base, hash_, fragment = (page.address(destination) or destination).partition("#")
        return base + hash_ + ids.get(unquote(fragment), fragment)

    rendered = "\n\n".join(block.markdown for block in new if block.markdown)
    wanted, got = (map(_plain, content(relink(text, canonical))) for text in (edited, rendered))
    for want, have in zip_longest(wanted, got):
        if want != have:
            raise refusals.not_writable((want or have).source)


def check_nothing_lost(
    old: Sequence[LakeBlock], new: Sequence[LakeBlock], page: PageContext
) -> None:
    """Every card and marker is still there, and no text that stays has lost its colour."""
    gone, come = Counter(old) - Counter(new), Counter(new) - Counter(old)
    before, after = ("".join(block.source for block in side.elements()) for side in (gone, come))
    lost = _cards(before) - _cards(after)
    markers = [sum(_markers(block, page) for block in side.elements()) for side in (gone, come)]
    (styled, plain), (still_styled, now_plain) = _texts(before), _texts(after)
    # Cards first, since a lost one names its block for certain.
    for block in gone:
        if lost & _cards(block.source):
            raise refusals.too_rich(block.markdown)
    for block in gone:
        if (markers[1] < markers[0] and _markers(block, page)) or any(
            still_styled.count(probe) < styled.count(probe)
            and now_plain.count(probe) > plain.count(probe)
            for probe in _probes(_texts(block.source)[0])
        ):
            raise refusals.too_rich(block.markdown)


def _plain(block: Block) -> Block:
    """Without what is written to lake but comes back in another form, or not at all."""
    detail = "" if block.kind == "td" else block.detail
    if block.kind == "fence":
        detail = DIAGRAMS.get(detail, detail or "plain")
    return replace(block, detail=detail, children=tuple(map(_plain, block.children)))


def _cards(source: str) -> Counter[str]:
    """Those that may not go. Earlier versions showed a mere link for an older table or an inline
    picture, so whoever deletes one may never have seen it."""
    found: Counter[str] = Counter()
    for node in markup.cards(source):
        kind, data = node.get("name"), cards.value(node)
        data = data if isinstance(data, dict) else {}
        if kind == "table" and isinstance(data.get("html"), str):
            found += Counter([kind]) + _cards(data["html"])
        elif kind == "image" and str(data.get("src")).startswith("data:"):
            found[data["src"]] += 1
        elif kind not in _WRITABLE_CARDS:
            found[source[node.start : node.end]] += 1
    return found


def _markers(block: LakeBlock, page: PageContext) -> int:
    return destinations(block.markdown).count(page.file("raw"))


def _probes(styled: str) -> Iterator[str]:
    """Bits to know each run by. A run that is split loses its first or last word at least."""
    for run in filter(None, map(str.strip, styled.split("\n"))):
        words = _WORD.findall(run)
        yield from words[:1] + words[-1:]
        for at in range(0, max(len(run) - _PROBE, 0) + 1, _PROBE // 2):
            yield run[at : at + _PROBE]


def _texts(source: str) -> tuple[str, str]:
    """The text that has a colour, size or alignment, and the rest: a line for each run."""
    sides: dict[bool, list[str]] = {True: [], False: []}
    for text, styled in _walk(parse(source)[0], styled=False):
        sides[styled].append(text)
        sides[not styled].append("\n")
    return "".join(sides[True]), "".join(sides[False])


def _walk(node: Node, *, styled: bool) -> Iterator[tuple[str, bool]]:
    if node.tag not in ("table", "article"):  # Their style is their width.
        styled |= bool(node.get("style")) or "lake-fontsize" in node.get("class")
    for child in node.children:
        if isinstance(child, Node):
            yield from _walk(child, styled=styled)
        else:
            yield child.replace("\u200b", ""), styled
    if node.tag in BLOCKS:
        yield "\n", styled
