"""A table in a page, as a pipe table."""

from desktopsync.connectors.yuque.render import inline, limits, syntax
from desktopsync.connectors.yuque.render.page import Page
from desktopsync.connectors.yuque.render.tree import Node

_ROWS = frozenset({"tr"})
_CELLS = frozenset({"td", "th"})
_CAPTIONS = frozenset({"caption"})
_COLUMNS = frozenset({"col"})


def table(node: Node, page: Page) -> str:
    """The first row is the header, since Markdown has no table without one."""
    for column in node.find(_COLUMNS):
        inline.note_styling(column, page)
    parts = [syntax.line(_cell(caption, page)) for caption in node.find(_CAPTIONS)]
    rows = list(node.find(_ROWS))
    grid: list[dict[int, str]] = [{} for _ in rows]
    merged = False
    for top, row in enumerate(rows):
        inline.note_styling(row, page)
        left = 0
        for cell in row.find(_CELLS):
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


def _cell(cell: Node, page: Page) -> str:
    inline.note_styling(cell, page)
    return "<br>".join(inline.lines(cell.children, page))


def _spend(page: Page, cells: int) -> None:
    page.cells += cells
    limits.check(page.cells, limits.CELLS, "cells")
