"""`desktopsync add`."""

import shlex
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack, get_args

import click

from desktopsync.cli import accounts, domains, fields, offers
from desktopsync.cli.engine import ask
from desktopsync.cli.follow import DONE, FAILED
from desktopsync.cli.signin import Password, say_for_admin, sign_in
from desktopsync.cli.terminal import about, ask_for, can_ask, command, say, see, warn
from desktopsync.config import built_in
from desktopsync.connectors.google.settings import SERVICES
from desktopsync.connectors.mail.settings import GMAIL_HOSTS, USUAL_PORTS, LoginMethod, MailKind
from desktopsync.core import registry
from desktopsync.core.accounts import ConflictRule, Security
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.messages import msg, sentences, term
from desktopsync.core.registry import Provider, Setup
from desktopsync.core.status import AccountStatus, MailServer
from desktopsync.ipc import two_way as two_way_words
from desktopsync.ipc.accounts import DomainOptions, MailOptions
from desktopsync.ipc.client import Client
from desktopsync.text import addresses, words
from desktopsync.text import sign_in as wording
from desktopsync.text.language import tr
from desktopsync.text.services import not_found, part

_name = click.argument("name")
_folder = click.option(
    "--folder", metavar="DIR", help="Where to keep the copy.  [default: ~/DesktopSync/NAME]"
)
_services = click.option(
    "--services",
    default="gmail",
    show_default=True,
    callback=lambda _context, _option, text: accounts.service_list(text),
    help=msg("Any of {names}, separated by commas.", names=", ".join(SERVICES)),
)
_api_url = click.option(
    "--api-url", metavar="URL", help="Another root for API calls: Google's or loopback."
)
_two_way = click.option("--two-way", is_flag=True, help=two_way_words.ABOUT)
_deletions = click.option("--send-deletions", is_flag=True, help=two_way_words.DELETIONS)


@click.group()
def add() -> None:
    """Check a login and save the account."""


@add.command()
@_name
@accounts.client_secrets_option
@click.option("--user", metavar="ADDRESS", help="The account that the browser offers first.")
@_services
@click.option("--fast", is_flag=True, help=words.FAST_ROUTE)
@click.option("--gogcli-token", metavar="FILE", help="Take over a login that gogcli exported.")
@_api_url
@_folder
@_two_way
@accounts.conflicts_option
@_deletions
def google(
    name: str,
    client_secrets: str | None,
    user: str | None,
    services: list[str],
    fast: bool,
    gogcli_token: str | None,
    api_url: str | None,
    folder: str | None,
    two_way: bool,
    conflicts: ConflictRule | None,
    send_deletions: bool,
) -> None:
    """Add a Google account, by signing in with the browser."""
    if not (client_secrets or built_in.google_client_file()):
        _check_free(name)
        _say_ways_to_gmail(name, user)
        client_secrets = ask_for(msg("The OAuth client file"), "--client-secrets FILE")
    if fast:
        say(words.FAST_ROUTE, colour="yellow")
    account = sign_in(
        lambda client: client.begin_add_google(
            name,
            client_secrets=client_secrets,
            user=user,
            services=services,
            api_url=api_url,
            folder=folder,
            fast=fast,
            gogcli_token=gogcli_token,
            two_way=two_way,
            conflicts=conflicts,
            send_deletions=send_deletions,
        )
    )
    _say_added(account)


def _say_ways_to_gmail(name: str, user: str | None) -> None:
    by_imap = f"{command('add imap', name)} --user {shlex.quote(user or 'ADDRESS')}"
    guide = msg("docs/google.md leads to its client file.")
    for way, how in (wording.MAIL_ONLY, by_imap), (wording.OWN_PROJECT, guide):
        say(about(way, how), err=True)


@add.command()
@_name
@domains.service_account_option
@click.option("--key-command", metavar="CMD", help="Prints that key instead.")
@click.option("--admin", metavar="ADDRESS", help="Copy every user that this administrator sees.")
@click.option("--user", "users", metavar="ADDRESS", multiple=True, help="Or copy this user.")
@click.option("--users-file", metavar="FILE", help="Or copy those in this file, one a line.")
@click.option("--skip", metavar="ADDRESS", multiple=True, help="Never copy this user.")
@_services
@_api_url
@_folder
def domain(name: str, service_account: str | None, **options: Unpack[DomainOptions]) -> None:
    """Add the users of a Google Workspace domain, with a service account."""
    domains.add(name, service_account, **options)


