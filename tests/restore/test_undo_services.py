"""Undoing what happened to files, events, contacts and pages, through the whole engine."""

import pytest

from tests.restore import accounts
from tests.restore.accounts import Scene
from tests.support import eventually
from tests.yuque.backend import LOGIN
from tests.yuque.test_source import yuque  # noqa: F401


@pytest.fixture(params=["Drive", "Calendar", "Contacts", "Yuque"])
def scene(request, computer):
    if request.param == "Yuque":
        simulator = request.getfixturevalue("yuque")
        book = simulator.add_book(LOGIN, "Handbook", "handbook")
        yield Scene.at_yuque(computer, simulator, accounts.Yuque(book))
    else:
        simulator = request.getfixturevalue("google")
        yield Scene.at_google(computer, simulator, getattr(accounts, request.param)(simulator))
        assert simulator.calendar.mails == []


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


def test_a_mass_overwrite_with_new_names_is_undone_in_place(scene):
    server = scene.server
    ids = [server.add(1, f"Item{n}", f"first {n}") for n in range(10)]
    scene.sync()
    before = server.picture()
    for n, id in enumerate(ids):
        server.overwrite(id, f"locked {n}")
        server.rename(id, f"Item{n}.locked")
    scene.sync()
    assert scene.restore().counts["older versions put back"] == 10
    assert (server.picture(), server.ids()) == (before, ids)


def test_any_version_becomes_current_and_the_others_are_kept(scene):
    server = scene.server
    id = server.add(1, "Item", "first")
    for text in "second", "third":
        scene.sync()
        server.overwrite(id, text)
    scene.sync()
    for text in "first", "second", "third":
        old = [p for p in files_in(scene.copy / "Removed") if p.name.startswith(("Item", "2027"))]
        path = next(path for path in old if text in path.read_text())
        assert scene.computer.put_back(path) == {"older versions put back": 1}
        assert ([item[2] for item in server.picture()], server.ids()) == ([text], [id])
        assert scene.computer.put_back(path) == {"already there": 1}
        scene.sync()


def test_a_version_that_is_made_current_undoes_its_change(scene):
    server = scene.server
    id = server.add(1, "Item", "first")
    scene.sync()
    server.overwrite(id, "second")
    server.rename(id, "Other")
    scene.sync()
    (old,) = (p for p in files_in(scene.copy / "Removed") if p.name.startswith(("Item", "2027")))
    (change,) = (each.id for each in scene.client.changes() if each.kind == "replaced")
    scene.computer.put_back(old)
    assert next(each for each in scene.client.changes() if each.id == change).undone


def test_a_search_narrows_what_is_put_back(scene):
    server = scene.server
    ids = [server.add(0, title, f"{title} text") for title in ("Apple", "Pear")]
    then = scene.sync()
    for id in ids:
        server.delete(id)
    scene.sync()
    eventually(lambda: scene.client.search("label:removed apple").hits)
    assert scene.restore(as_of=then, query="apple").counts == {"new": 1}
    assert [title for _, title, _ in server.picture()] == ["Apple"]


def files_in(directory):
    return [path for path in directory.rglob("*") if path.is_file()]
