"""Pages that have to be written again although the service has not changed them."""

from contextlib import suppress
from pathlib import Path

from desktopsync.core.codec import codec_of
from desktopsync.state.rows import NO_VERSION
from desktopsync.sync.layouts.git.links import RELINK
from desktopsync.sync.layouts.workspace import Workspace

_UNFETCHED, _RENDERED = "unfetched attachments", "rendered anew"


def mark_outdated(workspace: Workspace) -> None:
    store = workspace.store
    if (unfetched := store.articles.unfetched()) != (store.facts.get(_UNFETCHED, list[str]) or []):
        with store.transaction():  # a link leads to the file, or else to its address
            store.facts.put(RELINK, True)
            store.facts.put(_UNFETCHED, unfetched)
    done: list[int] = store.facts.get(_RENDERED, list[int]) or []
    if keys := [key for key in workspace.selected if key not in done]:
        with store.transaction():
            for key in keys:
                _mark_earlier_renderings(workspace, key)
            store.facts.put(_RENDERED, [*done, *keys])


def _mark_earlier_renderings(workspace: Workspace, key: int) -> None:
    """An edited page is left out, as it is fetched anyway once it is sent."""
    store, codec = workspace.store, codec_of(workspace.service)
    for item in store.articles.linking(key):
        with suppress(OSError):
            if codec.may_render_better(Path(workspace.at(item.path)).read_bytes()):
                store.outgoing.set([item], base_version=NO_VERSION)
