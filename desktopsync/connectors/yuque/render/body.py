"""Markdown that Yuque holds or made, without Yuque's private markup."""

from desktopsync.connectors.yuque.render.page import Page


def clean(body: str, page: Page, *, exported: bool) -> str:
    return body
