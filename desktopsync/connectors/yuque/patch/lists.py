"""Lists. Lake has none within another: all are siblings, and each has an indent."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple, Protocol

from desktopsync.connectors.yuque import refusals
from desktopsync.connectors.yuque.patch import markup
from desktopsync.connectors.yuque.render.tree import Node
from desktopsync.formats.markdown.blocks import LISTS, Block
from desktopsync.formats.markdown.diff import origins
from desktopsync.formats.markdown.runs import Run

Patch = Callable[[str, Sequence[Block]], str]
"""Makes a part of a lake say what the blocks say."""

_TASK = re.compile(r"\[([ xX])\](?: |$)")
_TASK_CLASS = "lake-list-node lake-list-task"


class ItemWriter(Protocol):
    """Writes what is inside an item, which may be any block."""

    def new_id(self) -> str: ...

    def element(self, name: str, inner: str, attributes: dict[str, str], /) -> str: ...

    def runs(self, runs: Sequence[Run], /) -> str: ...

    def blocks(self, blocks: Sequence[Block], /) -> str: ...


class _Item(NamedTuple):
    block: Block
    """Without its checkbox and the lists below it."""
    done: bool | None
    depth: int
    number: int | None

    @property
    def level(self) -> tuple[int, bool, bool]:
        return self.depth, self.number is None, self.done is None


def gathered(blocks: Sequence[Block]) -> list[Block]:
    """Makes one block of the kind `lists` from lists that touch, as lake does."""
    found: list[Block] = []
    for is_list, group in groupby(blocks, lambda block: block.kind in LISTS):
        run = tuple(group)
        source = "\n".join(block.source for block in run)
        found += [Block("lists", children=run, source=source)] if is_list else run
    return found


def write(block: Block, writer: ItemWriter) -> str:
    items = list(_items(block.children))
    return _assembled(
        items, [None] * len(items), [_new_item(item, writer) for item in items], {}, writer
    )


def patch(source: str, old: Block, new: Block, writer: ItemWriter, inside: Patch) -> str:
    before, after = list(_items(old.children)), list(_items(new.children))
    nodes: list[tuple[Node, Node]] = []
    blanks: dict[int, str] = {}
    for element in markup.elements(source):
        if element.tag in ("ul", "ol"):
            nodes += ((element, item) for item in element.find(frozenset({"li"})))
        else:
            blanks[len(nodes)] = blanks.get(len(nodes), "") + source[element.start : element.end]
    if len(nodes) != len(before):
        raise refusals.too_rich(old.source)
    found = origins([item.block for item in before], [item.block for item in after])
    written = [
        _new_item(item, writer)
        if i is None
        else _edited(source, nodes[i][1], before[i], item, inside)
        for i, item in zip(found, after, strict=True)
    ]
    shapes = [[(item.level, item.number) for item in side] for side in (before, after)]
    if found == list(range(len(before))) and shapes[0] == shapes[1]:
        return markup.spliced(
            source, [(li, new) for (_, li), new in zip(nodes, written, strict=True)]
        )
    homes = [
        nodes[i][0] if i is not None and before[i].level == item.level else None
        for i, item in zip(found, after, strict=True)
    ]
    ahead = {j: blanks.pop(i) for j, i in enumerate(found) if i is not None and i in blanks}
    return _assembled(after, homes, written, ahead, writer) + "".join(blanks.values())


def _items(lists: Sequence[Block], depth: int = 0) -> Iterator[_Item]:
    for each in lists:
        for number, item in enumerate(each.children, int(each.detail or 0)):
            own = [child for child in item.children if child.kind not in LISTS]
            done = None
            first = own[0].runs[0] if own and own[0].runs else None
            if first and not (first.marks or first.link) and (box := _TASK.match(first.text)):
                done = box[1] != " "
                rest = first.text[box.end() :]
                runs = (first._replace(text=rest),) * bool(rest) + own[0].runs[1:]
                own[:1] = [replace(own[0], runs=runs)] * bool(runs)
            block = replace(item, children=tuple(own))
            yield _Item(block, done, depth, number if each.detail else None)
            yield from _items([child for child in item.children if child.kind in LISTS], depth + 1)


def _checkbox(done: bool | None) -> str:
    return "" if done is None else markup.card({"type": "inline", "name": "checkbox"}, done)


def _new_item(item: _Item, writer: ItemWriter) -> str:
    match item.block.children:
        # A comment would join text that is in no element.
        case [Block("paragraph") as first, *rest] if not rest or rest[0].kind != "html_block":
            inner = writer.runs(first.runs) + writer.blocks(rest)
        case blocks:
            inner = writer.blocks(blocks)
    style = {} if item.done is None else {"class": _TASK_CLASS}
    return writer.element("li", _checkbox(item.done) + inner, style)


def _edited(source: str, node: Node, old: _Item, new: _Item, inside: Patch) -> str:
    opening, inner, closing = markup.cut(source, node)
    box = ""
    match node.children:
        case [Node(tag="card", attrs={"name": "checkbox"}) as card, *_]:
            box = source[card.start : card.end]
    inner = inner.removeprefix(box)
    if old.block != new.block:
        inner = inside(inner, new.block.children)
    if (old.done is None) != (new.done is None):
        opening = markup.tag("li", node.attrs | {"class": "" if box else _TASK_CLASS})
    return opening + (box if old.done == new.done else _checkbox(new.done)) + inner + closing


def _assembled(
    items: list[_Item],
    homes: list[Node | None],
    written: list[str],
    ahead: dict[int, str],
    writer: ItemWriter,
) -> str:
    """Puts items in lists: the one each was in, or else that of the last item on its level."""
    known = {
        item.level: home.attrs for item, home in zip(items[::-1], homes[::-1], strict=True) if home
    }
    out, closing = [], ""
    continues = None
    for at, (item, home, source) in enumerate(zip(items, homes, written, strict=True)):
        if home or item.level not in known:
            known[item.level] = home.attrs if home else _list_attributes(item, writer)
        attributes = known[item.level]
        if continues != (attributes, item.number) or at in ahead:
            name = "ul" if item.number is None else "ol"
            start = {} if item.number is None else {"start": str(item.number)}
            out += [
                closing,
                ahead.get(at, ""),
                markup.without_id(markup.tag(name, attributes | start)),
            ]
            closing = f"</{name}>"
        out.append(source)
        continues = attributes, None if item.number is None else item.number + 1
    return "".join(out) + closing


def _list_attributes(item: _Item, writer: ItemWriter) -> dict[str, str]:
    attributes = {"list": writer.new_id()}
    if item.done is not None:
        attributes["class"] = "lake-list"
    if item.depth:
        attributes["data-lake-indent"] = str(item.depth)
    return attributes
