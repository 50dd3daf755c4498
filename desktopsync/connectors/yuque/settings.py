"""A Yuque account and its limits, as config.yaml describes them."""

from typing import Annotated, ClassVar

from msgspec import Meta

from desktopsync.connectors.yuque.host import USUAL_HOST, tidy_host
from desktopsync.core.accounts import Books, Quota, WritableAccount
from desktopsync.core.limits import Limits
from desktopsync.core.section import Concurrency, Count, Text


class YuqueAccount(WritableAccount, frozen=True, kw_only=True, tag="yuque"):
    """`user` is the login of the token's person or team."""

    host: Text = USUAL_HOST
    token_command: str | None = None
    trial: bool = False
    """The plan allows 50 calls a day."""
    webhook_digest: str = ""
    """Of the secret in its webhook's address. Empty: it takes no events."""
    books: Books = Books()

    checks: ClassVar = {"host": tidy_host}
    choices: ClassVar = {"yuque": "books"}

    @property
    def identity(self) -> str:
        return f"{self.user.lower()} at {self.host.lower().partition('://')[2].rstrip('/')}"

    @property
    def no_login_check(self) -> str:
        return "Not tried: a trial token has few calls to spare." if self.trial else ""

    def quota(self, service: str) -> Quota:
        return Quota("yuque_trial" if self.trial else service, self.identity)


class Yuque(Limits, frozen=True, kw_only=True):
    title: ClassVar = "Yuque"

    page_size: Annotated[int, Meta(ge=1, le=100)] = 100
    connections: Concurrency = 8
    user_units_per_second: Count | None = 100
    user_calls_per_hour: Count | None = 5_000


class YuqueTrial(Yuque, frozen=True, kw_only=True):
    """Accounts that are marked as having a trial token."""

    user_calls_per_day: Count | None = 50
