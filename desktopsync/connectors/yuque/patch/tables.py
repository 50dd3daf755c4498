"""Editing a table's cells, rows and columns. Widths, colours and merged cells stay."""

from collections.abc import Sequence

from desktopsync.connectors.yuque import refusals
from desktopsync.connectors.yuque.patch import markup
from desktopsync.connectors.yuque.patch.text import patch_text
from desktopsync.connectors.yuque.patch.writer import TABLE_WIDTH, LakeWriter
from desktopsync.connectors.yuque.render.tree import Node
from desktopsync.formats.markdown.blocks import Block
from desktopsync.formats.markdown.diff import Origins, origins


def patch_table(source: str, table: Node, old: Block, new: Block, writer: LakeWriter) -> str:
    rows = list(table.find(frozenset({"tr"})))
    grid, merged = _grid(rows)
    if len(rows) != len(old.children):
        raise refusals.too_rich(old.source)
    before, after = old.children[0].children, new.children[0].children
    same_columns: Origins = list(range(len(before)))
    columns = same_columns
    if len(before) != len(after) or set(before) == set(after):
        columns = origins(before, after)
    found = origins(old.children, new.children)
    if merged and (columns != same_columns or found != list(range(len(rows)))):
        raise refusals.too_rich(old.source)

    def cell(top: int, left: int | None, now: Block) -> str:
        if left is None or left not in grid[top]:
            return "" if merged else writer.cell(now)
        node, was = grid[top][left], old.children[top].children[left]
        if now.detail not in (was.detail, "text-align:left"):
            raise refusals.not_writable(new.source)
        opening, inner, closing = markup.cut(source, node)
        if was.runs != now.runs:
            inner = patch_text(inner, was.runs, now.runs, writer)
        return opening + inner + closing

    written = []
    for top, row in zip(found, new.children, strict=True):
        if top is None:
            written.append(writer.row(row))
        else:
            opening, _, closing = markup.cut(source, rows[top])
            cells = (cell(top, *pair) for pair in zip(columns, row.children, strict=True))
            written.append(opening + "".join(cells) + closing)
    # Rows take each other's places, so what is between them, such as the end of a head, stays.
    written[len(rows) - 1 :] = ["".join(written[len(rows) - 1 :])]
    changes = list(zip(rows, written + [""] * len(rows), strict=False))
    widths = list(table.find(frozenset({"col"})))
    if len(widths) == len(before):
        sources = [source[node.start : node.end] for node in widths]
        added = f'<col width="{TABLE_WIDTH // len(after)}">'
        group = "".join(added if left is None else sources[left] for left in columns)
        changes[:0] = [(node, group if node is widths[0] else "") for node in widths]
    return markup.spliced(source, changes)


def _grid(rows: Sequence[Node]) -> tuple[list[dict[int, Node]], bool]:
    """Each row's cells by the column that they start in, and whether any are merged."""
    grid: list[dict[int, Node]] = [{} for _ in rows]
    covered: set[tuple[int, int]] = set()
    for top, row in enumerate(rows):
        left = 0
        for cell in row.find(frozenset({"td", "th"})):
            while (top, left) in covered:
                left += 1
            grid[top][left] = cell
            down = range(top, min(len(rows), top + max(1, cell.number("rowspan", 1))))
            across = range(left, left + max(1, cell.number("colspan", 1)))
            covered.update((y, x) for y in down for x in across)
    return grid, len(covered) > sum(map(len, grid))
