"""Commands about an account that exists."""

import shlex
from functools import partial
from typing import Any

import click

from desktopsync.cli import domains, fields
from desktopsync.cli.engine import ask
from desktopsync.cli.follow import DONE, FAILED
from desktopsync.cli.leftovers import holding, may_erase, say_left
from desktopsync.cli.signin import Password
from desktopsync.cli.terminal import ask_for, can_ask, command, plain, say
from desktopsync.config import built_in
from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, sentences, term
from desktopsync.core.registry import Provider, Setup
from desktopsync.core.status import AccountStatus
from desktopsync.ipc.client import Client
from desktopsync.ipc.copies import not_erased
from desktopsync.ipc.two_way import RULES
from desktopsync.text.words import FAST_ROUTE

_name = click.argument("name")
client_secrets_option = click.option(
    "--client-secrets",
    metavar="FILE",
    help="The JSON file of your Google OAuth desktop client.",
)
client_id_option = click.option(
    "--client-id", metavar="ID", help="Sign in to Microsoft, with your own app registration."
)
self_signed_option = click.option(
    "--self-signed",
    is_flag=True,
    default=None,
    help="For a bridge on this computer: trust the certificate that it shows now, and no other.",
)
only_option = click.option(
    "--only",
    "only_folders",
    metavar="F",
    multiple=True,
    help="Copy only this folder and its subfolders. May be repeated.",
)
skip_option = click.option(
    "--skip",
    "skip_folders",
    metavar="F",
    multiple=True,
    help="Leave out this folder and its subfolders. May be repeated.",
)
conflicts_option = click.option(
    "--conflicts",
    type=click.Choice(list(RULES), case_sensitive=False),
    help="Two-way: what to do where both sides changed the same thing.  "
    "[default: prefer-remote; for Yuque, merge]",
)


_LOGIN_OPTIONS = {
    Setup.GOOGLE: ["client_secrets", "fast"],
    Setup.MAIL: ["client_id", "host", "self_signed"],
}


def _login_options(provider: Provider) -> list[str]:
    return _LOGIN_OPTIONS.get(provider.setup) or [field.name for field in provider.changeable]


@click.command()
@_name
@client_secrets_option
@click.option("--fast/--no-fast", default=None, help=FAST_ROUTE)
@client_id_option
@click.option("--host", help="A new name of the same server. The copy goes on.")
@self_signed_option
@domains.service_account_option
def login(name: str, service_account: str | None, **options: Any) -> None:
    """Sign in to an account again, or give a domain a new key."""
    given = {key: value for key, value in options.items() if value not in (None, "", ())}
    if domain := domains.called(name.partition("/")[0]) or domains.called(name):
        if given:
            raise BadInput(
                msg("{domain} is a domain.", domain=domain),
                remedy=msg("Give only --service-account FILE."),
            )
        domains.login(domain, service_account)
        return
    name = find(name).name
    if service_account:
        raise BadInput(
            msg("{name} is not a domain.", name=name), remedy=msg("Leave out --service-account.")
        )
    account = ask(lambda client: client.account_settings(name))
    provider = registry.provider(account.kind)
    forgotten = account.closed and provider.setup is Setup.GOOGLE
    bundled = getattr(account, "client_id", "") == built_in.google_client_id()
    if forgotten and not bundled and "client_secrets" not in given:
        given["client_secrets"] = ask_for(msg("The OAuth client file"), "--client-secrets FILE")
    for key, value in given.items():
        if key not in _login_options(provider):
            flag = fields.flag(f"no_{key}" if value is False else key)
            raise BadInput(
                msg(
                    "{name} signs in to {title}, which has no {flag}.",
                    name=name,
                    title=term(provider.title),
                    flag=flag,
                ),
                remedy=msg("Leave out {flag}.", flag=flag),
            )
    if provider.setup is Setup.GOOGLE and given.get("fast", getattr(account, "fast", False)):
        say(FAST_ROUTE, colour="yellow")
    setting = provider.command_setting
    instead = (
        msg("the account a {setting} in config.yaml", setting=setting)
        if setting
        else msg("it on a terminal")
    )
    begin = partial(Client.begin_login, name=name, kind=account.kind)
    fields.sign_in_with(begin, given, Password(account.user, instead, provider.noun))
    say(msg("Signed in to {name} as {user}.", name=name, user=account.user))
    if account.closed:
        say(msg("It syncs again, and goes on with its copy."))


