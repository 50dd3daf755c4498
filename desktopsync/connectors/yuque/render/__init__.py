"""A Yuque document as portable Markdown. docs/on-disk.md describes the result.

The lake itself is converted, because the Markdown that Yuque offers leaves out boards, diagram
sources and more. Where there is only that Markdown, it is cleaned of Yuque's private markup:
`<a name>` above a heading, `<font style>`, `:::` callouts, `lake-collapse` and `ne-image` tags,
card placeholders, editor parameters in addresses, and pictures of formulas and diagrams that carry
their source. Code is never changed.
"""

from typing import Any

from desktopsync.connectors.yuque.render import blocks, sheets, syntax
from desktopsync.connectors.yuque.render.context import LakeContext, picture
from desktopsync.connectors.yuque.render.page import Asset, Rendered

__all__ = ["Asset", "Rendered", "context_of", "render"]


def render(doc: dict[str, Any], host: str, *, earlier: bool = False) -> Rendered:
    """From the `data` of a detail reply. Raises ItemRejected only past a limit.

    All the `body_table` values of a Table with several pages go in `body_table_pages`.
    """
    page = LakeContext(host.rstrip("/"), doc.get("id", 0), earlier=earlier)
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
    files = [(name, picture(src)) for name, src in page.pictures.items()]
    return Rendered(syntax.encodable(markdown), list(page.assets.values()), files)


def context_of(lake: str, body: str, host: str, doc_id: int) -> LakeContext:
    """For converting parts of a lake as `render` does the whole."""
    blocks.convert(lake, page := LakeContext(host.rstrip("/"), doc_id))
    _fall_back(lake, body, page)
    return page.anew()


def _fall_back(lake: str, body: str, page: LakeContext) -> bool:
    if page.unknown and body:
        from desktopsync.connectors.yuque.render import fallback
        from desktopsync.connectors.yuque.render.body import list_assets

        page.fallbacks = fallback.find(lake, body, page)
        list_assets("\n\n".join(page.fallbacks.values()), page)
    return bool(page.fallbacks)


def _page(doc: dict[str, Any], format_: str, page: LakeContext) -> str:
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
    page.comments = format_ != "html"
    markdown = blocks.to_markdown(source, page)
    if source is lake and not page.earlier and _fall_back(lake, body, page):
        markdown = blocks.to_markdown(source, page)
    return markdown and f"{markdown}\n"


def _text(doc: dict[str, Any], key: str) -> str:
    return value if isinstance(value := doc.get(key), str) else ""
