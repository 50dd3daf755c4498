"""A POP3 account and its limits, as config.yaml describes them."""

from typing import Annotated, ClassVar

from msgspec import Meta

from desktopsync.connectors.mail.settings import MailAccount
from desktopsync.core.limits import Limits
from desktopsync.core.section import Count


class Pop3Account(MailAccount, frozen=True, kw_only=True, tag="pop3"):
    @property
    def identity(self) -> str:
        return f"{super().identity} (POP3)"


class Pop3(Limits, frozen=True, kw_only=True):
    connections: Annotated[int, Meta(ge=1, le=1)] = 1  # a login locks the mailbox
    page_size: Count = 10_000


class GmailPop3(Pop3, frozen=True, kw_only=True):
    """POP3 accounts at pop.gmail.com, whose cap is 1,250 MB a day."""

    title: ClassVar = "Gmail POP3"

    user_bytes_per_day: Count | None = 1_150_000_000
