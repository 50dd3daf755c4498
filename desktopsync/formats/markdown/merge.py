"""The three-way merge of a page, block by block and inside lists, quotes and tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import replace
from itertools import pairwise

from desktopsync.core.merge import LARGEST_TEXT, Clash, Merged
from desktopsync.core.status import Keep
from desktopsync.formats.markdown.blocks import (
    ITEM_MARK,
    LISTS,
    Block,
    blocks,
    item_lines,
    same_meaning,
)
from desktopsync.formats.markdown.diff import in_place, origins

_WORD = re.compile(r"\w+")


class _Side:
    """One version's blocks by name: the index in the base, or for a new block what it says."""

    def __init__(self, base: Sequence[Block], own: Sequence[Block]) -> None:
        found = origins(base, own)
        self.fixed = in_place(found)
        self.blocks: dict[Hashable, Block] = {}
        self.placed: dict[int, list[Hashable]] = defaultdict(list)
        """What is new or was moved, by the block of the base that it follows."""
        seen: Counter[Hashable] = Counter()
        spot = -1
        for origin, block in zip(found, own, strict=True):
            seen[spot, block] += 1
            name = (spot, block, seen[spot, block]) if origin is None else origin
            self.blocks[name] = block
            if origin is not None and origin in self.fixed:
                spot = origin
            else:
                self.placed[spot].append(name)
        self.gaps = {pair: self.blocks[pair[1]].gap for pair in pairwise(self.blocks)}

    def source(self, names: Sequence[Hashable]) -> str:
        return "\n\n".join(self.blocks[name].source for name in names if name in self.blocks)

    def replaced(self, index: int) -> list[Hashable]:
        """What stands where a deleted block of the base stood."""
        return self.placed[max((kept for kept in self.fixed if kept < index), default=-1)]


def merge_markdown(base: str, local: str, remote: str) -> str | None:
    """None if the sides overlap. The result has the local formatting, line ends and BOM."""
    merged = merge_around(base, local, remote)
    return merged.local if merged and not merged.clashes else None


def merge_around(base: str, local: str, remote: str) -> Merged | None:
    """Merges all that does not clash.

    None if a page is too large, or would change its meaning or lose words.
    """
    if max(map(len, (base, local, remote))) > LARGEST_TEXT:
        return None
    if same_meaning(base, remote) or same_meaning(local, remote):
        return Merged(local, local, local)
    sides = blocks(base), blocks(local), blocks(remote)

    was, mine, other = map(_words, sides)
    wanted = set(mine + other - was)
    clashes: list[Clash] = []

    def page(keep: Keep) -> str | None:
        merged = (merge := _Merge(keep)).blocks(*sides)
        own = {"local": mine, "remote": other, "both": mine + other}[keep].keys()
        if stranded := (wanted & own) - _words(merged).keys():
            merged = (merge := _Merge(keep, stranded)).blocks(*sides)
        if missing := wanted - _words(merged).keys():
            asked = (blocks(text) for each in merge.clashes for text in (each.local, each.remote))
            if missing & own or missing.difference(*map(_words, asked)):
                return None
        if keep != "both":
            clashes.extend(merge.clashes)
        text = _text(merged) + "\n" * bool(merged)
        # Blocks can change meaning among new neighbours, as when two lists come to touch.
        if blocks(text) != merged:
            return None
        bom = "\ufeff" if local.startswith("\ufeff") else ""
        return bom + text.replace("\n", "\r\n" if "\r\n" in local else "\n")

    if (ours := page("local")) is None:
        return None
    if not clashes:
        return Merged(ours, ours, ours)
    if (theirs := page("remote")) is None:
        return None
    return Merged(ours, theirs, page("both"), tuple(dict.fromkeys(clashes)))


