"""`desktopsync webhook`."""

import click

from desktopsync.cli.engine import ask
from desktopsync.cli.terminal import say, warn
from desktopsync.core.messages import msg
from desktopsync.ipc.client import Client
from desktopsync.text import services


@click.command()
@click.argument("name")
def webhook(name: str) -> None:
    """Print the address at which an account takes webhooks.

    Paste it into the settings of a book or a team. It holds a secret, and a new token gives a new
    one: the old address works until you run this again.
    """
    say(ask(lambda client: client.webhook_url(name)))
    overview = ask(Client.overview)
    if overview.config_error:
        warn(services.settings_trouble(overview.config_error))
    elif not overview.scheduling:
        say(
            msg("Nothing listens there until you start the app or run: desktopsync daemon"),
            err=True,
        )
