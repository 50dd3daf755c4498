from desktopsync.connectors.yuque.render import blocks
from desktopsync.connectors.yuque.render.context import LakeContext


def lake_blocks(lake, host, doc_id):
    """The sources joined are `lake`. The Markdown that is not empty, joined by blank lines and
    ended by a newline, is the page. A run of sibling lists is one block.
    """
    return blocks.convert(lake, LakeContext(host.rstrip("/"), doc_id))
