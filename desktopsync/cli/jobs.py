"""`desktopsync verify`, `import`, `restore` and `put-back`."""

from functools import partial

import click

from desktopsync.cli.accounts import find
from desktopsync.cli.engine import ask, nothing_to_do
from desktopsync.cli.follow import FAILED, Follower, Verdict
from desktopsync.cli.signin import sign_in
from desktopsync.cli.terminal import agrees, command, json_option, say, say_json
from desktopsync.core.messages import msg, sentences
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.ipc.restoring import to_write


@click.command()
@click.argument("name", required=False)
@click.option(
    "--accept-losses",
    is_flag=True,
    help="Stop reporting the items that an earlier check has found beyond repair.",
)
@json_option
def verify(name: str | None, accept_losses: bool, as_json: bool) -> int:
    """Check that the copy is whole, and repair it.

    Compares a fresh listing with the copy and reads every file. The status is 1 if an item was
    missing or damaged.
    """
    follower = Follower(
        lambda client: client.verify(name, accept_losses=accept_losses) or nothing_to_do(client),
        minds_waiting=False,
        quiet=as_json,
    )
    status = ask(follower.follow)
    for account in sorted({v.task.account for v in follower.ended if _has_losses(v)}):
        say(sentences(errands.LOSS_REMEDY, _accepting(account)), err=True)
    if as_json:
        ended = sorted(follower.ended, key=lambda each: each.task.id)
        say_json([_as_json(verdict) for verdict in ended if verdict.task.errand])
    return status


@click.command("import", epilog=errands.IMPORTS)
@click.argument("name")
@click.argument("path")
def import_(name: str, path: str) -> int:
    """Start an account's copy from an export that you already have."""
    follower = Follower(lambda client: [client.import_from(name, path)], minds_waiting=False)
    status = ask(follower.follow)
    for verdict in follower.ended:
        if verdict.task.report:
            say(
                msg(
                    "To fetch the rest now, run: {command}",
                    command=command("sync", verdict.task.account),
                )
            )
    return status


@click.command(epilog=errands.RESTORES)
@click.argument("origin", metavar="FROM")
@click.argument("to")
@click.option("--dry-run", is_flag=True, help="Only show what would be uploaded.")
@click.option("--yes", is_flag=True, help="Show the preview, but do not ask.")
def restore(origin: str, to: str, dry_run: bool, yes: bool) -> int:
    """Upload a copy into the account TO, after a preview.

    FROM is an account, or the folder of a copy whose account is gone.
    """
    to = find(to).name
    say(msg("A preview of restoring {origin} into {to}:", origin=origin, to=to))
    preview = Follower(lambda c: c.restore(origin, to, dry_run=True), minds_waiting=False)
    status = ask(preview.follow)
    if dry_run or not all(verdict.task.report for verdict in preview.ended):
        say(msg("Nothing was changed."))
        return status
    say(errands.RESTORES)
    if not (yes or agrees(msg("Upload this to {to}?", to=to))):
        return FAILED
    writes = to_write(verdict.task for verdict in preview.ended)
    sign_in(partial(Client.begin_allow_restore, to=to, services=writes), err=False)
    return ask(Follower(lambda c: c.restore(origin, to, writes=writes), minds_waiting=False).follow)


@click.command("put-back")
@click.argument("path")
def put_back(path: str) -> int:
    """Upload one file from Removed/ to its account again."""
    sign_in(partial(Client.begin_allow_put_back, path=path), err=False)
    return ask(Follower(lambda client: [client.put_back(path)], minds_waiting=False).follow)


def _has_losses(verdict: Verdict) -> bool:
    return bool(verdict.task.report and verdict.task.report.lost)


def _accepting(account: str) -> str:
    return msg(
        "To accept the loss, run: {command} --accept-losses", command=command("verify", account)
    )


def _as_json(verdict: Verdict) -> dict[str, object]:
    task, report = verdict.task, verdict.task.report
    return {
        "account": task.account,
        "service": task.service,
        "ok": errands.went_well([task]),
        "counts": report.counts if report else {},
        "findings": list(errands.every_finding(report)) if report else [],
        "error": None if report else verdict.message,
    }
