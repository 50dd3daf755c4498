"""On a plain server, one connection at a time writes to a folder, and closes it afterwards.

GNU Mailutils saves a folder when it is closed, as that connection knew it: uploads that came
meanwhile are lost, even after they were read back. No capability says so, so this holds for every
server without UIDPLUS, where uploads side by side could not be told apart by their UIDs either.
"""

import threading
from collections.abc import Callable, Iterable, Iterator

from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.pool import Pool
from desktopsync.core.change import Receipt
from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import Collection


class Turns:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._locks: dict[str, threading.Lock] = {}

    def write(
        self, folder: Collection, work: Callable[[Link], Iterable[Receipt]]
    ) -> Iterator[Receipt]:
        def in_turn(link: Link) -> Iterator[Receipt]:
            if "UIDPLUS" in link.offers:
                yield from work(link)
                return
            with self._locks.setdefault(folder.id, threading.Lock()):
                try:
                    yield from work(link)
                except ItemRejected:
                    close_folder(link)
                    raise
                close_folder(link)

        return self._pool.stream(in_turn)


def close_folder(link: Link) -> None:
    if link.view and link.reusable and "UNSELECT" in link.offers and "UIDPLUS" not in link.offers:
        link.view = None
        link.reply(*link.send([b"UNSELECT"]))
