"""Random commands from several clients at once, while real threads download from Dovecot."""

import faulthandler
import os
import random
import threading
from concurrent.futures import Future, wait
from pathlib import Path

import pytest

from desktopsync.core.errors import SyncError
from desktopsync.core.status import AccountState
from desktopsync.core.tasks import State
from tests.rig.mailrig import Proxy, verify
from tests.support import add_imap, eventually, finished

SEED, STEPS = int(os.environ.get("STRESS_SEED", 1)), int(os.environ.get("STRESS_STEPS", 60))
NAMES = "a", "b", "c"
CONFIG = "sync: {checkpoint_s: 0.001, slice_s: 0.05, batch_size: 5, history_size: 100000}\n"


def in_thread(work, *args):
    """A daemon, so that a frozen engine fails the test and does not hang it."""
    result = Future()

    def run():
        try:
            result.set_result(work(*args))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def test_no_mix_of_commands_freezes_the_engine_or_raises_a_false_alarm(start, dovecot, caplog):
    client, user = start(CONFIG), dovecot.mailbox(150, 3)

    def control(rng):
        name = rng.choice((*NAMES, None))
        rng.choice(
            [
                lambda: (client.pause(name), client.resume(name)),
                lambda: (client.cancel(name), client.sync(name)),
                lambda: client.set_metered(rng.random() < 0.3),
                lambda: client.sync(name, full=True),
                lambda: client.verify(rng.choice(NAMES)),
            ]
        )()

    def configure(rng):
        name = rng.choice(NAMES)
        rng.choice(
            [
                lambda: client.put_setting(("sync", "max_parallel"), rng.randint(1, 4)),
                lambda: (client.set_enabled(name, False), client.set_enabled(name, True)),
                lambda: client.choose_folders(name, skip=rng.choice(([], ["Sent"], ["Archive"]))),
                lambda: (
                    client.remove(name),
                    add_imap(client, name, dovecot, user, port=link.port),
                ),
            ]
        )()

    def look(rng):
        errors = [each.error for each in (*client.accounts(), *client.queue()) if each.error]
        assert errors == []

    def repeat(step, seed, steps):
        rng = random.Random(seed)
        for _ in range(steps):
            threading.Event().wait(rng.uniform(0, 2 * 0.04 * STEPS / steps))
            try:
                step(rng)
            except SyncError as error:  # another client may just have taken the account away
                if not ("no account called" in error.message or "is disabled" in error.message):
                    raise

    with Proxy(dovecot.imaps, rtt_ms=5, mbit=20) as link:
        for name in NAMES:
            add_imap(client, name, dovecot, user, port=link.port)
        jobs = (control, STEPS), (control, STEPS), (configure, STEPS // 4), (look, STEPS * 2)
        clients = [in_thread(repeat, step, SEED * 10 + n, k) for n, (step, k) in enumerate(jobs)]
        if wait(clients, timeout=60 + STEPS).not_done:
            faulthandler.dump_traceback()
            pytest.fail("the engine is frozen")
        for each in clients:
            each.result()
        client.set_metered(False)
        client.set_auto_sync(False)
        client.resume()
        for name in NAMES:
            client.choose_folders(name, skip=[])
            assert finished(client, client.sync(name)).state in (State.COMPLETED, State.CANCELLED)
        eventually(lambda: not client.queue(), 60)
    for account in client.accounts():
        assert account.status is AccountState.IDLE
        assert verify(dovecot.root, Path(account.folder), user=user).exact
    assert [task for task in client.history() if task.state is State.FAILED] == []
    assert [record.getMessage() for record in caplog.records if record.levelname != "INFO"] == []
