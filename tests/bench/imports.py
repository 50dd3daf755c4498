"""Import. IMPORT_MB sets the size of the mbox, which needs twice that much free space."""

import base64
import os
import random
import socket
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from desktopsync.auth.vault import MemoryVault
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.bench.harness import SEED, benchmark, new_profile, peak_mb, show
from tests.imports.parts import mail, takeout


def write_mbox(path, size):
    """The sizes are those of the test mailbox: a median of 10 kB, and a mean of twice that."""
    rng, number = random.Random(SEED), 0
    text = base64.encodebytes(rng.randbytes(3_000_000)).replace(b"\n", b"\r\n")
    with open(path, "wb") as file:
        while file.tell() < size:
            lines, number = int(rng.lognormvariate(4.9, 1.2)) + 1, number + 1
            file.write(takeout(10**18 + number, mail(number, text[: 78 * lines])))
        os.fsync(file.fileno())
    return number


def _import(profile, path):
    """In an engine that does not index meanwhile, whose buffers would hide any growth."""
    with Host(profile, vault=MemoryVault(), scheduling=False):
        client, started = Client(profile), time.perf_counter()
        id = client.import_from("mail", path).id
        while not (ended := [task for task in client.history() if task.id == id]):
            time.sleep(0.05)
        return ended[0].report.counts, time.perf_counter() - started, peak_mb(os.getpid())


def _measure(megabytes, port):
    with tempfile.TemporaryDirectory(prefix="bench-") as top:
        count = write_mbox(path := f"{top}/all.mbox", megabytes * 10**6)
        account = {"kind": "imap", "user": "user", "host": "127.0.0.1", "port": port}
        with (
            new_profile(accounts={"mail": account | {"folder": f"{top}/copy"}}) as profile,
            ProcessPoolExecutor(1, get_context("spawn")) as fresh,
        ):
            counts, took_s, memory_mb = fresh.submit(_import, profile, path).result()
    assert counts == {"imported": count}
    return megabytes / took_s, memory_mb


@benchmark
def import_mbox():
    """a Takeout mbox into an empty copy, with no indexing meanwhile"""
    megabytes = int(os.environ.get("IMPORT_MB", "10000"))
    with socket.socket() as silent:  # an import needs no server
        silent.bind(("127.0.0.1", 0))
        _, small_mb = _measure(megabytes // 10, silent.getsockname()[1])
        speed, large_mb = _measure(megabytes, silent.getsockname()[1])
    show(f"{megabytes:,} MB imported at", speed, "MB/s", at_least=50)
    show("peak memory at a tenth of that size", small_mb, "MB")
    show("peak memory", large_mb, "MB", at_most=1.25 * small_mb)
