"""A running engine with its journal, its control socket and, unless it is inline, its schedule."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cache

from desktopsync.auth.vault import Vault
from desktopsync.auth.vaults import vault_for
from desktopsync.config.profile import Profile
from desktopsync.core.clock import Clock
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.core.status import Fault
from desktopsync.daemon import joining
from desktopsync.daemon.attempts import Attempts
from desktopsync.daemon.control import methods
from desktopsync.daemon.indexer import Indexer
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.daemon.tracing import exporting
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.engine import Engine
from desktopsync.ipc.server import Server
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.places import Places
from desktopsync.net import bandwidth
from desktopsync.net.quota import Governor
from desktopsync.state.db import DISK_TROUBLE
from desktopsync.state.journal import Journal


@contextmanager
def serve(
    profile: Profile,
    config: LiveConfig,
    vault: Vault | None,
    clock: Clock,
    scheduling: bool,
    stop: Callable[[], None],
    metrics_port: int | None = None,
    logs_tasks: bool = False,
) -> Iterator[Engine]:
    """The caller holds the profile's lock."""
    with exporting(), ExitStack() as stack:
        try:
            vault = vault or vault_for(profile, config)
            if (url := joining.database_of(profile)) is not None:
                engine = _forwarding(url, config, vault, metrics_port, stack)
            else:
                journal = stack.enter_context(closing(Journal(profile.data_dir / "journal.db")))
                governor = Governor(config, journal, clock)
                places = Places(profile.config_dir / "copies.json")
                dependencies = Dependencies(config, journal, vault, governor, clock, places=places)
                engine = Engine(dependencies, scheduling=scheduling)
                _start(engine, config, metrics_port, logs_tasks, stack)
            attempts = Attempts()
            indexer = stack.enter_context(closing(Indexer(engine, profile.data_dir)))
            served = methods(engine, indexer, attempts, config, stop, stack)
            server = Server(profile, served, config.refresh)
        except (OSError, *DISK_TROUBLE) as error:
            raise disk_error(error, profile.data_dir) from error
        stack.callback(engine.reports.notify)  # a last update, which ends each subscription
        stack.callback(server.close)
        stack.callback(indexer.close)  # first, so that whoever waits for it hears why
        stack.callback(attempts.close)
        yield engine


def _start(
    engine: Engine, config: LiveConfig, metrics_port: int | None, logs_tasks: bool, stack: ExitStack
) -> None:
    engine.state.config_error = config.error
    engine.state.domain_faults = config.domain_faults
    if engine.state.scheduling:
        stack.enter_context(_monitored(engine, metrics_port))
    if logs_tasks:
        from desktopsync.daemon.server_log import logging_tasks

        stack.enter_context(logging_tasks(engine.reports))
    engine.start()
    stack.callback(bandwidth.limit, None)
    stack.callback(engine.stop)
    if engine.state.scheduling:
        _schedule(engine, config, stack)
    else:
        config.on_change = engine.reconfigure


def _forwarding(
    url: str, config: LiveConfig, vault: Vault, metrics_port: int | None, stack: ExitStack
) -> Engine:
    """In a fleet the workers sync, and the profile's engine only passes requests on."""
    if metrics_port:
        raise BadInput(
            msg("In a fleet, the workers serve the metrics."),
            remedy=msg("Give the port to one of them."),
        )
    member = stack.enter_context(joining.joined(url, config, vault))
    from desktopsync.fleet.forwarding import ForwardingEngine

    engine = ForwardingEngine(member)
    engine.state.domain_faults = config.domain_faults
    engine.state.config_error = config.error
    config.on_change = engine.reconfigure
    return engine


def _monitored(engine: Engine, port: int | None) -> AbstractContextManager[None]:
    from desktopsync.daemon.monitor import monitoring
    from desktopsync.daemon.monitor.sent import JournalSentAlerts

    dependencies = engine.dependencies
    return monitoring(
        engine.reports.follow,
        dependencies.settings,
        dependencies.vault,
        JournalSentAlerts(dependencies.journal),
        port,
        show=engine.reports.show_alerts,
        clock=dependencies.clock,
    )


def _schedule(engine: Engine, config: LiveConfig, stack: ExitStack) -> None:
    from desktopsync.daemon.schedule import Scheduler
    from desktopsync.daemon.server_log import log_reload
    from desktopsync.daemon.webhook.switch import WebhookSwitch

    @cache
    def watch_domains() -> None:
        from desktopsync.daemon.domain import refreshing_users

        domains.enter_context(
            refreshing_users(config, engine.dependencies.vault, engine.dependencies.clock)
        )

    def on_tick() -> None:
        config.refresh()
        if config().domains:
            watch_domains()
        with config.lock:
            if webhooks.follow():
                engine.reconfigure(config.error or webhooks.fault)

    domains = stack.enter_context(ExitStack())
    webhooks = stack.enter_context(closing(WebhookSwitch(engine, config)))
    schedule = Scheduler(engine, on_tick)
    was_automatic = config().sync.auto

    def on_change(error: Fault | None) -> None:
        nonlocal was_automatic
        log_reload(config)
        webhooks.follow()
        changed = engine.reconfigure(error or webhooks.fault)
        schedule.replan()
        for name in changed if was_automatic else config().accounts:
            engine.sync_if_automatic(name)
        was_automatic = config().sync.auto

    config.on_change = on_change
    schedule.start()
    stack.callback(schedule.stop)
    on_tick()
