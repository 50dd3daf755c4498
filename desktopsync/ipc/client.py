"""The one client of the engine, for the window, the command line and other programs."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from multiprocessing import connection
from pathlib import Path
from typing import Any, Required, Self, TypedDict, TypeVar, Unpack

import msgspec

from desktopsync.config.profile import Profile
from desktopsync.core import errors
from desktopsync.core.hits import HitPreview, Results
from desktopsync.core.settings import (
    Account,
    ConflictRule,
    Domain,
    HookForm,
    LoginMethod,
    MailKind,
    Security,
    Sending,
    Settings,
)
from desktopsync.core.status import (
    AccountStatus,
    Check,
    Conflict,
    Fault,
    Folder,
    Keep,
    MailServer,
    Overview,
    Preview,
    Problem,
    SignIn,
    Snapshot,
    Stats,
    TaskStatus,
    Update,
)
from desktopsync.core.tasks import Priority
from desktopsync.ipc.services import DriveChanges, DriveFolder
from desktopsync.ipc.two_way import TwoWay
from desktopsync.ipc.wire import Contact, Request, contact_file, unwrap

T = TypeVar("T")
StrPath = str | os.PathLike[str]


class ServerOptions(TypedDict, total=False):
    """How a mail server is reached. None stands for the default."""

    port: int | None
    security: Security | None
    ca_file: StrPath | None


class MailOptions(ServerOptions, total=False):
    """As in config.yaml. A bundled preset, or a `client_id`, supplies a `host` that is left out."""

    user: Required[str]
    host: str | None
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


class Client:
    """Talks to the engine of `profile`, whichever is running at the time of each call.

    It may be used from any thread. Methods raise the errors of `desktopsync.core.errors`:
    EngineGone if no engine answers, BadInput for an unknown name or id.
    """

    def __init__(self, profile: Profile | None = None) -> None:
        self.profile = profile or Profile.current()

    def overview(self) -> Overview:
        return self._ask(Overview, "overview")

    def accounts(self) -> list[AccountStatus]:
        return self._ask(list[AccountStatus], "accounts")

    def queue(self) -> list[TaskStatus]:
        """Unfinished tasks, running ones first."""
        return self._ask(list[TaskStatus], "queue")

    def history(self) -> list[TaskStatus]:
        """Finished tasks, newest first."""
        return self._ask(list[TaskStatus], "history")

    def problems(self) -> list[Problem]:
        return self._ask(list[Problem], "problems")

    def conflicts(self) -> list[Conflict]:
        """Those that wait, and then those that were settled, newest first."""
        return self._ask(list[Conflict], "conflicts")

    def resolve(self, id: str, keep: Keep) -> TaskStatus:
        """Answer a waiting conflict. The task carries it out; what loses is kept in Removed/."""
        return self._ask(TaskStatus, "resolve", id=id, keep=keep)

    def dismiss(self, id: str | None = None) -> None:
        """Stop listing one settled conflict, or all of them. No file is touched."""
        self._tell("dismiss", id=id)

    def preview(
        self,
        name: str | None = None,
        *,
        full: bool = False,
        collection: str | None = None,
        as_if: Mapping[str, Sending | None] | None = None,
    ) -> list[Preview]:
        """List both sides and say what `sync` would do. No file and no service is changed.

        `as_if` stands in for the two-way settings of the services that it names.
        """
        return self._ask(
            list[Preview], "preview", name=name, full=full, collection=collection, as_if=as_if
        )

    def stats(self) -> Stats:
        return self.overview().stats

    def subscribe(self) -> "Subscription":
        """Follow the engine. Subscribe before `sync` to miss nothing of its tasks."""
        return Subscription(_Call(self.profile, "subscribe", {}))

    def sync(
        self,
        name: str | None = None,
        *,
        full: bool = False,
        collection: str | None = None,
        priority: Priority = Priority.MANUAL,
    ) -> list[TaskStatus]:
        """Queue a sync of one account, or of every enabled one, and return its tasks at once.

        A request merges into an unfinished task for the same work. It does not lift a pause.
        """
        return self._ask(
            list[TaskStatus], "sync", name=name, full=full, collection=collection, priority=priority
        )

    def verify(self, name: str | None = None) -> list[TaskStatus]:
        """Queue a check of each source. Each task ends with a report, and queues any repair."""
        return self._ask(list[TaskStatus], "verify", name=name)

    def search(self, query: str, limit: int = 50) -> Results:
        """The newest hits among what is indexed so far. docs/search.md has the syntax."""
        return self._ask(Results, "search", query=query, limit=limit)

    def hit_preview(self, path: StrPath) -> HitPreview:
        """The text of a hit. A path that is not in the index is BadInput."""
        return self._ask(HitPreview, "hit_preview", path=os.fspath(path))

    def index(self) -> None:
        """Returns when the index holds all that was on disk at the time of the call."""
        self._tell("index")

    def restore(self, origin: StrPath, to: str, *, dry_run: bool = False) -> list[TaskStatus]:
        """Upload a copy into the account `to`. `origin` is an account's name, or a copy's folder.

        Each task syncs its source first, and ends with a report. A dry run changes no service.
        """
        named, path = os.fspath(origin), os.path.abspath(os.path.expanduser(origin))
        return self._ask(
            list[TaskStatus], "restore", origin=named, path=path, to=to, dry_run=dry_run
        )

    def put_back(self, path: StrPath) -> TaskStatus:
        """Upload one file of an account's Removed/ to where it was."""
        return self._ask(TaskStatus, "put_back", path=os.path.abspath(os.path.expanduser(path)))

    def begin_allow_restore(self, to: str) -> SignIn | None:
        """Ask Google for leave to write, without two-way sync. None if the account has it."""
        sign_in: SignIn | None = self._ask(SignIn | None, "begin_allow_restore", to=to)
        return sign_in

    def import_from(self, name: str, path: StrPath) -> TaskStatus:
        """Queue the import of an archive, an mbox or a Maildir. It ends with a report."""
        return self._ask(TaskStatus, "import_from", name=name, path=_absolute(path) or "")

    def pause(self, name: str | None = None) -> None:
        """Pause one account, or everything, until `resume`, across restarts."""
        self._tell("pause", name=name)

    def resume(self, name: str | None = None) -> None:
        """Lift every pause on one account, or every pause there is."""
        self._tell("resume", name=name)

    def cancel(self, name: str | None = None) -> None:
        """Cancel the tasks of one account, or all tasks. What has arrived stays."""
        self._tell("cancel", name=name)

    def pause_task(self, task: int) -> None:
        self._tell("pause_task", task=task)

    def resume_task(self, task: int) -> None:
        self._tell("resume_task", task=task)

    def cancel_task(self, task: int) -> None:
        self._tell("cancel_task", task=task)

    def retry(self, id: int | str) -> TaskStatus:
        """Try a task (by its number) or a problem (by its id) again now."""
        return self._ask(TaskStatus, "retry", id=str(id))

    def clear_history(self) -> None:
        self._tell("clear_history")

    def set_auto_sync(self, on: bool) -> None:
        self._tell("set_auto_sync", on=on)

    def settings(self) -> Settings:
        return self._ask(Settings, "settings")

    def put_setting(self, path: Sequence[str], value: object) -> None:
        """Save and apply one, such as `("app", "theme")`. None gives it its default."""
        self._tell("put_setting", path=path, value=value)

    def proxies(self) -> dict[str, str]:
        """The engine's proxies for "https" and "mail", without passwords. Empty: there is none."""
        return self._ask(dict[str, str], "proxies")

    def set_metered(self, on: bool) -> None:
        """Tell the engine whether the network is metered. It cannot find out by itself."""
        self._tell("set_metered", on=on)

    def sync_anyway(self) -> None:
        """Stop holding back on this metered network, until the network changes."""
        self._tell("sync_anyway")

    def set_enabled(self, name: str, on: bool) -> None:
        self._tell("set_enabled", name=name, on=on)

    def account_settings(self, name: str) -> Account:
        """The account's entry in config.yaml."""
        account: Account = self._ask(Account, "account_settings", name=name)
        return account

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
        paths = {"ca_file": options.get("ca_file"), "folder": options.get("folder")}
        given = {**options, **{key: _absolute(path) for key, path in paths.items()}}
        return self._ask(SignIn, "begin_add_mail", kind=kind, name=name, options=given)

    def begin_login_mail(
        self, name: str, *, client_id: str | None = None, **server: Unpack[ServerOptions]
    ) -> SignIn:
        """Start a new sign-in for an IMAP or POP3 account; with `client_id`, at Microsoft.

        What is given of `server` is tried with the login, and saved with it.
        """
        if "ca_file" in server:
            server["ca_file"] = _absolute(server["ca_file"])
        return self._ask(SignIn, "begin_login_mail", name=name, client_id=client_id, server=server)

    def add_yuque(
        self, name: str, token: str | None = None, **options: Unpack[YuqueOptions]
    ) -> AccountStatus:
        """Check the token, then save the account. Give a token or a command that prints it."""
        return self.finish_sign_in(self.begin_add_yuque(name, **options), token)

    def begin_add_yuque(self, name: str, **options: Unpack[YuqueOptions]) -> SignIn:
        """The token is the password of `finish_sign_in`."""
        given = {**options, "folder": _absolute(options.get("folder"))}
        return self._ask(SignIn, "begin_add_yuque", name=name, options=given)

    def begin_login_yuque(self, name: str, *, trial: bool | None = None) -> SignIn:
        """Start a new sign-in, which takes only a token of the same person or team."""
        return self._ask(SignIn, "begin_login_yuque", name=name, trial=trial)

    def webhook_url(self, name: str) -> str:
        """Where a Yuque account takes events from now on. It changes only with the token."""
        return self._ask(str, "webhook_url", name=name)

    def folder_for(self, name: str) -> str:
        """Where a new account would keep its copy. BadInput if the name is taken or unusable."""
        return self._ask(str, "folder_for", name=name)

    def check_google_client(self, path: StrPath) -> str:
        """The project that the file names, if any. BadInput unless it is a Desktop client's."""
        return self._ask(str, "check_google_client", path=_absolute(path) or "")

    def begin_add_google(
        self,
        name: str,
        *,
        client_secrets: StrPath | None = None,
        client_of: str | None = None,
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
        """
        return self._ask(
            SignIn,
            "begin_add_google",
            name=name,
            client_secrets=_absolute(client_secrets),
            client_of=client_of,
            services=list(services),
            api_url=api_url,
            folder=_absolute(folder),
            fast=fast,
            hold_drive=hold_drive,
            gogcli_token=_absolute(gogcli_token),
            sending={"two_way": two_way, "send_deletions": send_deletions, "conflicts": conflicts},
        )

    def add_domain(
        self, name: str, service_account: StrPath | None = None, **options: Unpack[DomainOptions]
    ) -> Domain:
        """Check the delegation, then save the domain. Its users become accounts: NAME/ADDRESS."""
        paths = {"users_file": options.get("users_file"), "folder": options.get("folder")}
        given = {**options, **{key: _absolute(path) for key, path in paths.items()}}
        key = _absolute(service_account)
        return self._ask(Domain, "add_domain", name=name, service_account=key, options=given)

    def login_domain(self, name: str, service_account: StrPath | None = None) -> None:
        """Check a new key, from the file or the domain's command, and then use it."""
        self._tell("login_domain", name=name, service_account=_absolute(service_account))

    def remove_domain(self, name: str, *, erase: bool = False) -> None:
        """Forget a domain, its users and its key. The copies are kept unless `erase` is set."""
        self._tell("remove_domain", name=name, erase=erase)

    def begin_login_google(
        self, name: str, *, client_secrets: StrPath | None = None, fast: bool | None = None
    ) -> SignIn:
        """Start a new sign-in for an account. What is left as None stays as it was."""
        file = _absolute(client_secrets)
        return self._ask(SignIn, "begin_login_google", name=name, client_secrets=file, fast=fast)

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
        """Ask for IMAP folders or Yuque books, or for those of the service calendar or drive.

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

    def free_bytes(self, name: str) -> int:
        """On the disk that holds the account's copy."""
        return self._ask(int, "free_bytes", name=name)

    def remove(self, name: str, *, erase: bool = False) -> None:
        """Forget an account and its secrets. The copy is kept unless `erase` is set."""
        self._tell("remove", name=name, erase=erase)

    def connect_alerts(self, form: HookForm, url: str) -> None:
        """Save the address of the alerts' webhook, once it has taken a test message."""
        self._tell("connect_alerts", form=form, url=url)

    def test_alerts(self) -> None:
        self._tell("test_alerts")

    def disconnect_alerts(self) -> None:
        self._tell("disconnect_alerts")

    def start_over(self, name: str) -> None:
        """After CopyMissing: accept that the copy is lost. The next sync makes a new one."""
        self._tell("start_over", name=name)

    def find_copy(self, name: str, folder: StrPath) -> None:
        """Point an account to its copy, which was moved. BadInput unless `folder` holds it."""
        self._tell("find_copy", name=name, folder=_absolute(folder) or "")

    def check_up(self) -> list[Check]:
        """Try the settings, the keyring, and each enabled account's folder and logins."""
        return self._ask(list[Check], "check_up")

    def write_support_file(self, path: StrPath) -> None:
        """Run `check_up`, and save JSON that holds no secret, content, name or address."""
        from desktopsync.ipc import support

        try:
            checks = self.check_up()
        except errors.EngineGone as error:
            checks = [Check("engine", fault=Fault.of(error))]
        support.write(Path(path).expanduser(), self, checks)

    def shut_down(self) -> None:
        """Ask the engine to stop. Its unfinished tasks go on when it next starts."""
        self._tell("shut_down")

    def _ask(self, kind: type[T] | Any, method: str, /, **params: object) -> T:
        call = _Call(self.profile, method, params)
        with call.connection:
            return call.receive(kind)

    def _folders(self, method: str, service: str | None, /, **params: object) -> list[Folder]:
        kind = list[DriveFolder] if service == "drive" else list[Folder]
        return list(self._ask(kind, method, service=service, **params))

    def _tell(self, method: str, /, **params: object) -> None:
        self._ask(type(None), method, **params)


class Subscription:
    """Iterate for updates, the first of which holds everything; `snapshot` is their sum.

    Iteration raises EngineGone when the engine stops, and ends soon after `close`.
    """

    def __init__(self, call: "_Call") -> None:
        self.snapshot = Snapshot()
        self._call = call
        self._closed = False
        self._reading = threading.Lock()

    def next(self, timeout_s: float) -> Update | None:
        """The next update, or None if there is none in time."""
        with self._reading:
            if self._closed or not self._call.ready(timeout_s):
                return None
            update = self._call.receive(Update)
        self.snapshot.apply(update)
        return update

    def __iter__(self) -> Iterator[Update]:
        while not self._closed:
            if update := self.next(0.5):
                yield update

    def close(self) -> None:
        """May be called from any thread."""
        self._closed = True
        with self._reading:
            self._call.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Call:
    def __init__(self, profile: Profile, method: str, params: dict[str, object]) -> None:
        try:
            contact = msgspec.json.decode(contact_file(profile).read_bytes(), type=Contact)
            self.connection = connection.Client(contact.address)
            self.connection.send_bytes(msgspec.json.encode(Request(contact.key, method, params)))
        except (OSError, msgspec.DecodeError) as error:
            raise _gone() from error
        except UnicodeEncodeError as error:
            raise errors.BadInput(
                f"{error.object!r} is not valid text.", remedy="Type it again in UTF-8."
            ) from error

    def ready(self, timeout_s: float) -> bool:
        try:
            return self.connection.poll(timeout_s)
        except OSError as error:
            raise _gone() from error

    def receive(self, kind: type[T]) -> T:
        try:
            reply = self.connection.recv_bytes()
        except (OSError, EOFError) as error:
            raise _gone() from error
        return unwrap(reply, kind)


def _gone() -> errors.EngineGone:
    return errors.EngineGone(
        "The sync engine is not running.", remedy="Start the app, or run: desktopsync daemon"
    )


def _absolute(path: StrPath | None) -> str | None:
    """The engine has another working directory."""
    return os.path.abspath(os.path.expanduser(path)) if path else None
