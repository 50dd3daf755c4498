"""The three-way merge of a page, block by block and inside lists, quotes and tables."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import pairwise

from desktopsync.core.merge import LARGEST_TEXT, merge_fields
from desktopsync.formats.markdown.blocks import (
    ITEM_MARK,
    LISTS,
    Block,
    blocks,
    item_lines,
    same_meaning,
)
from desktopsync.formats.markdown.diff import in_place, origins


class _Overlap(Exception):
    pass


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

    def replaced(self, index: int) -> list[Hashable]:
        """What stands where a deleted block of the base stood."""
        return self.placed[max((kept for kept in self.fixed if kept < index), default=-1)]


def merge_markdown(base: str, local: str, remote: str) -> str | None:
    """None if the sides overlap. The result has the local formatting, line ends and BOM."""
    if max(map(len, (base, local, remote))) > LARGEST_TEXT:
        return None
    if same_meaning(base, remote) or same_meaning(local, remote):
        return local
    try:
        merged = _merge(blocks(base), blocks(local), blocks(remote))
    except _Overlap:
        return None
    text = _text(merged) + "\n" * bool(merged)
    # Blocks can change meaning among new neighbours, as when two lists come to touch.
    if blocks(text) != merged:
        return None
    bom = "\ufeff" if local.startswith("\ufeff") else ""
    return bom + text.replace("\n", "\r\n" if "\r\n" in local else "\n")


def _merge(
    base: Sequence[Block], local: Sequence[Block], remote: Sequence[Block], *, rows: bool = False
) -> list[Block]:
    ours, theirs = _Side(base, local), _Side(base, remote)
    order = _order(len(base), ours, theirs, rows)
    was: dict[Hashable, Block] = dict(enumerate(base))
    for index in range(len(base)):
        lost = index not in ours.blocks and index not in theirs.blocks
        if lost and ours.replaced(index) != theirs.replaced(index):
            raise _Overlap
    for name in was.keys() & ours.blocks.keys() & theirs.blocks.keys():
        if len({was[name], ours.blocks[name], theirs.blocks[name]}) == 3:
            both = _inside(was[name], ours.blocks[name], theirs.blocks[name])
            ours.blocks[name] = theirs.blocks[name] = both
    chosen = merge_fields(was, ours.blocks, theirs.blocks)
    if chosen is None:
        raise _Overlap
    order = [name for name in order if name in chosen]
    if len(order) != len(chosen):
        raise _Overlap  # Both moved one block, to different places.
    merged = []
    for before, name in pairwise([None, *order]):
        block = ours.blocks[name] if ours.blocks.get(name) == chosen[name] else chosen[name]
        gap = ours.gaps.get((before, name)) or theirs.gaps.get((before, name))
        merged.append(replace(block, gap=gap or ("\n" if rows else "\n\n")))
    return merged


def _order(count: int, ours: _Side, theirs: _Side, rows: bool) -> list[Hashable]:
    order: list[Hashable] = []
    for spot in range(-1, count):
        if spot in ours.fixed and spot in theirs.fixed:
            order.append(spot)
        mine, other = ours.placed[spot], theirs.placed[spot]
        # Two additions to a list or table are both wanted. Two texts in one place may be rivals.
        if mine and other and mine != other and not rows:
            raise _Overlap
        order += dict.fromkeys([*other, *mine])
    return order


def _inside(base: Block, local: Block, remote: Block) -> Block:
    """Merges a block that both sides changed."""
    if base.kind not in (*LISTS, "list_item", "table", "blockquote"):
        raise _Overlap
    if len({base.detail, local.detail, remote.detail}) == 3:
        raise _Overlap
    detail = remote.detail if local.detail == base.detail else local.detail
    rows = base.kind in (*LISTS, "table")
    children = _merge(base.children, local.children, remote.children, rows=rows)
    if not children:
        raise _Overlap
    mark = found[0] if (found := ITEM_MARK.match(local.source)) else "- "
    if base.kind == "table":
        ruled = local if local.children[0] == children[0] else remote
        lines = [row.source for row in children]
        source = "\n".join([lines[0], ruled.source.split("\n")[1], *lines[1:]])
    elif base.kind == "blockquote":
        source = "\n".join(f"> {line}" if line else ">" for line in _text(children).split("\n"))
    elif base.kind == "list_item":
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
