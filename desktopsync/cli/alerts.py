"""`desktopsync alerts`."""

import sys
from typing import get_args

import click

from desktopsync.cli.engine import ask
from desktopsync.cli.terminal import ask_for, can_ask, say
from desktopsync.core.messages import msg
from desktopsync.core.settings import HookForm
from desktopsync.daemon.monitor import hook
from desktopsync.ipc.client import Client

_MOST_INPUT_BYTES = 64_000


@click.group()
def alerts() -> None:
    """Send alerts to a webhook, as well as to the tray and the log."""


@alerts.command()
@click.argument("form", type=click.Choice(get_args(HookForm), case_sensitive=False))
def connect(form: HookForm) -> None:
    """Save a webhook's address, once it has taken a test message.

    The address is a secret: it is asked for, or read from standard input.
    """
    hook.refuse_command(ask(Client.settings).alerts)
    if can_ask():
        typed = ask_for(msg("The webhook's address"), msg("it on standard input"), secret=True)
    else:
        typed = sys.stdin.buffer.read(_MOST_INPUT_BYTES).decode("utf-8-sig", "surrogateescape")
    url = hook.checked(typed)
    ask(lambda client: client.connect_alerts(form, url))
    say(msg("The webhook took a test message. Alerts go there from now on."))


@alerts.command()
def test() -> None:
    """Send a test message to the webhook."""
    ask(Client.test_alerts)
    say(msg("The webhook took the message."))


@alerts.command()
def disconnect() -> None:
    """Stop sending to the webhook, and forget its address."""
    ask(Client.disconnect_alerts)
    say(msg("Alerts go to no webhook now."))
