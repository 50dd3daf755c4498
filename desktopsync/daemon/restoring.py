"""Checks a request to restore, undo or put back, and queues its jobs."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, term
from desktopsync.core.registry import Content
from desktopsync.core.status import Errand, TaskStatus
from desktopsync.core.when import past_moment
from desktopsync.daemon.accounts.restore import read_only
from desktopsync.daemon.history.logs import Logs
from desktopsync.daemon.history.selection import Selections
from desktopsync.daemon.history.writes import Write, to_put_back, to_undo
from desktopsync.daemon.indexer import Indexer
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.engine import Engine
from desktopsync.ipc.two_way import titles
from desktopsync.jobs.restoring.origin import Origin, takers, top_of
from desktopsync.mirror.change_log import ChangeLog
from desktopsync.mirror.folder import PRIVATE, REMOVED
from desktopsync.text import history


class Restoring:
    def __init__(self, engine: Engine, indexer: Indexer) -> None:
        self._engine = engine
        self._state = engine.state
        self._logs = Logs(engine, indexer.directory)
        self._selections = Selections(engine, indexer)

    def restore(
        self,
        origin: str,
        path: str,
        to: str,
        dry_run: bool,
        writes: list[str] | None = None,
        as_of: float | str | None = None,
        query: str | None = None,
    ) -> list[TaskStatus]:
        """`path` is `origin` as a whole path, in case it names no account."""
        with self._state.lock:
            account = self._state.account(to)
        account.require_server()
        if not registry.provider(account.config.kind).two_way:
            _require_uploads(account, account.config.services)
        folder = self._copy(origin, path, account)
        (found := Origin(str(folder), account.path)).check()
        taken = takers(account.config.services)
        tops = dict.fromkeys([*found.tops(), *Origin(str(folder / REMOVED), account.path).tops()])
        if not (services := [taken[top] for top in tops if top in taken]):
            raise _cannot_take(account, list(tops))
        errand = Errand("restore", str(folder), dry_run)
        if as_of is not None:
            errand = replace(errand, as_of=self._logged_moment(as_of, folder))
        if query is not None:
            if trouble := self._logs.trouble(account):
                raise trouble
            target = account.setup.claimed_folder().root
            file, hit = self._selections.save(query, folder, found.identity(), target)
            errand = replace(errand, selection=file)
            if not (services := [service for service in services if top_of(service) in hit]):
                raise _cannot_take(account, sorted(hit))
        if writes is not None:
            unasked = set(read_only(account, services)).difference(writes)
            services = [service for service in services if service not in unasked]
        return self._queue([Write(account, service, errand) for service in services], dry_run)

    def undo(
        self, ids: list[str], dry_run: bool = False, items: list[int] | None = None
    ) -> list[TaskStatus]:
        return self._queue(to_undo(self._logs, ids, items), dry_run)

    def put_back(self, path: str) -> TaskStatus:
        if len(writes := to_put_back(self._logs, [path])) > 1:
            raise BadInput(
                msg("{path} holds items of several services.", path=path),
                remedy=msg("Choose one of the folders in it."),
            )
        return self._queue(writes, False)[0]

    def put_back_all(self, paths: list[str], dry_run: bool = False) -> list[TaskStatus]:
        return self._queue(to_put_back(self._logs, paths), dry_run)

    def _copy(self, origin: str, path: str, target: LiveAccount) -> Path:
        try:
            with self._state.lock:
                path = str(self._state.account(origin).path)
        except BadInput:
            if not os.path.isdir(path):
                raise BadInput(
                    msg("{origin!r} is neither an account nor a folder.", origin=origin),
                    remedy=msg("Name an account, or the folder of a copy."),
                ) from None
        folder = Path(os.path.realpath(path))
        is_removed = folder.name == REMOVED and os.path.isdir(folder.parent / PRIVATE)
        if is_removed or target.path.resolve() in folder.parents:
            raise BadInput(
                msg("{folder} is only a part of a copy.", folder=folder),
                remedy=msg("Restore the whole copy, or put back a folder that is in Removed."),
            )
        return folder

    def _logged_moment(self, when: float | str, copy: Path) -> float:
        at = past_moment(when, self._state.clock.now())
        starts = [ChangeLog(copy, service).began_at() for service in registry.services()]
        if (began_at := min(filter(None, starts), default=None)) is None:
            raise BadInput(
                msg("The copy in {copy} has no log of changes yet.", copy=copy),
                remedy=msg("Restore it as it is now. Its log begins with its next sync."),
            )
        if at < began_at:
            raise BadInput(
                msg(
                    "That is before the log of changes began, at {time}.",
                    time=history.second_after(began_at),
                ),
                remedy=msg("Choose that moment or a later one."),
            )
        return at

    def _queue(self, writes: list[Write], dry_run: bool) -> list[TaskStatus]:
        """All, or if one is refused, none."""
        for account in dict.fromkeys(write.account for write in writes):
            self._check(account, [w.service for w in writes if w.account is account], dry_run)
        return [
            self._engine.run_job(w.account.name, w.service, replace(w.errand, dry_run=dry_run))
            for w in writes
        ]

    def _check(self, account: LiveAccount, services: list[str], dry_run: bool) -> None:
        account.require_server()
        with self._state.lock:
            for service in services:
                self._state.with_service(account.name, service)
        _require_uploads(account, services)
        if not dry_run and (lacking := read_only(account, services)):
            raise BadInput(
                msg(
                    "The login of {name} may not change {lacking}.",
                    name=account.name,
                    lacking=titles(lacking),
                ),
                remedy=msg("Allow the restore at Google, and tick every box there."),
            )


def _require_uploads(account: LiveAccount, services: Iterable[str]) -> None:
    for spec in map(registry.service, services):
        if not spec.two_way:
            provider = registry.provider(account.config.kind)
            remedies = {
                Content.MAIL: msg("Add the mailbox with IMAP, and restore into that account."),
                Content.EVENTS: msg(
                    "Add the calendar's own account, or another with calendars, and restore into "
                    "that."
                ),
            }
            raise BadInput(
                msg(
                    "{name} uses {title}, which takes no uploads.",
                    name=account.name,
                    title=term(spec.title if provider.two_way else provider.title),
                ),
                remedy=remedies.get(spec.content) or msg("Restore into another account."),
            )


def _cannot_take(account: LiveAccount, tops: list[str]) -> BadInput:
    return BadInput(
        msg("{name} cannot take a copy of {names}.", name=account.name, names=" or ".join(tops)),
        remedy=msg("Choose an account that copies the same kind of thing and has that service on."),
    )
