"""Commands about a whole Google Workspace domain."""

from typing import Unpack

import click

from desktopsync.cli.engine import ask
from desktopsync.cli.leftovers import holding, say_left
from desktopsync.cli.terminal import ask_for, can_ask, command, plain, say
from desktopsync.core.messages import count, msg, sentences
from desktopsync.core.status import AccountStatus
from desktopsync.ipc.accounts import DomainOptions
from desktopsync.ipc.client import Client
from desktopsync.ipc.copies import not_erased

service_account_option = click.option(
    "--service-account", metavar="FILE", help="The JSON key of a domain's service account."
)


def called(name: str) -> str | None:
    return ask(Client.settings).domain_called(name)


def users_of(name: str) -> list[AccountStatus]:
    return [a for a in ask(Client.accounts) if a.name.startswith(f"{name}/")]


def add(name: str, service_account: str | None, **options: Unpack[DomainOptions]) -> None:
    name = name.strip()
    domain = ask(lambda client: client.add_domain(name, service_account, **options))
    users = users_of(name)
    copied = count(sum(user.status != "disabled" for user in users), "user")
    say(
        msg(
            "Added {name}, with {users}. Their copies go in {folder}",
            name=name,
            users=copied,
            folder=domain.folder,
        )
    )
    if service_account:
        say(
            msg(
                "The key is saved as a secret, so {service_account} can be deleted.",
                service_account=service_account,
            )
        )
    say(msg("To download them now, run: {command}", command=command("sync", name)))


def login(name: str, service_account: str | None) -> None:
    if not (service_account or ask(Client.settings).domains[name].key_command):
        service_account = ask_for(msg("The service account's key file"), "--service-account FILE")
    ask(lambda client: client.login_domain(name, service_account))
    say(msg("The key of {name} works, and is now in use.", name=name))


def remove(name: str, erase: bool | None) -> None:
    folder = ask(Client.settings).domains[name].folder or msg("its folder")
    if erase is None and can_ask():
        held = holding(name, users_of(name))
        question = msg(
            "Keep the copies of all its users, in {folder} ({items})?", folder=folder, items=held
        )
        erase = not click.confirm(plain(question), default=True, err=True)
    left = ask(lambda client: client.remove_domain(name, erase=bool(erase)))
    if left and left.count:
        say_left(sentences(msg("Removed {name}.", name=name), not_erased(left)), left)
    elif left:
        say(msg("Removed {name}. Its copies were erased from {folder}", name=name, folder=folder))
    else:
        say(msg("Removed {name}. Its copies stay in {folder}", name=name, folder=folder))
