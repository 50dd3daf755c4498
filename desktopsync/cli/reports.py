"""Commands that show what the engine knows, as a table or as JSON."""

import time
from collections.abc import Callable, Sequence
from itertools import chain

import click
import msgspec

from desktopsync.cli.engine import ask
from desktopsync.cli.follow import NO_WORKER, settled_note
from desktopsync.cli.review import alarm
from desktopsync.cli.terminal import (
    about,
    command,
    json_option,
    padded,
    say,
    say_json,
    see,
    table,
    warn,
)
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import count, msg, plain, sentences, series, term
from desktopsync.core.status import AccountState, AccountStatus, Overview, Problem, TaskStatus
from desktopsync.core.tasks import Wait
from desktopsync.ipc import errands, two_way
from desktopsync.ipc.client import Client
from desktopsync.text import history as past
from desktopsync.text import services, sign_in, words
from desktopsync.text.language import tr


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show what each copy holds, and whether anything needs you."""
    accounts, overview, tasks = ask(lambda c: (c.accounts(), c.overview(), c.queue()))
    downloads = {
        t.account: t for t in tasks if t.finish_at or t.errand or t.waiting_for is Wait.QUOTA
    }
    for fault in overview.faults:
        warn(services.settings_trouble(fault))
    if as_json:
        say_json([_with_summary(account, downloads.get(account.name)) for account in accounts])
    elif not accounts:
        say(msg("There are no accounts yet. Run: desktopsync add --help"))
    else:
        sending = any(account.two_way and account.not_copied for account in accounts)
        show_accounts(accounts, overview, downloads, ask(Client.problems) if sending else [])
        if overview.workers is not None:
            running = msg("The fleet has {workers}.", workers=count(overview.workers, "worker"))
            say(running if overview.workers else NO_WORKER)
        if overview.paused:
            say(msg("Everything is paused. To go on, run: desktopsync resume"))
        elif not overview.auto_sync:
            say(msg("Automatic syncing is off. To switch it on, run: desktopsync auto on"))
        elif not (overview.scheduling or all(account.archive for account in accounts)):
            say(msg("To sync automatically, start the app or run: desktopsync daemon"))


@click.command()
@json_option
def queue(as_json: bool) -> None:
    """Show the tasks that are running or waiting."""
    (tasks, subject), now = _with_subjects(Client.queue), time.time()
    if as_json:
        say_json(tasks)
    elif not tasks:
        say(msg("The queue is empty."))
    else:
        rows = [
            (
                str(t.id),
                subject(t),
                _work(t),
                term(t.priority),
                t.done,
                t.total,
                words.outlook(t, now),
            )
            for t in tasks
        ]
        head = (
            "ID",
            msg("ACCOUNT"),
            msg("TASK"),
            msg("PRIORITY"),
            msg("DONE"),
            msg("OF"),
            msg("STATE"),
        )
        table(head, rows, [task.error for task in tasks])


@click.command()
@json_option
@click.option("--clear", is_flag=True, help="Forget the finished tasks.")
def history(as_json: bool, clear: bool) -> None:
    """Show finished tasks, newest first."""
    if clear:
        ask(Client.clear_history)
    (tasks, subject), now = _with_subjects(Client.history), time.time()
    if as_json:
        say_json(tasks)
    elif not tasks:
        say(msg("The history is empty."))
    else:
        rows = [
            (
                *(str(t.id), words.moment(t.finished_at or now, now), subject(t), _work(t)),
                *(
                    term(t.state),
                    t.done,
                    t.failed,
                    words.size(t.downloaded_bytes),
                    f"{t.busy_s:.1f} s",
                ),
            )
            for t in tasks
        ]
        head = (
            "ID",
            msg("FINISHED"),
            msg("ACCOUNT"),
            msg("TASK"),
            msg("RESULT"),
            msg("ITEMS"),
            msg("FAILED"),
            msg("SIZE"),
            msg("TOOK"),
        )
        table(head, rows, [errands.outcome([t]) if t.report else t.error for t in tasks])


@click.command()
@json_option
def stats(as_json: bool) -> None:
    """Show totals over all syncs."""
    s = ask(Client.stats)
    if as_json:
        say_json(s)
        return
    lines = {
        msg("Accounts"): f"{s.accounts:,}",
        msg("Tasks"): msg(
            "{active:,} active, {queued:,} queued", active=s.active_tasks, queued=s.queued_tasks
        ),
        msg("Syncs"): msg(
            "{all:,} in all, {succeeded:,} succeeded, {failed:,} failed",
            all=s.syncs,
            succeeded=s.succeeded,
            failed=s.failed,
        ),
        msg("Items"): msg(
            "{synced:,} synced, {failed:,} failed", synced=s.items_synced, failed=s.items_failed
        ),
        msg("Downloaded"): msg(
            "{size} in {span}", size=words.size(s.downloaded_bytes), span=words.span(s.busy_s)
        ),
    }
    for label, figures in lines.items():
        say(padded(label, 12) + figures)


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--dismiss", is_flag=True, help="These cannot be solved: only count them.")
@click.option("--bring-back", is_flag=True, help="Take back the dismissal of these.")
@click.option("--dismissed", is_flag=True, help="List the dismissed ones.")
@json_option
def problems(
    ids: tuple[str, ...], dismiss: bool, bring_back: bool, dismissed: bool, as_json: bool
) -> None:
    """Show failing accounts, losses, conflicts, and what could not be copied or sent."""
    from desktopsync.cli.conflicts import list_conflicts

    if dismiss + bring_back + dismissed > 1 or bool(ids) != (dismiss or bring_back):
        raise click.UsageError(tr("Give --dismiss ID, --bring-back ID or --dismissed."))
    if ids:
        _answer(ids, dismiss, as_json)
        return
    conflicts, every, accounts = ask(lambda c: (c.conflicts(), c.problems(), c.accounts()))
    found = [problem for problem in every if problem.dismissed == dismissed]
    if dismissed:
        conflicts, accounts = [], []
    now = time.time()
    to_review = [change for account in accounts for change in account.to_review]
    if as_json:
        typed: dict[str, Sequence[object]] = {
            "change": to_review,
            "conflict": conflicts,
            "problem": found,
        }
        say_json([{"type": kind} | plain(each) for kind in typed for each in typed[kind]])
        return
    for line in chain.from_iterable(map(alarm, to_review)):
        say(line)
    notes = [(a.name, note) for a in accounts for note in (a.error, _lost(a)) if note]
    for name, note in notes:
        say(about(name, note))
    if conflicts:
        list_conflicts(conflicts, now)
    elif dismissed and not found:
        say(msg("No problem is dismissed."))
    elif not (every or notes or to_review):
        say(msg("There are no problems."))
    if found:
        if conflicts:
            say()
        rows = [
            (p.id, p.account, folder, item or msg("(all)"), words.moment(p.retry_at, now))
            for p in found
            for folder, item in [services.place(p)]
        ]
        causes = list(map(services.cause, found))
        table(("ID", msg("ACCOUNT"), msg("FOLDER"), msg("ITEM"), msg("NEXT TRY")), rows, causes)
        say(msg("To try one again now, run: desktopsync retry ID"))
        if dismissed:
            say(msg("To bring one back, run: desktopsync problems --bring-back ID"))
        else:
            say(msg("If one can never be solved, run: desktopsync problems --dismiss ID"))
    if not dismissed and (number := len(every) - len(found)):
        note = msg("Dismissed, and still not copied or sent: {number:,}.", number=number)
        say(sentences(note, see("desktopsync problems --dismissed")))


def _answer(ids: tuple[str, ...], dismiss: bool, as_json: bool) -> None:
    """A mistyped id changes nothing."""
    wanted = [id.strip().lower() for id in ids]

    def answer(client: Client) -> list[Problem]:
        known = {problem.id for problem in client.problems()}
        if unknown := [id for id in wanted if id not in known]:
            raise BadInput(
                msg("There is no problem {id!r}.", id=unknown[0][:80]),
                remedy=msg("To list them, run: desktopsync problems"),
            )
        for id in wanted:
            (client.dismiss if dismiss else client.bring_back)(id)
        return [problem for problem in client.problems() if problem.id in wanted]

    answered = ask(answer)
    if as_json:
        say_json([{"type": "problem"} | plain(problem) for problem in answered])
    else:
        say(services.DISMISSED if dismiss else msg("Brought back."))


def show_accounts(
    accounts: list[AccountStatus],
    overview: Overview,
    downloads: dict[str, TaskStatus],
    problems: Sequence[Problem] = (),
) -> None:
    now, unsent = time.time(), services.unsent(problems)
    rows: list[tuple[object, ...]] = []
    notes: list[object] = []
    for account in accounts:
        download = downloads.get(account.name)
        state = _state(account, download, paused=account.paused or overview.paused)
        synced = services.synced(account, now, unsent[account.name,])
        rows.append((account.name, account.address, state, account.items, synced))
        notes.append(_notes(account, download, now))
        for service in services.itemized(account):
            title = f"  {services.title(service.name, account)}"
            synced = services.state(service, now, unsent[account.name, service.name])
            rows.append((title, "", "", service.items, synced))
            notes.append(
                service.error != account.error and service.error and "  " + str(service.error)
            )
    table(
        (msg("ACCOUNT"), msg("ADDRESS"), msg("STATE"), msg("ITEMS"), msg("LAST SYNC")), rows, notes
    )


def _state(account: AccountStatus, download: TaskStatus | None, *, paused: bool) -> str:
    if account.to_review and account.status is not AccountState.ERROR:
        return msg("needs review")
    if paused:
        return msg("paused")
    if account.status in (AccountState.IDLE, AccountState.ARCHIVE):
        if services.unavailable(account) and not account.error:
            return msg("incomplete")
        if account.lost:
            return msg("items lost")
        if account.conflicts_waiting or sign_in.login_ends_soon(account, time.time()):
            return msg("needs you")
    if download and account.status in (AccountState.INITIALIZING, AccountState.SYNCING):
        if download.waiting_for is Wait.QUOTA:
            return msg("waiting")
        if account.status is AccountState.SYNCING:
            return words.activity(download)
    return term(account.status)


def _lost(account: AccountStatus) -> str:
    verify = see(command("verify", account.name))
    return sentences(services.lost(account.lost), verify) if account.lost else ""


def _notes(account: AccountStatus, download: TaskStatus | None, now: float) -> list[object]:
    notes: list[object] = [account.error, *chain.from_iterable(map(alarm, account.to_review))]
    notes.append(sign_in.login_end(account, now))
    if not account.services:
        notes.append(sentences(services.NOTHING_ON, see(command("services", account.name))))
    if account.two_way:
        notes.append(msg("{two_way}: local changes are sent.", two_way=two_way.badge(account)))
    if account.unpublished:
        how = see(f"{command('publish', account.name)} --dry-run")
        notes.append(sentences(services.unpublished(account.unpublished), how))
    if account.conflicts_waiting:
        notes.append(
            sentences(two_way.waiting(account.conflicts_waiting), see("desktopsync problems"))
        )
    if settled := account.conflicts_settled:
        notes.append(settled_note(settled))
    notes.append(_lost(account))
    notes += [past.recent_deletions(account), past.only_copies(account.only_copies)]
    if account.verified:
        notes.append(errands.verified(account.verified, now))
    if account.removed_bytes:
        notes.append(words.removed(account.removed_bytes))
    if account.pace < 1 and not account.error:
        notes.append(
            msg(
                "The service is struggling, so requests are slowed to {pace:.0%}.",
                pace=account.pace,
            )
        )
    if download and download.errand:
        notes.append(msg("{counts}.", counts=words.progress(download, now).capitalize()))
    elif download:
        done = msg("{done:,} of {total:,}", done=download.done, total=download.total)
        subject = done if download.total else msg("Next sync")
        notes.append(
            msg("{subject}: {reason}.", subject=subject, reason=words.outlook(download, now))
        )
        notes.append(words.downloaded_today(account))
    notes.append(
        sentences(past.holdings(account), msg("The copy is in {folder}", folder=account.folder))
    )
    return notes


def _with_summary(account: AccountStatus, download: TaskStatus | None) -> dict[str, object]:
    since_s = account.synced_at and round(max(0, time.time() - account.synced_at), 1)
    summary = {"seconds_since_sync": since_s, "last_error": account.error and str(account.error)}
    return (
        msgspec.structs.asdict(account) | summary | {"finish_at": download and download.finish_at}
    )


def _with_subjects(
    listing: Callable[[Client], list[TaskStatus]],
) -> tuple[list[TaskStatus], Callable[[TaskStatus], str]]:
    """Whether a task is named with its service depends on what else its account has."""
    tasks, accounts = ask(lambda c: (listing(c), {each.name: each for each in c.accounts()}))
    return tasks, lambda task: services.subject(task, accounts.get(task.account))


def _work(task: TaskStatus) -> str:
    return series((words.work_name(task), task.collection or ""))