class _Merge:
    """Notes each clash, and settles it as `keep` says.

    `stranded` are words that the losing side has moved into a clash, as by joining or splitting
    paragraphs. The block that it took them from is then part of that clash.
    """

    def __init__(self, keep: Keep, stranded: Set[str] = frozenset()) -> None:
        self.clashes: list[Clash] = []
        self._keep, self._stranded = keep, stranded

    def blocks(
        self,
        base: Sequence[Block],
        local: Sequence[Block],
        remote: Sequence[Block],
        *,
        rows: bool = False,
    ) -> list[Block]:
        ours, theirs = _Side(base, local), _Side(base, remote)
        was: dict[Hashable, Block] = dict(enumerate(base))
        named = [
            (name, block)
            for name in self._order(base, ours, theirs, rows)
            for block in self._block(was.get(name), ours.blocks.get(name), theirs.blocks.get(name))
        ]
        merged, before = [], None
        for name, block in named:
            gap = ours.gaps.get((before, name)) or theirs.gaps.get((before, name))
            merged.append(replace(block, gap=gap or ("\n" if rows else "\n\n")))
            before = name
        return merged

    def _order(
        self, base: Sequence[Block], ours: _Side, theirs: _Side, rows: bool
    ) -> list[Hashable]:
        count = len(base)
        gone = [i for i in range(count) if i not in ours.blocks and i not in theirs.blocks]
        rivals = [(ours.replaced(index), theirs.replaced(index)) for index in gone]
        spots = [(ours.placed[spot], theirs.placed[spot]) for spot in range(-1, count)]
        # Two additions to a list or table are both wanted. Two texts in one place may be rivals.
        rivals += [(mine, other) for mine, other in spots if mine and other and not rows]
        winner = theirs if self._keep == "remote" else ours
        beaten: set[Hashable] = set()
        for mine, other in rivals:
            if mine != other:
                self.clashes.append(Clash(ours.source(mine), theirs.source(other)))
                if self._keep != "both":  # what was only moved there is still wanted
                    new = (n for n in (*mine, *other) if not isinstance(n, int))
                    beaten.update(name for name in new if name not in winner.blocks)
        places: dict[Hashable, int] = {}
        for spot, (mine, other) in enumerate(spots, -1):
            stays = spot in ours.fixed and spot in theirs.fixed
            for name in dict.fromkeys([*([spot] if stays else []), *other, *mine]):
                if name in places:  # both moved it, to different places
                    self.clashes.append(Clash(ours.source([name]), theirs.source([name])))
                    if name in winner.placed[spot]:
                        del places[name]
                places.setdefault(name, spot)
        # One that a side deleted has no place yet, though the other side's edit may be kept.
        for index in ours.fixed ^ theirs.fixed:
            places.setdefault(index, index)
        order = sorted(places, key=lambda name: (places[name], name != places[name]))
        return [name for name in order if name not in beaten]

    def _block(self, base: Block | None, local: Block | None, remote: Block | None) -> list[Block]:
        if remote in (base, local) or local == base:
            changed = local if remote in (base, local) else remote
            winner = remote if self._keep == "remote" else local
            if not (winner and self._strands(winner, changed)):
                return [changed] if changed else []
        if base and local and remote and (merged := self._inside(base, local, remote)):
            return [merged]
        self.clashes.append(Clash(local.source if local else "", remote.source if remote else ""))
        kept = {"local": [local], "remote": [remote], "both": [remote, local]}[self._keep]
        return [block for block in kept if block]

    def _strands(self, block: Block, changed: Block | None) -> bool:
        if not self._stranded:
            return False
        left = _words([changed] if changed else [])
        return any(word in self._stranded and word not in left for word in _words([block]))

    def _inside(self, base: Block, local: Block, remote: Block) -> Block | None:
        """Merges a block that both sides changed."""
        if base.kind not in (*LISTS, "list_item", "table", "blockquote"):
            return None
        if len({base.detail, local.detail, remote.detail}) == 3:
            return None
        parts = {tuple(child.kind for child in side.children) for side in (base, local, remote)}
        if base.kind == "list_item" and parts == {("paragraph",)}:
            return None  # so that, with both kept, they are two items
        detail = remote.detail if local.detail == base.detail else local.detail
        rows = base.kind in (*LISTS, "table")
        children = self.blocks(base.children, local.children, remote.children, rows=rows)
        return _joined(local, remote, detail, children) if children else None


def _words(page: Iterable[Block]) -> Counter[str]:
    """With each pair of neighbours, since a sentence may have no word that is only there."""
    found: Counter[str] = Counter()
    for part in (part for block in page for part in block.walk()):
        words = _WORD.findall(" ".join([part.text, *(run.text for run in part.runs)]))
        found.update([*words, *map(" ".join, pairwise(words))])
    return found


def _joined(local: Block, remote: Block, detail: str, children: list[Block]) -> Block:
    mark = found[0] if (found := ITEM_MARK.match(local.source)) else "- "
    if local.kind == "table":
        ruled = local if local.children[0] == children[0] else remote
        lines = [row.source for row in children]
        source = "\n".join([lines[0], ruled.source.split("\n")[1], *lines[1:]])
    elif local.kind == "blockquote":
        source = "\n".join(f"> {line}" if line else ">" for line in _text(children).split("\n"))
    elif local.kind == "list_item":
        source = _item(mark, _text(children).split("\n"))
    else:
        # A list ends where the kind of mark changes, so all items get the local one.
        items = []
        for number, item in enumerate(children, int(detail or 0)):
            own = f"{number}{mark.lstrip(' 0123456789')}" if detail else mark
            items.append(replace(item, source=_item(own, item_lines(item.source))))
        source = _text(items)
    return replace(local, detail=detail, children=tuple(children), source=source)


def _item(mark: str, lines: list[str]) -> str:
    mark = mark if mark.endswith(" ") else f"{mark} "
    return "\n".join([mark + lines[0], *(line and " " * len(mark) + line for line in lines[1:])])


def _text(parts: Sequence[Block]) -> str:
    return "".join((part.gap if index else "") + part.source for index, part in enumerate(parts))
