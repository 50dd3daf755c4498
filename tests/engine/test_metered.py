"""Holding back on a metered network."""

import pytest

from desktopsync.core.tasks import State
from tests.engine.test_watch import Pushing
from tests.support import eventually


def held(world):
    with world.state.lock:
        return world.engine.reports.overview().held_for_metered


@pytest.mark.parametrize("way_out", ["another network", "anyway", "setting", "sync now"])
def test_a_running_download_is_held_and_later_finished(world, way_out):
    go, id = world.stall("a"), world.sync("a")
    world.reaches(id, State.RUNNING)
    world.engine.set_metered(True)
    world.reaches(id, State.PAUSED)
    assert (held(world), world.status("a").paused) == (True, False)
    go.set()
    {
        "another network": lambda: world.engine.set_metered(False),
        "anyway": world.engine.sync_anyway,
        "setting": lambda: world.set("network", hold_when_metered=False),
        "sync now": lambda: world.sync("a"),
    }[way_out]()
    world.reaches(id)
    assert (world.is_exact("a"), held(world)) == (True, way_out == "sync now")


def test_watches_and_the_schedule_rest_and_then_catch_up(world):
    world.services["a"] = service = Pushing()
    world.reaches(world.sync("a"))
    eventually(lambda: service.watches)
    world.engine.set_metered(True)
    service.deliver()
    world.engine.sync_if_automatic("a")
    assert world.state.tasks == {}
    eventually(lambda: service.watches[0].closed)
    world.engine.set_metered(False)
    eventually(lambda: len(service.watches) == 2)
    assert world.is_exact("a")


def test_the_persons_pause_outlasts_the_hold(world):
    world.engine.pause("a")
    id = world.sync("a")
    world.engine.set_metered(True)
    world.engine.set_metered(False)
    assert world.task(id).state is State.PAUSED


def test_syncing_anyway_ends_with_the_network(world):
    world.engine.set_metered(True)
    world.engine.sync_anyway()
    world.engine.set_metered(True)
    assert not held(world)
    world.engine.catch_up(reconnect=True)
    assert held(world)
