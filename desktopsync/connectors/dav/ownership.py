"""Whether a new address leads to the account in a copy.

Two servers can have the same user at the same paths. So the items' UIDs decide.
"""

from collections.abc import Iterator
from contextlib import closing

from desktopsync.connectors.copied import copied
from desktopsync.connectors.dav.bodies import Bodies, Body
from desktopsync.connectors.dav.changes import Lister
from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.protocols import BY_SERVICE, Protocol
from desktopsync.connectors.dav.settings import DavAccount
from desktopsync.connectors.dav.shelf import Shelf
from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed
from desktopsync.formats.ical.components import unfolded
from desktopsync.formats.records import value_of

_BATCH = 100


def check_account(saved: DavAccount, found: DavAccount, password: str, limits: Limits) -> None:
    """Or the next sync would file the whole copy as deleted, and send changes to another."""
    for service in found.services:
        homes = set(saved.homes(service))
        if not homes or homes & set(found.homes(service)):
            continue
        uids = set(map(_uid, copied(saved, registry.service(service).content))) - {b""}
        with closing(Client(found, lambda: password, lambda: limits)) as client:
            if uids and not _share_most(uids, _uids(client, found, BY_SERVICE[service])):
                raise BadInput(
                    msg("The account at that address does not have what this copy holds."),
                    remedy=msg("Add it as a new account. This copy stays as it is."),
                )


def _share_most(here: set[bytes], there: Iterator[bytes]) -> bool:
    """Of the side that has fewer: the copy may have imports, and the server unchosen calendars."""
    shared = count = 0
    for uid in there:
        shared, count = shared + (uid in here), count + 1
        if 2 * shared >= len(here):
            return True
    return 2 * shared > count


def _uids(client: Client, account: DavAccount, protocol: Protocol) -> Iterator[bytes]:
    shelf = Shelf(client, account, protocol)
    for collection in shelf.collections():
        url = shelf.url_of(collection)
        ids = [entry.id for entry in Lister(client, url, collection, 0).changes(None).entries]
        for at in range(0, len(ids), _BATCH):
            read: list[Body | Failed] = []
            Bodies(client, protocol, url).read(ids[at : at + _BATCH], read.append)
            yield from (_uid(each.text) for each in read if isinstance(each, Body))


def _uid(content: bytes) -> bytes:
    return value_of(b"UID", unfolded(content)) or b""
