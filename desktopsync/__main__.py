"""The program's entry point. It joins the command line and the window, which know nothing of
each other.
"""

import atexit
import gc
import sys

from desktopsync.config.profile import Profile
from desktopsync.config.program import program
from desktopsync.core.errors import SyncError


def main() -> None:
    # Imports make little garbage, and a process that ends need not look for any.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if sys.argv[1:] == ["--extract-worker"]:  # the bundle has no other program to run it with
        from desktopsync.search.extract.worker import serve

        serve()
    else:
        from desktopsync.cli.main import run

        run(_open_window)


def _open_window(profile: Profile, sample: bool, hidden: bool) -> int:
    try:
        from desktopsync.gui.launch import run
    except ImportError as error:
        raise SyncError(
            f"The window cannot be loaded: {error}.",
            remedy="Install the missing library, or sync with no window: desktopsync daemon",
        ) from error
    engine_command = None if sample else [*program(), "daemon"]
    return run(profile, engine_command=engine_command, sample=sample, hidden=hidden)


if __name__ == "__main__":
    main()
