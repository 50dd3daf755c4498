"""The client's methods that add, change and remove accounts."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Required, TypedDict, Unpack

import msgspec

from desktopsync.connectors.mail.settings import LoginMethod, MailKind
from desktopsync.core import errors, registry
from desktopsync.core.accounts import Account, ConflictRule, Domain, Security
from desktopsync.core.messages import Wording
from desktopsync.core.settings import AnyAccount
from desktopsync.core.status import AccountStatus, Folder, MailServer, NamedFolder, Offer, SignIn
from desktopsync.ipc.calling import Call, Caller, StrPath, absolute
from desktopsync.ipc.copies import Leftovers, MoveProgress
from desktopsync.ipc.two_way import TwoWay
from desktopsync.text.services import DriveChanges, DriveFolder

_PATHS = "folder", "ca_file", "client_secrets", "gogcli_token"


class ServerOptions(TypedDict, total=False):
    """How a mail server is reached. None stands for the default."""

    host: str | None
    port: int | None
    security: Security | None
    ca_file: StrPath | None
    self_signed: bool
    """Trust the certificate that a bridge on this computer shows now, and no other."""


class MailOptions(ServerOptions, total=False):
    """As in config.yaml. A bundled preset, or a `client_id`, supplies a `host` that is left out."""

    user: Required[str]
    login: LoginMethod | None
    password_command: str | None
    client_id: str | None
    authority: str | None
    only_folders: Sequence[str]
    skip_folders: Sequence[str]
    folder: StrPath | None
    two_way: bool
    send_deletions: bool
    conflicts: ConflictRule | None


class YuqueOptions(TypedDict, total=False):
    """As in config.yaml. Any address at Yuque will do as `host`. No `books` means all."""

    host: str | None
    token_command: str | None
    trial: bool
    disabled: bool
    """So that its books can be chosen before anything is downloaded."""
    books: Sequence[str]
    folder: StrPath | None
    two_way: bool
    send_deletions: bool
    conflicts: ConflictRule | None


class DavOptions(TypedDict, total=False):
    """As in config.yaml. With no `url`, the server is looked up from the address in `user`."""

    user: Required[str]
    url: str | None
    services: Sequence[str]
    ca_file: StrPath | None
    password_command: str | None
    allowed_hosts: Sequence[str]
    disabled: bool
    calendars: Sequence[str]
    address_books: Sequence[str]
    folder: StrPath | None
    two_way: bool
    send_deletions: bool
    conflicts: ConflictRule | None


class DomainOptions(TypedDict, total=False):
    """As in config.yaml. Give one of `admin`, `users` and `users_file`."""

    admin: str | None
    users: Sequence[str]
    users_file: StrPath | None
    skip: Sequence[str]
    key_command: str | None
    services: Sequence[str]
    api_url: str | None
    folder: StrPath | None


class AccountCalls(Caller):
    def set_enabled(self, name: str, on: bool) -> None:
        self._tell("set_enabled", name=name, on=on)

    def account_settings(self, name: str) -> Account:
        """The account's entry in config.yaml."""
        account: Account = self._ask(AnyAccount, "account_settings", name=name)
        return account

    def begin_add(self, kind: str, name: str, **options: Any) -> SignIn:
        """Check all that can be checked without the secret. `finish_sign_in` saves the account.

        `kind` and `options` are those of `desktopsync add`, spelt as in config.yaml. A provider
        with `fields` also takes `disabled`, so that its folders can be chosen before any download.
        """
        given = _with_whole_paths(kind, options)
        return self._ask(SignIn, "begin_add", kind=kind, name=name, options=given)

    def begin_login(self, name: str, kind: str | None = None, **options: Any) -> SignIn:
        """Start a new sign-in as the same user. `options` are tried with it, and saved with it.

        With `kind`, an account that does not sign in as that kind does is refused.
        """
        kind = kind or self.account_settings(name).kind
        given = _with_whole_paths(kind, options)
        return self._ask(SignIn, "begin_login", kind=kind, name=name, options=given)

    def look_up(self, address: str, kind: MailKind = "imap") -> MailServer | None:
        """The server of an address. Unless it is `bundled`, show it before sending a password."""
        found: MailServer | None = self._ask(
            MailServer | None, "look_up", address=address, kind=kind
        )
        return found

    def add_imap(
        self, name: str, *, password: str | None = None, **options: Unpack[MailOptions]
    ) -> AccountStatus:
        """Check the login, then save the account. Give a password or a command that prints it."""
        return self.finish_sign_in(self.begin_add_mail("imap", name, **options), password)

    def add_pop3(
        self, name: str, *, password: str | None = None, **options: Unpack[MailOptions]
    ) -> AccountStatus:
        return self.finish_sign_in(self.begin_add_mail("pop3", name, **options), password)

    def begin_add_mail(self, kind: MailKind, name: str, **options: Unpack[MailOptions]) -> SignIn:
        """Check all that can be checked without the password, the keyring included."""
        return self.begin_add(kind, name, **options)

    def begin_login_mail(
        self, name: str, *, client_id: str | None = None, **server: Unpack[ServerOptions]
    ) -> SignIn:
        """Start a new sign-in for an IMAP or POP3 account; with `client_id`, at Microsoft.

        What is given of `server` is tried with the login, and saved with it. A `host` is taken for
        a new name of the same server, as by `accept_host`.
        """
        return self.begin_login(name, "imap", client_id=client_id, **server)

    def offers(self, address: str, host: str, *, online: bool = True) -> list[Offer]:
        """What else the login for mail at `host` will do for. `online` also asks the DNS."""
        return self._ask(list[Offer], "offers", address=address, host=host, online=online)

    def add_dav(
        self, name: str, password: str | None = None, **options: Unpack[DavOptions]
    ) -> AccountStatus:
        """Find the calendars and address books, then save the account.

        Raises HostNotAllowed for a host that neither a preset, `url` nor `allowed_hosts` names.
        """
        return self.finish_sign_in(self.begin_add("dav", name, **options), password)

    def add_ical(
        self,
        name: str,
        url: str | None = None,
        *,
        url_command: str | None = None,
        folder: StrPath | None = None,
    ) -> AccountStatus:
        """Read the feed, then save the account. Give its address or a command that prints it."""
        begun = self.begin_add("ical", name, url_command=url_command, folder=folder)
        return self.finish_sign_in(begun, url)

    def add_yuque(
        self, name: str, token: str | None = None, **options: Unpack[YuqueOptions]
    ) -> AccountStatus:
        """Check the token, then save the account. Give a token or a command that prints it."""
        return self.finish_sign_in(self.begin_add_yuque(name, **options), token)

    def begin_add_yuque(self, name: str, **options: Unpack[YuqueOptions]) -> SignIn:
        """The token is the password of `finish_sign_in`."""
        return self.begin_add("yuque", name, **options)

    def begin_login_yuque(
        self, name: str, *, trial: bool | None = None, host: str | None = None
    ) -> SignIn:
        """Start a new sign-in, which takes only a token of the same person or team.

        A `host` is taken for a new name of the same server, as by `accept_host`.
        """
        return self.begin_login(name, "yuque", trial=trial, host=host)

    def webhook_url(self, name: str) -> str:
        """Where an account takes events from now on. It changes only with the token."""
        return self._ask(str, "webhook_url", name=name)

    def folder_for(self, name: str) -> str:
        """Where a new account would keep its copy. BadInput if the name is taken or unusable."""
        return self._ask(str, "folder_for", name=name)

    def check_google_client(self, path: StrPath) -> str:
        """The project that the file names, if any. BadInput unless it is a Desktop client's."""
        return self._ask(str, "check_google_client", path=absolute(path) or "")

    def begin_add_google(
        self,
        name: str,
        *,
        client_secrets: StrPath | None = None,
        client_of: str | None = None,
        user: str | None = None,
        services: Sequence[str] = ("gmail",),
        api_url: str | None = None,
        folder: StrPath | None = None,
        fast: bool = False,
        hold_drive: bool = False,
        two_way: bool = False,
        send_deletions: bool = False,
        conflicts: ConflictRule | None = None,
        gogcli_token: StrPath | None = None,
    ) -> SignIn:
        """With `fast`, Google is asked for full access to mail: tell the person first.

        With `hold_drive`, Drive's permission is asked for but it stays off, so that its folders
        can be chosen before anything is downloaded. `two_way` covers all of `services`.
        With `gogcli_token`, a file that gogcli exported, there is no `url` to visit.
        `client_of` names an account whose OAuth client serves in place of `client_secrets`.
        With neither, a bundle uses its built-in client. The browser offers `user` first.
        """
        return self.begin_add(
            "google",
            name,
            client_secrets=client_secrets,
            client_of=client_of,
            user=user,
            services=list(services),
            api_url=api_url,
            folder=folder,
            fast=fast,
            hold_drive=hold_drive,
            gogcli_token=gogcli_token,
            two_way=two_way,
            send_deletions=send_deletions,
            conflicts=conflicts,
        )

    def add_domain(
        self, name: str, service_account: StrPath | None = None, **options: Unpack[DomainOptions]
    ) -> Domain:
        """Check the delegation, then save the domain. Its users become accounts: NAME/ADDRESS."""
        paths = {"users_file": options.get("users_file"), "folder": options.get("folder")}
        given = {**options, **{key: absolute(path) for key, path in paths.items()}}
        key = absolute(service_account)
        return self._ask(Domain, "add_domain", name=name, service_account=key, options=given)

    def login_domain(self, name: str, service_account: StrPath | None = None) -> None:
        """Check a new key, from the file or the domain's command, and then use it."""
        self._tell("login_domain", name=name, service_account=absolute(service_account))

    def remove_domain(self, name: str, *, erase: bool = False) -> Leftovers | None:
        """Forget a domain, its users and its key. Otherwise it is like `remove`."""
        left: Leftovers | None = self._ask(
            Leftovers | None, "remove_domain", name=name, erase=erase
        )
        return left

    def begin_login_google(
        self, name: str, *, client_secrets: StrPath | None = None, fast: bool | None = None
    ) -> SignIn:
        """Start a new sign-in for an account. What is left as None stays as it was."""
        return self.begin_login(name, "google", client_secrets=client_secrets, fast=fast)

    def switch_services(
        self,
        name: str,
        *,
        on: Sequence[str] = (),
        off: Sequence[str] = (),
        hold_drive: bool = False,
    ) -> SignIn | None:
        """Switch services of a Google account. What is switched off keeps its copy.

        None: it is saved. Otherwise Google must allow more, and finishing the sign-in saves it.
        """
        sign_in: SignIn | None = self._ask(
            SignIn | None, "switch_services", name=name, on=on, off=off, hold_drive=hold_drive
        )
        return sign_in

    def set_two_way(self, name: str, wanted: TwoWay) -> SignIn | None:
        """Replace the two-way settings. If they send more, show the person a `preview` first.

        None: it is saved. Otherwise Google must allow more, and finishing the sign-in saves it.
        """
        sign_in: SignIn | None = self._ask(SignIn | None, "set_two_way", name=name, wanted=wanted)
        return sign_in

    def finish_sign_in(self, sign_in: SignIn, password: str | None = None) -> AccountStatus:
        """Wait for the browser, if any, check the login and save it.

        Raises Interrupted if cancelled, and EngineGone if it has to begin again.
        """
        try:
            return self._ask(AccountStatus, "finish_sign_in", id=sign_in.id, password=password)
        except KeyboardInterrupt:
            with suppress(errors.EngineGone):
                self.cancel_sign_in(sign_in)
            raise

    def cancel_sign_in(self, sign_in: SignIn) -> bool:
        """True: nothing was saved, or will be. False: it had been saved already."""
        return self._ask(bool, "cancel_sign_in", id=sign_in.id)

    def folders(
        self, name: str, service: str | None = None, **options: Unpack[DriveChanges]
    ) -> list[Folder]:
        """Ask for folders, books or calendars. An account with several services needs `service`.

        Drive's are DriveFolders, listed as if `options` were saved. Nothing is downloaded.
        """
        return self._folders("folders", service, name=name, options=options)

    def choose_folders(
        self,
        name: str,
        service: str | None = None,
        *,
        only: Sequence[str] = (),
        skip: Sequence[str] = (),
        **options: Unpack[DriveChanges],
    ) -> list[Folder]:
        """Replace the choice; with neither list, all are copied. What is already copied stays.

        A name covers its subfolders, and the longest that fits a folder decides.
        """
        return self._folders(
            "choose_folders", service, name=name, only=only, skip=skip, options=options
        )

    def download_forecast(self, name: str) -> str:
        """How long the first download takes, in sentences. Empty if no service can tell."""
        return self._ask(Wording, "download_forecast", name=name)

    def free_bytes(self, name: str) -> int:
        """On the disk that holds the account's copy."""
        return self._ask(int, "free_bytes", name=name)

    def remove(self, name: str, *, erase: bool = False) -> Leftovers | None:
        """Forget an account and its secrets. The copy is kept unless `erase` is set.

        An erase says which files it left. One that was cut short can be asked for again.
        """
        left: Leftovers | None = self._ask(Leftovers | None, "remove", name=name, erase=erase)
        return left

    def move(
        self, name: str, folder: StrPath, progress: Callable[[MoveProgress], object] | None = None
    ) -> Leftovers:
        """Move the copy to a new or empty folder, and say what is left in the old one.

        `progress` may raise to stop it. The same call carries on where a move has stopped.
        """
        call = Call(self, "move", {"name": name, "folder": absolute(folder) or ""})
        with call.connection:
            while (latest := call.receive(MoveProgress)).left is None:
                if progress:
                    progress(latest)
        return latest.left

    def accept_host(self, name: str) -> None:
        """After HostChanged: it is the same server under a new name, so the copy goes on."""
        self._tell("accept_host", name=name)

    def start_over(self, name: str) -> None:
        """After CopyMissing: accept that the copy is lost. The next sync makes a new one."""
        self._tell("start_over", name=name)

    def find_copy(self, name: str, folder: StrPath) -> None:
        """Point an account to its copy, which was moved. BadInput unless `folder` holds it."""
        self._tell("find_copy", name=name, folder=absolute(folder) or "")

    def _folders(self, method: str, service: str | None, /, **params: object) -> list[Folder]:
        rows: list[dict[str, object]] = self._ask(list, method, service=service, **params)
        kind = DriveFolder if service == "drive" else Folder
        return [msgspec.convert(row, NamedFolder if "id" in row else kind) for row in rows]


def _with_whole_paths(kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """The engine has another working directory."""
    paths = {*_PATHS, *(f.name for f in registry.provider(kind).fields if f.directory or f.files)}
    return {key: absolute(value) if key in paths else value for key, value in options.items()}
