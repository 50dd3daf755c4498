"""Tells a table of facts from one that only arranges a page, and writes the first kind."""

import re

from selectolax.lexbor import LexborNode

MOST_COLUMNS = 30

_LONGEST_CELL = 600
_MOST_ROW_SPAN = 50
_NUMBER = re.compile(r"\s*([0-9]{1,6})(?:px)?\s*")
_AMOUNT = re.compile(r"[-+(]?[^\w\s]?\s?\d[\d.,' ]{0,15}[^\w\s]{0,2}")
_TAG = re.compile("<[^>]*>")
_SHORT = 14


def number(value: str | None) -> int:
    """Of an attribute. Anything else is 0."""
    return int(found[1]) if (found := _NUMBER.fullmatch(value or "")) else 0


def rows_of(table: LexborNode) -> list[list[LexborNode]]:
    """None of a table that holds another: Qt's time for those doubles with each level."""
    rows = []
    for group in table.iter():
        if group.tag == "caption" and group.text().strip():
            rows.append([group])
        for row in group.iter() if group.tag in ("thead", "tbody", "tfoot") else ():
            if "display:none" not in (row.attributes.get("style") or "").replace(" ", ""):
                rows.append([cell for cell in row.iter() if cell.tag in ("td", "th")])
    cells = [cell for row in rows for cell in row]
    if sum(len(row) > 1 for row in rows) < 2 or max(map(len, rows)) > MOST_COLUMNS:
        return []
    if any(cell.css_first("table,h1,h2") for cell in cells):
        return []
    return [] if any(len(cell.text(strip=True)) > _LONGEST_CELL for cell in cells) else rows


def written(rows: list[list[tuple[LexborNode, str]]]) -> list[str]:
    """Each row's HTML, from each cell's. Nothing unless two rows have text in two cells."""
    if sum(sum(bool(_TAG.sub("", html)) for _, html in row) > 1 for row in rows) < 2:
        return []
    columns = max(map(len, rows))
    spanned = any(number(cell.attributes.get("rowspan")) > 1 for row in rows for cell, _ in row)
    if not spanned:  # or the empty ones hold places
        rows = [row for row in rows if any(html for _, html in row)]
        if all(len(row) == columns for row in rows):
            used = [any(row[place][1] for row in rows) for place in range(columns)]
            rows = [[each for each, kept in zip(row, used, strict=True) if kept] for row in rows]
    html, covered = [], [0] * MOST_COLUMNS
    for row in rows:
        cells, place = [], 0
        for cell, inner in row:
            while place < MOST_COLUMNS and covered[place]:
                place += 1
            across = columns if cell.tag == "caption" else number(cell.attributes.get("colspan"))
            across = min(max(across, 1), columns)
            down = min(max(number(cell.attributes.get("rowspan")), 1), _MOST_ROW_SPAN)
            if place + across > MOST_COLUMNS:
                return []
            covered[place : place + across] = [down] * across
            cells.append(_cell(cell, inner, across, down))
        covered = [max(left - 1, 0) for left in covered]
        html.append(f"<tr>{''.join(cells)}</tr>")
    return html


def _cell(cell: LexborNode, html: str, across: int, down: int) -> str:
    tag, text = "td" if cell.tag == "td" else "th", _TAG.sub("", html).strip()
    style = (cell.attributes.get("style") or "").replace(" ", "")
    right = cell.attributes.get("align") == "right" or "text-align:right" in style
    given = ' align="right"' if right or _AMOUNT.fullmatch(text) else ' align="left"'
    given += f' colspan="{across}"' * (across > 1) + f' rowspan="{down}"' * (down > 1)
    if html == text and len(text) <= _SHORT and not text.replace(" ", "").isalpha():
        html = html.replace(" ", "\xa0")  # an amount stays on one line
    return f"<{tag}{given}>{html}</{tag}>"
