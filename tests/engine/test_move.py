"""Moving a copy to another folder or disk."""

import itertools
import os
import random
import shutil
import subprocess

import pytest

from desktopsync.core.errors import BadInput, DiskError, SyncError
from desktopsync.core.model import FLAGGED, SEEN
from desktopsync.core.status import Errand
from desktopsync.jobs.move import CopyMover
from desktopsync.jobs.move_records import origin_of
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.folder import AccountFolder
from tests.engine.fake import files
from tests.engine.fake_drive import DriveSolo
from tests.engine.fake_writes import WritableDrive, WritableMail
from tests.engine.solo import Solo
from tests.engine.test_books import solo as book  # noqa: F401
from tests.engine.test_power_cut import FrailDisk, PowerCut
from tests.exfat import exfat  # noqa: F401


@pytest.fixture
def mail(tmp_path):
    service = WritableMail(INBOX=4, Work=1)
    service.tag("INBOX", "000001", SEEN)
    service.tag("INBOX", "000002", SEEN, FLAGGED)
    solo = Solo(tmp_path / "old", service).two_way(deletions=True).sync()
    service.delete("INBOX", "000002")
    return solo.sync()


@pytest.fixture
def drive(tmp_path):
    service = WritableDrive()
    service.add("a.txt", b"one\n")
    service.add("b.txt", b"one\n", service.add("Work"))
    service.add("Empty")
    return DriveSolo(tmp_path / "old", service).two_way(deletions=True).sync()


@pytest.fixture
def target(request, tmp_path):
    return (request.getfixturevalue("exfat") if request.param == "exfat" else tmp_path) / "new"


def folder_at(solo, root, disk=None):
    return AccountFolder(root, "work", solo.folder.owner, disk or Disk())


def point(solo, root):
    solo.root, solo.folder = root, folder_at(solo, root)


def move(solo, target, disk=None, progress=lambda *_: None):
    new = folder_at(solo, target, disk)
    if solo.root != target:
        work = CopyMover(folder_at(solo, solo.root, disk), new, progress)
        work.copy(lambda: point(solo, target))
    if origin := origin_of(new):
        CopyMover(folder_at(solo, origin, disk), new, progress).clear_old()


