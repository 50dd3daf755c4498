"""SOAK_S and SOAK_SEED set its length and its seed."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.harness import benchmark, show

_MOST_GROWTH = {"memory": (8, "MB"), "threads": (5, ""), "handles": (8, "")}
"""One leaked watch would be six threads. Memory warms up for two minutes."""


@benchmark
def soak():
    """All connectors, two-way, under kills, cuts, throttling and a disk that fills."""
    from tests.soak.run import growth

    seconds, seed = os.environ.get("SOAK_S", "600"), os.environ.get("SOAK_SEED", "1")
    scratch = Path(tempfile.mkdtemp(prefix="soak-"))
    unshare = ["unshare", "--mount", *(["--map-current-user", "--keep-caps"] * bool(os.geteuid()))]
    print(f"  {seconds} s with seed {seed}, in {scratch}", flush=True)
    subprocess.run(
        [*unshare, sys.executable, "-m", "tests.soak", seconds, seed, scratch], check=True
    )
    result = json.loads((scratch / "result.json").read_text())
    for name, count in sorted(result["edits"].items()):
        show(f"edits: {name}", count)
    for name, count in sorted(result["injected"].items()):
        show(name, count)
    for name, (early, late) in growth(result["usage"]).items():
        most, unit = _MOST_GROWTH[name]
        show(f"growth of {name} without kills, from {early:.0f}", late - early, unit, at_most=most)
    show("faults at the end", len(result["faults"]), at_most=0)
    for fault in result["faults"]:
        print(f"    {fault}")
    if not result["faults"]:
        shutil.rmtree(scratch)
