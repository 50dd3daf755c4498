"""Import of one file a message. IMPORT_FILES sets how many."""

import base64
import os
import random
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.bench.harness import PROGRAM, SEED, benchmark, environment, new_profile, show
from tests.imports.parts import emlx, mail


def _write(top, count, name, wrap):
    """The sizes are those of the test mailbox: a median of 10 kB, and a mean of twice that."""
    rng = random.Random(SEED)
    text = base64.encodebytes(rng.randbytes(3_000_000)).replace(b"\n", b"\r\n")
    for number in range(count):
        path = top / name.format(number // 1000, number)
        path.parent.mkdir(parents=True, exist_ok=True)
        content = mail(number, text[: 78 * (int(rng.lognormvariate(4.9, 1.2)) + 1)])
        path.write_bytes(wrap(b"Date: Sun, 13 Sep 2020 12:26:40 +0000\r\n" + content))
    os.sync()


def _files_a_second(count, name, wrap):
    with tempfile.TemporaryDirectory(prefix="bench-") as top, new_profile() as profile:
        _write(saved := Path(top, "saved"), count, name, wrap)
        run = partial(subprocess.run, env=environment(profile), check=True, capture_output=True)
        run([PROGRAM, "add", "archive", "old", "--folder", f"{top}/copy"])
        started = time.perf_counter()
        said = run([PROGRAM, "import", "old", saved]).stdout.decode()
        took_s = time.perf_counter() - started
    assert f"{count:,} found: {count:,} imported" in said, said
    return count / took_s


@benchmark
def import_files():
    """folders of .eml and of .emlx files into a new archive, from a cold command"""
    count = int(os.environ.get("IMPORT_FILES", "50000"))
    speed = _files_a_second(count, "{}/{}.eml", bytes)
    show(f"{count:,} .eml files at", speed, "files/s", at_least=3000)
    speed = _files_a_second(count, "Inbox.mbox/Data/{}/Messages/{}.emlx", emlx)
    show(f"{count:,} .emlx files at", speed, "files/s", at_least=3000)
