"""Runs one worker of a fleet. It takes no lock on the profile and has no control socket."""

import logging
import math
import threading
from contextlib import ExitStack, suppress
from functools import partial

from desktopsync.auth.vaults import vault_for
from desktopsync.config.profile import Profile
from desktopsync.core.errors import EngineGone
from desktopsync.core.messages import msg
from desktopsync.core.status import Fault
from desktopsync.daemon import joining, server_log, signals
from desktopsync.daemon.domain import refreshing_users
from desktopsync.daemon.host import ProfileBusy
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.daemon.monitor import monitoring
from desktopsync.daemon.tracing import exporting
from desktopsync.ipc.client import Client

log = logging.getLogger(__name__)

_ROUND_S = 0.25


def run_worker(profile: Profile, url: str, metrics_port: int | None) -> None:
    """Until a signal stops it."""
    stopped, config = threading.Event(), LiveConfig(profile.config_file)
    signals.answer(stopped.set, config.reload)
    _refuse_lone_engine(profile)
    vault = vault_for(profile, config, shared=True)
    with ExitStack() as stack:
        stack.callback(signals.ignore)
        stack.enter_context(exporting())
        member = stack.enter_context(joining.joined(url, config, vault))
        from desktopsync.fleet.forwarding import ForwardingEngine
        from desktopsync.fleet.sent_alerts import SharedSentAlerts
        from desktopsync.fleet.worker import Worker

        engine = ForwardingEngine(member)
        worker = Worker(member, server_log.logging_tasks)

        def on_change(fault: Fault | None) -> None:
            server_log.log_reload(config)
            engine.reconfigure(fault)

        engine.state.domain_faults = config.domain_faults
        engine.state.config_error = config.error
        config.on_change = on_change
        follow = partial(engine.fleet.follow, math.inf)
        sent = SharedSentAlerts(member.database)
        stack.enter_context(
            monitoring(follow, config, vault, sent, metrics_port, health_error=lambda: worker.error)
        )
        stack.enter_context(worker.working())
        joining.record(profile, url)
        stack.enter_context(refreshing_users(config, vault))
        stack.enter_context(server_log.running(profile))
        while not stopped.is_set():
            config.refresh()
            worker.round()
            stopped.wait(_ROUND_S)
    server_log.log_stop()


def _refuse_lone_engine(profile: Profile) -> None:
    """It would spend the same quota by a count of its own."""
    with suppress(EngineGone):
        if joining.database_of(profile) is None and Client(profile).overview():
            raise ProfileBusy(
                msg("DesktopSync is already running for this profile."),
                remedy=msg("Stop it before you start a fleet."),
            )
