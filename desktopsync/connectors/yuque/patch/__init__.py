"""An edit of a page, made to its lake. docs/yuque.md says which edits can be."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from desktopsync.connectors.yuque import refusals
from desktopsync.connectors.yuque.patch.blocks import Patcher
from desktopsync.connectors.yuque.patch.checks import check_meaning, check_nothing_lost
from desktopsync.connectors.yuque.patch.typed import as_shown
from desktopsync.connectors.yuque.patch.writer import LakeWriter
from desktopsync.connectors.yuque.render import context_of, limits, render
from desktopsync.connectors.yuque.render.blocks import convert, to_markdown
from desktopsync.connectors.yuque.render.context import LakeContext
from desktopsync.core.errors import ItemRejected
from desktopsync.formats.markdown.blocks import content

__all__ = ["FRONT_MATTER", "page_behind", "patch_lake"]

_EMPTY = '<!doctype lake><meta name="doc-version" content="1" />'
_MARK = re.compile(r"\[Yuque [^\[\]]*\]\(yuque:")
# Chinese has no spaces, so each two neighbouring characters count as a word.
_WORD = re.compile(r"(?=((?<![A-Za-z0-9])[A-Za-z0-9]+|[^\W\x00-\x7f]{2}))")
FRONT_MATTER = re.compile(
    r"\n*--- *\n(?:#.*\n)*+[^\n:]+:(?: .*)?\n(?:.*\n)*?(?:---|\.\.\.) *$", re.M
)


def patch_lake(lake: str, edited: str, host: str, doc_id: int, body: str = "") -> str:
    """The lake whose page means what `edited` does. Blocks that were not edited keep their bytes.

    Raises ItemRejected rather than destroy rich content or write something else than was asked.
    """
    limits.check_markdown(edited)
    if FRONT_MATTER.match(edited):
        raise refusals.front_matter()
    lake = lake or _EMPTY
    edited, page = as_shown(edited), context_of(lake, body, host, doc_id)
    if _is_earlier(lake, edited, page):
        page = LakeContext(page.host, doc_id, earlier=True)
    old, blocks = convert(lake, page.anew()), content(edited)

    def attempt(*, rewrite: bool) -> str:
        patched = Patcher(LakeWriter(lake, page), rewrite).patch(lake, blocks)
        new = convert(patched, page.anew())
        check_nothing_lost(old, new, page)
        check_meaning(lake, new, edited, page)
        return patched

    with suppress(ItemRejected):
        return attempt(rewrite=False)
    return attempt(rewrite=True)


def page_behind(doc: dict[str, Any], edited: str, host: str) -> str:
    """The rendering that the writer started from."""
    if doc.get("format") == "lake" and isinstance(lake := doc.get("body_lake"), str):
        page = context_of(lake, doc.get("body") or "", host, doc["id"])
        return render(doc, host, earlier=_is_earlier(lake, edited, page)).markdown
    return render(doc, host).markdown


def _is_earlier(lake: str, edited: str, page: LakeContext) -> bool:
    """Whether the edit is of the page as an earlier version rendered it."""
    if not (marks := Counter(_MARK.findall(edited))):
        return False
    earlier = LakeContext(page.host, page.doc_id, earlier=True)
    was, now = (to_markdown(lake, each) for each in (earlier, page.anew()))
    if marks & (Counter(_MARK.findall(was)) - Counter(_MARK.findall(now))):
        return True
    said = {word for shown in page.fallbacks.values() for word in _WORD.findall(shown)}
    said -= set(_WORD.findall(was))
    return bool(said) and 2 * len(said.intersection(_WORD.findall(edited))) < len(said)
