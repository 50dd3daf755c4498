"""Turning two-way sync on and off."""

from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.connectors.pop3.settings import Pop3Account
from desktopsync.core.status import SignIn
from desktopsync.daemon.accounts.google import GoogleAccounts
from desktopsync.daemon.accounts.manager import AccountManager
from desktopsync.ipc.two_way import TwoWay, one_way_only


class TwoWayChoice:
    def __init__(self, manager: AccountManager, google: GoogleAccounts) -> None:
        self._manager, self._google = manager, google

    def set_two_way(self, name: str, wanted: TwoWay) -> SignIn | None:
        live = self._manager.account(name)
        if isinstance(live.config, Pop3Account):
            raise one_way_only()
        wanted.check(live.name, live.config)
        if isinstance(live.config, GoogleAccount):
            return self._google.set_two_way(live.name, wanted)
        self._manager.change(live, two_way=bool(wanted.services), **wanted.rules())
        return None
