"""Adding and signing in to IMAP and POP3 accounts."""

import re
from collections.abc import Callable
from contextlib import closing
from typing import Any, cast

from msgspec.structs import asdict, replace

from desktopsync.auth.secret import Secret
from desktopsync.auth.vault import MemoryVault
from desktopsync.config import built_in
from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.connectors.mail import autoconfig
from desktopsync.connectors.mail.autoconfig import presets
from desktopsync.connectors.mail.settings import GMAIL_HOSTS, MailKind
from desktopsync.connectors.pop3.settings import Pop3Account
from desktopsync.core import registry
from desktopsync.core.errors import BadInput, NeedsLogin
from desktopsync.core.messages import msg, term
from desktopsync.core.settings import LookUp
from desktopsync.core.status import AccountStatus, MailServer, SignIn
from desktopsync.daemon.accounts.folders import check_choice, folder_names, tidy_choice
from desktopsync.daemon.accounts.manager import AccountManager, checked, filled_in, refuse_unknown
from desktopsync.daemon.attempts import Attempt, Attempts
from desktopsync.ipc import two_way
from desktopsync.text import words

Mailbox = ImapAccount | Pop3Account
Save = Callable[[Attempt, str | None, list[str]], AccountStatus]
"""Is given the secret that was proved, if there is one to keep, and the server's folders."""
_TENANT = re.compile(r"[\w.-]+", re.ASCII)
_APP_PASSWORD = re.compile(r"\s*([a-z]{4}\s+){3}[a-z]{4}\s*")