def contents(root):
    """exFAT keeps times to two seconds."""
    return {
        str(path.relative_to(root)).replace(";2,", ":2,"): path.is_file()
        and (path.read_bytes(), path.stat().st_mtime // 2)
        for path in root.rglob("*")
        if ".desktopsync" not in path.parts and path.name != "config"
    }


def assert_nothing_moves(solo):
    fetched = solo.service.fetched.copy()
    solo.sync().sync(full=True)
    assert (solo.service.fetched, solo.service.pushed) == (fetched, [])
    assert (solo.problems, solo.conflicts) == ([], [])
    assert solo.errand(Errand("verify")).report.faults == 0


@pytest.mark.parametrize("target", ["same", "exfat"], indirect=True)
@pytest.mark.parametrize("kind", ["mail", "drive", "book"])
def test_a_moved_two_way_copy_is_the_same_and_sends_and_fetches_nothing(request, kind, target):
    solo = request.getfixturevalue(kind)
    if kind == "book":  # which lies in tmp_path itself
        (old := solo.root / "old").mkdir()
        for name in "Yuque", ".desktopsync":
            (solo.root / name).rename(old / name)
        point(solo, old)
        solo.two_way(deletions=True).sync()
    (solo.root / "notes").mkdir()
    (solo.root / "notes/mine.txt").write_text("mine")
    old, before = solo.root, contents(solo.root)
    move(solo, target)
    assert (contents(target), old.exists()) == (before, False)
    assert_nothing_moves(solo)
    if kind == "book":
        git = ["git", "-C", target / "Yuque/Guide"]
        assert subprocess.check_output([*git, "status", "--porcelain"]) == b""
        subprocess.run([*git, "fsck"], check=True, capture_output=True)


def test_edits_that_were_unsent_are_sent_and_damage_is_not(drive, tmp_path):
    (damaged,) = drive.root.rglob("b.txt")
    was = damaged.stat()
    damaged.write_bytes(b"rot\n")
    os.utime(damaged, ns=(was.st_atime_ns, was.st_mtime_ns))
    (drive.root / "Drive/a.txt").write_bytes(b"edited\n")
    move(drive, tmp_path / "new")
    assert sorted(drive.sync().service.contents()) == [b"edited\n", b"one\n"]
    assert len(drive.service.pushed) == 1


def test_a_copy_carried_to_exfat_by_hand_is_not_downloaded_again(mail, exfat):  # noqa: F811
    def carry(origin, target):
        shutil.copyfile(origin, target.replace(":", ";"))

    shutil.copytree(mail.root, exfat / "new", copy_function=carry)
    point(mail, exfat / "new")
    assert_nothing_moves(mail)
    mail.service.deliver(tags=[SEEN])
    mail.service.tag("INBOX", "000001", FLAGGED)
    mail.sync()
    assert (len(files(mail.root / "Mail")), set(mail.service.fetched.values())) == (5, {1})


def test_a_power_cut_at_any_step_leaves_a_whole_copy_and_the_move_can_go_on(mail, tmp_path):
    before, rng = contents(mail.root), random.Random(1)
    for step in itertools.count():
        old, target, disk = mail.root, tmp_path / f"new{step}", FrailDisk()
        disk.fails_at = step
        try:
            move(mail, target, disk)
            break
        except PowerCut:
            disk.lose_what_was_not_flushed(rng)
        mail.folder.marker()
        assert contents(mail.root) == before
        move(mail, target)
        assert (contents(target), old.exists()) == (before, False)
    assert step > 15
    assert_nothing_moves(mail)


@pytest.mark.parametrize("step", ["copying", "deleting"])
def test_what_changes_during_and_between_tries_is_not_lost(mail, tmp_path, step):
    old, target = mail.root, tmp_path / "new"
    (note := old / "note").write_text("first")

    def stop(now, *_):
        if now == step and len(files(target / "Mail")) == 4:
            raise PowerCut

    with pytest.raises(PowerCut):
        move(mail, target, progress=stop)
    mail.service.tag("INBOX", "000001", FLAGGED)
    mail.sync()
    note.write_text("second")
    move(mail, target)
    mail.sync().assert_exact()
    kept = target / "note" if step == "copying" else note
    assert (kept.read_text(), [*old.rglob("*")]) == ("second", [note] * (step == "deleting"))


def test_a_disk_that_stores_other_bytes_gets_no_copy(mail, tmp_path):
    class Failing(Disk):
        def write(self, path, chunks, append=False):
            written = super().write(path, chunks, append)
            if "/Work/" in path:
                os.truncate(path, 3)
            return written

    old, before = mail.root, contents(mail.root)
    with pytest.raises(DiskError, match="reads back differently"):
        move(mail, tmp_path / "new", Failing())
    assert (mail.root, contents(old)) == (old, before)
    with pytest.raises(SyncError):
        folder_at(mail, tmp_path / "new").claim()
    move(mail, tmp_path / "new")
    assert contents(tmp_path / "new") == before


def test_bad_targets_are_refused_and_left_as_they_were(mail, tmp_path, monkeypatch):
    AccountFolder(tmp_path / "other", "other", "other at example.com", Disk()).claim()
    (tmp_path / "full").mkdir()
    (tmp_path / "full/file").touch()
    (tmp_path / "link").symlink_to(mail.root)
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    before = contents(tmp_path)
    for target, why in {
        "old/Mail/new": "inside the copy",
        "link/new": "inside the copy",
        "other": "another copy",
        "other/inner": "another copy",
        "full": "not empty",
        "full/file": "no folder",
        "full/file/new": "no folder",
        "new": "needs 20.* has 1.0 kB free",
    }.items():
        with pytest.raises(BadInput, match=f"(?i){why}"):
            move(mail, tmp_path / target)
    assert contents(tmp_path) == before


def test_own_files_that_exfat_cannot_hold_are_named_before_anything_is_copied(mail, exfat):  # noqa: F811
    for name in "Why?", "a", "A":
        (mail.root / name).touch()
    (mail.root / "link").symlink_to("a")
    with pytest.raises(BadInput, match=r"Why\?, a, link\."):
        move(mail, exfat / "new")
    assert not [*exfat.iterdir()]


def test_links_lead_where_they_did(mail, tmp_path):
    (tmp_path / "outside").write_text("outside")
    (mail.root / "inside").write_text("inside")
    (mail.root / "one").symlink_to("../outside")
    (mail.root / "two").symlink_to(mail.root / "inside")
    move(mail, target := tmp_path / "deeper/new")
    assert [(target / name).read_text() for name in ("one", "two")] == ["outside", "inside"]


def test_another_copy_in_the_old_place_is_not_cleared(mail, tmp_path):
    old, new = folder_at(mail, mail.root), folder_at(mail, tmp_path / "new")
    os.utime(old.private / "account.json", (10**9, 10**9))
    CopyMover(old, new, lambda *_: None).copy(lambda: None)
    shutil.rmtree(old.root)
    before = contents(Solo(old.root, mail.service).sync().root)
    CopyMover(old, new, lambda *_: None).clear_old()
    assert (contents(old.root), old.marker().owner, origin_of(new)) == (before, old.owner, None)
