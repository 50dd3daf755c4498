"""What an account's services expect of its first download."""

from contextlib import closing, suppress

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import Wording, sentences
from desktopsync.daemon.accounts.manager import AccountManager


class Forecasts:
    def __init__(self, manager: AccountManager) -> None:
        self._manager = manager

    def download_forecast(self, name: str) -> Wording:
        live, said = self._manager.account(name), []
        for service in () if live.config.is_archive else live.config.services:
            with (
                suppress(SyncError),  # the sync reports it
                closing(self._manager.connect(live.config, live.secret, service)) as source,
            ):
                said.append(source.download_forecast())
        return sentences(*said)
