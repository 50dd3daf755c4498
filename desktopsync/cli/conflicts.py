"""`desktopsync resolve`, and how the other commands tell of conflicts."""

from collections.abc import Sequence
from itertools import groupby
from typing import get_args

import click

from desktopsync.cli.engine import ask
from desktopsync.cli.follow import DONE, FAILED, Follower
from desktopsync.cli.terminal import about, padded, say, table, warn
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.core.status import Conflict, Keep
from desktopsync.ipc.client import Client
from desktopsync.ipc.conflicts import ANSWERS, LOCAL, REMOTE, Comparison, Row, compare, kept
from desktopsync.text import words
from desktopsync.text.language import shown, tr


@click.command()
@click.argument("id", required=False)
@click.option(
    "--keep",
    type=click.Choice(get_args(Keep), case_sensitive=False),
    help="This computer's version, the service's, or both. The other is kept in Removed/.",
)
@click.option("--dismiss", is_flag=True, help="Stop listing a settled one; with no ID, all.")
def resolve(id: str | None, keep: Keep | None, dismiss: bool) -> int:
    """Show how the two versions of a conflict differ, or settle it."""
    if keep and dismiss:
        raise click.UsageError(tr("Give --keep or --dismiss, but not both."))
    if id is None and not dismiss:
        raise click.UsageError(
            tr("Give the ID of a conflict. To list them, run: desktopsync problems")
        )
    conflict = None if id is None else _find(id)
    if conflict and keep:
        return _resolve(conflict, keep)
    if conflict and not dismiss:
        _show(conflict)
    else:
        ask(lambda client: client.dismiss(conflict.id if conflict else None))
        say(msg("Dismissed. The versions in Removed/ stay."))
    return DONE


def list_conflicts(conflicts: Sequence[Conflict], now: float) -> None:
    rows = [
        (
            c.id,
            c.account,
            c.path,
            msg("settled {time}", time=words.moment(at, now)) if at else msg("waiting"),
        )
        for c in conflicts
        for at in [c.settled_at]
    ]
    notes = [[c.message, *([] if c.choices else kept(c))] for c in conflicts]
    table(("ID", msg("ACCOUNT"), msg("CONFLICT"), msg("STATE")), rows, notes)
    say(msg("To see the differences, run: desktopsync resolve ID"))
    if not all(conflict.choices for conflict in conflicts):
        say(msg("To clear the settled ones, run: desktopsync resolve --dismiss"))


def _find(id: str) -> Conflict:
    for conflict in ask(Client.conflicts):
        if conflict.id.casefold() == id.strip().casefold():
            return conflict
    raise BadInput(
        msg("There is no conflict {id!r}. An id changes when either version does.", id=id[:80]),
        remedy=msg("To list them, run: desktopsync problems"),
    )


def _resolve(conflict: Conflict, keep: Keep) -> int:
    follower = Follower(lambda client: [client.resolve(conflict.id, keep)], minds_waiting=False)
    status = ask(follower.follow)
    for again in ask(Client.conflicts):
        if again.choices and (again.account, again.path) == (conflict.account, conflict.path):
            warn(
                msg(
                    "{path} still waits. See: desktopsync resolve {id}",
                    path=again.path,
                    id=again.id,
                )
            )
            return FAILED
    return status


def _show(conflict: Conflict) -> None:
    say(about(conflict.account, conflict.message))
    if conflict.kind == "brake":
        for example in conflict.examples:
            say(f"  {example}")
    else:
        say()
        show_comparison(compare(conflict), LOCAL, REMOTE)
    say()
    for keep in conflict.choices:
        answer = msg("{answer}:", answer=ANSWERS[conflict.kind][keep])
        command = f"desktopsync resolve {conflict.id} --keep {keep}"
        say(padded(answer, 22) + command)
    if not conflict.choices:
        say(msg("To stop listing it, run: desktopsync resolve {id} --dismiss", id=conflict.id))


def show_comparison(found: Comparison, one: str, other: str) -> None:
    for mark, side, version, colour in (
        ("-", one, found.local, "red"),
        ("+", other, found.remote, "green"),
    ):
        file = f": {version.file}" if version.file else ""
        say(f"{mark * 3} {shown(side)} ({version.facts}){file}", colour=colour)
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
