"""Checks a request to restore, and queues its jobs."""

import os
from pathlib import Path

from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, term
from desktopsync.core.registry import Content
from desktopsync.core.status import Errand, TaskStatus
from desktopsync.daemon.accounts.restore import read_only, removed_file
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.engine import Engine
from desktopsync.ipc.two_way import titles
from desktopsync.jobs.restoring.origin import Origin, takers
from desktopsync.mirror.folder import REMOVED


class Restoring:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._state = engine.state

    def restore(
        self, origin: str, path: str, to: str, dry_run: bool, writes: list[str] | None = None
    ) -> list[TaskStatus]:
        """`path` is `origin` as a whole path, in case it names no account."""
        with self._state.lock:
            account = self._state.account(to)
            try:
                path = str(self._state.account(origin).path)
            except BadInput:
                if not os.path.isdir(path):
                    raise BadInput(
                        msg("{origin!r} is neither an account nor a folder.", origin=origin),
                        remedy=msg("Name an account, or the folder of a copy."),
                    ) from None
        folder = Path(os.path.realpath(path))
        own = account.path.resolve()
        if folder.is_relative_to(own) and folder != own / REMOVED:
            raise BadInput(
                msg("That is the copy of {name} itself.", name=account.name),
                remedy=msg(
                    "Restore into another account. To put back all that was deleted, restore the "
                    "folder {folder}",
                    folder=own / REMOVED,
                ),
            )
        (found := Origin(str(folder), account.path)).check()
        taken = takers(account.config.services)
        if not (services := [taken[top] for top in found.tops() if top in taken]):
            raise BadInput(
                msg(
                    "{name} cannot take a copy of {names}.",
                    name=account.name,
                    names=" or ".join(found.tops()),
                ),
                remedy=msg(
                    "Choose an account that copies the same kind of thing and has that service "
                    "on. Pages can only be put back one by one."
                ),
            )
        if writes is not None:
            unasked = set(read_only(account, services)).difference(writes)
            services = [service for service in services if service not in unasked]
        return self._queue(account, services, Errand("restore", str(folder), dry_run))

    def put_back(self, path: str) -> TaskStatus:
        with self._state.lock:
            accounts = list(self._state.accounts.values())
        account, service, file = removed_file(accounts, path)
        return self._queue(account, [service], Errand("restore", file))[0]

    def _queue(self, account: LiveAccount, services: list[str], errand: Errand) -> list[TaskStatus]:
        for spec in map(registry.service, services):
            if not spec.two_way:
                raise BadInput(
                    msg(
                        "{name} uses {title}, which takes no uploads.",
                        name=account.name,
                        title=term(spec.title),
                    ),
                    remedy=msg("Add the mailbox with IMAP, and restore into that account.")
                    if spec.content is Content.MAIL
                    else msg("Restore into another account."),
                )
        if not errand.dry_run and (lacking := read_only(account, services)):
            raise BadInput(
                msg(
                    "The login of {name} may not change {lacking}.",
                    name=account.name,
                    lacking=titles(lacking),
                ),
                remedy=msg("Allow the restore at Google, and tick every box there."),
            )
        return [self._engine.run_job(account.name, service, errand) for service in services]
