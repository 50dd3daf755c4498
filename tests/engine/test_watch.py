"""When the engine listens for news, and what it does on hearing some."""

import queue
import threading

import pytest
from msgspec.structs import replace

from desktopsync.core.errors import NeedsLogin, Transient, Unreachable
from desktopsync.core.status import AccountState
from desktopsync.core.tasks import Priority, State
from tests.engine.fake import Service, raising
from tests.engine.fake_writes import WritableMail
from tests.support import eventually


class Watch(queue.SimpleQueue):
    closed = False

    def __iter__(self):
        while (event := self.get()) != "closed":
            if event:
                raise event
            yield

    def close(self):
        self.closed = True
        self.put("closed")


class Pushing(Service):
    def __init__(self):
        super().__init__(INBOX=1)
        self.watches = []

    def watch(self):
        self.watches.append(Watch())
        return self.watches[-1]

    def rest(self):
        pass


@pytest.fixture
def service(world):
    world.services["a"] = service = Pushing()
    world.reaches(world.sync("a"))
    eventually(lambda: service.watches)
    return service


def test_news_starts_a_sync_at_high_priority(world, service):
    service.deliver()
    service.watches[0].put(None)
    eventually(lambda: len(world.state.history) == 2)
    assert (world.task(2).priority, world.is_exact("a")) == (Priority.HIGH, True)
    assert (len(service.watches), service.closed) == (1, 0)


def test_an_outage_shows_and_the_watch_comes_back_by_itself(world, service):
    world.advance(600)
    service.before = raising(Unreachable("No route."), "collections", times=1)
    service.watches[0].put(Transient("Silent."))
    eventually(lambda: world.status("a").status is AccountState.ERROR)
    service.deliver()
    world.advance(6)
    eventually(lambda: len(service.watches) == 2)
    assert world.is_exact("a")


@pytest.mark.parametrize(
    "stop",
    [
        lambda world: world.engine.pause("a"),
        lambda world: world.set("sync", auto=False),
        lambda world: world.set("sync", max_watched=0),
        lambda world: world.accounts.pop("a") and world.engine.reconfigure(),
    ],
    ids=["paused", "not automatic", "switched off", "removed"],
)
def test_no_connection_stays_open_for_an_account_that_is_not_to_sync(world, service, stop):
    stop(world)
    eventually(lambda: (service.watches[0].closed, service.closed) == (True, 1))


def test_a_refused_login_ends_the_watch(world, service):
    service.before = raising(NeedsLogin("Refused."), "collections")
    world.reaches(world.sync("a"), State.FAILED)
    eventually(lambda: [watch.closed for watch in service.watches] == [True])


def test_an_inline_engine_does_not_listen(world, service):
    world.restart(scheduling=False)
    world.reaches(world.sync("a"))
    eventually(lambda: [watch.closed for watch in service.watches] == [True])


def test_a_watch_on_the_disk_that_each_failure_stops_leaves_no_thread_behind(world):
    def watch_threads():
        """Ours, and those of the library."""
        threads = set(threading.enumerate()) - others
        return [t for t in threads if t.name == "watch" or "watchdog" in type(t).__module__]

    others = set(threading.enumerate())
    world.accounts["a"] = replace(world.accounts["a"], two_way=True)
    world.services["a"] = service = WritableMail(INBOX=1)
    world.set("retry", request_tries=1, task_tries=1)
    for _ in range(3):
        world.reaches(world.sync("a"))
        eventually(lambda: len(watch_threads()) > 1)
        service.before = raising(Transient("Busy."), "collections")
        world.reaches(world.sync("a"), State.FAILED)
        eventually(lambda: not watch_threads())
        service.before = lambda call, _: None
