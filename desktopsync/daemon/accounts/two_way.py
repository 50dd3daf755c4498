"""Turning two-way sync on and off."""

from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.core.status import SignIn
from desktopsync.daemon.accounts.google import GoogleAccounts
from desktopsync.daemon.accounts.manager import AccountManager
from desktopsync.ipc.two_way import TwoWay, check_possible


class TwoWayChoice:
    def __init__(self, manager: AccountManager, google: GoogleAccounts) -> None:
        self._manager = manager
        self._google = google

    def set_two_way(self, name: str, wanted: TwoWay) -> SignIn | None:
        live = self._manager.with_server(name)
        check_possible(live.config.kind)
        wanted.check(live.name, live.config)
        if isinstance(live.config, GoogleAccount):
            return self._google.set_two_way(live.name, wanted)
        if isinstance(registry.defaults(live.config.kind)["two_way"], tuple):  # by service
            self._manager.change(live, two_way=wanted.services, **wanted.rules())
            return None
        if wanted.services and set(wanted.services) != set(live.config.services):
            raise BadInput(
                msg("The services of {name} have one switch for two-way sync.", name=live.name),
                remedy=msg("Turn it on or off for all of them."),
            )
        self._manager.change(live, two_way=bool(wanted.services), **wanted.rules())
        return None
