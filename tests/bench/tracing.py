"""What tracing costs: switched off, switched on, and with a collector that never answers."""

import socket
import subprocess
import threading
import time
import timeit

from desktopsync.core import tracing as spans
from tests.bench.harness import (
    PROGRAM,
    benchmark,
    environment,
    mail_account,
    new_profile,
    percentile,
    show,
)
from tests.daemon.test_tracing import ENDPOINT, Collector
from tests.rig import running_dovecot


def idle_span():
    with spans.span("HTTP", client=True).http("GET", "host") as span:
        span.status(200)


def sync_s(account, variables):
    with new_profile(accounts={"mail": account}) as profile:
        started, env = time.perf_counter(), environment(profile) | variables
        subprocess.run([PROGRAM, "sync"], env=env, check=True, capture_output=True)
        return time.perf_counter() - started


@benchmark
def tracing():
    """A first download of 5,000 small IMAP messages over loopback, median of 5."""
    best_s = min(timeit.repeat(idle_span, number=100_000, repeat=5))
    show("a request's span, switched off", best_s * 10, "µs")
    with (
        running_dovecot() as server,
        Collector() as collector,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        server.warm(user := server.mailbox(5000))
        account = mail_account(server, user, server.imaps)
        ways = {
            "switched off": {},
            "switched on": {ENDPOINT: collector.url},
            "with a silent collector": {ENDPOINT: f"http://127.0.0.1:{silent.getsockname()[1]}"},
        }
        rounds = [[sync_s(account, variables) for variables in ways.values()] for _ in range(5)]
        collector.shutdown()
    for way, times in zip(ways, zip(*rounds, strict=True), strict=True):
        show(f"sync, {way}", percentile(times, 0.5), "s")
    show("spans in one sync", len(collector.spans) / 5)