for _provider in registry.providers().values():
    for _field in _provider.changeable:
        if all(param.name != _field.name for param in login.params):
            login.params.append(fields.option(_provider, _field, adding=False))


@click.command()
@_name
@click.option("--erase/--keep", default=None, help="Delete the copy too, or keep it.")
@click.option(
    "--yes", is_flag=True, help="With --erase: do not ask about what exists nowhere else."
)
def remove(name: str, erase: bool | None, yes: bool) -> int:
    """Forget an account and its login. Its copy is kept unless you say otherwise.

    An erase spares your own files and names them. If it is stopped, the same command finishes it.
    """
    if domain := domains.called(name):
        if erase and not may_erase(domain, yes=yes):
            return FAILED
        domains.remove(domain, erase)
        return DONE
    account = find(name)
    name = account.name
    if erase and not may_erase(name, yes=yes):
        return FAILED
    if erase is None and can_ask():
        if not account.archive:
            hint = command("close", name)
            say(
                msg("To stop syncing but keep it searchable, run instead: {command}", command=hint),
                err=True,
            )
        held = holding(name, [account])
        question = msg("Keep the copy in {folder} ({items})?", folder=account.folder, items=held)
        erase = not click.confirm(plain(question), default=True, err=True)
    left = ask(lambda client: client.remove(name, erase=bool(erase)))
    if left and left.count:
        say_left(sentences(msg("Removed {name}.", name=name), not_erased(left)), left)
    elif left:
        say(
            msg(
                "Removed {name}. Its copy was erased from {folder}",
                name=name,
                folder=account.folder,
            )
        )
    else:
        say(msg("Removed {name}. Its copy stays in {folder}", name=name, folder=account.folder))
        say(
            msg(
                "It is no longer searched. To search it again, run: {command}",
                command=f"{command('add archive', name)} --folder {shlex.quote(account.folder)}",
            )
        )
        if not account.archive:
            say(msg("`desktopsync close` stops an account's syncing and keeps it searchable."))
    return DONE


@click.command()
@_name
def close(name: str) -> None:
    """Stop syncing an account and forget its login, but keep it searchable."""
    before = named(name)
    account = ask(lambda client: client.close_account(name))
    say(
        msg(
            "{name} is an archive now. It no longer syncs, and all in it stays searchable.",
            name=account.name,
        )
    )
    if before and not before.archive and (before.synced_at is None or before.not_copied):
        say(msg("Not everything had been copied from the server."), colour="yellow")
    if before and before.two_way:
        say(msg("Two-way sync is off."))
    if account.kind != "archive":
        say(
            msg(
                "To make it live again, run: desktopsync login {name}",
                name=shlex.quote(account.name),
            )
        )


@click.command()
@_name
def enable(name: str) -> None:
    """Sync a disabled account again."""
    ask(lambda client: client.set_enabled(name, True))
    say(msg("Enabled {name}.", name=name))


@click.command()
@_name
def disable(name: str) -> None:
    """Stop syncing an account, but keep it and its copy."""
    ask(lambda client: client.set_enabled(name, False))
    say(msg("Disabled {name}. To undo, run: {command}", name=name, command=command("enable", name)))


def service_list(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def drive_hint(name: str) -> str:
    return msg(
        "To see Drive's size and choose folders: {command}",
        command=command("folders", name) + " --service drive",
    )


def named(name: str) -> AccountStatus | None:
    """As in the engine, letter case counts only if two names differ in nothing else."""
    alike = [a for a in ask(Client.accounts) if a.name.casefold() == name.strip().casefold()]
    return min(alike, key=lambda account: account.name != name, default=None)


def find(name: str) -> AccountStatus:
    if account := named(name):
        return account
    raise BadInput(
        msg("There is no account called {name!r}.", name=name),
        remedy=msg("To list them, run: desktopsync status"),
    )
