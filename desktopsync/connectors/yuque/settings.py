"""A Yuque account and its limits, as config.yaml describes them."""

import re
from contextlib import suppress
from typing import Annotated, ClassVar
from urllib.parse import urlsplit

from msgspec import Meta

from desktopsync.core.accounts import Books, ConflictRule, Quota, WritableAccount
from desktopsync.core.errors import BadInput
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg
from desktopsync.core.section import Concurrency, Count, Text

USUAL_HOST = "https://www.yuque.com"
_LOOPBACK = re.compile(r"localhost|127(\.\d{1,3}){3}|\[::1\]")
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63}){0,9}|\[[0-9a-f:]{2,39}\]")


def tidy_host(pasted: str) -> str:
    """The origin of any address at Yuque. Messages do not repeat it: it might be the token."""
    text = pasted.strip() or USUAL_HOST
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"https://{text}")
        name = (url.hostname or "").removesuffix(".")
        name = f"[{name}]" if ":" in name else name
        local = _LOOPBACK.fullmatch(name)
        sound = _NAME.fullmatch(name) and (local or "." in name or "://" in text)
        if sound and "@" not in url.netloc and url.scheme in ("http", "https"):
            if url.scheme == "http" and not local:
                raise BadInput(
                    msg(
                        "The Yuque address starts with http://, which would show the token to "
                        "others."
                    ),
                    remedy=msg("Write https:// instead."),
                )
            usual = url.port in (None, 443 if url.scheme == "https" else 80)
            name = "www.yuque.com" if name == "yuque.com" else name
            return f"{url.scheme}://{name}{'' if usual else f':{url.port}'}"
    raise BadInput(
        msg("That is not the address of a Yuque site."),
        remedy=msg(
            "Paste the address of any of your books, or write it as in {usual_host}",
            usual_host=USUAL_HOST,
        ),
    )


class YuqueAccount(WritableAccount, frozen=True, kw_only=True, tag="yuque"):
    """`user` is the login of the token's person or team."""

    conflicts: ConflictRule = "merge"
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
        return msg("Not tried: a trial token has few calls to spare.") if self.trial else ""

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
