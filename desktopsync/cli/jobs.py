"""`desktopsync verify` and `import`."""

from functools import partial

import click
from msgspec.structs import asdict

from desktopsync.cli.accounts import find
from desktopsync.cli.engine import ask, nothing_to_do
from desktopsync.cli.follow import DONE, Follower, Verdict
from desktopsync.cli.terminal import command, json_option, say, say_json
from desktopsync.core.messages import msg, sentences
from desktopsync.core.status import Finding
from desktopsync.ipc import errands
from desktopsync.ipc.archives import fewest_paths
from desktopsync.ipc.client import Client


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
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@json_option
def import_(name: str, paths: tuple[str, ...], as_json: bool) -> int:
    """Import old mail, calendars, contacts and files into an account or an archive."""
    ended: list[Verdict] = []
    findings: list[Finding] = []
    statuses = set()
    chosen = fewest_paths(paths)
    for path in chosen:  # one at a time, since each job replaces the last one's list of findings
        request = partial(Client.import_all, name=name, paths=[path], along_with=chosen)
        follower = Follower(request, minds_waiting=False, quiet=as_json)
        statuses.add(ask(follower.follow))
        ended += follower.ended
        for verdict in follower.ended:
            if as_json and verdict.task.report:
                findings += errands.every_finding(verdict.task.report)
    tasks = [verdict.task for verdict in ended]
    if as_json:
        outcome = {
            "ok": errands.went_well(tasks),
            "counts": errands.counts(task.report for task in tasks if task.report),
            "findings": findings,
            "errors": [verdict.message for verdict in ended if not verdict.task.report],
        }
        say_json({"account": tasks[0].account} | asdict(errands.import_count(tasks)) | outcome)
    elif any(task.report for task in tasks):
        say(errands.import_total(tasks))
        if not (account := find(name)).archive:
            sync = command("sync", account.name)
            say(msg("To fetch the rest now, run: {command}", command=sync))
    return min(statuses - {DONE}, default=DONE)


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
