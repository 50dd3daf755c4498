"""Commands that start, pause and stop work."""

import click

from desktopsync.cli.engine import ask, nothing_to_do
from desktopsync.cli.follow import DONE, FAILED, Follower, resume_command
from desktopsync.cli.search import update_index
from desktopsync.cli.terminal import say, warn
from desktopsync.core.errors import CopyMissing
from desktopsync.core.messages import count, msg
from desktopsync.core.status import AccountState, TaskStatus
from desktopsync.ipc.client import Client
from desktopsync.text.language import tr
from desktopsync.text.services import lineage

_TASK_ID = click.IntRange(0, 2**63 - 1)
_name = click.argument("name", required=False)
_task = click.option("--task", type=_TASK_ID, metavar="ID", help="One task of the queue.")


@click.command()
@_name
@click.option("--full", is_flag=True, help="Compare everything, not just what has changed.")
@click.option("--collection", metavar="C", help="One folder of the account, such as INBOX.")
@click.option("--start-over", is_flag=True, help="The copy is lost for good: make a new one.")
@click.option("--accept-host", is_flag=True, help="Its new host is the same server: go on.")
@click.option("--dry-run", is_flag=True, help="Only show what a sync would do.")
@click.option("--no-index", is_flag=True, help="Leave the search index for later.")
def sync(
    name: str | None,
    full: bool,
    collection: str | None,
    start_over: bool,
    accept_host: bool,
    dry_run: bool,
    no_index: bool,
) -> int:
    """Sync one account, or all, now, and wait for the end."""
    answer = "--start-over" if start_over else "--accept-host" if accept_host else None
    if name is None and (answer or collection is not None):
        raise click.UsageError(
            tr("{option} needs the NAME of an account.", option=answer or "--collection")
        )
    if dry_run and answer:
        raise click.UsageError(tr("Give --dry-run or {option}, but not both.", option=answer))
    if name is None and _has_only_archives():
        say(msg("There is nothing to sync: an archive has no server."))
        if not (dry_run or no_index):
            ask(update_index)
        return DONE
    if dry_run:
        from desktopsync.cli.two_way import show_plan

        show_plan(
            ask(lambda c: c.preview(name, full=full, collection=collection) or nothing_to_do(c))
        )
        return DONE

    def request(client: Client) -> list[TaskStatus]:
        if name is not None and start_over:
            _say_lost_with_copy(client, name)
            client.start_over(name)
            if any(a.archive and a.name.casefold() == name.casefold() for a in client.accounts()):
                return []
        if name is not None and accept_host:
            client.accept_host(name)
        return client.sync(name, full=full, collection=collection) or nothing_to_do(client)

    follower = Follower(request)

    def sync_and_index(client: Client) -> int:
        # A fleet's mail is indexed only on demand.
        if indexing := not no_index and client.overview().workers is None:
            client.index_along()
        status = follower.follow(client)
        for fault in client.overview().domain_faults.values():
            warn(str(fault))
            status = FAILED
        if indexing:
            update_index(client)
        return status

    return ask(sync_and_index)


@click.command()
@click.argument("id")
def retry(id: str) -> int:
    """Try a task or a problem again now, and wait for the end."""
    return ask(Follower(lambda client: [client.retry(id)]).follow)


@click.command()
@_name
@_task
def pause(name: str | None, task: int | None) -> None:
    """Pause everything, one account or one task."""
    subject = _subject(name, task)
    ask(lambda client: client.pause(name) if task is None else client.pause_task(task))
    say(
        msg(
            "Paused {subject}. To go on, run: {command}",
            subject=subject,
            command=resume_command(name, task),
        )
    )


@click.command()
@_name
@_task
def resume(name: str | None, task: int | None) -> None:
    """Lift every pause, or those on one account or task."""
    subject = _subject(name, task)
    ask(lambda client: client.resume(name) if task is None else client.resume_task(task))
    say(msg("Resumed {subject}.", subject=subject))


@click.command()
@click.argument("task", metavar="[ID]", type=_TASK_ID, required=False)
@click.option("--account", metavar="NAME", help="Every task of this account.")
@click.option("--all", "everything", is_flag=True, help="Every task.")
def cancel(task: int | None, account: str | None, everything: bool) -> None:
    """Cancel tasks. What has arrived stays."""
    if (task is not None) + (account is not None) + everything != 1:
        raise click.UsageError(tr("Give one of ID, --account NAME and --all."))
    ask(lambda client: client.cancel(account) if task is None else client.cancel_task(task))
    if account is None:
        say(msg("Cancelled {subject}.", subject=_subject(None, task)))
    else:
        say(msg("Cancelled the tasks of {account}.", account=account))


@click.command()
@click.argument("switch", type=click.Choice(["on", "off"], case_sensitive=False))
def auto(switch: str) -> None:
    """Switch automatic syncing on or off."""
    ask(lambda client: client.set_auto_sync(switch == "on"))
    say(msg("Automatic syncing is on.") if switch == "on" else msg("Automatic syncing is off."))


def _has_only_archives() -> bool:
    accounts, overview = ask(lambda client: (client.accounts(), client.overview()))
    enabled = [account for account in accounts if account.status is not AccountState.DISABLED]
    return bool(enabled) and all(a.archive for a in enabled) and not overview.domain_faults


def _say_lost_with_copy(client: Client, name: str) -> None:
    """`name` may be a domain's."""
    only = sum(
        account.only_copies
        for account in client.accounts()
        if name.casefold() in lineage(account.name.casefold())
        and account.error
        and account.error.is_a(CopyMissing)
    )
    if only:
        lost = msg(
            "The old copy was the only copy of {items}, which a new one will lack. "
            "Keep the old one if you find it.",
            items=count(only, "item"),
        )
        say(lost, colour="yellow", err=True)


def _subject(name: str | None, task: int | None) -> str:
    if task is None:
        return msg("everything") if name is None else name
    if name is not None:
        raise click.UsageError(tr("Give NAME or --task, not both."))
    return msg("task {id}", id=task)
