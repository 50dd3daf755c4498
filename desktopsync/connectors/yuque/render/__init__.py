"""A Yuque document as portable Markdown. docs/on-disk.md describes the result.

The lake itself is converted, because the Markdown that Yuque offers leaves out boards, diagram
sources and more. Where there is only that Markdown, it is cleaned of Yuque's private markup:
`<a name>` above a heading, `<font style>`, `:::` callouts, `lake-collapse` and `ne-image` tags,
card placeholders, editor parameters in addresses, and pictures of formulas and diagrams that carry
their source. Code is never changed.
"""

from typing import Any

from desktopsync.connectors.yuque.render import blocks, sheets, syntax
from desktopsync.connectors.yuque.render.page import Asset, LakeBlock, PageContext, Rendered

__all__ = ["Asset", "LakeBlock", "Rendered", "lake_blocks", "render"]


def render(doc: dict[str, Any], host: str) -> Rendered:
    """From the `data` of a detail reply. Raises ItemRejected only past a limit.

    All the `body_table` values of a Table with several pages go in `body_table_pages`.
    """
    page = PageContext(host.rstrip("/"), doc.get("id", 0))
    kind, format_ = _text(doc, "type") or "Doc", _text(doc, "format")
    if kind == "Sheet" or format_ == "lakesheet":
        return sheets.sheet(doc.get("body_sheet") or doc.get("body"), page)
    if kind == "Table" or format_ == "laketable":
        bodies = doc.get("body_table_pages") or [doc.get("body_table")]
        return sheets.data_table(bodies, _text(doc, "title"), page)
    if kind not in ("Doc", "HtmlDoc", "Thread"):
        markdown = page.mark(f"{kind[:40]} document") + "\n"
    elif format_ not in ("lake", "markdown", "html", ""):
        markdown = page.mark(f"{format_[:40]} document") + "\n"
    else:
        markdown = _page(doc, format_ or ("html" if kind == "HtmlDoc" else ""), page)
    return Rendered(syntax.encodable(markdown), list(page.assets.values()), [])


def lake_blocks(lake: str, host: str, doc_id: int) -> list[LakeBlock]:
    """The sources joined are `lake`. The Markdown that is not empty, joined by blank lines and
    ended by a newline, is the page. A run of sibling lists is one block.
    """
    return blocks.convert(lake, PageContext(host.rstrip("/"), doc_id))


def _page(doc: dict[str, Any], format_: str, page: PageContext) -> str:
    body, lake = _text(doc, "body"), _text(doc, "body_lake")
    if format_ == "html":
        source = body or _text(doc, "body_html")
    elif format_ != "markdown" and lake:
        source = lake
    elif format_ != "markdown" and body[:15].lower() == "<!doctype lake>":
        source = body
    else:
        # Imported late: lake, which most documents are, needs no Markdown parser.
        from desktopsync.connectors.yuque.render.body import clean

        return clean(body, page, exported=format_ != "markdown")
    markdown = blocks.to_markdown(source, page)
    return markdown and f"{markdown}\n"


def _text(doc: dict[str, Any], key: str) -> str:
    return value if isinstance(value := doc.get(key), str) else ""
