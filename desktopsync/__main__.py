"""The program's entry point. It joins the command line and the window, which know nothing of
each other.
"""

import atexit
import gc
import sys
from typing import Any

from desktopsync.config.profile import Profile
from desktopsync.config.program import program
from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg


def main() -> None:
    # Imports make little garbage, and a process that ends need not look for any.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if sys.argv[1:2] in (["daemon"], ["worker"]):
        from desktopsync.daemon import signals

        signals.hold()
    if sys.argv[1:] == ["--extract-worker"]:  # the bundle has no other program to run it with
        from desktopsync.workers.worker import serve

        serve()
    elif sys.argv[1:] in ([], ["--hidden"], ["daemon", "--tied"]):
        _stay(sys.argv[1:])
    else:
        from desktopsync.cli.main import run

        run(_open_window)


def _stay(arguments: list[str]) -> None:
    """The app and its engine run all day, so they do without the command line's code."""
    try:
        if "daemon" in arguments:
            from desktopsync.daemon.host import run_daemon

            run_daemon(Profile.current(), tied=True)
        else:
            sys.exit(_open_window(Profile.current(), False, "--hidden" in arguments))
    except Exception as error:
        from desktopsync.cli.language import choose_language
        from desktopsync.cli.main import desktopsync, fail

        choose_language(desktopsync, [])
        fail(error)


def _open_window(profile: Profile, sample: bool, hidden: bool) -> int:
    try:
        from desktopsync.gui.shell.launch import run
    except ImportError as error:
        raise SyncError(
            msg("The window cannot be loaded: {error}.", error=error),
            remedy=msg("Install the missing library, or sync with no window: desktopsync daemon"),
        ) from error
    sys.excepthook = _log_bug  # Qt reports here, and goes on
    engine_command = None if sample else [*program(), "daemon"]
    return run(profile, engine_command=engine_command, sample=sample, hidden=hidden)


def _log_bug(*error: Any) -> None:
    from desktopsync.config.logs import log_bug

    log_bug(Profile.current(), error[1])
    # A desktop keeps standard error in its own log, so the exception's words stay out of it.
    print(f"DesktopSync has a bug ({error[0].__name__}): see app.log.", file=sys.stderr)


if __name__ == "__main__":
    main()
