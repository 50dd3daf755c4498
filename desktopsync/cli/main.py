"""The `desktopsync` command, and the exit status of each kind of failure."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from desktopsync.cli import accounts, control, reports
from desktopsync.cli.add import add
from desktopsync.cli.follow import FAILED, WRONG_USAGE, Follower
from desktopsync.cli.terminal import say, warn
from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput, EngineGone, SyncError
from desktopsync.ipc.client import Client

OpenWindow = Callable[[Profile, bool, bool], int]
"""Runs the tray app on a profile (sample data or not, hidden or not), and gives its exit status."""

INTERRUPTED = 130


def run(open_window: OpenWindow) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = desktopsync.main(prog_name="desktopsync", obj=open_window, standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except click.Abort:
        status = INTERRUPTED
    except Exception as error:
        fail(error)
    sys.exit(status)


def fail(error: Exception) -> NoReturn:
    """Call while `error` is being handled."""
    if isinstance(error, SyncError):
        warn(error)
    elif isinstance(error, OSError):
        warn(f"{error.filename or 'Input or output failed'}: {error.strerror or error}.")
    else:
        warn(f"DesktopSync has a bug ({type(error).__name__}). {_keep_details()}")
    sys.exit(WRONG_USAGE if isinstance(error, BadInput) else FAILED)


def _keep_details() -> str:
    import traceback

    profile = Profile.current()
    path = profile.log_dir / "crash.log"
    try:
        profile.create()
        path.write_text(traceback.format_exc(), encoding="utf-8", errors="backslashreplace")
    except OSError:
        return "Please report it."
    return f"Please report it, with the details in {path}"


class _Commands(click.Group):
    """Loads the rarer commands only when they are wanted, since `sync` is timed."""

    _LATE = ("folders", "resolve", "services", "two-way", "webhook")
    _ERRANDS = ("import", "put-back", "restore", "verify")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, *self._LATE, *self._ERRANDS, "alerts", "doctor"])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name == "alerts":
            from desktopsync.cli.alerts import alerts

            return alerts
        if cmd_name == "doctor":
            from desktopsync.cli.doctor import doctor

            return doctor
        if cmd_name in self._ERRANDS:
            from desktopsync.cli import errands

            return errands.COMMANDS[cmd_name]
        if cmd_name in self._LATE:
            from desktopsync.cli import choices, conflicts, two_way, webhook

            late = choices.COMMANDS | conflicts.COMMANDS | two_way.COMMANDS | webhook.COMMANDS
            return late[cmd_name]
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    commands=[add, *accounts.COMMANDS, *control.COMMANDS, *reports.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done; 1 something failed or needs you; 2 wrong usage or config; "
    "75 unfinished, waiting for quota.",
)
@click.version_option(package_name="desktopsync", message="%(prog)s %(version)s")
@click.option("--hidden", is_flag=True, help="Start the tray app with no window.")
@click.pass_context
def desktopsync(context: click.Context, hidden: bool) -> None:
    """Your cloud accounts, kept on your own disk.

    With no command, start the tray app.
    """
    if context.invoked_subcommand is None:
        context.exit(context.obj(Profile.current(), False, hidden))


@desktopsync.command()
@click.option("--headless", is_flag=True, help="Sync once, print the status and exit.")
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the sample data here instead of throwing it away.",
)
@click.pass_obj
def demo(open_window: OpenWindow, headless: bool, folder: Path | None) -> int:
    """Try the app on sample accounts, with no sign-in."""
    from desktopsync.demo.run import sample_engine

    folder = folder and folder.expanduser().absolute()
    with sample_engine(folder, scheduling=not headless) as profile:
        if not headless:
            return open_window(profile, True, False)
        say("Sample data: these accounts live in a simulator on this computer.", colour="yellow")
        client = Client(profile)
        status = Follower(lambda client: client.sync()).follow(client)
        say()
        reports.show_accounts(client.accounts(), client.overview(), {})
    say()
    say(
        f"The sample data is in {folder}"
        if folder
        else "To keep the sample data, add --folder DIR."
    )
    return status


@desktopsync.command()
@click.option("--tied", is_flag=True, help="Stop when standard input ends.")
@click.option(
    "--metrics-port",
    type=click.IntRange(1, 65_535),
    metavar="PORT",
    help="Serve Prometheus metrics and a health check on this port.",
)
def daemon(tied: bool, metrics_port: int | None) -> int:
    """Keep syncing, with no window, until stopped. Logs JSON on standard error."""
    import logging

    from desktopsync.config.logs import json_logging
    from desktopsync.daemon.host import run_daemon

    if tied:
        if sys.platform != "win32":
            os.nice(10)  # or on few cores a first download makes the window stutter
        run_daemon(Profile.current(), tied=True, metrics_port=metrics_port)
        return 0
    with json_logging():
        try:
            run_daemon(Profile.current(), metrics_port=metrics_port)
        except Exception as error:
            logging.getLogger(__name__).error(
                "The daemon cannot run: %s",
                error,
                exc_info=not isinstance(error, SyncError),
                extra={"fields": {"event": "stop"}},
            )
            return WRONG_USAGE if isinstance(error, BadInput) else FAILED
    return 0


@desktopsync.command()
def stop() -> None:
    """Stop the engine. Unfinished work goes on when it next starts."""
    client = Client()
    try:
        updates = client.subscribe()
    except EngineGone:
        say("The engine is not running.")
        return
    with updates, suppress(EngineGone):
        if not client.overview().scheduling:
            raise SyncError(
                "The engine belongs to another command, and ends with it.",
                remedy="To stop it sooner, press Ctrl-C there.",
            )
        client.shut_down()
        for _ in updates:  # they end with the engine
            pass
    say("Stopped. If the app is open, it starts a new engine; quit the app to stop syncing.")
