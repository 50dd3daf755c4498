import json
import os
from pathlib import Path

import pytest

from desktopsync.core.errors import ItemRejected
from desktopsync.core.status import Errand
from desktopsync.engine.errands import verify
from tests.engine.fake import Service, files, raising
from tests.engine.fake_drive import DriveSolo
from tests.engine.fake_writes import WritableDrive
from tests.engine.solo import Solo

VERIFY = Errand("verify")


@pytest.fixture
def solo(tmp_path):
    return Solo(tmp_path, Service(INBOX=12, Work=3)).sync()


def rot(path):
    stat = path.stat()
    with path.open("r+b") as file:
        file.write(b"X")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def test_a_sound_copy_passes_whatever_a_mail_program_has_renamed(solo):
    path = files(solo.root / "Mail")[0]
    path.rename(path.parent.parent / "cur" / f"{path.name}:2,S")
    done = solo.errand(VERIFY)
    assert (done.report.counts, done.report.faults, done.then_sync) == ({"intact": 15}, 0, False)


def test_every_fault_is_named_and_the_next_sync_repairs_it(solo):
    gone, damaged = files(solo.root / "Mail/INBOX")[:2]
    gone.unlink()
    rot(damaged)
    solo.service.deliver("Work", b"From: a@example.com\r\n\r\nno Message-ID and no subject")
    solo.service.log.pop()  # the change feed says nothing of it
    done = solo.errand(VERIFY)
    named = [json.loads(line) for line in Path(done.report.file).read_text().splitlines()]
    assert sorted((line["label"], line["path"]) for line in named) == [
        ("damaged", damaged.relative_to(solo.root).as_posix()),
        ("missing", "Mail/INBOX/000001"),
        ("missing", "Mail/Work/000016"),
    ]
    assert (done.report.faults, done.then_sync) == (3, True)
    solo.sync().assert_exact()
    assert (len(solo.removed()), solo.errand(VERIFY).report.counts) == (1, {"intact": 16})


def test_rot_in_removed_is_named_and_what_was_deleted_from_it_is_not(solo):
    for id in list(solo.service.folders["INBOX"])[:3]:
        solo.service.delete("INBOX", id)
    deleted, rotten, _ = files(solo.sync().root / "Removed")
    deleted.unlink()
    rot(rotten)
    report = solo.errand(VERIFY).report
    assert [(f.label, solo.root / f.path) for f in report.findings] == [("beyond repair", rotten)]
    assert report.faults == 1


def test_a_folder_that_cannot_be_listed_is_a_fault(solo):
    solo.service.before = raising(ItemRejected("No."), "changes", "Work")
    assert [(f.label, f.path) for f in solo.errand(VERIFY).report.findings] == [
        ("not listed", "Work")
    ]


def test_it_resumes_after_a_restart_and_reads_each_file_once(solo, monkeypatch):
    read, digest_of = [], verify.digest_of
    monkeypatch.setattr(verify, "_BATCH", 4)
    monkeypatch.setattr(verify, "digest_of", lambda path: read.append(path) or digest_of(path))
    solo.giving_way = lambda: bool(read) and len(read) % 4 == 0 and not read.append(None)
    report = solo.errand(VERIFY, restarting=True).report
    assert (report.counts, len(list(filter(None, read)))) == ({"intact": 15}, 15)


def test_in_a_two_way_copy_rot_is_repaired_and_edits_are_not_undone(tmp_path):
    drive = WritableDrive()
    for name in "rotten", "edited", "deleted", "sound", "other":
        drive.add(name, name.encode())
    solo = DriveSolo(tmp_path, drive).two_way(deletions=True).sync()
    rot(tmp_path / "Drive/rotten")
    (tmp_path / "Drive/edited").write_bytes(b"an edit")
    (tmp_path / "Drive/deleted").unlink()
    assert solo.errand(VERIFY).report.counts == {"intact": 2, "damaged": 1, "changed here": 2}
    solo.sync().assert_exact()
    assert (drive.contents(), solo.conflicts) == ([b"an edit", b"other", b"rotten", b"sound"], [])
