"""Export. The copies need 2 GB of free space, and the mbox as much again."""

import base64
import os
import random
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from desktopsync.config.profile import Profile
from tests.bench.harness import PROGRAM, SCALE, SEED, benchmark, environment, peak_mb, show
from tests.search.copies import MARCH_2024, Copies


def _run(profile, *arguments):
    """Its seconds, and its peak memory in MB."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([PROGRAM, *arguments], env=environment(profile), **quiet) as process:
        while process.poll() is None:  # the system's own figure would count this process too
            with suppress(IndexError):  # it has just ended
                peak = peak_mb(process.pid)
            time.sleep(0.01)
    assert process.returncode == 0
    return time.perf_counter() - started, peak


def _measure(sizes):
    """The whole command with no engine, from its start to the flush, once the index is built."""
    text = base64.encodebytes(random.Random(SEED).randbytes(75_000)).replace(b"\n", b"\r\n")
    with tempfile.TemporaryDirectory(prefix="bench-") as top:
        copies = Copies(profile := Profile.at(Path(top)), "work")
        for number, size in enumerate(sizes):
            head = b"Subject: %d\r\nContent-Type: image/png\r\n\r\nFrom here\r\n" % number
            path = copies.message("work/Mail/INBOX", head, MARCH_2024 + number)
            with open(path, "ab") as file:
                file.writelines([*[text] * (size // len(text)), text[: size % len(text)]])
        os.sync()
        time.sleep(2)  # until the index trusts the directory's time
        _run(profile, "search", "kind:mail")
        took_s, peak = _run(profile, "export", "kind:mail", "--format=mbox", f"--to={top}/all")
        return os.path.getsize(f"{top}/all") / 1e6 / took_s, peak


@benchmark
def export_mbox():
    """a copy as an mbox, with messages of the usual sizes, small ones and one of 100 MB"""
    rng, count = random.Random(SEED), int(100_000 * SCALE)
    usual = [78 * (int(rng.lognormvariate(4.9, 1.2)) + 1) for _ in range(count)]
    _, few_mb = _measure(usual[: count // 10])
    speed, all_mb = _measure(usual)
    show(f"{count:,} messages exported at", speed, "MB/s", at_least=100)
    show("peak memory at a tenth of them", few_mb, "MB")
    show("peak memory", all_mb, "MB", at_most=1.25 * few_mb)
    show("messages of 2 kB exported at", _measure([2000] * count)[0], "MB/s")
    speed, large_mb = _measure([100_000_000])
    show("one of 100 MB exported at", speed, "MB/s")
    show("its peak memory", large_mb, "MB", at_most=1.25 * few_mb)
