"""Waits for the tasks that a command asked for, and says how each of them ended."""

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice
from typing import TYPE_CHECKING

from msgspec import Struct

from desktopsync.cli.review import alarm
from desktopsync.cli.terminal import about, command, say, see, warn
from desktopsync.core.errors import BadInput, NoSuchCollection, NoSuchService, Unreachable
from desktopsync.core.messages import count, msg, sentences, series, term
from desktopsync.core.status import AccountStatus, Report, Snapshot, TaskStatus
from desktopsync.core.tasks import Mode, State, Wait
from desktopsync.ipc import errands, two_way
from desktopsync.ipc.calling import Subscription
from desktopsync.ipc.client import Client
from desktopsync.text import services, words

if TYPE_CHECKING:
    from desktopsync.cli.progress import Bars

DONE, FAILED, WRONG_USAGE, WAITING_FOR_QUOTA = 0, 1, 2, 75
LONGEST_QUOTA_WAIT_S = 120
NO_WORKER = msg("No worker is running. Start one: desktopsync worker --database URL")
_MOST_LISTED = 10


class Verdict(Struct, frozen=True):
    task: TaskStatus
    status: int
    message: str


class Follower:
    """If the engine goes away, `follow` another: it asks again for the work that is left."""

    def __init__(
        self,
        request: Callable[[Client], list[TaskStatus]],
        *,
        minds_waiting: bool = True,
        quiet: bool = False,
    ) -> None:
        """If it `minds_waiting`, a conflict that waits or a change that needs review is a failure.

        A `quiet` one leaves standard output, and what jobs have found, to its caller.
        """
        self._request, self._minds_waiting, self._quiet = request, minds_waiting, quiet
        self.ended: list[Verdict] = []
        self._repairs: set[tuple[str, str]] = set()
        self._sources: set[tuple[str, str]] = set()
        self._began_at = time.time()
        self._open: dict[int, TaskStatus] = {}
        """Each as it was when asked for."""
        self._statuses: set[int] = set()
        self._misses: list[str] = []
        """Every service of an account is asked for a named collection, and one is enough."""
        self._deleted_before: dict[tuple[str, str], int] = {}

    def follow(self, client: Client) -> int:
        """The command's exit status."""
        with client.subscribe() as updates:
            if broken := client.overview().config_error:
                warn(services.settings_trouble(broken))
            self._deleted_before = _deleted(client.accounts())
            tasks = self._ask_again(client) if self._open else self._request(client)
            self._open = {task.id: task for task in tasks}
            self._sources |= {(task.account, task.service) for task in tasks}
            try:
                self._wait(client, updates)
            except KeyboardInterrupt:
                job = any(task.errand for task in self._open.values())
                if updates.snapshot.overview.scheduling:
                    goes_on = msg("It goes on.") if job else msg("The sync goes on.")
                    stop = msg("To stop it, run: desktopsync cancel --all")
                    say(sentences(goes_on, stop), err=True)
                elif job:
                    say(msg("Stopped. To go on from here, run the same command again."), err=True)
                else:
                    say(msg("Stopped. The next sync goes on from here."), err=True)
                raise
        if not self._quiet:
            self._say_conflicts(client, updates.snapshot)
        self._say_alarms(client)
        if self._misses and self._statuses != {DONE}:
            for line in self._misses:
                warn(line)
            self._statuses.add(WRONG_USAGE)
        return min(self._statuses - {DONE}, default=DONE)

    def _say_alarms(self, client: Client) -> None:
        if all(each.task.errand and each.task.errand.dry_run for each in self.ended):
            return
        found = [
            change
            for account in client.accounts()
            for change in account.to_review
            if (account.name, change.service) in self._sources
        ]
        for change in found[:_MOST_LISTED]:
            what, *answers = alarm(change)
            warn(what)
            for answer in answers:
                say(answer, err=True)
        if len(found) > _MOST_LISTED:
            more = msg("and {number:,} more", number=len(found) - _MOST_LISTED)
            warn(sentences(msg("{counts}.", counts=more), see("desktopsync problems")))
        if found and self._minds_waiting:
            self._statuses.add(FAILED)

    def _say_conflicts(self, client: Client, snapshot: Snapshot) -> None:
        if not any(account.two_way for account in snapshot.accounts.values()):
            return
        found = [c for c in client.conflicts() if (c.account, c.service) in self._sources]
        settled = [c for c in found if (c.settled_at or 0) >= self._began_at]
        for conflict in settled[:_MOST_LISTED]:
            say(about(conflict.account, conflict.message), colour="yellow")
        if settled:
            say(settled_note(len(settled)))
        if waiting := [conflict for conflict in found if conflict.choices]:
            for conflict in waiting[:_MOST_LISTED] if self._minds_waiting else ():
                warn(about(conflict.account, conflict.message))
                self._statuses.add(FAILED)
            verb = f"resolve {waiting[0].id}" if len(waiting) == 1 else "problems"
            say(sentences(two_way.waiting(len(waiting)), see(f"desktopsync {verb}")), err=True)

    def _ask_again(self, client: Client) -> list[TaskStatus]:
        return [
            task
            for old in self._open.values()
            for task in (
                [client.retry(old.id)]
                if old.errand
                else client.sync(old.account, full=old.mode is Mode.FULL, collection=old.collection)
            )
        ]

    def _wait(self, client: Client, updates: Subscription) -> None:
        snapshot = updates.snapshot
        while self._open:
            verdicts: dict[int, Verdict] = {}
            with _bars(self._quiet) as bars:
                while not verdicts:
                    updates.next(0.5)
                    if bars:
                        tasks = [snapshot.queue.get(id, old) for id, old in self._open.items()]
                        bars.show(tasks, snapshot.accounts)
                    verdicts = self._judge(client, snapshot)
            for id, verdict in verdicts.items():
                del self._open[id]
                self.ended.append(verdict)
                self._say_verdict(verdict, snapshot)
                job = verdict.task.report and verdict.task.errand
                restored = job and job.kind == "restore" and not job.dry_run
                if restored or errands.needs_repair(verdict.task):
                    self._follow_sync(verdict.task, snapshot)

    def _say_verdict(self, verdict: Verdict, snapshot: Snapshot) -> None:
        task, status = verdict.task, verdict.status
        subject = services.subject(task, snapshot.accounts.get(task.account))
        if (task.account, task.service) in self._repairs:
            subject = msg("{subject}, repair", subject=subject)
        line = about(subject, verdict.message)
        if status == WRONG_USAGE:
            self._misses.append(line)
            return
        self._statuses.add(status)
        if words.work(task) == "import" and task.report and not task.report.counts:
            return  # the source had nothing for this service
        normal, result = status in (DONE, WAITING_FOR_QUOTA), status == DONE or task.report
        say(line, colour=None if normal else "red", err=self._quiet or not result)
        if task.report and not self._quiet:
            _name_findings(task, task.report)

    def _follow_sync(self, check: TaskStatus, snapshot: Snapshot) -> None:
        """An engine that ends with this command would leave it undone."""
        source = check.account, check.service
        for task in chain(snapshot.queue.values(), snapshot.history):
            if (task.account, task.service) == source and not (task.errand or task.collection):
                self._open[task.id] = task
                self._repairs |= {source} if errands.needs_repair(check) else set()
                return

    def _newly_deleted(self, task: TaskStatus, snapshot: Snapshot) -> int:
        source, account = (task.account, task.service), snapshot.accounts.get(task.account)
        now = _deleted([account]).get(source, 0) if account else 0
        return max(0, min(task.done, now - self._deleted_before.get(source, now)))

    def _judge(self, client: Client, snapshot: Snapshot) -> dict[int, Verdict]:
        verdicts = {
            task.id: _ending(task, snapshot, client, self._newly_deleted(task, snapshot))
            for task in snapshot.history
            if task.id in self._open
        }
        queued = [snapshot.queue[id] for id in self._open if id in snapshot.queue]
        if any(_obstacle(task, self._open[task.id], snapshot) for task in queued):
            # The update may be older than the request, which wakes a waiting task: look again.
            for task in client.queue():
                asked = self._open.get(task.id)
                if asked and (verdict := _obstacle(task, asked, snapshot)):
                    verdicts[task.id] = verdict
        return verdicts


