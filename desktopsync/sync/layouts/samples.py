"""Downloads that are only looked at."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from msgspec.structs import replace

from desktopsync.core.model import Fetched, Outcome
from desktopsync.core.source import Source
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.workspace import Workspace


@contextmanager
def samples(
    workspace: Workspace, source: Source, items: list[Item]
) -> Iterator[list[tuple[Item, Outcome]]]:
    """Of messages in one collection. The bodies that the caller has not moved are deleted again.

    They count as backlog, so they leave new mail its share of a quota.
    """
    by_id = {item.id: item for item in items}
    found = list[tuple[Item, Outcome]]()
    left = [replace(item.entry(), rank=1) for item in items]
    try:
        while left:
            entries = left[: (size := source.fetch_size)]
            left = left[size:]
            collection = workspace.collections[items[0].collection]
            with closing(source.fetch(collection, entries, workspace.staging)) as outcomes:
                for outcome in outcomes:
                    id = outcome.entry.id if isinstance(outcome, Fetched) else outcome.id
                    found.append((by_id[id], outcome))
                    workspace.context.check_halt()
        yield found
    finally:
        for _, outcome in found:
            if isinstance(outcome, Fetched):
                with suppress(FileNotFoundError):
                    os.unlink(outcome.body.path)
