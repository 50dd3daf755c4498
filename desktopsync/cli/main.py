"""The `desktopsync` command, and the exit status of each kind of failure."""

import io
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import click

from desktopsync.cli.follow import FAILED, WRONG_USAGE, Follower
from desktopsync.cli.language import choose_language, translate_help
from desktopsync.cli.terminal import say, warn
from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.messages import msg, sentences, term
from desktopsync.ipc.client import Client
from desktopsync.text import language

OpenWindow = Callable[[Profile, bool, bool], int]
"""Runs the tray app on a profile (sample data or not, hidden or not), and gives its exit status."""

INTERRUPTED = 130
_LATE = {
    name: module
    for module, names in {
        "accounts": "close disable enable login remove",
        "add": "add",
        "alerts": "alerts",
        "changes": "changes purge",
        "choices": "folders services",
        "conflicts": "resolve",
        "control": "auto cancel pause resume retry sync",
        "doctor": "doctor",
        "export": "export",
        "jobs": "import verify",
        "move": "move",
        "publish": "publish",
        "reports": "history problems queue stats status",
        "restoring": "put-back restore undo",
        "search": "search",
        "serving": "daemon stop worker",
        "show": "show",
        "two_way": "two-way",
        "versions": "versions",
        "webhook": "webhook",
    }.items()
    for name in names.split()
}


def run(open_window: OpenWindow) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        choose_language(desktopsync, sys.argv[1:])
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
    if isinstance(error, SyncError):
        warn(error)
    elif isinstance(error, OSError):
        subject = error.filename or msg("Input or output failed")
        warn(msg("{subject}: {reason}.", subject=subject, reason=term(error.strerror or error)))
    else:
        bug = msg("DesktopSync has a bug ({kind}).", kind=type(error).__name__)
        warn(sentences(bug, _keep_details(error)))
    sys.exit(WRONG_USAGE if isinstance(error, BadInput) else FAILED)


def _keep_details(error: Exception) -> str:
    from desktopsync.config.logs import log_bug

    profile = Profile.current()
    try:
        profile.create()
        log_bug(profile, error)
    except OSError:
        return msg("Please report it.")
    return msg("Please report it, with the details in {file}", file=profile.log_dir / "app.log")


class _Commands(click.Group):
    """Loads a command only when it is wanted, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, *_LATE])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _LATE:
            return super().get_command(ctx, cmd_name)
        commands = vars(import_module(f"desktopsync.cli.{_LATE[cmd_name]}")).values()
        found = next(c for c in commands if isinstance(c, click.Command) and c.name == cmd_name)
        if language.current():
            translate_help(found)
        return found


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done; 1 something failed or needs you; 2 wrong usage or config; 75 "
    "unfinished, waiting for quota.",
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
    from desktopsync.cli import reports
    from desktopsync.demo.run import sample_engine

    folder = folder and folder.expanduser().absolute()
    with sample_engine(folder, scheduling=not headless) as profile:
        if not headless:
            return open_window(profile, True, False)
        say(
            msg("Sample data: these accounts live in a simulator on this computer."),
            colour="yellow",
        )
        client = Client(profile, templates=True)
        status = Follower(lambda client: client.sync()).follow(client)
        say()
        reports.show_accounts(client.accounts(), client.overview(), {})
    say()
    say(
        msg("The sample data is in {folder}", folder=folder)
        if folder
        else msg("To keep the sample data, add --folder DIR.")
    )
    return status
