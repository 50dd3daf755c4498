"""A server with Exchange's capabilities, which do not include CONDSTORE."""

import contextlib
import json
import statistics
import time
from pathlib import Path

import psutil

from desktopsync.core.tasks import Priority
from tests.bench.harness import (
    SCALE,
    benchmark,
    daemon,
    mail_account,
    new_profile,
    show,
    slow_link,
)
from tests.bench.mail import Mbsync, filled, race, show_pushes
from tests.imap.relay import EXCHANGE, Relay
from tests.rig import mailrig, running_dovecot
from tests.support import eventually

CHECKS = 11  # a whole round of the rotation
INTERVAL_S = 4


@benchmark
def imap_exchange():
    """Scheduled checks and pushes with 100,000 messages in 50 folders, at 40 ms."""
    with running_dovecot(offers=EXCHANGE) as server:
        user = filled(server, int(100_000 * SCALE), 50, small=True)
        with slow_link(server.imaps, rtt_ms=40) as (port, _):
            theirs, _ = race(server, user, port, {"mbsync": Mbsync}, fresh=False)
            with new_profile() as profile:
                with running(profile, server, user, port, INTERVAL_S) as client:
                    checks = [task.finished_at - task.started_at for task in scheduled(client)]
                ours = statistics.mean(checks)
                show(
                    f"our check: mean of {CHECKS} ({min(checks):.2f} to {max(checks):.2f})",
                    ours,
                    "s",
                )
                show("against mbsync's defaults", theirs / ours, "x", at_least=5)
                with running(profile, server, user, port) as client:
                    show_pushes("new mail", server, user, client)
                count_commands(profile, server, user)


def count_commands(profile, server, user):
    with contextlib.closing(Relay(server)) as relay:
        with running(profile, server, user, relay.port, INTERVAL_S) as client:
            relay.commands.clear()
            scheduled(client)
            show("commands for each check", len(relay.commands) / CHECKS)
            show(f"logins in {CHECKS} checks", len(relay.sent(b"LOGIN")), at_most=0)
        with running(profile, server, user, relay.port) as client, server.connect(user) as other:
            relay.commands.clear()
            other.select()
            for number in range(1, 6):
                last = client.history()[0].id
                other.store(str(number), "+FLAGS", r"\Draft")
                eventually(lambda last=last: client.history()[0].id > last and not client.queue())
            show("commands for five flags in INBOX", len(relay.commands))
            show("logins for them", len(relay.sent(b"LOGIN")), at_most=0)
            assert mailrig.verify(server.root, Path(client.accounts()[0].folder), user=user).exact


@contextlib.contextmanager
def running(profile, server, user, port, interval_s=10**6):
    """Gives the client, once the copy is whole and indexed and INBOX is watched."""
    config = {
        "accounts": {"mail": mail_account(server, user, port)},
        "sync": {"interval_s": interval_s},
    }
    profile.config_file.write_text(json.dumps(config))
    with daemon(profile) as (client, pid):
        started = time.time()
        eventually(lambda: sum(t.queued_at > started for t in client.history()) >= 1, 600)
        eventually(lambda: is_at_rest(psutil.Process(pid)), 600)
        eventually(lambda: not client.queue())
        yield client


def is_at_rest(engine):
    """The search index is built by its children."""

    def used_s():
        with contextlib.suppress(psutil.NoSuchProcess):
            return sum(sum(each.cpu_times()[:4]) for each in (engine, *engine.children(True)))

    before = used_s()
    time.sleep(1)
    return None not in (before, after := used_s()) and after - before < 0.1


def scheduled(client):
    last = client.history()[0].id

    def checks():
        return [t for t in client.history() if t.id > last and t.priority is Priority.NORMAL]

    while len(checks()) < CHECKS:
        time.sleep(INTERVAL_S / 4)
    assert not any(task.error or task.done for task in checks())
    return checks()[:CHECKS]
