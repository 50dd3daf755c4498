"""Permission to write to a Google account, for a restore. Two-way sync stays as it is."""

import os
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, term
from desktopsync.core.status import SignIn
from desktopsync.daemon.accounts.google import GoogleAccounts
from desktopsync.daemon.live_config import refuse_domain_user
from desktopsync.engine.account import LiveAccount
from desktopsync.jobs.restoring.origin import Origin, top_of
from desktopsync.mirror.folder import REMOVED


def read_only(live: LiveAccount, services: Collection[str]) -> list[str]:
    """Those of `services` that the account's login may not change."""
    from desktopsync.connectors.google.auth import login as google

    if not isinstance(live.config, GoogleAccount):
        return []
    refuse_domain_user(live.name, live.config)
    allowed = google.allowed(live.secret.get(), fast=live.config.fast, two_way=services)
    return [service for service in services if service not in allowed]


def removed_file(accounts: list[LiveAccount], path: str) -> tuple[LiveAccount, str, str]:
    """The account and the service that it belongs to, and its path by way of their folder."""
    whole = Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    for account in accounts:
        if whole.is_relative_to(removed := (account.path / REMOVED).resolve()):
            inside = whole.relative_to(removed)
            Origin(own := str(account.path / REMOVED / inside), account.path).check_file()
            for service in account.config.services:
                if top_of(service) == inside.parts[0]:
                    return account, service, own
            raise BadInput(
                msg(
                    "{service} is off for {name}.", service=term(inside.parts[0]), name=account.name
                ),
                remedy=msg("Turn it on first."),
            )
    raise BadInput(
        msg("{path} is not in the Removed folder of any account.", path=path),
        remedy=msg("Only what was removed can be put back."),
    )


class RestorePermission(GoogleAccounts):
    def begin_allow_restore(self, to: str, services: list[str] | None = None) -> SignIn | None:
        live = self._manager.account(to)
        wanted = [s for s in live.config.services if services is None or s in services]
        if not read_only(live, wanted):
            return None
        _, account = self._account(to)
        # A new login replaces the old, so it has to cover all that is being written.
        written = {*wanted, *account.two_way, *self._manager.restoring(live)}
        as_if = replace(account, two_way=tuple(s for s in account.services if s in written))
        return self._sign_in(live, as_if, account.services, None, None)  # `as_if` is never saved

    def begin_allow_put_back(self, path: str) -> SignIn | None:
        account, service, _ = removed_file(self._manager.accounts(), path)
        return self.begin_allow_restore(account.name, [service])