class MailAccounts:
    def __init__(self, manager: AccountManager, attempts: Attempts) -> None:
        self._manager = manager
        self._attempts = attempts

    def look_up(self, address: str, kind: MailKind) -> MailServer | None:
        return autoconfig.look_up(address, kind, self._manager.dependencies.settings().look_up)

    def begin_add(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        two_way.check_new(kind, options)
        fields = filled_in(options)
        if fields.get("client_id"):
            fields.setdefault("login", "xoauth2")
        if _TENANT.fullmatch(tenant := str(fields.get("authority", ""))):
            fields["authority"] = f"https://login.microsoftonline.com/{tenant}"
        if not fields.get("user"):
            raise BadInput(msg("The user name is missing."), remedy=msg("Fill it in."))
        struct = cast(type[Mailbox], registry.provider(kind).account)
        if not fields.get("host"):
            fields = _bundled_server(cast(MailKind, kind), fields) | fields
        self_signed = fields.pop("self_signed", False)
        folder = fields.pop("folder", None)
        account: Mailbox
        name, account = self._manager.draft(struct, name, folder, fields)
        if isinstance(account, ImapAccount):
            account = tidy_choice(account, account.only_folders, account.skip_folders)
        self._manager.check_new(name, account)
        account = replace(account, **_built_in_login(account))
        if self_signed:
            account = replace(account, certificate_sha256=self._certificate_of(account))

        def save(attempt: Attempt, secret: str | None, folders: list[str]) -> AccountStatus:
            if isinstance(account, ImapAccount):
                check_choice(account.choice("imap"), folders)
            return self._manager.add(attempt, name, account, secret)

        return self._begin(name, account, save)

    def begin_login(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        live = self._manager.account(name)
        if not isinstance(account := live.config, ImapAccount | Pop3Account):
            raise BadInput(msg("{name} is not an IMAP or POP3 account.", name=live.name))
        refuse_unknown(options, ("client_id", "host", "port", "security", "ca_file", "self_signed"))
        changes: dict[str, object] = {}
        if client_id := str(options.get("client_id") or "").strip():
            changes = {"client_id": client_id, "login": "xoauth2", "password_command": None}
        if host := str(options.get("host") or "").strip():
            changes["host"] = host
        for key, default in ("port", None), ("security", "tls"), ("ca_file", None):
            if key in options:
                changes[key] = default if options[key] is None else options[key]
        if changes.get("ca_file") or changes.get("host", account.host) != account.host:
            changes["certificate_sha256"] = None
        draft = checked(type(account), asdict(account) | changes)
        changes |= _built_in_login(draft)
        if options.get("self_signed"):
            changes["certificate_sha256"] = self._certificate_of(draft)

        def save(attempt: Attempt, secret: str | None, _: list[str]) -> AccountStatus:
            return self._manager.renew(attempt, live, secret, **changes)

        return self._begin(live.name, checked(type(account), asdict(account) | changes), save)

    def _certificate_of(self, account: Mailbox) -> str | None:
        """The one that a bridge shows now. No login is sent."""
        from desktopsync.connectors.mail import bridge

        bridge.require_local(account.host)
        if account.security == "none":
            return None
        limits = self._manager.dependencies.meter(account, account.kind).limits
        wire = registry.load(account.kind, "wire:Wire")(replace(account, certificate_sha256=None))
        try:
            wire.connect(bridge.any_certificate(), limits.connect_timeout_s)
            return bridge.fingerprint(wire.sock)
        finally:
            wire.shutdown()

    def _begin(self, name: str, account: Mailbox, save: Save) -> SignIn:
        from desktopsync.connectors.mail import bridge, microsoft

        bridge.check(account)
        _check_method(account, at_microsoft=microsoft.is_mail_host(account.host))
        by_browser = account.login == "xoauth2" and not account.password_command
        if by_browser or account.client_id:
            microsoft.check(account)
        self._manager.check_keyring(account)
        flow = (
            microsoft.BrowserSignIn(account, self._manager.dependencies.clock)
            if by_browser
            else None
        )
        by_password = not (flow or account.password_command)

        def finish(attempt: Attempt, password: str | None) -> AccountStatus:
            if by_password and not password:
                raise NeedsLogin(
                    msg("{name} needs a password.", name=name),
                    remedy=msg("Type it, or give a command that prints it."),
                )
            if password and not by_password:
                raise BadInput(
                    msg("{name} takes no typed password.", name=name),
                    remedy=msg(
                        "It signs in with the browser, or by the password_command in its settings."
                    ),
                )
            trial = Secret(MemoryVault(), account.id, name)
            trial.put(flow.wait() if flow else _as_meant(account, password))
            folders = self._log_in(attempt, account, trial)
            return save(attempt, trial.get(), folders)

        server = words.server(account.host, account.port, account.security)
        return self._attempts.begin(finish, flow, password_for=server if by_password else "")

    def _log_in(self, attempt: Attempt, account: Mailbox, trial: Secret) -> list[str]:
        with closing(self._manager.connect(account, trial)) as source:
            attempt.on_cancel(source.close)
            try:
                return folder_names(source)
            except NeedsLogin as error:
                preset = presets.of_host(account.host, account.kind)
                if account.client_id:
                    error.remedy = msg(
                        "Sign in as {user}, and check that {kind} is switched on for that mailbox.",
                        user=account.user,
                        kind=account.kind.upper(),
                    )
                elif preset and account.login == "password":
                    error.remedy = term(preset.password)
                raise


def _built_in_login(account: Mailbox) -> dict[str, object]:
    """The settings that use a bundle's Microsoft client, if the account needs one and has none."""
    from desktopsync.connectors.mail import microsoft

    at_microsoft = account.login == "xoauth2" or microsoft.is_mail_host(account.host)
    lacks = at_microsoft and not (account.client_id or account.password_command)
    client_id = built_in.microsoft_client_id() if lacks else None
    return {"client_id": client_id, "login": "xoauth2"} if client_id else {}


def _as_meant(account: Mailbox, password: str | None) -> str | None:
    """Google shows an app password in four groups, and a copy may have no-break spaces."""
    names = account.host, "." + account.user.rpartition("@")[2]
    at_gmail = any(name.lower().endswith(GMAIL_HOSTS) for name in names)
    grouped = password and at_gmail and _APP_PASSWORD.fullmatch(password)
    return "".join(password.split()) if password and grouped else password


def _bundled_server(kind: MailKind, fields: dict[str, Any]) -> dict[str, Any]:
    """Any other has to be shown to the person first."""
    user = str(fields["user"])
    if fields.get("client_id"):
        return {"host": presets.microsoft().server(kind, user).host}
    if found := autoconfig.look_up(user, kind, LookUp(online=False)):
        trusts = not fields.get("ca_file")
        bridge = {"port": found.port, "security": found.security, "self_signed": trusts}
        return {"host": found.host} | (bridge if found.self_signed else {})
    raise BadInput(
        msg("The server of {user} is missing.", user=user), remedy=msg("Look it up, or fill it in.")
    )


def _check_method(account: Mailbox, *, at_microsoft: bool) -> None:
    if at_microsoft and account.login == "password":
        raise BadInput(
            msg(
                "Microsoft accepts no passwords for mail, not even app passwords, so none was sent."
            ),
            remedy=msg(
                "Sign in with the browser instead, using the client ID of your own app "
                "registration (--client-id ID)."
            ),
        )
    if account.client_id and account.password_command:
        raise BadInput(
            msg("There is both a client ID and a password command."),
            remedy=msg(
                "Keep the first for Microsoft's sign-in, or the second with the login method "
                "xoauth2 if it prints a token."
            ),
        )
