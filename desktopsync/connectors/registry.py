"""Which connector and which limits serve an account. Connectors load only when first used."""

from collections.abc import Callable

from desktopsync.auth.secret import Secret
from desktopsync.core.accounts import Account, GoogleAccount, MailAccount, Pop3Account, YuqueAccount
from desktopsync.core.source import Source
from desktopsync.net.quota import Governor, Meter

_GMAIL_HOSTS = (".gmail.com", ".googlemail.com")


def meter_for(governor: Governor, account: Account, service: str) -> Meter:
    if isinstance(account, GoogleAccount):
        project = account.project or account.client_id
        return governor.meter(service, user=account.identity, project=project)
    if isinstance(account, YuqueAccount):
        return governor.meter("yuque_trial" if account.trial else service, user=account.identity)
    if account.host.lower().endswith(_GMAIL_HOSTS):
        # The allowance is the Google account's, whichever of our accounts draws on it.
        return governor.meter(f"gmail_{service}", user=f"{account.user.lower()} at Google")
    return governor.meter(service, user=account.identity)


def source_for(name: str, account: Account, secret: Secret, meter: Meter) -> Source:
    if isinstance(account, GoogleAccount) and meter.service == "calendar":
        from desktopsync.connectors.calendar import CalendarSource

        return CalendarSource(name, account, secret, meter)
    if isinstance(account, GoogleAccount) and meter.service == "contacts":
        from desktopsync.connectors.contacts import ContactsSource

        return ContactsSource(name, account, secret, meter)
    if isinstance(account, GoogleAccount) and meter.service == "drive":
        from desktopsync.connectors.drive import DriveSource

        return DriveSource(name, account, secret, meter)
    if isinstance(account, GoogleAccount):
        from desktopsync.connectors.gmail import GmailSource

        return GmailSource(name, account, secret, meter)
    if isinstance(account, YuqueAccount):
        from desktopsync.auth.command import SecretCommand
        from desktopsync.connectors.yuque.source import YuqueSource

        command = account.token_command
        token = SecretCommand(command, lasting=False) if command else secret
        return YuqueSource(name, account, token, meter)
    if isinstance(account, Pop3Account):
        from desktopsync.connectors.pop3 import Pop3Source

        return Pop3Source(account, _login(account, secret, meter), meter)
    from desktopsync.connectors.imap import ImapSource

    return ImapSource(account, _login(account, secret, meter), meter)


def _login(account: MailAccount, secret: Secret, meter: Meter) -> Callable[[], str]:
    """Gives the password, or a current access token."""
    if account.password_command:
        from desktopsync.auth.command import SecretCommand

        return SecretCommand(account.password_command, lasting=account.login == "password")
    if account.login == "password" and not account.client_id:
        return secret
    from desktopsync.auth import microsoft, tokens

    return tokens.AccessToken(
        lambda: microsoft.refresh(account, secret, lambda: meter.limits), meter.clock
    )