@add.command()
@_name
@_folder
def archive(name: str, folder: str | None) -> None:
    """Add an account with no server, to import into. A copy in its folder is opened as it is."""
    folder = folder or ask(lambda client: client.folder_for(name))
    found = ask(lambda client: client.look_at_copy(folder))
    account = ask(lambda client: client.add_archive(name, folder))
    name = account.name
    if not found:
        say(
            msg(
                "Added the archive {name}. Its copy goes in {folder}",
                name=name,
                folder=account.folder,
            )
        )
        say(msg("To fill it, run: {command} PATH", command=command("import", name)))
        return
    shown = f"{name} ({found.address})" if found.address else name
    say(
        msg("Opened the copy in {folder} as the archive {name}.", folder=account.folder, name=shown)
    )
    if found.read_only:
        say(msg("It is read-only, so nothing can be imported into it."))
    say(msg("To check that it is whole, run: {command}", command=command("verify", name)))


def _one_way(function: Callable[..., Any]) -> Callable[..., Any]:
    """It takes the two-way options, to say why they cannot be used."""
    function = click.option("--two-way", is_flag=True, hidden=True)(function)
    function = click.option("--conflicts", hidden=True)(function)
    return click.option("--send-deletions", is_flag=True, hidden=True)(function)


def _both_ways(function: Callable[..., Any]) -> Callable[..., Any]:
    return _two_way(accounts.conflicts_option(_deletions(function)))


def _add_command(provider: Provider) -> None:
    """`add KIND`, from the provider's fields."""
    params: list[click.Parameter] = [click.Argument(["name"])]
    params += [fields.option(provider, f, adding=True) for f in provider.fields if not f.secret]
    noun = provider.noun
    instead: str = msg("it on a terminal")
    if setting := provider.command_setting:
        help: str = msg(
            "Prints the {noun}, so no keyring is needed. It runs in your home folder.",
            noun=term(noun),
        )
        params.append(click.Option([fields.flag(setting)], metavar="CMD", help=help))
        instead = f"{fields.flag(setting)} CMD"
    for service, setting in provider.account.choices.items():
        metavar = f"{part(service)[0].upper()},…"
        help = "Copy only these.  [default: all]"
        params.append(
            click.Option([fields.flag(setting)], metavar=metavar, multiple=True, help=help)
        )

    @add.command(
        provider.kind,
        params=params,
        help=msg("Add a {title} account.", title=term(provider.title)),
        epilog=provider.layout,
    )
    @_folder
    @(_both_ways if provider.two_way else _one_way)
    def _(name: str, **options: Any) -> None:
        two_way_words.check_new(provider.kind, options)
        fields.ask_for_missing(provider, options)
        fields.explain_secret(provider, options)
        begin = partial(Client.begin_add, kind=provider.kind, name=name)
        password = Password(options.get("user") or name, instead, noun)
        _say_added(fields.sign_in_with(begin, options, password), options.get("services"))


for _provider in registry.providers().values():
    if _provider.setup is Setup.FIELDS:
        _add_command(_provider)


def _mail_options(kind: MailKind) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    ports = USUAL_PORTS[kind]
    options = [
        _name,
        click.option("--user", help="The mail address, or the login name."),
        click.option("--host", help="The server.  [default: looked up from the address]"),
        click.option(
            "--port",
            type=click.IntRange(1, 65_535),
            help=f"[default: {ports['tls']}; {ports['starttls']} for starttls]",
        ),
        click.option(
            "--security",
            type=click.Choice(get_args(Security), case_sensitive=False),
            help="Only a bridge on this computer may have none.  [default: tls]",
        ),
        click.option("--ca-file", metavar="FILE", help="Trust this certificate authority."),
        accounts.self_signed_option,
        click.option(
            "--password-command",
            metavar="CMD",
            help="Prints the password, so no keyring is needed. It runs in your home folder.",
        ),
        click.option(
            "--login",
            type=click.Choice(get_args(LoginMethod), case_sensitive=False),
            help="With xoauth2 the command prints an access token, for each connection.",
        ),
        accounts.client_id_option,
        click.option(
            "--authority",
            metavar="URL",
            help="For a Microsoft app of one tenant: https://login.microsoftonline.com/TENANT",
        ),
        _folder,
        *offers.options,
    ]

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


@add.command()
@_mail_options("imap")
@accounts.only_option
@accounts.skip_option
@_both_ways
def imap(name: str, **options: Unpack[MailOptions]) -> int:
    """Add an IMAP account. For most providers the address is enough."""
    return _add_mail("imap", name, options)


@add.command()
@_mail_options("pop3")
@_one_way
def pop3(name: str, **options: Unpack[MailOptions]) -> int:
    """Add a POP3 account. Its mail stays on the server."""
    return _add_mail("pop3", name, options)


