"""`desktopsync two-way`."""

from collections.abc import Sequence

import click

from desktopsync.cli.accounts import conflicts_option, find, service_list
from desktopsync.cli.engine import ask
from desktopsync.cli.follow import DONE, FAILED
from desktopsync.cli.signin import sign_in
from desktopsync.cli.terminal import agrees, command, say
from desktopsync.core.accounts import ConflictRule
from desktopsync.core.status import Preview
from desktopsync.ipc import plans
from desktopsync.ipc.two_way import DELETIONS, LOSER, RULES, TwoWay, needs_two_way, titles


@click.command("two-way")
@click.argument("name")
@click.argument(
    "switch", metavar="[on|off]", type=click.Choice(["on", "off"], False), required=False
)
@click.option("--services", metavar="S,…", help="Switch only these services of a Google account.")
@conflicts_option
@click.option("--send-deletions/--no-send-deletions", default=None, help=DELETIONS)
@click.option("--yes", is_flag=True, help="Show the preview, but do not ask.")
def two_way(
    name: str,
    switch: str | None,
    services: str | None,
    conflicts: ConflictRule | None,
    send_deletions: bool | None,
    yes: bool,
) -> int:
    """Show or change whether an account sends local changes back.

    Before anything more is sent, it shows what a sync would do, and asks.
    """
    if services is not None and not (switch and service_list(services)):
        raise click.UsageError("--services needs on or off, and at least one service.")
    name = find(name).name
    account = ask(lambda client: client.account_settings(name))
    before = TwoWay.of(account)
    named = service_list(services) if services else account.services
    TwoWay(tuple(named)).check(name, account)
    on = tuple(
        service
        for service in account.services
        if (switch == "on" if switch and service in named else service in before.services)
    )
    if conflicts and not (on or switch):
        raise needs_two_way("A conflict rule")
    if send_deletions is None:
        send_deletions = before.send_deletions and bool(on)
    wanted = TwoWay(on, send_deletions, conflicts or before.conflicts)
    wanted.check(name, account)
    if wanted.sends_more_than(before):
        show_plan(ask(lambda client: client.preview(name, as_if=wanted.as_if(account))))
        what = "changes, deletions included," if wanted.send_deletions else "changes"
        if not (yes or agrees(f"Send the local {what} of {name} from now on?")):
            return FAILED
    if switch or wanted != before:  # "on" also replaces a login that allows too little
        sign_in(lambda client: client.set_two_way(name, wanted), err=False)
    _show(name, wanted, several=len(account.services) > 1)
    return DONE


def show_plan(previews: Sequence[Preview]) -> None:
    for step in plans.steps(previews):
        say(step.heading, colour="yellow" if step.risky else None)
        for path in step.paths:
            say(f"  {path}")
    say(plans.summary(previews))


def _show(name: str, settings: TwoWay, *, several: bool) -> None:
    if not settings.services:
        say(f"Two-way sync is off for {name}. To turn it on, run: {command('two-way', name)} on")
        return
    say(f"Two-way sync is on for {name}{f' ({titles(settings.services)})' * several}.")
    deletions = "Sent, to the trash" if settings.send_deletions else "Not sent: the file comes back"
    say(f"Deletions  {deletions}.")
    say(f"Conflicts  {RULES[settings.conflicts]} ({settings.conflicts}). {LOSER}")
