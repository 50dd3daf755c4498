"""`desktopsync resolve`, and how the other commands tell of conflicts."""

from collections.abc import Sequence
from itertools import groupby
from typing import get_args

import click

from desktopsync.cli.engine import ask
from desktopsync.cli.follow import DONE, FAILED, Follower
from desktopsync.cli.terminal import say, table, warn
from desktopsync.core.errors import BadInput
from desktopsync.core.status import Conflict, Keep
from desktopsync.ipc.client import Client
from desktopsync.ipc.conflicts import ANSWERS, LOCAL, REMOTE, Row, compare, kept
from desktopsync.text import words


@click.command()
@click.argument("id", required=False)
@click.option(
    "--keep",
    type=click.Choice(get_args(Keep), case_sensitive=False),
    help="This computer's version, the service's, or both. The loser is kept in Removed/.",
)
@click.option("--dismiss", is_flag=True, help="Stop listing a settled one; with no ID, all.")
def resolve(id: str | None, keep: Keep | None, dismiss: bool) -> int:
    """Show how the two versions of a conflict differ, or settle it."""
    if keep and dismiss:
        raise click.UsageError("Give --keep or --dismiss, but not both.")
    if id is None and not dismiss:
        raise click.UsageError("Give the ID of a conflict. To list them, run: desktopsync problems")
    conflict = None if id is None else _find(id)
    if conflict and keep:
        return _settle(conflict, keep)
    if conflict and not dismiss:
        _show(conflict)
    else:
        ask(lambda client: client.dismiss(conflict.id if conflict else None))
        say("Dismissed. The versions in Removed/ stay.")
    return DONE


def list_conflicts(conflicts: Sequence[Conflict], now: float) -> None:
    rows = [
        (c.id, c.account, c.path, f"settled {words.moment(at, now)}" if at else "waiting")
        for c in conflicts
        for at in [c.settled_at]
    ]
    notes = [[c.message, *([] if c.choices else kept(c))] for c in conflicts]
    table(("ID", "ACCOUNT", "CONFLICT", "STATE"), rows, notes)
    say("To see the differences, run: desktopsync resolve ID")
    if not all(conflict.choices for conflict in conflicts):
        say("To clear the settled ones, run: desktopsync resolve --dismiss")


def _find(id: str) -> Conflict:
    for conflict in ask(Client.conflicts):
        if conflict.id.casefold() == id.strip().casefold():
            return conflict
    raise BadInput(
        f"There is no conflict {id[:80]!r}. An id changes when either version does.",
        remedy="To list them, run: desktopsync problems",
    )


def _settle(conflict: Conflict, keep: Keep) -> int:
    follower = Follower(lambda client: [client.resolve(conflict.id, keep)], minds_waiting=False)
    status = ask(follower.follow)
    for again in ask(Client.conflicts):
        if again.choices and (again.account, again.path) == (conflict.account, conflict.path):
            warn(f"{again.path} still waits. See: desktopsync resolve {again.id}")
            return FAILED
    return status


def _show(conflict: Conflict) -> None:
    say(f"{conflict.account}: {conflict.message}")
    if conflict.kind == "brake":
        for example in conflict.examples:
            say(f"  {example}")
    else:
        _show_differences(conflict)
    say()
    for keep in conflict.choices:
        answer = f"{ANSWERS[conflict.kind][keep]}:"
        say(f"{answer:22}desktopsync resolve {conflict.id} --keep {keep}")
    if not conflict.choices:
        say(f"To stop listing it, run: desktopsync resolve {conflict.id} --dismiss")


def _show_differences(conflict: Conflict) -> None:
    found = compare(conflict)
    say()
    for mark, side, version, colour in (
        ("-", LOCAL, found.local, "red"),
        ("+", REMOTE, found.remote, "green"),
    ):
        file = f": {version.file}" if version.file else ""
        say(f"{mark * 3} {side} ({version.facts}){file}", colour=colour)
    for same, group in groupby(found.rows, lambda row: row.local == row.remote):
        rows = list(group)
        if same:
            for row in rows:
                say("..." if row == Row() else f" {row.local}".expandtabs())
        else:
            _say_marked("-", [row.local for row in rows], "red")
            _say_marked("+", [row.remote for row in rows], "green")
    if found.note:
        say(found.note)


def _say_marked(mark: str, lines: list[str | None], colour: str) -> None:
    for line in lines:
        if line is not None:
            say(f"{mark}{line}".expandtabs(), colour=colour)
