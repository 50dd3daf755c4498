"""The forms in which Yuque gives a document's content."""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from desktopsync.demo.yuque.wire import Json

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from selectolax.lexbor import LexborNode

Rows = Sequence[Sequence[str]]

_DOCTYPE = "<!doctype lake>"
_MARKS = {"strong": "**", "em": "_", "code": "`", "del": "~~"}
_LINKED_CARDS = ("dataTable", "vote", "checkIn", "lockedtext", "audio")


def card(name: str, /, inline: bool = False, **value: object) -> str:
    data = quote(json.dumps(value, ensure_ascii=False, separators=(",", ":")), safe="")
    kind = "inline" if inline else "block"
    return f'<card type="{kind}" name="{name}" value="data:{data}"></card>'


def of_markdown(text: str) -> Json:
    return {"format": "markdown", "body": text, "body_html": _parser().render(text)}


def of_lake(lake: str, url: str) -> Json:
    """`body` loses what Yuque's own loses: boards, colours, widths and most cards."""
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(lake).body
    assert page
    return {
        "format": "lake",
        "body": _inside(page, url),
        "body_html": f'<!doctype html><div class="lake-content">{page.inner_html}</div>',
        "body_lake": lake,
    }


def lake_from_html(html: str) -> str:
    return _DOCTYPE + re.sub(r">\n(?=<|$)", ">", html)


def of_sheet(rows: Rows) -> Json:
    width = max(map(len, rows), default=0)
    sheet = {"name": "Sheet1", "index": 0, "rowCount": 100, "colCount": width, "table": rows}
    body = json.dumps({"version": "1.0", "data": [sheet]}, ensure_ascii=False)
    return {"format": "lakesheet", "body": "", "body_html": "", "body_sheet": body}


def of_table(rows: Rows) -> Json:
    """The first row names the columns."""
    table = {
        "meta": {"columns": [{"name": name, "type": "text"} for row in rows[:1] for name in row]},
        "records": [{"values": [{"value": cell} for cell in row]} for row in rows[1:]],
    }
    return {"format": "laketable", "body": "", "body_html": "", "body_table": json.dumps(table)}


def table_page(body_table: str, page: int, size: int) -> str:
    table = json.loads(body_table)
    records = table["records"]
    table |= {"totalCount": len(records), "page": page, "pageSize": size}
    table["records"] = records[(page - 1) * size : page * size]
    return json.dumps(table, ensure_ascii=False)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt().enable(["table", "strikethrough"])


def _inside(node: "LexborNode", url: str) -> str:
    return "".join(_markdown(child, url) for child in node.iter(include_text=True))


def _markdown(node: "LexborNode", url: str) -> str:
    if node.is_text_node:
        return node.text()
    text, attributes = _inside(node, url), node.attributes
    match node.tag:
        case "card":
            data = unquote(attributes.get("value") or "").removeprefix("data:")
            value = json.loads(data) if data.startswith("{") else {}
            shown = _card(attributes.get("name") or "", value, url)
            return f"{shown}\n\n" if shown and attributes.get("type") == "block" else shown
        case "h1" | "h2" | "h3" | "h4" | "h5" | "h6" as tag:
            anchor = f'<a name="{attributes["id"]}"></a>\n' if "id" in attributes else ""
            return f"{anchor}{'#' * int(tag[1])} {text}\n"
        case "p":
            return f"{text}\n\n"
        case "br":
            return "<br />"
        case "a":
            return f"[{text}]({attributes.get('href')})"
        case "li":
            return f"{'1.' if node.parent and node.parent.tag == 'ol' else '-'} {text.strip()}\n"
        case "ul" | "ol" | "table":
            return f"{text}\n"
        case "blockquote" if "lake-alert" in (attributes.get("class") or ""):
            return f":::info\n{text}:::\n\n"
        case "blockquote":
            return "".join(f"> {line}\n" for line in text.strip().splitlines()) + "\n"
        case "td" | "th":
            return f" {' '.join(text.split())} |"
        case "tr":
            rule = "" if node.prev else f"|{' --- |' * len(list(node.iter()))}\n"
            return f"|{text}\n{rule}"
    mark = _MARKS.get(node.tag or "", "")
    return f"{mark}{text}{mark}"


def _card(name: str, value: Json, url: str) -> str:
    match name:
        case "image":
            return f"![{value.get('name', '')}]({value.get('src')}#averageHue=%23f5f5f5)"
        case "file" | "localdoc":
            return f"[{value.get('name')}]({value.get('src')})"
        case "codeblock":
            return f"```{value.get('mode', '')}\n{value.get('code')}\n```"
        case "math":
            return f"$ {value.get('code')} $"
        case "diagram":
            return f"![]({value.get('url')})"
        case "hr":
            return "---"
    return f"[此处为语雀卡片\uff0c点击链接查看]({url}#{value.get('id')})" * (name in _LINKED_CARDS)
