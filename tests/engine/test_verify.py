import json
import os
from datetime import date
from pathlib import Path

import pytest

from desktopsync.core.errors import BadInput, ItemRejected, NeedsLogin, Transient, Unreachable
from desktopsync.core.status import Errand
from desktopsync.ipc.errands import every_finding, place
from desktopsync.jobs import verify, verify_items
from desktopsync.jobs.kinds import job_for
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


def test_findings_name_subjects_even_of_mail_whose_file_is_gone(solo):
    gone, damaged = files(solo.root / "Mail/INBOX")[:2]
    gone.unlink()
    damaged.write_bytes(damaged.read_bytes() + b"!")
    day = date.fromtimestamp(1_700_000_001)
    assert [place(finding) for finding in solo.errand(VERIFY).report.findings] == [
        f"“2 · {day}” in Mail/INBOX: It is not as it was stored.",
        f"“1 · {day}” in Mail/INBOX: Its file is gone.",
    ]


def test_new_mail_is_no_fault_and_mail_that_an_earlier_sync_left_is(solo):
    failing = solo.service.deliver()
    solo.service.before = raising(ItemRejected("No."), "fetch", failing)
    solo.sync().service.deliver()
    solo.service.deliver("New folder")
    report = solo.errand(VERIFY).report
    assert report.counts == {"intact": 15, "missing": 1, "new since the last sync": 2}
    assert report.faults == 1


def test_a_copy_that_was_never_synced_does_not_pass(tmp_path):
    assert Solo(tmp_path, Service(INBOX=3)).errand(VERIFY).report.counts == {"missing": 3}


@pytest.mark.parametrize("error", [NeedsLogin("Closed."), Unreachable("No route.")])
def test_without_the_service_the_files_are_still_checked_and_none_is_moved(solo, error):
    rot(damaged := files(solo.root / "Mail")[0])
    solo.service.before = raising(error, "collections")
    done = solo.errand(VERIFY)
    assert done.report.counts == {"intact": 14, "damaged": 1, "not listed": 1}
    assert (damaged.exists(), done.then_sync) == (True, False)


def test_a_folder_that_fails_at_every_try_does_not_keep_the_files_from_being_read(solo):
    rot(files(solo.root / "Mail")[0])
    solo.service.before = raising(Transient("Busy."), "changes", "Work")
    work = job_for("run", solo.name, VERIFY)
    for _ in range(solo.settings.retry.request_tries - 1):
        with pytest.raises(Transient):
            work.run_slice(solo.folder, solo.service, solo)
    report = work.run_slice(solo.folder, solo.service, solo).report
    assert report.counts == {"intact": 14, "damaged": 1, "not listed": 1}


def test_on_a_read_only_disk_it_finds_the_same_and_writes_nothing(solo, monkeypatch):
    solo.service.delete("INBOX", "000001")
    files(solo.sync().root / "Removed")[0].unlink()
    rot(files(solo.root / "Mail")[0])
    before = {path: path.stat().st_ctime_ns for path in solo.root.rglob("*")}
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(solo.root))
    report = solo.errand(VERIFY).report
    assert report.counts == {"intact": 13, "damaged": 1, "beyond repair": 1}
    assert len(list(every_finding(report))) == 2
    assert {path: path.stat().st_ctime_ns for path in solo.root.rglob("*")} == before


def test_an_edit_in_a_copy_that_only_downloads_is_no_fault_and_stays(tmp_path):
    drive = WritableDrive()
    changed = drive.add("changed there", b"old")
    for name in "rotten", "edited":
        drive.add(name, name.encode())
    solo = DriveSolo(tmp_path, drive).sync()
    for file in (tmp_path / "Drive").iterdir():  # as after a plain copy to another disk
        os.utime(file, (1, 1))
    assert solo.errand(VERIFY).report.counts == {"intact": 3}
    rot(tmp_path / "Drive/rotten")
    (tmp_path / "Drive/edited").write_bytes(b"an edit")
    drive.set(changed, body=b"new")
    report = solo.errand(VERIFY).report
    assert report.counts == {"damaged": 1, "changed here": 1, "new since the last sync": 1}
    assert (solo.sync().root / "Drive/edited").read_bytes() == b"an edit"
    assert solo.errand(VERIFY).report.faults == 0


def test_a_folder_that_cannot_be_listed_is_a_fault(solo):
    solo.service.before = raising(ItemRejected("No."), "changes", "Work")
    assert [(f.label, f.path) for f in solo.errand(VERIFY).report.findings] == [
        ("not listed", "Work")
    ]


def test_it_resumes_after_a_restart_and_reads_each_file_once(solo, monkeypatch):
    read, digest_of = [], verify_items.digest_of
    monkeypatch.setattr(verify, "_BATCH", 4)
    monkeypatch.setattr(
        verify_items, "digest_of", lambda path: read.append(path) or digest_of(path)
    )
    solo.yielding = lambda: bool(read) and len(read) % 4 == 0 and not read.append(None)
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


def test_losses_cannot_be_accepted_on_a_read_only_disk(solo, monkeypatch):
    solo.service.delete("INBOX", "000001")
    files(solo.sync().root / "Removed")[0].unlink()
    assert solo.errand(VERIFY).report.lost == 1
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(solo.root))
        with pytest.raises(BadInput, match="read-only"):
            solo.errand(Errand("verify", accept_losses=True))
    assert solo.errand(VERIFY).report.lost == 1
