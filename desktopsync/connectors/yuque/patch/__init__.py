"""An edit of a page, made to its lake. docs/yuque.md says which edits can be."""

import re
from contextlib import suppress

from desktopsync.connectors.yuque import refusals
from desktopsync.connectors.yuque.patch.blocks import Patcher
from desktopsync.connectors.yuque.patch.checks import check_meaning, check_nothing_lost
from desktopsync.connectors.yuque.patch.writer import LakeWriter
from desktopsync.connectors.yuque.render import lake_blocks, limits
from desktopsync.connectors.yuque.render.page import PageContext
from desktopsync.core.errors import ItemRejected
from desktopsync.formats.markdown.blocks import content

__all__ = ["patch_lake"]

_EMPTY = '<!doctype lake><meta name="doc-version" content="1" />'
_FRONT_MATTER = re.compile(r"--- *\n(?:#.*\n)*+[^\n:]+:(?: .*)?\n(?:.*\n)*?(?:---|\.\.\.) *$", re.M)


def patch_lake(lake: str, edited: str, host: str, doc_id: int) -> str:
    """The lake whose page means what `edited` does. Blocks that were not edited keep their bytes.

    Raises ItemRejected rather than destroy rich content or write something else than was asked.
    """
    limits.check_markdown(edited)
    if _FRONT_MATTER.match(edited):
        raise refusals.front_matter()
    lake = lake or _EMPTY
    old, blocks = lake_blocks(lake, host, doc_id), content(edited)
    page = PageContext(host.rstrip("/"), doc_id)

    def attempt(*, rewrite: bool) -> str:
        patched = Patcher(LakeWriter(lake, host, doc_id), rewrite).patch(lake, blocks)
        new = lake_blocks(patched, host, doc_id)
        check_nothing_lost(old, new, page)
        check_meaning(lake, new, edited, page)
        return patched

    with suppress(ItemRejected):
        return attempt(rewrite=False)
    return attempt(rewrite=True)
