"""Import. IMPORT_MB sets the size of the mbox, which needs twice that much free space."""

import base64
import json
import os
import random
import socket
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from desktopsync.auth.vault import MemoryVault
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.bench.harness import SEED, benchmark, new_profile, peak_mb, show
from tests.imports.parts import emlx, mail, takeout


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


def _measure(write, name):
    """`write` makes the source and gives its number of messages. Gives seconds and memory."""
    with tempfile.TemporaryDirectory(prefix="bench-") as top, socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # an import needs no server
        port = silent.getsockname()[1]
        count = write(path := f"{top}/{name}")
        account = {"kind": "imap", "user": "user", "host": "127.0.0.1", "port": port}
        with (
            new_profile(accounts={"mail": account | {"folder": f"{top}/copy"}}) as profile,
            ProcessPoolExecutor(1, get_context("spawn")) as fresh,
        ):
            counts, took_s, memory_mb = fresh.submit(_import, profile, path).result()
    assert counts == {"imported": count}
    return took_s, memory_mb


@benchmark
def import_mbox():
    """a Takeout mbox into an empty copy, with no indexing meanwhile"""
    megabytes = int(os.environ.get("IMPORT_MB", "10000"))
    _, small_mb = _measure(partial(write_mbox, size=megabytes * 10**5), "all.mbox")
    took_s, large_mb = _measure(partial(write_mbox, size=megabytes * 10**6), "all.mbox")
    speed = megabytes / took_s
    show(f"{megabytes:,} MB imported at", speed, "MB/s", at_least=50)
    show("peak memory at a tenth of that size", small_mb, "MB")
    show("peak memory", large_mb, "MB", at_most=1.25 * small_mb)


def _write_large(path):
    lines = base64.encodebytes(random.Random(SEED).randbytes(740_000))
    with open(path, "wb") as file:
        if path.endswith(".mbox"):
            file.write(b"From a@example.com Sun Sep 13 12:26:40 2020\n")
        file.write(mail(1, b"From me\r\n").replace(b"\r", b""))
        file.writelines([lines] * 100)
    return 1


def _write_detached(path):
    stub = b"Subject: a\nContent-Type: image/png\nX-Apple-Content-Length: 9\n\n"
    files = {"Messages/7.partial.emlx": emlx(stub), "Attachments/7/1/a.png": bytes(74_000_000)}
    for name, content in files.items():
        (file := Path(path, name)).parent.mkdir(parents=True)
        file.write_bytes(content)
    return 1


def _write_backup(path):
    os.mkdir(path)
    _write_large(mbox := f"{path}/INBOX.mbox")
    index = {"version": 3.1, "messages": [{"offset": 0, "length": os.path.getsize(mbox)}]}
    Path(path, "INBOX.imap").write_text(json.dumps(index))
    return 1


@benchmark
def import_large_message():
    """one message of 100 MB"""
    writers = {"large.mbox": _write_large, "large.eml": _write_large}
    writers |= {"Apple Mail": _write_detached, "imap-backup": _write_backup}
    for name, write in writers.items():
        show(f"peak memory for {name}", _measure(write, name)[1], "MB", at_most=120)
