"""The options and questions that come of a provider's fields."""

from typing import Any

import click
from msgspec import NODEFAULT

from desktopsync.cli.terminal import ask_for, can_ask, say
from desktopsync.core.messages import msg, sentences, term
from desktopsync.core.registry import Field, Provider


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
        help += msg("  [default: {default}]", default=default)
    metavar = "DIR" if field.directory else field.metavar
    return click.Option([flag(field.name)], metavar=metavar, help=help)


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
