"""`desktopsync doctor`: what is wrong, and what to do about it."""

import ctypes
import os
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from desktopsync.cli.follow import FAILED
from desktopsync.cli.terminal import about, json_option, padded, say
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.messages import msg, term
from desktopsync.core.status import Check, Fault
from desktopsync.daemon.host import connect
from desktopsync.ipc import support
from desktopsync.ipc.client import Client

_BUS_WITHIN_S = 3
_VERDICT_WIDTH = 7


@click.command()
@click.argument("name", required=False)
@click.option("--probe", is_flag=True, help="Check what is assumed of this account's provider.")
@click.option(
    "--write",
    is_flag=True,
    help="With --probe: also make, change and trash one item in each service.",
)
@click.option("--yes", is_flag=True, help="With --write: do not ask first.")
@json_option
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the support file here instead of beside the logs.",
)
def doctor(
    name: str | None, probe: bool, write: bool, yes: bool, as_json: bool, output: Path | None
) -> int:
    """Check the settings, keyring, tray, folders and logins.

    It also writes a support file that holds no secret, content, name or address.
    """
    if probe and name and not output:
        from desktopsync.cli.probe import run_probe

        return run_probe(name, write=write, yes=yes, as_json=as_json)
    if probe or name or write or yes or as_json:
        raise BadInput(
            msg("These options do not go together."),
            remedy=msg(
                "Run desktopsync doctor [--output FILE], or desktopsync doctor NAME --probe."
            ),
        )
    client = Client(templates=True)
    path = output.expanduser() if output else client.profile.log_dir / "support.json"
    checks = [Check("tray", note=_tray_note())]
    with ExitStack() as engine:
        try:
            checks += engine.enter_context(connect(templates=True)).check_up()
        except SyncError as error:
            area = "config" if isinstance(error, BadInput) else "engine"
            checks.append(Check(area, fault=Fault.of(error)))
        for check in checks:
            _show(check)
        support.write(path, client, checks)
    say()
    say(msg("To get help, send {path}. It holds no secret, content, name or address.", path=path))
    return FAILED if any(check.fault for check in checks) else 0


def _show(check: Check) -> None:
    area = term(check.area)
    subject = about(check.account, area) if check.account else area
    line = msg("{subject}. {finding}", subject=subject, finding=check.fault or check.note)
    if check.fault:
        say(padded(msg("FAULT"), _VERDICT_WIDTH) + line, colour="red")
    elif check.note:
        say(padded(msg("note"), _VERDICT_WIDTH) + line, colour="yellow")
    else:
        say(padded(msg("ok"), _VERDICT_WIDTH) + subject)


def _tray_note() -> str:
    """No tray is no fault: the app then stays an ordinary window."""
    if sys.platform != "linux" or _has_status_notifier() or _has_xembed_tray():
        return ""
    if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        return msg("There is no display here. To sync without one, run: desktopsync daemon")
    return msg(
        "This desktop shows no tray, so the app is an ordinary window. On GNOME, install the "
        "AppIndicator extension to get one."
    )


def _has_status_notifier() -> bool:
    from jeepney import message_bus
    from jeepney.io.blocking import open_dbus_connection

    question = message_bus.NameHasOwner("org.kde.StatusNotifierWatcher")
    with suppress(KeyError, OSError, RuntimeError, ValueError), open_dbus_connection() as bus:
        return bus.send_and_get_reply(question, timeout=_BUS_WITHIN_S).body[0] is True
    return False


def _has_xembed_tray() -> bool:
    try:
        x11 = ctypes.CDLL("libX11.so.6")
    except OSError:
        return False
    x11.XOpenDisplay.restype = ctypes.c_void_p
    if not (display := ctypes.c_void_p(x11.XOpenDisplay(None))):
        return False
    selection = x11.XInternAtom(display, b"_NET_SYSTEM_TRAY_S%d" % x11.XDefaultScreen(display), 0)
    owner = x11.XGetSelectionOwner(display, ctypes.c_ulong(selection))
    x11.XCloseDisplay(display)
    return bool(owner)
