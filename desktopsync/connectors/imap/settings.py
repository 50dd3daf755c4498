"""An IMAP account and its limits, as config.yaml describes them."""

from typing import ClassVar

from desktopsync.connectors.mail.settings import MailAccount
from desktopsync.core.accounts import Choice, ConflictRule, Sending
from desktopsync.core.limits import Limits
from desktopsync.core.section import Count, Text


class ImapAccount(MailAccount, frozen=True, kw_only=True, tag="imap"):
    only_folders: tuple[Text, ...] = ()
    skip_folders: tuple[Text, ...] = ()
    two_way: bool = False
    send_deletions: bool = False
    conflicts: ConflictRule = "prefer-remote"

    choices: ClassVar = {"imap": "only_folders"}

    def sending(self, service: str) -> Sending | None:
        return Sending(self.send_deletions, self.conflicts) if self.two_way else None

    def choice(self, service: str) -> Choice:
        return Choice(only=self.only_folders, skip=self.skip_folders)

    def choice_settings(self, service: str, choice: Choice) -> dict[str, object]:
        return {"only_folders": choice.only, "skip_folders": choice.skip}

    def selects(self, folder: str) -> bool:
        return self.choice("imap").selects(folder)


class Imap(Limits, frozen=True, kw_only=True):
    page_size: Count = 10_000


class GmailImap(Imap, frozen=True, kw_only=True):
    """IMAP accounts at imap.gmail.com, which blocks an account that passes 2,500 MB in a day."""

    title: ClassVar = "Gmail IMAP"

    user_bytes_per_day: Count | None = 2_300_000_000
