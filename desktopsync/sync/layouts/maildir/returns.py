"""Gives messages that are back on the service their files from Removed/, without a download."""

from collections.abc import Callable

from desktopsync.core.source import Source
from desktopsync.core.tasks import Phase
from desktopsync.mirror import maildir
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.maildir.recognise import head_print, heads_of, print_of
from desktopsync.sync.layouts.workspace import Workspace

_FEWEST = 10
"""Asking for the headers of a few new messages would only delay them."""


def take_back(
    source: Source,
    workspace: Workspace,
    keys: list[int],
    inherit: Callable[[list[tuple[Item, Item, float]]], int],
) -> None:
    """By their headers where the service may renumber them, and otherwise by their ids."""
    store = workspace.store
    context = workspace.context
    now = context.clock.now()
    wanted = store.remaining(keys, now).items
    by_header = source.renumbers and _FEWEST <= wanted <= 10 * store.removed.count() + 100
    if not (by_header or (wanted and not source.reuses_ids)):
        return
    if by_header:
        filed = store.removed.latest(2 * wanted + 1000)
        marks = ((print_of(workspace, path), row, "") for row, path in filed)
        store.local.keep_prints((mark, row, id) for mark, row, id in marks if mark)
    for items in store.wanted(keys, now, source.fetch_size if by_header else 1000):
        context.check_halt()
        pairs = []
        if by_header:
            by_id = {item.id: item for item in items}
            for head in heads_of(source, workspace.collections[items[0].collection], items):
                if (mark := head_print(head)) and (found := store.local.take_print(mark)):
                    pairs.append((by_id[head.id], store.removed.file(found[0]), head.arrived_at))
        else:
            for item in items:
                twin = store.removed.last_of(item) if item.tags is not None else None
                if twin and not item.digest and (named := maildir.parse(twin.name or "")):
                    pairs.append((item, twin, named.arrived_at))
        context.report(Phase.PROCESSING, done=inherit(pairs))
