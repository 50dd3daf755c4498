"""The options and questions that come of a provider's fields."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click
from msgspec import NODEFAULT

from desktopsync.cli.signin import Password, sign_in
from desktopsync.cli.terminal import ask_for, can_ask, plain, say
from desktopsync.core.errors import BadInput, HostNotAllowed
from desktopsync.core.messages import msg, sentences, term
from desktopsync.core.registry import ALLOWED_HOSTS, Field, Provider
from desktopsync.core.status import AccountStatus, SignIn


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def option(provider: Provider, field: Field, *, adding: bool) -> click.Option:
    """Its value is None unless it is given."""
    default = provider.default(field)
    help = sentences(msg("{title}.", title=term(field.title)), term(field.help))
    if not adding:
        help = msg("{provider}: {help}", provider=term(provider.title), help=help)
    if isinstance(default, bool):
        switch = f"{flag(field.name)}/{flag(f'no_{field.name}')}"
        return click.Option([switch], default=None, help=help)
    if adding and default and default is not NODEFAULT:
        shown = ",".join(default) if isinstance(default, tuple) else default
        help += msg("  [default: {default}]", default=shown)
    metavar = "DIR" if field.directory else "FILE" if field.files else field.metavar
    many = isinstance(default, tuple)
    return click.Option([flag(field.name)], metavar=metavar, multiple=many, help=help)


def sign_in_with(
    begin: Callable[..., SignIn], options: dict[str, Any], password: Password
) -> AccountStatus:
    """Asks about each host that is not allowed yet. `begin` is given a client and the options."""
    while True:
        try:
            return sign_in(partial(begin, **options), password)
        except HostNotAllowed as error:
            if not can_ask():
                raise
            host = error.host
            say(error.message, err=True)
            if not click.confirm(plain(msg("Send your login to {host}?", host=host)), err=True):
                raise BadInput(
                    msg("No login was sent to {host}, and nothing was saved.", host=host),
                    remedy=msg("Your provider's help pages name its servers."),
                ) from None
            options = options | {ALLOWED_HOSTS: [*options.get(ALLOWED_HOSTS, ()), host]}


def ask_for_missing(provider: Provider, options: dict[str, Any]) -> None:
    for field in provider.fields:
        if not field.secret and provider.default(field) is NODEFAULT and not options[field.name]:
            options[field.name] = ask_for(term(field.title), flag(field.name))


def explain_secret(provider: Provider, options: dict[str, Any]) -> None:
    """Where to get one, if it is about to be asked for."""
    secret = provider.secret
    if secret and can_ask() and not options.get(provider.command_setting or ""):
        if secret.link:
            say(msg("{label}: {url}", label=term(secret.link[0]), url=secret.link[1]), err=True)
        if secret.help:
            say(term(secret.help), err=True)
