"""Commands that run with no window until they are stopped, and the one that stops the engine."""

import logging
from collections.abc import Callable
from contextlib import suppress

import click

from desktopsync.cli.follow import DONE, FAILED, WRONG_USAGE
from desktopsync.cli.terminal import say
from desktopsync.config.logs import json_logging
from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput, EngineGone, SyncError
from desktopsync.core.messages import msg
from desktopsync.ipc.client import Client

log = logging.getLogger(__name__)

_metrics_port = click.option(
    "--metrics-port",
    type=click.IntRange(1, 65_535),
    metavar="PORT",
    help="Serve Prometheus metrics and a health check on this port.",
)


@click.command()
@click.option("--tied", is_flag=True, help="Stop when standard input ends.")
@_metrics_port
def daemon(tied: bool, metrics_port: int | None) -> int:
    """Keep syncing, with no window, until stopped. Logs JSON on standard error."""
    from desktopsync.daemon.host import run_daemon

    if not tied:
        return _logged("daemon", lambda: run_daemon(Profile.current(), metrics_port=metrics_port))
    run_daemon(Profile.current(), tied=True, metrics_port=metrics_port)
    return DONE


@click.command()
@click.option("--database", metavar="URL", required=True, help="The fleet's PostgreSQL database.")
@_metrics_port
def worker(database: str, metrics_port: int | None) -> int:
    """Sync as one of several workers that share the settings and the storage."""
    from desktopsync.daemon.worker import run_worker

    return _logged("worker", lambda: run_worker(Profile.current(), database, metrics_port))


@click.command()
def stop() -> None:
    """Stop the engine. Unfinished work goes on when it next starts."""
    client = Client(templates=True)
    if client.profile.fleet_file.exists():
        raise SyncError(
            msg("This profile is a fleet's, whose workers stop one by one, on SIGTERM."),
            remedy=msg("To hold them all, run: desktopsync pause"),
        )
    try:
        updates = client.subscribe()
    except EngineGone:
        say(msg("The engine is not running."))
        return
    with updates, suppress(EngineGone):
        if not client.overview().scheduling:
            raise SyncError(
                msg("The engine belongs to another command, and ends with it."),
                remedy=msg("To stop it sooner, press Ctrl-C there."),
            )
        client.shut_down()
        for _ in updates:  # they end with the engine
            pass
    say(msg("Stopped. If the app is open, it starts a new engine; quit the app to stop syncing."))


def _logged(what: str, run: Callable[[], None]) -> int:
    with json_logging():
        try:
            run()
        except Exception as error:
            bug, fields = not isinstance(error, SyncError), {"event": "stop"}
            log.error("The %s cannot run: %s", what, error, exc_info=bug, extra={"fields": fields})
            return WRONG_USAGE if isinstance(error, BadInput) else FAILED
    return DONE
