"""Leave to write to a Google account, for a restore. Two-way sync stays as it is."""

from collections.abc import Collection

from msgspec.structs import replace

from desktopsync.core.accounts import GoogleAccount
from desktopsync.core.status import SignIn
from desktopsync.daemon.enrolment.google import GoogleEnrolment
from desktopsync.daemon.live_config import refuse_domain_user
from desktopsync.engine.account import LiveAccount


def read_only(live: LiveAccount, services: Collection[str]) -> list[str]:
    """Those of `services` that the account's login may not change."""
    from desktopsync.auth import google

    if not isinstance(live.config, GoogleAccount):
        return []
    refuse_domain_user(live.name, live.config)
    allowed = google.allowed(live.secret.get(), fast=live.config.fast, two_way=services)
    return [service for service in services if service not in allowed]


class RestoreLeave(GoogleEnrolment):
    def begin_allow_restore(self, to: str) -> SignIn | None:
        live = self._register.account(to)
        if not read_only(live, live.config.services):
            return None
        _, account = self._account(to)
        as_if = replace(account, two_way=account.services)  # which is asked for, and never saved
        return self._sign_in(live, as_if, account.services, None, None)
