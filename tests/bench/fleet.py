"""Worker processes on PostgreSQL, copying a simulated domain."""

import signal
import time
from contextlib import contextmanager

import psutil

from desktopsync.daemon.host import connect
from desktopsync.demo.google import GoogleSimulator
from tests.bench.harness import benchmark, new_profile, peak_mb, show
from tests.fleet.rig import Fleet, fill
from tests.rig.postgres import running_postgres
from tests.support import eventually


@contextmanager
def domain(postgres, users, messages, **settings):
    with GoogleSimulator() as google, new_profile() as profile:
        fill(google.workspace.populate(users), messages)
        with Fleet(google, profile, postgres.new_database(), **settings) as fleet:
            yield fleet
            for bug in fleet.bugs():
                print(bug)
            show("bugs in the workers' logs", len(fleet.bugs()), at_most=0)


@benchmark
def fleet_chaos():
    """3 workers, 200 users of 30 messages: a kill, a freeze and a restart of PostgreSQL."""
    quota = 200_000  # less than these users would spend, so that the project is the limit
    services, sync = {"gmail": {"project_units_per_minute": quota}}, {"max_parallel": 16}
    with (
        running_postgres() as postgres,
        domain(postgres, 200, 30, services=services, sync=sync) as fleet,
    ):
        google = fleet.google
        killed, frozen, _ = fleet.start(3)
        time.sleep(15)
        held = fleet.freeze(killed)
        killed.kill()
        killed_at, waiting = time.time(), set(held)

        def taken_over():
            waiting.difference_update(*(fleet.locked_by(worker) for worker in fleet.workers[1:]))
            return not waiting

        eventually(taken_over, 120)
        show("accounts that the killed worker had", len(held), at_least=1)
        show("another worker has had each of them after", time.time() - killed_at, "s", at_most=30)
        fleet.start()
        stuck = fleet.freeze(frozen)
        time.sleep(10)
        postgres.stop("immediate")
        time.sleep(5)
        postgres.start()
        time.sleep(30)
        show("accounts that the frozen worker held up", len(stuck))
        frozen.send_signal(signal.SIGCONT)
        fill(google.mailboxes.values(), 1)
        fleet.wait_until_synced(0, 600)
        fleet.run("sync")
        show("copies that are not exact", len(fleet.inexact()), at_most=0)
        show("messages fetched twice", google.downloads - 200 * 31)
        spent = fleet.most_spent_in(60) / quota
        show("the busiest minute, of the project's quota", 100 * spent, "%", at_most=100)
        show("calls refused for a user's quota", google.refusals.total(), at_most=0)


@benchmark
def fleet_scaling():
    """60 users of 40 messages, 500 ms a call: one worker against three."""
    rates = []
    with running_postgres() as postgres:
        for count in (1, 3):
            services = {"gmail": {"user_units_per_minute": None}}
            with domain(postgres, 60, 40, services=services) as fleet:
                fleet.google.delay_s = 0.5
                fleet.start(count)
                fleet.wait_until_synced(0, 600)
                rates.append(60 * 40 / (fleet.spent[-1][0] - fleet.spent[0][0]))
                show(f"messages a second, with {count}", rates[-1])
                show("copies that are not exact", len(fleet.inexact()), at_most=0)
    show("three workers against one", rates[1] / rates[0], "x", at_least=2.5)


@benchmark
def fleet_costs():
    """What one worker spends on 200 users, for sizing a fleet."""
    services = {"gmail": {"user_units_per_minute": None}}
    with running_postgres() as postgres, domain(postgres, 200, 50, services=services) as fleet:
        [worker] = fleet.start()
        process = psutil.Process(worker.pid)

        def cpu_ms():
            return 1000 * sum(process.cpu_times()[:2])

        fleet.wait_until_synced(0, 600)
        first_ms, spent, began = cpu_ms(), len(fleet.spent), time.time()
        with connect(fleet.profile) as client:
            client.sync()
        fleet.wait_until_synced(began, 600)
        turn_ms = (cpu_ms() - first_ms) / 200
        show("processor time for a turn with nothing new", turn_ms, "ms")
        show("its quota", sum(units for _, units in fleet.spent[spent:]) / 200, "units")
        show("processor time for a small message", (first_ms - 200 * turn_ms) / 10_000, "ms")
        show("the worker's peak memory", peak_mb(worker.pid), "MB")
        began = time.time()
        fleet.run("status")
        show("desktopsync status", time.time() - began, "s")
