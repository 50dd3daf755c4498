"""The methods that clients can call. `desktopsync.ipc.client` says what each promises."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import cache
from typing import Any

from msgspec.structs import replace

from desktopsync.config.file import Several
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.core.settings import Settings
from desktopsync.core.status import Overview, TaskStatus, Update
from desktopsync.core.tasks import Priority
from desktopsync.daemon.attempts import Attempts
from desktopsync.daemon.indexer import Indexer
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.engine import Engine

_READING = "show", "source", "save_attachments", "prepare_to_show"


def methods(
    engine: Engine,
    indexer: Indexer,
    attempts: Attempts,
    config: LiveConfig,
    stop: Callable[[], None],
    stack: ExitStack,
) -> Callable[[str], Callable[..., Any]]:
    """Finds each by its name, or raises KeyError."""
    state = engine.state
    reports = engine.reports

    def overview() -> Overview:
        return replace(reports.overview(), index_left=indexer.left)

    def subscribe() -> Iterator[Update | None]:
        for each in reports.follow():
            yield each and replace(each, overview=replace(each.overview, index_left=indexer.left))

    def set_auto_sync(on: bool) -> None:
        config.put(("sync", "auto"), on)

    def settings() -> Settings:
        return config()

    def put_setting(path: tuple[str, ...], value: Any) -> None:
        if len(path) < 2 or path[0] == "accounts":
            raise BadInput(
                msg("{names!r} is not a general setting.", names=".".join(path)),
                remedy=msg("Name a section of config.yaml, other than accounts, and a key in it."),
            )
        config.put(path, value)

    def proxies() -> dict[str, str]:
        from desktopsync.net.proxy import Use, system_proxy

        uses: tuple[Use, ...] = "https", "mail"
        return {use: str(proxy) for use in uses if (proxy := system_proxy(use))}

    def sync(
        name: str | None = None,
        full: bool = False,
        collection: str | None = None,
        priority: Priority = Priority.MANUAL,
    ) -> list[TaskStatus]:
        if config().domains and name not in config().accounts:
            from desktopsync.daemon.domain import refresh_now

            refresh_now(config, engine.dependencies.vault, engine.dependencies.clock)
            domain = config().domain_called(name or "") or ""
            if (fault := config.domain_faults().get(domain)) and not config.users_of(domain):
                raise fault.as_error()
        return engine.sync(name, full, collection, priority)

    def pause(name: str | None = None) -> None:
        # A lone engine's pause of everything holds for newcomers. A fleet's is kept by account.
        if name is not None or reports.overview().workers is not None:
            pause_domains(name, True)
        engine.pause(name)

    def resume(name: str | None = None) -> None:
        if name is not None and not config().domain_called(name):
            with state.lock:
                account = state.account(name)
            if (delegation := account.config.delegation) and delegation.paused:
                with config.lock:
                    resumed = [*config().domains[delegation.domain].resumed, account.config.user]
                    config.put(("domains", delegation.domain, "resumed"), resumed)
        pause_domains(name, False)
        engine.resume(name)

    def pause_domains(name: str | None, on: bool) -> None:
        for each, domain in config().domains.items():
            named = name is None or each == config().domain_called(name)
            if named and (domain.paused != on or domain.resumed):
                config.put(("domains", each), Several({"paused": on or None, "resumed": None}))

    def set_enabled(name: str, on: bool) -> None:
        if domain := config().domain_called(name):
            config.put(("domains", domain, "enabled"), None if on else False)
            return
        with state.lock:
            name = state.account(name).name
        config.put(("accounts", name, "enabled"), None if on else False)

    served: list[Callable[..., Any]] = [
        *(overview, reports.accounts, reports.queue, reports.history, reports.problems),
        *(engine.clear_history, set_auto_sync, set_enabled),
        *(settings, put_setting, proxies, engine.set_metered, engine.sync_anyway),
        *(sync, pause, resume, engine.cancel, engine.retry, engine.bring_back),
        *(reports.conflicts, engine.resolve, engine.dismiss, engine.preview, engine.verify),
        *(engine.pause_task, engine.resume_task, engine.cancel_task),
        *(subscribe, indexer.search, indexer.hit_preview, indexer.index, indexer.index_along),
        *(indexer.totals, indexer.top_senders, indexer.thread),
        *(attempts.finish_sign_in, attempts.cancel_sign_in),
    ]
    usual = {"shut_down": stop, "library": indexer.folders} | {m.__name__: m for m in served}

    @cache
    def of_history() -> dict[str, Callable[..., Any]]:
        from desktopsync.daemon import history

        return {m.__name__: m for m in history.methods(engine, indexer.directory)}

    @cache
    def of_reading() -> dict[str, Callable[..., Any]]:
        from desktopsync.daemon.reading import Reading
        from desktopsync.daemon.searching import searched

        own = stack.enter_context(closing(Reading(lambda: searched(config()), indexer.thread)))
        return {name: getattr(own, name) for name in _READING}

    @cache
    def rare() -> dict[str, Callable[..., Any]]:
        from desktopsync.daemon import accounts
        from desktopsync.daemon.checkup import Checkup
        from desktopsync.daemon.exporting import Exporting
        from desktopsync.daemon.importing import Importing
        from desktopsync.daemon.probe import Probing
        from desktopsync.daemon.restoring import Restoring
        from desktopsync.importers.programs import old_mail

        restoring = Restoring(engine, indexer)
        found = accounts.methods(engine, config, attempts, indexer)
        found += [restoring.restore, restoring.undo, restoring.put_back, restoring.put_back_all]
        found += [Checkup(engine, config).check_up, Exporting(indexer).export, old_mail]
        found.append(Probing(engine, config).probe)
        importing = Importing(engine, config)
        found += [importing.import_all, importing.import_from]
        return {method.__name__: method for method in found}

    def find(name: str) -> Callable[..., Any]:
        if name in _READING:
            return of_reading()[name]
        return usual.get(name) or of_history().get(name) or rare()[name]

    return find
