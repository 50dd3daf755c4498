"""What the log of changes costs a sync in which nothing is lost."""

import contextlib
import threading
import time
from functools import wraps
from unittest.mock import patch

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.tasks import State
from desktopsync.daemon.host import Host
from desktopsync.engine.slice import Slice
from desktopsync.ipc.client import Client
from desktopsync.state.changes import Changes
from desktopsync.sync.changes.holdings import Tally
from desktopsync.sync.changes.recorder import Recorder
from desktopsync.sync.changes.writer import LogWriter
from tests.bench.harness import (
    SCALE,
    benchmark,
    mail_account,
    new_profile,
    percentile,
    show,
    slow_link,
)
from tests.rig import running_dovecot
from tests.support import finished

ENTRANCES = {
    Recorder: [name for name in vars(Recorder) if name.startswith("note_")] + ["open", "finish"],
    LogWriter: ["write", "judge"],
    Tally: ["holdings"],
    Changes: ["reviews"],
    Slice: ["_note_figures"],
}
"""Every way into the log's code, and into that of the figures that the cards show."""


class Stopwatch(threading.local):
    """Two whole syncs differ by more than the log costs, so it is timed inside one."""

    inside = False

    def __init__(self, spent):
        self.spent = spent

    def timed(self, method):
        @wraps(method)
        def call(*args, **kwargs):
            if self.inside:
                return method(*args, **kwargs)
            self.inside, started = True, (time.perf_counter(), time.thread_time())
            try:
                return method(*args, **kwargs)
            finally:
                self.inside = False
                wall_s, cpu_s = time.perf_counter() - started[0], time.thread_time() - started[1]
                self.spent.append((method.__name__, wall_s, cpu_s))

        return call


def sync(client, spent):
    """(wall, CPU) seconds in the log's code, and then in all the rest."""
    spent.clear()
    started = time.perf_counter(), time.process_time()
    assert finished(client, client.sync(), 600).state is State.COMPLETED
    wall_s, cpu_s = (sum(call[column] for call in spent) for column in (1, 2))
    rest = time.perf_counter() - started[0] - wall_s, time.process_time() - started[1] - cpu_s
    return wall_s, cpu_s, *rest


@benchmark
def undo_log():
    """A first download of 10,000 IMAP messages, and then unchanged syncs (40 ms)."""
    watch = Stopwatch(spent := [])
    with contextlib.ExitStack() as stack:
        for owner, names in ENTRANCES.items():
            for name in names:
                stack.enter_context(patch.object(owner, name, watch.timed(getattr(owner, name))))
        server = stack.enter_context(running_dovecot())
        server.warm(user := server.mailbox(int(10_000 * SCALE), 10))
        port, _ = stack.enter_context(slow_link(server.imaps, rtt_ms=40))
        profile = stack.enter_context(new_profile())
        account = mail_account(server, user, port) | {"folder": str(profile.data_dir / "copy")}
        profile = stack.enter_context(new_profile(accounts={"mail": account}))
        stack.enter_context(Host(profile, vault=MemoryVault(), scheduling=False))
        client = Client(profile)
        wall_s, cpu_s, rest_s, rest_cpu_s = sync(client, spent)
        show("first download, time added by the log", 100 * wall_s / rest_s, "%", at_most=3)
        show("first download, CPU added by the log", 100 * cpu_s / rest_cpu_s, "%", at_most=3)
        log = f"{account['folder']}/Records/changes.imap.jsonl"
        with open(log, "rb") as file:
            show("first download, lines written", len(file.readlines()), at_most=2)
            rounds = [sync(client, spent) for _ in range(9)]
            show("unchanged sync, bytes written to the log", len(file.read()), at_most=0)
        added_s = percentile([each[0] for each in rounds], 0.5)
        show("unchanged sync, time in the log's code, median of 9", 1000 * added_s, "ms", at_most=2)
