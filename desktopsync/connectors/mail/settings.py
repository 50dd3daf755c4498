"""What IMAP and POP3 accounts share in config.yaml."""

from typing import Literal, cast

from desktopsync.core.accounts import Account, Quota, Security
from desktopsync.core.section import Port, Text

MailKind = Literal["imap", "pop3"]
LoginMethod = Literal["password", "xoauth2"]

USUAL_PORTS = {
    "imap": {"tls": 993, "starttls": 143, "none": 143},
    "pop3": {"tls": 995, "starttls": 110, "none": 110},
}
GMAIL_HOSTS = ".gmail.com", ".googlemail.com"


class MailAccount(Account, frozen=True, kw_only=True):
    host: Text
    port: Port | None = None
    """None: the protocol's usual one for `security`."""
    security: Security = "tls"
    """Only a bridge on this computer may have none."""
    ca_file: str | None = None
    certificate_sha256: str | None = None
    """Of a bridge on this computer: the one certificate that is trusted, whoever signed it."""
    password_command: str | None = None
    login: LoginMethod = "password"
    """With xoauth2 the secret is an access token, from `client_id` or from the command."""
    client_id: str | None = None
    """Of a Microsoft app registration: the user's own, or a bundle's."""
    authority: Text = "https://login.microsoftonline.com/common"

    @property
    def kind(self) -> MailKind:
        return cast(MailKind, super().kind)

    @property
    def identity(self) -> str:
        return f"{self.user.lower()} at {self.host.lower()}"

    def quota(self, service: str) -> Quota:
        if not self.host.lower().endswith(GMAIL_HOSTS):
            return super().quota(service)
        # The allowance is the Google account's, whichever of our accounts draws on it.
        return Quota(f"gmail_{service}", f"{self.user.lower()} at Google")
