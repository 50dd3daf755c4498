"""Lines for what two-way sync has sent, where no renaming of a file will show it."""

from msgspec.structs import replace

from desktopsync.core.change import Change, Create, Pushed, Relocate, Update
from desktopsync.core.change_log import Line
from desktopsync.core.model import Retag
from desktopsync.state.rows import Item, split_tags
from desktopsync.state.store import Store
from desktopsync.sync.changes.items import ItemLines


def sent_line(
    store: Store, lines: ItemLines, item: Item, key: int, change: Change, pushed: Pushed
) -> Line | None:
    """Before the base becomes what was sent. `key` is the collection that got the change."""
    filing = lines.filing
    if isinstance(change, Create):
        if not (change.body and pushed.made) or pushed.found:
            return None
        size = filing.size(item.path)
        after = filing.at(item.path, key, pushed.made, item.digest, size, change.tags)
        return lines.arrived(after, sent=True)
    if not item.name:
        return None
    before = filing.before(item)
    kept = ""
    if isinstance(change, Retag):
        routes = filing.collections[key].routes
        reroutes = any(tag in change.add | change.remove for tag, _ in routes)
        if reroutes and not item.moved:
            return None  # its file has yet to follow
        tags = split_tags(item.base_tags or "") - change.remove | change.add
        path = f"{filing.home(key, tags) or item.directory}/{item.name}"
        after = filing.at(path, key, item.id, item.digest, before.size, tags)
    elif isinstance(change, Update):
        kept = lines.kept(item.digest)
        after = replace(before, sha256=(item.edited or b"").hex())
        before = replace(before, size=filing.size(kept))
    elif isinstance(change, Relocate) and change.file:
        after = filing.at(item.path, key, item.id, item.digest, before.size)
    else:
        return None
    store.changes.take_expected(item.collection, item.id)
    return lines.differing(before, after, kept, sent=True)
