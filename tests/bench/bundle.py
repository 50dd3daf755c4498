"""Its size depends on the processor and on Qt's version, so no test holds it to a figure."""

import subprocess
from pathlib import Path

from tests.bench.harness import Missing, benchmark, show

BUNDLE = Path(__file__).parents[2] / "dist" / "desktopsync"


@benchmark
def bundle():
    """What packaging/build has made."""
    if not BUNDLE.is_dir():
        raise Missing("There is no bundle. Run packaging/build first.")
    size = subprocess.check_output(["du", "--bytes", "--summarize", BUNDLE]).split()[0]
    show("size", int(size) / 1e6, "MB", at_most=200)