def settled_note(number: int) -> str:
    conflicts = count(number, "conflict")
    return msg("{conflicts} settled. See: desktopsync problems", conflicts=conflicts)


def resume_command(name: str | None, task: int | None) -> str:
    if task is not None:
        return f"desktopsync resume --task {task}"
    return "desktopsync resume" if name is None else command("resume", name)


def _bars(quiet: bool) -> "AbstractContextManager[Bars | None]":
    if quiet or not (sys.stdout and sys.stdout.isatty()):
        return nullcontext()
    from desktopsync.cli.progress import Bars

    return Bars()


def _name_findings(task: TaskStatus, report: Report) -> None:
    every = words.work(task) != "import"
    findings = errands.every_finding(report, templates=True)
    for finding in islice(findings, None if every else _MOST_LISTED):
        say("  " + about(term(errands.label_in(finding.label, [task])), errands.place(finding)))
    if more := sum(1 for _ in findings):
        say("  " + msg("and {number:,} more, in {file}", number=more, file=report.file))


def _deleted(accounts: Iterable[AccountStatus]) -> dict[tuple[str, str], int]:
    """Without the accounts whose logs are unread: a copy that is added again has old deletions."""
    read = (account for account in accounts if account.log_since is not None)
    return {(a.name, s.name): s.recently_deleted for a in read for s in a.services}


