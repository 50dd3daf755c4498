"""Lets a copy go on with the same server under a new name."""

from contextlib import closing, suppress

from desktopsync.core.errors import HostChanged
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.db import DAMAGE
from desktopsync.state.store import Store

_PATIENCE_S = 30


def accept_host(folder: AccountFolder) -> bool:
    """False if the host has not changed.

    It may be another server after all, whose answers to the old cursors would mean nothing. So
    everything is listed afresh, and what that server lacks is kept as any removed item is.
    """
    with suppress(HostChanged):
        folder.marker()
        return False
    with folder.exclusive(_PATIENCE_S):
        for state in folder.private.glob("*.db"):
            with suppress(*DAMAGE), closing(Store(state)) as store:
                store.remote.rewind([*store.remote.positions()])
        folder.accept_host()
    return True
