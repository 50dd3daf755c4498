"""Writes an old version of a file, event, contact or page over the present one."""

from desktopsync.core.change import Body, Update
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.status import REPLACED
from desktopsync.jobs.restoring.restorer import Correction
from desktopsync.mirror.disk import digest_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.copy import Copy


def is_downloaded(item: Item) -> bool:
    """Whether its digest is that of the version that the service has now."""
    return bool(item.name) and item.version == item.base_version


def with_other_ways_back(message: str) -> str:
    return msg(
        "{message} Use the service's own version history, or save the older version from Versions.",
        message=message,
    )


def overwrite(copy: Copy, held: Item, body: Body, original: bytes = b"") -> Correction:
    """Only over a version that is whole in the copy, which the next sync then keeps."""
    if not is_downloaded(held) or digest_of(copy.workspace.at(held.path)) != held.digest:
        raise ItemRejected(
            msg("Its present version is not in the copy, so it is not written over.")
        )
    entry = held.entry(copy.store.files.file(held.collection, held.id))
    return Correction(REPLACED, Update(entry, body, original))
