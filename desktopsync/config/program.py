"""How to run this program again."""

import sys


def program() -> list[str]:
    if getattr(sys, "frozen", False):
        return [sys.executable]
    # -P: a folder called desktopsync in the working directory is not this program.
    return [sys.executable, "-P", "-m", "desktopsync"]
