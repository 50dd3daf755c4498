"""Permission to write to a Google account, for a restore. Two-way sync stays as it is."""

from collections.abc import Collection

from msgspec.structs import replace

from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core import registry
from desktopsync.core.status import SignIn
from desktopsync.daemon.accounts.google import GoogleAccounts
from desktopsync.daemon.accounts.manager import AccountManager
from desktopsync.daemon.attempts import Attempts
from desktopsync.daemon.history.logs import Logs
from desktopsync.daemon.history.writes import Write, to_put_back, to_undo
from desktopsync.daemon.live_config import refuse_domain_user
from desktopsync.engine.account import LiveAccount


def read_only(live: LiveAccount, services: Collection[str]) -> list[str]:
    """Those of `services` that the account's login may not change."""
    from desktopsync.connectors.google.auth import login as google

    if not isinstance(live.config, GoogleAccount):
        return []
    refuse_domain_user(live.name, live.config)
    allowed = google.allowed(live.secret.get(), fast=live.config.fast, two_way=services)
    return [service for service in services if service not in allowed]


class RestorePermission(GoogleAccounts):
    def __init__(self, manager: AccountManager, attempts: Attempts, logs: Logs) -> None:
        super().__init__(manager, attempts)
        self._logs = logs

    def begin_allow_restore(self, to: str, services: list[str] | None = None) -> SignIn | None:
        live = self._manager.with_server(to)
        on = live.config.services
        making = [name for s in on if (name := registry.service(s).making_permission)]
        wanted = [name for name in (*on, *making) if services is None or name in services]
        if not read_only(live, wanted):
            return None
        _, account = self._account(to)
        # A new login replaces the old, so it has to cover all that is being written.
        granted = set(making).difference(read_only(live, making))
        written = {*wanted, *granted, *account.two_way, *self._manager.restoring(live)}
        as_if = replace(account, two_way=tuple(n for n in (*on, *making) if n in written))
        return self._sign_in(live, as_if, account.services, None, None)  # `as_if` is never saved

    def begin_allow_put_back(self, path: str, more: tuple[str, ...] = ()) -> SignIn | None:
        return self._allow(to_put_back(self._logs, [path, *more]))

    def begin_allow_undo(self, ids: list[str]) -> SignIn | None:
        return self._allow(to_undo(self._logs, ids))

    def _allow(self, writes: list[Write]) -> SignIn | None:
        for account in dict.fromkeys(write.account for write in writes):
            wanted = [name for w in writes if w.account is account for name in w.permissions]
            if sign_in := self.begin_allow_restore(account.name, wanted):
                return sign_in
        return None
