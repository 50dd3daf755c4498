"""Undoing what happened to files, events, contacts and pages, through the whole engine."""

import itertools
import os
import random

import pytest

from tests.restore import accounts
from tests.restore.parts import NEW, Computer
from tests.yuque.backend import LOGIN
from tests.yuque.test_source import yuque  # noqa: F401


class Scene:
    def __init__(self, server, computer: Computer, clock):
        self.server, self.computer, self.client = server, computer, computer.client
        self.clock = clock
        self.copy = computer.home / "own"

    def sync(self):
        """Gives a moment just after it."""
        self.clock.advance(7200)
        self.computer.sync("own")
        self.clock.advance(2)
        return self.clock.now() - 1

    def run(self, tasks):
        (report,) = self.computer.reports(tasks).values()
        assert not report.counts.get("refused"), report.findings
        return report.counts

    def undo(self, ids, **options):
        return self.run(self.client.undo(ids, **options))

    def changes(self):
        return [change.id for change in self.client.changes()]


@pytest.fixture(params=["Drive", "Calendar", "Contacts", "Yuque"])
def scene(request, computer):
    if request.param == "Yuque":
        simulator = request.getfixturevalue("yuque")
        server = accounts.Yuque(simulator.add_book(LOGIN, "Handbook", "handbook"))
        one = computer(clock=simulator.clock)
        token = simulator.add_user(LOGIN)
        one.client.add_yuque("own", token, host=simulator.url, folder=one.home / "own")
    else:
        simulator = request.getfixturevalue("google")
        server = getattr(accounts, request.param)(simulator)
        one = computer(clock=simulator.clock)
        one.add_google("own", simulator, NEW, [server.service])
    yield Scene(server, one, simulator.clock)
    assert request.param != "Calendar" or simulator.calendar.mails == []


def test_every_kind_of_change_is_undone_once_and_what_came_later_stays(scene):
    server = scene.server
    ids = [server.add(n % 3, f"Item{n}", f"first {n}") for n in range(5)]
    scene.sync()
    before = server.picture()
    server.delete(ids[1])
    server.overwrite(ids[2], "locked")
    server.move(ids[3], 2)
    server.rename(ids[4], "Other")
    server.add(0, "Later", "new")
    scene.sync()
    later = [item for item in server.picture() if item[1] == "Later"]
    damaged, changes = server.picture(), scene.changes()

    preview = scene.undo(changes, dry_run=True)
    assert server.picture() == damaged
    assert scene.undo(changes) == preview
    assert preview["new"] == 1
    assert server.picture() == sorted(before + later)
    assert ids[2] in server.ids()
    assert any(b"locked" in path.read_bytes() for path in files_in(scene.copy / "Removed"))
    scene.sync()
    assert scene.undo(changes).keys() == {"already there"}
    assert server.picture() == sorted(before + later)


@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", "1"))))
def test_a_restore_as_of_any_sync_gives_the_picture_taken_then(scene, seed):
    """An item is known by the first word of its text, which no change touches."""
    server, chance, numbers = scene.server, random.Random(seed), itertools.count()

    def add():
        n = next(numbers)
        server.add(chance.randrange(3), f"Item{n}", f"{n} first")

    def damage():
        was = set(server.picture())
        id = chance.choice(server.ids())
        match chance.choice(["delete", "move", "rename", "overwrite", "add"]):
            case "delete" if len(was) > 2:
                server.delete(id)
            case "move":
                server.move(id, chance.randrange(3))
            case "rename":
                server.rename(id, f"Renamed{next(numbers)}")
            case "overwrite":
                server.overwrite(id, "")
                ((_, _, text),) = was.difference(server.picture())
                server.overwrite(id, f"{text.split()[0]} version {next(numbers)}")
            case _:
                add()

    for _ in range(6):
        add()
    pictures = [(scene.sync(), server.picture())]
    for _ in range(2):
        for _ in range(2):
            for _ in range(5):
                damage()
            pictures.append((scene.sync(), server.picture()))
        moment, then = chance.choice(pictures[:-1])
        known = {text.split()[0] for _, _, text in then}
        later = [item for item in server.picture() if item[2].split()[0] not in known]
        scene.run(scene.client.restore("own", "own", as_of=moment))
        assert server.picture() == sorted(then + later)
        pictures.append((scene.sync(), server.picture()))


def files_in(directory):
    return [path for path in directory.rglob("*") if path.is_file()]
