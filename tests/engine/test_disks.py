"""A disk that is unplugged is a calm state, and it ends by itself."""

import os
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from desktopsync.core.status import AccountState, Update
from desktopsync.core.tasks import State, Wait
from desktopsync.engine import disks
from desktopsync.gui.condition import Look
from desktopsync.gui.shell.news import NewsTracker
from desktopsync.gui.view import EngineView
from desktopsync.mirror.mounts import is_unplugged
from tests.engine.fake import held
from tests.engine.test_watch import Pushing
from tests.support import eventually


class Disk:
    """It holds the copy of the account a, and leaves an empty mount point behind."""

    def __init__(self, root):
        self.point, self._away = root / "mnt", root / "away"
        self.copy = self.point / "a"

    def unplug(self):
        self.point.rename(self._away)
        self.point.mkdir()

    def plug_in(self):
        os.replace(self._away, self.point)


@pytest.fixture
def disk(world, monkeypatch):
    monkeypatch.setattr(disks, "LOOK_EVERY_S", 0.02)
    disk = Disk(world.root)
    world.services["a"] = Pushing()
    world.accounts["a"] = replace(world.accounts["a"], folder=str(disk.copy))
    for name in "bcdefgh":
        del world.accounts[name]
    world.restart()
    world.reaches(world.sync("a"))
    return disk


def becomes(world, state):
    eventually(lambda: world.status("a").status is state)


def test_it_is_noticed_with_no_sync_and_syncing_and_watching_come_back(world, disk):
    service = world.services["a"]
    disk.unplug()
    becomes(world, AccountState.NOT_CONNECTED)
    service.deliver()
    for _ in range(3):
        world.engine.sync_if_automatic("a")
        world.advance(301)
        eventually(lambda: world.task(2).waiting_for is Wait.DISK)
    assert (len(world.state.history), len(world.state.tasks)) == (1, 1)
    assert list(disk.point.iterdir()) == []
    watched = len(service.watches)
    disk.plug_in()
    world.reaches(2)
    eventually(lambda: len(service.watches) > watched)
    assert held(disk.copy / "Mail") == service.truth()
    assert (world.status("a").error, world.stats().failed) == (None, 0)


def test_a_download_that_loses_its_disk_waits_and_finishes(world, disk):
    service = world.services["a"]
    world.set("sync", auto=False)
    for _ in range(10):
        service.deliver()

    def before(call, _):
        if call == "fetch" and service.fetched.total() == 5:
            service.before = lambda *_: None
            disk.unplug()

    service.before = before
    id = world.sync("a")
    assert world.reaches(id, State.WAITING).error.kind == "NotConnected"
    disk.plug_in()
    assert world.reaches(id).failed == 0
    assert held(disk.copy / "Mail") == service.truth()


def test_an_engine_that_lives_for_one_command_knows_where_the_disk_is(world, disk, monkeypatch):
    monkeypatch.setattr(disks, "_FIRST_LOOK_S", 20)
    for step, state in (disk.unplug, "not connected"), (disk.plug_in, "idle"):
        world.stop()
        step()
        world.start(scheduling=False)
        assert world.status("a").status == state


def test_a_disk_that_comes_back_without_its_marker_is_an_error_that_also_ends(world, disk):
    disk.unplug()
    becomes(world, AccountState.NOT_CONNECTED)
    (world.root / "away/a/.desktopsync").rename(world.root / "private")
    disk.plug_in()
    becomes(world, AccountState.ERROR)
    assert world.status("a").error.kind == "CopyMissing"
    (world.root / "private").rename(disk.copy / ".desktopsync")
    becomes(world, AccountState.IDLE)


def test_the_tray_is_neither_green_nor_red_and_nothing_is_announced(world, disk):
    disk.unplug()
    task = world.reaches(world.sync("a"), State.WAITING)
    view = EngineView(connected=True)
    overview = world.engine.reports.overview()
    view.apply(Update(overview=overview, accounts=[world.status("a")], tasks=[task]))
    assert view.headline() == (Look.WAITING, "1 account not connected")
    assert view.conditions["a"].label == "Not connected"
    assert (view.problem_count(), NewsTracker().follow(view)) == (0, {})


def test_a_copy_that_was_deleted_from_the_home_folder_is_not_unplugged(tmp_path):
    (tmp_path / "Documents/Taxes").mkdir(parents=True)
    (tmp_path / "link").symlink_to("/nowhere/disk")
    places = ["DesktopSync/work", "Documents/work", "Documents", "link/work"]
    assert [is_unplugged(tmp_path / place) for place in places] == [False, False, False, True]


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs a mount namespace")
def test_a_mounted_disk_tells_a_deleted_copy_from_an_unplugged_one(tmp_path):
    script = """if True:
        import os
        from pathlib import Path
        from desktopsync.mirror.mounts import is_unplugged, mount_of
        os.system("mkdir disk && touch disk/stray && mount -t tmpfs none disk")
        mount = mount_of(copy := Path("disk/backups/work"))
        print(is_unplugged(copy, mount), is_unplugged(Path("disk"), mount))
        os.system("umount disk")
        print(is_unplugged(copy, mount), is_unplugged(Path("disk"), mount))
    """
    command = ["unshare", "-rm", sys.executable, "-c", script]
    assert subprocess.check_output(command, cwd=tmp_path) == b"False False\nTrue True\n"