def _add_mail(kind: MailKind, name: str, options: MailOptions) -> int:
    answers = offers.take_answers(options)
    two_way_words.check_new(kind, options)
    knows_server = options["host"] or options["client_id"]
    if not (options["user"] and knows_server):
        _check_free(name)
    if not options["user"]:
        options["user"] = ask_for(msg("The mail address or user name"), "--user USER")
    address = addresses.as_meant(options["user"]) or options["user"]
    if not knows_server:
        _find_server(kind, options)
    password = Password(options["user"], "--password-command CMD")
    begin = partial(Client.begin_add_mail, kind=kind, name=name, **options)
    others = offers.agreed(name, address, options, answers, password, looked_up=not knows_server)
    if not others:
        _say_added(sign_in(begin, password))
        return DONE
    ask(lambda client: client.cancel_sign_in(begin(client)))  # a mistake in the command stops all
    status = DONE
    for adding in [lambda: sign_in(begin, password), *others]:
        try:
            _say_added(adding())
        except SyncError as error:
            warn(error)
            status = FAILED
    return status


def _find_server(kind: MailKind, options: MailOptions) -> None:
    """Fills in what the flags left out."""
    options["user"] = addresses.as_meant(options["user"]) or options["user"]
    found = ask(lambda client: client.look_up(options["user"], kind))
    if not found and "@" in options["user"]:
        said = msg(
            "No {kind} server was found for {user}.", kind=kind.upper(), user=options["user"]
        )
        remedy = msg("Check the spelling. If it is right, your provider's help names the server.")
        say(sentences(said, remedy), err=True)
    if not (found and _accept(found, options)):
        options["host"] = ask_for(msg("The {kind} server", kind=kind.upper()), "--host HOST")
        return
    options["user"] = found.user
    options["host"] = found.host
    if options["security"] in (None, found.security):
        options["security"] = found.security
        options["port"] = options["port"] or found.port
    if found.self_signed and not options["ca_file"]:
        options["self_signed"] = True
    if options["login"] != "xoauth2":
        if found.help:
            say(found.help, err=True)
        if kind == "imap" and found.host.endswith(GMAIL_HOSTS):
            say(wording.LARGE_MAILBOX, err=True)
        if found.microsoft and not (options["password_command"] or built_in.microsoft_client_id()):
            say(
                wording.PERSONAL_MICROSOFT if found.bundled else wording.COMPANY_MICROSOFT, err=True
            )
            say(see("docs/mail.md"), err=True)
            if not found.bundled:
                say_for_admin(wording.for_microsoft_admin(found.user, kind))
            options["client_id"] = ask_for(msg("The client ID"), "--client-id ID")


def _accept(found: MailServer, options: MailOptions) -> bool:
    server = words.server(found.host, found.port, found.security)
    said = msg("Found {server}, in {place}.", server=server, place=found.found_in)
    if found.user != options["user"]:
        said = msg(
            "Found {server}, with the user name {user}, in {place}.",
            server=server,
            user=found.user,
            place=found.found_in,
        )
    say(said, err=True)
    if found.bundled or (found.microsoft and options["login"] != "xoauth2"):
        return True  # in the second case only Microsoft's own hosts get a login
    if can_ask():
        return click.confirm(tr("Use this server?"), default=True, err=True)
    flags = f"--host {found.host} --port {found.port} --security {found.security}"
    flags += " --self-signed" if found.self_signed else ""
    raise BadInput(
        msg("No login is sent to a server that was looked up until you have seen it."),
        remedy=msg(
            "If it is right, give: --user {user} {flags}", user=shlex.quote(found.user), flags=flags
        ),
    )


def _check_free(name: str) -> None:
    """So that nobody answers questions only to hear that the name will not do."""
    if not name.strip():
        raise BadInput(msg("The account has no name."), remedy=msg('Give it one, such as "work".'))
    if taken := accounts.named(name):
        raise BadInput(
            msg("There is already an account called {name}.", name=taken.name),
            remedy=msg("Choose another name."),
        )


def _say_added(account: AccountStatus, services: Sequence[str] | None = None) -> None:
    say(
        msg(
            "Added {name} ({address}). Its copy goes in {folder}",
            name=account.name,
            address=account.address,
            folder=account.folder,
        )
    )
    if account.two_way:
        say(
            msg(
                "Two-way sync is on. For its settings, run: {command}",
                command=command("two-way", account.name),
            )
        )
    if any(service.name == "drive" for service in account.services):
        say(accounts.drive_hint(account.name))
    provider = registry.provider(account.kind)
    if provider.setup is Setup.FIELDS and (lacking := not_found(account, services)):
        say(lacking, colour="yellow")
    if provider.setup is Setup.FIELDS and provider.account.choices:
        choose = command("folders", account.name)
        if len(account.services) > 1:
            choose += f" --service {account.services[0].name}"
        say(msg("To see what it has and choose, run: {command}", command=choose))
    if forecast := ask(lambda client: client.download_forecast(account.name)):
        say(forecast)
    say(msg("To download it now, run: {command}", command=command("sync", account.name)))
    if len(ask(Client.accounts)) == 1:
        say(
            msg(
                "To keep it up to date after a restart, turn on Start at login in the app's "
                "settings."
            )
        )
