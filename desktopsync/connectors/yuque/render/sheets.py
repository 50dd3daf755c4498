"""Sheets and Tables as CSV files, with a page that links them."""

import csv
import io
import json
import re
from typing import Any

from desktopsync.connectors.yuque.render import limits, syntax
from desktopsync.connectors.yuque.render.page import PageContext, Rendered

_NUMBER = re.compile(r"[+-]?(?:[0-9][0-9,]*+(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][+-]?[0-9]++)?%?")
# Spreadsheets skip leading blanks, and some take the full-width signs too.
_FORMULA = re.compile(r"['\t\r\n]|\s*+[=+\-@＝＋－＠]")
_UNSAFE_IN_NAME = re.compile(r"[^\w-]+")


def sheet(body: object, page: PageContext) -> Rendered:
    tabs = _dicts(_loaded(body).get("data"))
    named = [(_shown(tab.get("name"), page), _list(tab.get("table"))) for tab in tabs]
    return _rendered(named, page, page.mark("sheet" if not tabs else "sheet's other details"))


def data_table(bodies: list[Any], title: str, page: PageContext) -> Rendered:
    parts = [_loaded(body) for body in bodies]
    if not any("records" in part for part in parts):
        return _rendered([], page, page.mark("data table"))
    meta = parts[0].get("meta")
    columns = _dicts(meta.get("columns")) if isinstance(meta, dict) else []
    options = {
        at: {
            str(option.get("id")): _shown(option.get("value") or option.get("name"), page)
            for option in _dicts(column.get("options"))
        }
        for at, column in enumerate(columns)
    }
    rows = []
    for part in parts:
        for record in _dicts(part.get("records")):
            cells = enumerate(_list(record.get("values")))
            rows.append([_shown(cell, page, options.get(at)) for at, cell in cells])
    note = page.mark("data table's other details")
    total = parts[0].get("totalCount")
    if isinstance(total, int) and total > len(rows):
        note = f"Only {len(rows):,} of {total:,} rows were received.\n\n{note}"
    header = [[_shown(column, page) for column in columns]] if columns else []
    return _rendered([(title, header + rows)], page, note)


def _rendered(tabs: list[tuple[str, list[Any]]], page: PageContext, note: str) -> Rendered:
    cells = sum(len(_list(row)) or 1 for _, rows in tabs for row in rows)
    limits.check(cells, limits.CELLS)
    files, links = [], []
    stems = (_UNSAFE_IN_NAME.sub("-", title)[:50].strip("-") or "sheet" for title, _ in tabs)
    # Slugs differ even where the file system ignores case.
    names = syntax.slugs((str(at), stem) for at, stem in enumerate(stems))
    for (title, rows), stem in zip(tabs, names.values(), strict=True):
        name = f"{stem}.csv"
        files.append((name, _csv(rows, page)))
        links.append(f"- {syntax.link(syntax.escape(title).strip() or name, page.file(name))}")
    markdown = "\n\n".join(filter(None, ("\n".join(links), note)))
    return Rendered(f"{syntax.encodable(markdown)}\n", [], files)


def _csv(rows: list[Any], page: PageContext) -> bytes:
    cells = [[_inert(_shown(cell, page)) for cell in _list(row)] for row in rows]
    while cells and not any(cells[-1]):
        cells.pop()
    out = io.StringIO()
    # Unquoted, `a;=1` would be two cells where the semicolon is the separator.
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(cells)
    # Excel needs the byte order mark to read Chinese.
    return out.getvalue().encode("utf-8-sig", "replace")


def _inert(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _shown(
    value: object, page: PageContext, options: dict[str, str] | None = None, depth: int = 0
) -> str:
    """A cell as Yuque shows it: a date's text, a person's or a file's name, an option's label."""
    if isinstance(value, str):
        if options and value in options:
            value = options[value]
            page.grow(len(value))
        return value
    limits.check(depth, limits.DEPTH)
    if isinstance(value, list):
        return ", ".join([_shown(each, page, options, depth + 1) for each in value])
    if isinstance(value, dict):
        keys = ("value", "text", "name", "title", "url", "src")
        return _shown(
            next((value[key] for key in keys if key in value), ""), page, options, depth + 1
        )
    return "" if value is None else json.dumps(value)


def _loaded(body: object) -> dict[str, Any]:
    if isinstance(body, str):
        limits.check(len(body), limits.CHARACTERS)
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            return {}
    return body if isinstance(body, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _dicts(value: object) -> list[dict[str, Any]]:
    return [each for each in _list(value) if isinstance(each, dict)]
