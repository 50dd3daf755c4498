"""A table in a page, as a pipe table."""

from collections.abc import Iterator

from desktopsync.connectors.yuque.render import inline, limits, syntax
from desktopsync.connectors.yuque.render.context import LakeContext
from desktopsync.connectors.yuque.render.tree import Node

_CELLS = frozenset({"td", "th"})
_FRAME = frozenset({"thead", "tbody", "tfoot", "tr", "colgroup", "col"})
_COLUMNS = frozenset({"col"})


def table(node: Node, page: LakeContext) -> str:
    """The first row is the header, since Markdown has no table without one."""
    for column in node.find(_COLUMNS):
        inline.note_styling(column, page)
    parts = [syntax.line(each) for each in inline.lines(list(_outside_cells(node)), page)]
    rows = list(_rows(node))
    grid: list[dict[int, str]] = [{} for _ in rows]
    merged = False
    for top, row in enumerate(rows):
        inline.note_styling(row, page)
        left = 0
        for cell in row.children:
            if isinstance(cell, str) or cell.tag not in _CELLS:
                continue
            while left in grid[top]:
                left += 1
            across = max(1, cell.number("colspan", 1))
            covered = grid[top : top + max(1, cell.number("rowspan", 1))]
            merged |= across * len(covered) > 1
            _spend(page, across * len(covered))
            for each in covered:
                each.update(dict.fromkeys(range(left, left + across), ""))
            grid[top][left] = _cell(cell, page).replace("|", "\\|")
    if width := max((max(row) + 1 for row in grid if row), default=0):
        _spend(page, width * len(grid) - sum(map(len, grid)))
        lines = [" | ".join(row.get(at, "") for at in range(width)) for row in grid]
        lines.insert(1, " | ".join(["---"] * width))
        parts.append("\n".join(f"| {line} |" for line in lines))
    if merged:
        parts.append(page.mark("table with merged cells"))
    return "\n\n".join(filter(None, parts))


def _rows(node: Node) -> Iterator[Node]:
    for child in node.children:
        if isinstance(child, Node) and child.tag in _FRAME:
            if child.tag == "tr":
                yield child
            yield from _rows(child)


def _outside_cells(node: Node) -> Iterator[Node | str]:
    """The caption, and stray text, which a browser too shows above the table."""
    for child in node.children:
        if isinstance(child, Node) and child.tag in _FRAME:
            yield from _outside_cells(child)
        elif isinstance(child, str) or not (node.tag == "tr" and child.tag in _CELLS):
            yield child


def _cell(cell: Node, page: LakeContext) -> str:
    inline.note_styling(cell, page)
    return "<br>".join(inline.lines(cell.children, page))


def _spend(page: LakeContext, cells: int) -> None:
    page.cells += cells
    limits.check(page.cells, limits.CELLS)
