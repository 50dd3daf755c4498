"""Where an IMAP or POP3 account's login comes from."""

from collections.abc import Callable

from desktopsync.auth.secret import Secret
from desktopsync.connectors.mail.settings import MailAccount
from desktopsync.net.quota import Meter


def password_or_token(account: MailAccount, secret: Secret, meter: Meter) -> Callable[[], str]:
    """Gives the password, or a current access token."""
    if account.password_command:
        from desktopsync.auth.command import SecretCommand

        return SecretCommand(account.password_command, lasting=account.login == "password")
    if account.login == "password" and not account.client_id:
        return secret
    from desktopsync.auth import tokens
    from desktopsync.connectors.mail import microsoft

    return tokens.AccessToken(
        lambda: microsoft.refresh(account, secret, lambda: meter.limits), meter.clock
    )
