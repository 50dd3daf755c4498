"""The most of an edit that can be sent, when the whole cannot."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from desktopsync.connectors.yuque.patch import FRONT_MATTER
from desktopsync.connectors.yuque.patch.typed import as_shown, gathered
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats.markdown.blocks import Block, blocks
from desktopsync.formats.markdown.diff import in_place, origins

_MOST_TRIES, _MOST_CHANGES, _MOST_NAMED = 60, 500, 4
_WORD = re.compile(r"[A-Za-z0-9]+|\w")
_HIDING = re.compile(
    r"<(?=details|template|noscript|[^<>]*?(?:\shidden|(?:display|visibility):\s*(?:none|hidden)))"
    r"(?!img|input|br|hr)(\w+)"
)
_CONFLICT = re.compile(r"^<{7} ", re.M)


class _Change(NamedTuple):
    """The index of a block in the page as it was, and as it is."""

    old: int | None
    new: int | None


def sendable(
    shown: str, edited: str, check: Callable[[str], object], refusal: ItemRejected
) -> tuple[str, ItemRejected]:
    """`shown` with the edits that pass `check`, and why the others do not.

    Raises `refusal`, which is that of the whole edit, if it is about no single block.
    """
    if FRONT_MATTER.match(edited) or _CONFLICT.search(edited):
        raise refusal
    edit = _Edit(shown, as_shown(edited))
    taken: set[_Change] = set()
    refusals: list[ItemRejected] = []
    waiting = [edit.groups()]
    for _ in range(_MOST_TRIES):
        if not waiting:
            break
        more = taken.union(*(groups := waiting.pop()))
        try:
            check(edit.page(more))
            taken = more
        except ItemRejected as error:
            if half := len(groups) // 2:
                waiting += [groups[half:], groups[:half]]
            else:
                refusals.append(error)
    if not taken:
        raise _together(refusals or [refusal])
    return edit.page(taken), _together(refusals or [refusal])


def _together(refusals: list[ItemRejected]) -> ItemRejected:
    first, *others = {str(each): each for each in refusals}.values()
    said = first.message
    for other in others[:_MOST_NAMED]:
        said = msg("{refusal} {another}", refusal=said, another=other.message)
    return ItemRejected(said, remedy=first.remedy)


class _Edit:
    def __init__(self, shown: str, edited: str) -> None:
        self._old, self._new = gathered(blocks(shown)), gathered(blocks(edited))
        self._origins = origins(self._old, self._new)
        self._fixed = in_place(self._origins)

    def groups(self) -> list[set[_Change]]:
        """Changes go together where one without the other would take text off Yuque, or show
        text that the writer has hidden.
        """
        changes = [
            _Change(i, j)
            for j, i in enumerate(self._origins)
            if i is None or i not in self._fixed or self._old[i] != self._new[j]
        ]
        changes += (_Change(i, None) for i in sorted({*range(len(self._old))} - {*self._origins}))
        if len(changes) > _MOST_CHANGES:
            return [set(changes)]
        words = {c: (_words(self._old, c.old), _words(self._new, c.new)) for c in changes}
        lost = {c: was - now for c, (was, now) in words.items()}
        gained = {c: now - was for c, (was, now) in words.items()}
        group = {change: {change} for change in changes}
        hider = dict(_hidden(self._new))
        for a, b in product(changes, changes):
            is_hidden = a.new in hider and hider[a.new] == b.new
            is_moved = 2 * (lost[a] & gained[b]).total() > lost[a].total()
            is_replaced = a.new is None and b.old is None and self._spot(a) == self._spot(b)
            if group[a] is not group[b] and (is_moved or is_replaced or is_hidden):
                group |= dict.fromkeys(joined := group[a] | group[b], joined)
        return list({id(each): each for each in group.values()}.values())

    def page(self, taken: set[_Change]) -> str:
        gone = {change.old for change in taken}
        out: list[Block] = []
        done = 0
        for j, i in enumerate(self._origins):
            if i is not None and i in self._fixed:
                out += (self._old[at] for at in range(done, i) if at not in gone)
                done = i + 1
                if i not in gone:
                    out.append(self._old[i])
            if (i, j) in taken:
                out.append(self._new[j])
        out += (self._old[at] for at in range(done, len(self._old)) if at not in gone)
        return "\n\n".join(block.source for block in out) + "\n"

    def _spot(self, change: _Change) -> int:
        """The last block before it that has stayed in its place."""
        before = range(change.old or 0) if change.new is None else self._origins[: change.new]
        return max((i for i in before if i is not None and i in self._fixed), default=-1)


def _hidden(page: list[Block]) -> Iterator[tuple[int, int]]:
    """The index of each block that an HTML tag hides, and of the block with that tag."""
    tag, depth, opener = "", 0, 0
    for index, block in enumerate(page):
        html = block.text.lower() if block.kind == "html_block" else ""
        if depth > 0:
            yield index, opener
        elif not html.startswith("<!--") and (found := _HIDING.search(html)):
            tag, depth, opener, html = found[1], 0, index, html[found.start() :]
        else:
            continue
        depth += len(re.findall(rf"<{tag}\b", html)) - html.count(f"</{tag}>")


def _words(page: list[Block], index: int | None) -> Counter[str]:
    return Counter(() if index is None else _WORD.findall(page[index].source))
