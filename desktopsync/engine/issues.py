"""Each source's problems, conflicts and changes to review, and the person's answers to them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Set
from functools import reduce

from msgspec.structs import replace

from desktopsync.core.change_log import Review
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, with_command
from desktopsync.core.status import Conflict, Keep, Problem, conflict_order
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.state import EngineState
from desktopsync.engine.task import Task
from desktopsync.state.journal import Journal
from desktopsync.state.rows import ProblemRow


class Issues:
    """Hold the engine's lock for every method."""

    def __init__(self, state: EngineState, journal: Journal) -> None:
        self._state = state
        self._journal = journal

    def problems(self) -> list[Problem]:
        return [
            replace(problem, account=account.name)
            for account in self._state.accounts.values()
            for service, record in account.record.sources.items()
            if record.not_copied and service in account.config.services
            for problem in self._problems_of(account, service)
        ]

    def set_problems(self, task: Task, count: int, listed: list[ProblemRow]) -> None:
        """`listed` are the first of `count`. A problem keeps its id for as long as it lasts."""
        if not (count or task.record.not_copied):
            return
        account = task.account
        totals = self._state.totals
        ids: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        harmless = {row.mark for row in listed if row.harmless}
        for old in reversed(self._problems_of(account, task.service)):
            ids[old.collection, old.item].append(old.id)
            harmless.discard(old.mark)  # it may have been brought back
        task.record.dismissals |= harmless
        problems = []
        for row in listed:
            known = ids[row.collection, row.item]
            problem = Problem(
                id=known.pop() if known else "",
                account=account.name,
                service=task.service,
                collection=row.collection,
                item=row.item,
                cause=row.cause,
                retry_at=row.retry_at or account.next_sync_at(self._state.clock.now()),
                sending=bool(row.sending),
                mark=row.mark,
            )
            if not problem.id:
                totals.last_problem += 1
                problem = replace(problem, id=f"p{totals.last_problem}")
            problems.append(problem)
        self._save_problems(account, task.service, problems)
        new = max(0, count - task.record.not_copied)
        task.record.total_failed += new
        totals.items_failed += new
        task.record.not_copied = count
        task.update(failed=count - len(task.record.dismissed_problems))
        self._state.put_task(task, progress=True)

    def set_dismissed(self, id: str, dismissed: bool) -> None:
        problem = find_problem(self.problems(), id)
        if not problem.mark:
            raise BadInput(
                msg("{id} was listed by an earlier version.", id=problem.id),
                remedy=msg("Sync once, and then dismiss it."),
            )
        account = self._state.account(problem.account)
        record, marks = account.record.sources[problem.service], {problem.mark}
        record.dismissals = record.dismissals | marks if dismissed else record.dismissals - marks
        with self._journal.writing():
            problems = self._problems_of(account, problem.service)
            self._save_problems(account, problem.service, problems)
            account.save()
        self._state.subscribers.notify(account.name)

    def conflicts(self) -> list[Conflict]:
        every = [
            replace(conflict, account=account.name, service=service)
            for account in self._state.accounts.values()
            for service in account.config.services
            for conflict in self._conflicts_of(account, service)
        ]
        return sorted(every, key=conflict_order)

    def set_conflicts(self, account: LiveAccount, service: str, conflicts: list[Conflict]) -> None:
        account.record.sources[service].dismissed &= {conflict.id for conflict in conflicts}
        self._save_open(account, service, conflicts)

    def resolve(self, id: str, keep: Keep) -> Conflict:
        """Save the answer, for the next pass to carry out."""
        conflict = find_conflict(self.conflicts(), id)
        if not conflict.choices:
            raise BadInput(
                msg("{id} is settled already.", id=conflict.id),
                remedy=msg("It can only be dismissed."),
            )
        if keep not in conflict.choices:
            options = reduce(
                lambda a, b: msg("{first} or {second}", first=a, second=b),
                map(str, conflict.choices),
            )
            raise BadInput(
                msg("That is no answer to {id}.", id=conflict.id),
                remedy=msg("Keep {options}.", options=options),
            )
        account = self._state.enabled(conflict.account)
        account.record.sources[conflict.service].answers[conflict.id] = keep
        self._drop_closed(account, conflict.service)
        return conflict

    def dismiss(self, id: str | None) -> None:
        """With no id, all those that need no answer."""
        conflicts = self.conflicts()
        for conflict in conflicts if id is None else [find_conflict(conflicts, id)]:
            if not conflict.choices:
                account = self._state.account(conflict.account)
                account.record.sources[conflict.service].dismissed.add(conflict.id)
                self._drop_closed(account, conflict.service)
            elif id is not None:
                raise BadInput(
                    msg("{id} waits for an answer.", id=conflict.id),
                    remedy=msg("Say which version to keep."),
                )

    def set_reviews(self, account: LiveAccount, service: str, reviews: list[Review]) -> None:
        if reviews != account.record.sources[service].reviews:
            account.record.sources[service].reviews = reviews
            self.settle_changes(account, service, set())

    def settle_changes(self, account: LiveAccount, service: str, ids: Set[str]) -> None:
        """The log says that these need no more review."""
        record = account.record.sources[service]
        record.reviews = [review for review in record.reviews if review.id not in ids]
        account.save()
        self._state.subscribers.notify(account.name)

    def erase(self, account: LiveAccount) -> None:
        for service in account.record.sources:
            for kind in ("problems", "conflicts"):
                self._journal.put(kind, _key(account, service), None)

    def _problems_of(self, account: LiveAccount, service: str) -> list[Problem]:
        return self._journal.get("problems", _key(account, service), list[Problem]) or []

    def _save_problems(self, account: LiveAccount, service: str, problems: list[Problem]) -> None:
        record = account.record.sources[service]
        problems = [replace(each, dismissed=each.mark in record.dismissals) for each in problems]
        record.dismissed_problems = tuple(each.mark for each in problems if each.dismissed)
        self._journal.put("problems", _key(account, service), problems or None)

    def _conflicts_of(self, account: LiveAccount, service: str) -> list[Conflict]:
        record = account.record.sources[service]
        if not (record.conflicts_waiting or record.conflicts_settled):
            return []
        return self._journal.get("conflicts", _key(account, service), list[Conflict]) or []

    def _drop_closed(self, account: LiveAccount, service: str) -> None:
        self._save_open(account, service, self._conflicts_of(account, service))

    def _save_open(self, account: LiveAccount, service: str, conflicts: list[Conflict]) -> None:
        """Those that have been answered or dismissed are closed."""
        record = account.record.sources[service]
        shown = [
            c for c in conflicts if c.id not in record.answers and c.id not in record.dismissed
        ]
        if shown != self._conflicts_of(account, service):
            record.conflicts_waiting = sum(conflict.settled_at is None for conflict in shown)
            record.conflicts_settled = len(shown) - record.conflicts_waiting
            with self._journal.writing():
                self._journal.put("conflicts", _key(account, service), shown or None)
                account.save()
            self._state.subscribers.notify(account.name)


def is_problem_id(id: str) -> bool:
    return bool(re.fullmatch(r"p\d+", id.strip().lower()))


def find_problem(problems: Iterable[Problem], id: str) -> Problem:
    for problem in problems:
        if problem.id == id.strip().lower():
            return problem
    raise BadInput(
        msg("There is no problem {id!r}.", id=id[:80]),
        remedy=with_command(msg("To list them, run: desktopsync problems")),
    )


def find_conflict(conflicts: Iterable[Conflict], id: str) -> Conflict:
    for conflict in conflicts:
        if conflict.id == id.strip().lower():
            return conflict
    raise BadInput(
        msg(
            "There is no conflict {id!r}. If there was, one of its sides has changed since.", id=id
        ),
        remedy=with_command(msg("To list them, run: desktopsync problems")),
    )


def _key(account: LiveAccount, service: str) -> str:
    return f"{account.id}/{service}"
