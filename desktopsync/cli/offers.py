"""The further accounts that `add imap` and `add pop3` offer, with the same password."""

import shlex
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from desktopsync.cli import fields
from desktopsync.cli.engine import ask
from desktopsync.cli.signin import Password
from desktopsync.cli.terminal import can_ask, command, plain, say, see
from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, term
from desktopsync.core.registry import ALLOWED_HOSTS
from desktopsync.core.status import AccountStatus, Offer
from desktopsync.ipc.accounts import MailOptions
from desktopsync.ipc.client import Client
from desktopsync.ipc.offers import beside_mail

Adding = Callable[[], AccountStatus]

_KINDS = [kind for kind, provider in registry.providers().items() if provider.offer]
options = [
    click.option(
        f"--with-{kind}/--without-{kind}",
        default=None,
        help=msg(
            "Also add a {title} account, with the same password.  [default: ask]",
            title=term(registry.provider(kind).title),
        ),
    )
    for kind in _KINDS
]


def take_answers(given: Any) -> dict[str, bool | None]:
    """By kind. They are taken out of the command's options."""
    return {kind: given.pop(f"with_{kind}") for kind in _KINDS}


def agreed(
    name: str,
    address: str,
    mail: MailOptions,
    answers: dict[str, bool | None],
    password: Password,
    *,
    looked_up: bool,
) -> list[Adding]:
    """Asks about each offer that `answers` leaves open."""
    by_token = mail["client_id"] or mail["login"] == "xoauth2"
    may_ask = None in answers.values() and "@" in address and not by_token
    if not (may_ask or any(answers.values())):
        return []
    online = (looked_up and can_ask()) or any(answers.values())
    offers = ask(lambda client: client.offers(address, mail["host"] or "", online=online))
    addings: list[Adding] = []
    for offer in offers:
        wanted, seen = answers[offer.kind], False
        given = beside_mail(offer, name, mail["folder"], mail["ca_file"])
        given["password_command"] = mail["password_command"]
        if wanted is None and can_ask():
            if offer.note:
                say(offer.note, err=True)
            question = msg(
                "Also copy your {what}? The same password goes to {server}.",
                what=offer.what,
                server=offer.server,
            )
            wanted = seen = click.confirm(plain(question), default=not offer.hosts, err=True)
        elif wanted is None:
            line = _command(given)
            hint = msg("To copy your {what} too, run: {command}", what=offer.what, command=line)
            say(hint, err=True)
        if wanted and offer.hosts and not can_ask():
            addings.append(partial(_not_seen, offer, _command(given)))
        elif wanted:
            given |= {} if seen else {ALLOWED_HOSTS: ()}
            addings.append(partial(fields.sign_in_with, Client.begin_add, given, password))
    for kind in answers.keys() - {offer.kind for offer in offers}:
        if answers[kind]:
            addings.append(partial(_not_offered, kind, address))
    return addings


def _command(arguments: dict[str, Any]) -> str:
    """Without the password's command, which may hold the password."""
    words = [command(f"add {arguments['kind']}", arguments["name"])]
    for key, value in arguments.items():
        text = ",".join(value) if isinstance(value, tuple) else value
        if text and key not in ("kind", "name", "password_command"):
            words += fields.flag(key), shlex.quote(text)
    return " ".join(words)


def _not_seen(offer: Offer, line: str) -> AccountStatus:
    raise BadInput(
        msg("No login is sent to a server that was looked up until you have seen it."),
        remedy=msg("To copy your {what} too, run: {command}", what=offer.what, command=line),
    )


def _not_offered(kind: str, address: str) -> AccountStatus:
    raise BadInput(
        msg(
            "No further {title} account was found for {address}.",
            title=term(registry.provider(kind).title),
            address=address,
        ),
        remedy=see(f"desktopsync add {kind} --help"),
    )
