"""Takes seconds, a seed and an empty folder, and leaves result.json there.

It mounts a disk, so it needs a mount namespace of its own. tests/bench/soak.py provides that.
"""

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.soak.run import Soak

seconds, seed, scratch = float(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
(disk := scratch / "disk").mkdir()
size_mb = 100 + int(seconds / 3)  # Drive leaves 50 MB free, and Removed/ only grows
subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "soak", disk], check=True)
with contextlib.ExitStack() as stack:
    result = Soak(stack, disk, scratch, seed).run(seconds)
(scratch / "result.json").write_text(json.dumps(result))
if result["faults"]:
    sockets = shutil.ignore_patterns("*.sock")
    shutil.copytree(disk, scratch / "as-it-ended", symlinks=True, ignore=sockets)
