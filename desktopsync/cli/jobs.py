"""`desktopsync verify` and `import`."""

import click

from desktopsync.cli.engine import ask, nothing_to_do
from desktopsync.cli.follow import Follower, Verdict
from desktopsync.cli.terminal import command, json_option, say, say_json
from desktopsync.core.messages import msg, sentences
from desktopsync.ipc import errands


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
