"""Checks a request to import, and queues a job for each service that has something to take."""

import os

from desktopsync.connectors.archive.settings import USUAL_SERVICES, ArchiveAccount
from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, with_command
from desktopsync.core.registry import Content, content_of
from desktopsync.core.status import Errand, TaskStatus
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.engine import Engine
from desktopsync.importers.takeout_parts import parts_among


class Importing:
    def __init__(self, engine: Engine, config: LiveConfig) -> None:
        self._engine = engine
        self._config = config

    def import_from(self, name: str, path: str) -> TaskStatus:
        return self.import_all(name, [path])[0]

    def import_all(
        self, name: str, paths: list[str], along_with: list[str] | None = None
    ) -> list[TaskStatus]:
        """All, or if one is refused, none."""
        account = self._account(name)
        takers = _takers(account)
        plans = {path: _taken(account, path, takers) for path in paths}
        self._add_services(account, [takers[c] for taken in plans.values() for c in taken])
        parts = parts_among(dict.fromkeys([*(along_with or ()), *plans]))
        return [
            self._engine.run_job(
                account.name, takers[c], Errand("import", path, contents=taken, parts=parts)
            )
            for path, taken in plans.items()
            for c in taken
        ]

    def _account(self, name: str) -> LiveAccount:
        with self._engine.state.lock:
            try:
                account = self._engine.state.enabled(name)
            except BadInput as error:
                raise BadInput(error.message, remedy=_add_an_archive()) from None
        if os.path.isdir(account.path) and not os.access(account.path, os.W_OK):
            raise BadInput(
                msg(
                    "Nothing can be imported into {root}, since it is read-only.", root=account.path
                ),
                remedy=msg("Make it writable, or import into another archive."),
            )
        return account

    def _add_services(self, account: LiveAccount, needed: list[str]) -> None:
        with self._config.lock:
            services = self._config().accounts[account.name].services
            if not set(needed) <= set(services):
                by_content = {content_of(name): name for name in (*needed, *services)}
                ordered = [by_content[content] for content in Content if content in by_content]
                self._config.put(("accounts", account.name, "services"), ordered)


def _takers(account: LiveAccount) -> dict[Content, str]:
    """The service that takes each content, in the order of `Content`."""
    usual = USUAL_SERVICES if isinstance(account.config, ArchiveAccount) else ()
    specs = map(registry.service, (*usual, *account.config.services))
    found = {spec.content: spec.name for spec in specs if spec.takes_imports}
    if not found:
        raise BadInput(
            msg("{name} has no service that takes imports.", name=account.name),
            remedy=_add_an_archive(),
        )
    return {content: found[content] for content in Content if content in found}


def _taken(account: LiveAccount, path: str, takers: dict[Content, str]) -> tuple[Content, ...]:
    """If the account takes nothing of it, one job still runs, to say what is there."""
    from desktopsync.importers.walk import contents

    if not os.path.exists(path):
        raise BadInput(
            msg("There is no file or folder {path!r}.", path=path), remedy=msg("Check the path.")
        )
    if os.path.isfile(path) and path.lower().endswith(".lakebook"):
        if Content.PAGES not in takers:
            raise BadInput(
                msg("{name} has no place for a Yuque book.", name=account.name),
                remedy=_add_an_archive(),
            )
        return (Content.PAGES,)
    held = contents(path, account.path.resolve()) if len(takers) > 1 else ()
    return tuple(content for content in takers if content in held) or (next(iter(takers)),)


def _add_an_archive() -> str:
    return with_command(
        msg("An archive takes any import, and needs no login. Run: desktopsync add archive NAME"),
        msg("An archive takes any import, and needs no login."),
    )
