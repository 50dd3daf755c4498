"""`desktopsync alerts`. It needs no engine, so it serves a fleet as well."""

import sys
from typing import get_args

import click

from desktopsync.auth.vaults import vault_for
from desktopsync.cli.terminal import ask_for, can_ask, say
from desktopsync.config import file
from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput
from desktopsync.core.settings import HookForm
from desktopsync.daemon.monitor import hook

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
    profile = Profile.current()
    settings = file.load(profile.config_file)
    if settings.alerts.webhook_command:
        raise BadInput(
            "The webhook's address comes from a command.",
            remedy="To save one instead, delete webhook_command from config.yaml.",
        )
    if can_ask():
        typed = ask_for("The webhook's address", "it on standard input", secret=True)
    else:
        typed = sys.stdin.buffer.read(_MOST_INPUT_BYTES).decode("utf-8-sig", "surrogateescape")
    url = hook.checked(typed)
    hook.post(url, form, [])
    profile.create()
    vault_for(profile, lambda: settings).set(hook.VAULT_KEY, url)
    file.put(profile.config_file, ("alerts", "webhook"), form)
    say("The webhook took a test message. Alerts go there from now on.")


@alerts.command()
def test() -> None:
    """Send a test message to the webhook."""
    profile = Profile.current()
    settings = file.load(profile.config_file)
    if not (form := settings.alerts.webhook):
        raise BadInput("Alerts go to no webhook.", remedy="Run: desktopsync alerts connect --help")
    hook.post(hook.address(settings.alerts, vault_for(profile, lambda: settings)), form, [])
    say("The webhook took the message.")


@alerts.command()
def disconnect() -> None:
    """Stop sending to the webhook, and forget its address."""
    profile = Profile.current()
    settings = file.load(profile.config_file)
    if settings.alerts.webhook:
        file.put(profile.config_file, ("alerts", "webhook"), None)
    if not settings.alerts.webhook_command:
        vault_for(profile, lambda: settings).delete(hook.VAULT_KEY)
    say("Alerts go to no webhook now.")
