"""`desktopsync restore`, `undo` and `put-back`."""

from collections.abc import Callable, Sequence
from functools import partial

import click

from desktopsync.cli.accounts import find
from desktopsync.cli.changes import WHEN
from desktopsync.cli.engine import ask
from desktopsync.cli.follow import FAILED, Follower
from desktopsync.cli.signin import sign_in
from desktopsync.cli.terminal import agrees, say
from desktopsync.core.messages import msg
from desktopsync.core.status import SignIn, TaskStatus
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.ipc.restoring import to_write

_dry_run = click.option("--dry-run", is_flag=True, help="Only show what would be sent.")


@click.command(epilog=WHEN)
@click.argument("origin", metavar="FROM")
@click.argument("to")
@click.option("--as-of", metavar="WHEN", help="Take the copy as it was then.")
@click.option("--query", metavar="QUERY", help="Only what this search finds.")
@_dry_run
@click.option("--yes", is_flag=True, help="Show the preview, but do not ask.")
def restore(
    origin: str, to: str, as_of: str | None, query: str | None, dry_run: bool, yes: bool
) -> int:
    """Upload a copy into the account TO, after a preview.

    FROM is an account, or the folder of a copy whose account is gone. TO may be FROM. Deletions
    that still need review are put back too.
    """
    to = find(to).name
    request = partial(Client.restore, origin=origin, to=to, as_of=as_of, query=query)
    heading = msg("A preview of restoring {origin} into {to}:", origin=origin, to=to)
    status, writes = _preview(partial(request, dry_run=True), heading)
    if dry_run or writes is None:
        return _unchanged(status)
    say(errands.RESTORES)
    if not (yes or agrees(msg("Upload this to {to}?", to=to))):
        return FAILED
    _allow(partial(Client.begin_allow_restore, to=to, services=writes))
    return _run(partial(request, writes=writes))


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option(
    "--item",
    "keys",
    metavar="KEY",
    type=click.IntRange(0, 2**63 - 1),
    multiple=True,
    help="Only this item, from changes --show. May be repeated.",
)
@_dry_run
@click.option("--yes", is_flag=True, help="Go ahead with no preview and no question.")
def undo(ids: tuple[str, ...], keys: tuple[int, ...], dry_run: bool, yes: bool) -> int:
    """Put the items of these changes back as they were, after a preview.

    To list the changes, run: desktopsync changes
    """
    for change in ask(lambda client: [*map(client.change, ids)]):
        say(change.message)
    request = partial(Client.undo, ids=ids, items=keys or None)
    if dry_run or not yes:
        status, writes = _preview(partial(request, dry_run=True), msg("A preview of the undo:"))
        if dry_run or writes is None:
            return _unchanged(status)
        say(errands.RESTORES)
        if not agrees(msg("Put this back?")):
            return FAILED
    _allow(partial(Client.begin_allow_undo, ids=ids))
    return _run(request)


@click.command("put-back")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@_dry_run
def put_back(paths: tuple[str, ...], dry_run: bool) -> int:
    """Put files or folders of Removed/ back where they were in their account."""
    if dry_run:
        return _unchanged(_run(partial(Client.put_back_all, paths=paths, dry_run=True)))
    return send_back(paths)


def send_back(paths: Sequence[str]) -> int:
    _allow(lambda client: client.begin_allow_put_back(*paths))
    return _run(partial(Client.put_back_all, paths=paths))


def _preview(
    request: Callable[[Client], list[TaskStatus]], heading: str
) -> tuple[int, list[str] | None]:
    """Its exit status, and the services that it found work for, or None if it did not finish."""

    def announced(client: Client) -> list[TaskStatus]:
        tasks = request(client)
        say(heading)
        return tasks

    follower = Follower(announced, minds_waiting=False)
    status = ask(follower.follow)
    tasks = [verdict.task for verdict in follower.ended]
    return status, to_write(tasks) if all(task.report for task in tasks) else None


def _allow(begin: Callable[[Client], SignIn | None]) -> None:
    """Each account that lacks the permission to write has a sign-in of its own."""
    allowed = set()
    while (account := sign_in(begin, err=False)) and account.name not in allowed:
        allowed.add(account.name)


def _run(request: Callable[[Client], list[TaskStatus]]) -> int:
    return ask(Follower(request, minds_waiting=False).follow)


def _unchanged(status: int) -> int:
    say(msg("Nothing was changed."))
    return status