def _ending(task: TaskStatus, snapshot: Snapshot, client: Client, deleted: int) -> Verdict:
    if task.state is State.CANCELLED:
        return Verdict(
            task, FAILED, msg("cancelled after {items}.", items=count(task.done, "item"))
        )
    if task.state is State.FAILED:
        if _was_never_there(task, snapshot):
            return Verdict(task, DONE, str(task.error))
        wrong = BadInput if task.errand else NoSuchCollection
        mistyped = task.error and task.error.is_a(wrong)
        return Verdict(task, WRONG_USAGE if mistyped else FAILED, str(task.error))
    if task.report:
        return Verdict(task, FAILED if task.report.faults else DONE, errands.outcome([task]))
    summary = msg("up to date")
    account = snapshot.accounts.get(task.account)
    if task.done > deleted:
        size = f"{words.size(task.downloaded_bytes)} " if task.downloaded_bytes else ""
        summary = msg(
            "synced {items} ({size}in {seconds:.1f} s)",
            items=count(task.done - deleted, "item"),
            size=size,
            seconds=task.busy_s,
        )
    elif account and (account.conflicts_waiting or account.to_review):
        summary = msg("nothing new")
    if deleted:
        gone = msg("{items} deleted on the service and kept here", items=count(deleted, "item"))
        summary = series((summary, gone)) if task.done > deleted else gone
    problems = client.problems() if account and account.not_copied else []
    own = [p for p in problems if (p.account, p.service) == (task.account, task.service)]
    dismissed = sum(p.dismissed for p in own)
    number = max(task.failed + dismissed, len(own))
    if lacking := services.lacking(number, sum(p.sending for p in own), dismissed):
        said = msg("{summary}, but {lacking}.", summary=summary, lacking=lacking)
        if number == dismissed:
            return Verdict(task, DONE, said)
        # A folder counts as one, though it may hold years of mail.
        folders = [about(p.collection, p.cause) for p in own if not (p.item or p.dismissed)]
        return Verdict(task, FAILED, sentences(said, *folders[:1], see("desktopsync problems")))
    return Verdict(task, DONE, msg("{counts}.", counts=summary))


def _was_never_there(task: TaskStatus, snapshot: Snapshot) -> bool:
    """Whether a sync has failed only for a service that the account lacks, beside others."""
    account = snapshot.accounts.get(task.account)
    if task.errand or not (account and task.error and task.error.is_a(NoSuchService)):
        return False
    return len(account.services) > 1 and not any(
        each.items or each.synced_at for each in account.services if each.name == task.service
    )


def _obstacle(task: TaskStatus, asked: TaskStatus, snapshot: Snapshot) -> Verdict | None:
    """A reason to stop waiting for an unfinished task."""
    now, overview = time.time(), snapshot.overview
    if task.state is State.PAUSED:
        account = snapshot.accounts.get(task.account)
        if overview.paused:
            remedy = resume_command(None, None)
        else:
            remedy = resume_command(task.account, None if account and account.paused else task.id)
        return Verdict(task, FAILED, msg("paused. To go on, run: {command}", command=remedy))
    if overview.workers == 0:
        return Verdict(task, FAILED, sentences(msg("queued."), NO_WORKER))
    waiting_for = task.waiting_for if task.state is State.WAITING else None
    if waiting_for is Wait.QUOTA:
        if task.resume_at is None or task.resume_at - now <= LONGEST_QUOTA_WAIT_S:
            return None
        when = words.moment(task.resume_at, now)
        then: str
        if overview.scheduling:
            then = msg("Work resumes at {time}.", time=when)
        elif task.errand:
            then = msg("Run this again, or run the app, after {time}.", time=when)
        else:
            then = msg("Sync again, or run the app, after {time}.", time=when)
        cause = str(task.error) if task.error else msg("The quota is spent.")
        done = msg("{done:,} of {total:,} done", done=task.done, total=task.total)
        progress = msg("{counts}.", counts=series((done, words.left(task, now))))
        return Verdict(task, WAITING_FOR_QUOTA, sentences(progress, cause, then))
    if waiting_for is Wait.DISK:
        return Verdict(task, FAILED, str(task.error))
    unreachable = waiting_for and task.error and task.error.is_a(Unreachable)
    if unreachable or waiting_for is Wait.KEYRING or task.attempt > asked.attempt:
        then = msg("It is tried again in the background.") if overview.scheduling else ""
        cause = str(task.error) if task.error else msg("It failed.")
        return Verdict(task, FAILED, sentences(cause, then))
    return None
