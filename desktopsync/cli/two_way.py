"""`desktopsync two-way`."""

from collections.abc import Sequence

import click

from desktopsync.cli.accounts import conflicts_option, find, service_list
from desktopsync.cli.engine import ask
from desktopsync.cli.follow import DONE, FAILED
from desktopsync.cli.signin import sign_in
from desktopsync.cli.terminal import agrees, command, say
from desktopsync.core import registry
from desktopsync.core.accounts import ConflictRule
from desktopsync.core.messages import msg, sentences
from desktopsync.core.status import Preview
from desktopsync.ipc import plans
from desktopsync.ipc.two_way import (
    DELETIONS,
    LOSER,
    RULES,
    TwoWay,
    about_saves,
    needs_two_way,
    titles,
)
from desktopsync.text.language import shown, tr


@click.command("two-way")
@click.argument("name")
@click.argument(
    "switch", metavar="[on|off]", type=click.Choice(["on", "off"], False), required=False
)
@click.option("--services", metavar="S,…", help="Switch only these services of the account.")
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
        raise click.UsageError(tr("--services needs on or off, and at least one service."))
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
        raise needs_two_way(msg("A conflict rule"))
    if send_deletions is None:
        send_deletions = before.send_deletions and bool(on)
    wanted = TwoWay(on, send_deletions, conflicts or before.conflicts)
    wanted.check(name, account)
    if wanted.sends_more_than(before):
        show_plan(ask(lambda client: client.preview(name, as_if=wanted.as_if(account))))
        question = msg("Send the local changes of {name} from now on?", name=name)
        if wanted.send_deletions:
            question = msg(
                "Send the local changes, deletions included, of {name} from now on?", name=name
            )
        if not (yes or agrees(question)):
            return FAILED
    if switch or wanted != before:  # "on" also replaces a login that allows too little
        sign_in(lambda client: client.set_two_way(name, wanted), err=False)
    _show(name, wanted, several=len(account.services) > 1)
    if wanted.services and (waits := about_saves(account)):
        say(waits)
    return DONE


def show_plan(previews: Sequence[Preview]) -> None:
    for step in plans.steps(previews):
        say(step.heading, colour="yellow" if step.risky else None)
        for path in step.paths:
            say(f"  {path}")
    say(plans.summary(previews))


def _show(name: str, settings: TwoWay, *, several: bool) -> None:
    if not settings.services:
        turn_on = f"{command('two-way', name)} on"
        say(
            msg(
                "Two-way sync is off for {name}. To turn it on, run: {command}",
                name=name,
                command=turn_on,
            )
        )
        return
    subject = f"{name} ({shown(titles(settings.services))})" if several else name
    say(msg("Two-way sync is on for {name}.", name=subject))
    if not settings.send_deletions:
        say(msg("Deletions  Not sent: the file comes back."))
    elif all(registry.service(service).has_trash for service in settings.services):
        say(msg("Deletions  Sent, to the trash."))
    else:
        say(msg("Deletions  Sent. The service has no trash, so they are kept in Removed/."))
    rule = settings.conflicts
    say(sentences(msg("Conflicts  {meaning} ({rule}).", meaning=RULES[rule], rule=rule), LOSER))
