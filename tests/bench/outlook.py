"""A PST, beside readpst. SCALE multiplies its 5,000 messages."""

import os
import random
import subprocess
import sys
import tempfile
import time

from tests.bench.harness import SEED, benchmark, environment, need, new_profile, show
from tests.imports.outlook.items import WHEN, file, note
from tests.imports.outlook.pst_writer import Folder, write_pst

_READ = """
import sys
from desktopsync.core.registry import Content
from desktopsync.importers.entries import on_disk
from desktopsync.importers.outlook.store import read
from desktopsync.importers.steps import Reading
for number, (_, _, found) in enumerate(read(on_disk(sys.argv[1]), Reading(Content.MAIL))):
    with open(f"{sys.argv[2]}/{number}.eml", "wb") as file:
        file.writelines(found.chunks())
"""


def messages(rng, first, count):
    """Like those of real files: about a hundred properties, text and HTML, and some attachments."""
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(2000)]
    others = {0x6000 + key: key if key % 2 else f"Value {key}" for key in range(85)}
    for number in range(first, first + count):
        lines = [" ".join(rng.choices(words, k=12)) for _ in range(int(rng.lognormvariate(3, 1)))]
        header = (
            f"Received: from a.example.com by b.example.com; {WHEN:%a, %d %b %Y %T} +0000\r\n" * 8
            + f"From: sender@example.com\r\nTo: reader@example.com\r\nSubject: {number}\r\n"
            + f"Date: {WHEN:%a, %d %b %Y %T} +0000\r\nMessage-ID: <{number}@example.com>\r\n\r\n"
        )
        values = {0x1000: "\r\n".join(lines), 0x1013: "<p>\r\n".join(lines).encode()}
        files = [file("a.bin", rng.randbytes(int(rng.lognormvariate(10.5, 1.2))))]
        values |= others | {0x7D: header if number % 4 else None}
        yield note(str(number), values, attachments=files[: number % 5 == 0])


def _timed(*command, **options):
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
    return time.perf_counter() - started


def _flushed(*command):
    """As long as the command and the flushing of what it wrote take."""
    os.sync()
    started = time.perf_counter()
    _timed(*command)
    os.sync()
    return time.perf_counter() - started


def _files(top, ending=""):
    return sum(len(files) for path, _, files in os.walk(top) if path.endswith(ending))


@benchmark
def import_pst():
    """a PST turned into one file a message, and imported into an archive, as whole processes"""
    need("readpst", "sudo apt install pst-utils")
    rng, each = random.Random(SEED), int(2500 * float(os.environ.get("SCALE", "1")))
    with tempfile.TemporaryDirectory(prefix="bench-") as top, new_profile() as profile:
        names = enumerate(("Inbox", "Sent Items"))
        folders = (Folder(name, messages(rng, at * each, each)) for at, name in names)
        path = write_pst(f"{top}/all.pst", *folders)
        os.mkdir(theirs := f"{top}/theirs")
        os.mkdir(ours := f"{top}/ours")
        os.mkdir(parallel := f"{top}/parallel")
        peer_s = min(  # with several jobs it writes fewer files, so those are not counted
            _timed("readpst", "-q", "-e", "-j0", "-o", theirs, path),
            _timed("readpst", "-q", "-e", "-o", parallel, path),
        )
        os.mkdir(durable := f"{top}/durable")
        flushed_s = _flushed("readpst", "-q", "-e", "-j0", "-o", durable, path)
        read_s = _timed(sys.executable, "-c", _READ, path, ours)
        program, env = (sys.executable, "-m", "desktopsync"), environment(profile)
        _timed(*program, "add", "archive", "old", "--folder", f"{top}/copy", env=env)
        os.sync()  # or the import would flush what the others wrote
        import_s = _timed(*program, "import", "old", path, env=env)
        assert _files(theirs) == _files(ours) == _files(f"{top}/copy/Mail", "cur") == 2 * each
        show(f"readpst, {2 * each:,} messages in {os.path.getsize(path) >> 20} MB", peer_s, "s")
    show("readpst, and then sync", flushed_s, "s")
    show("the same work: one file a message, not flushed", read_s, "s", at_most=peer_s)
    show("the whole import, flushed and recorded", import_s, "s", at_most=peer_s)
