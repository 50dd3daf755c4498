"""A purge erases what chosen changes left in Removed/, and nothing else."""

import itertools
import random

import pytest

from desktopsync.core.status import Errand
from tests.engine.fake import Service
from tests.engine.fake_drive import Drive, DriveSolo
from tests.engine.fake_writes import WritableMail
from tests.engine.solo import Solo
from tests.engine.test_change_log import empty, log_file, lose_state
from tests.engine.test_only_copies import Keeping
from tests.engine.test_power_cut import FrailDisk, PowerCut
from tests.engine.test_verify import VERIFY


def latest(solo):
    """Syncs, and gives the id of the change that it found."""
    solo.clock.advance(4000)
    return solo.sync().logged()[-1].change


def purge(solo, *ids):
    solo.errand(Errand("purge", changes=ids))
    return solo


def assert_no_fault(solo):
    for _ in range(2):
        report = solo.errand(VERIFY).report
        assert (report.faults, report.lost, solo.sync(full=True).lost) == (0, 0, 0)
        lose_state(solo).sync()


def test_it_takes_one_change_and_is_no_fault(tmp_path):
    solo = Solo(tmp_path, WritableMail(INBOX=3, Work=2)).sync()
    empty(solo.service, "INBOX", to="Trash")
    trashed = latest(solo)
    assert len(purge(solo, trashed).mail()) == 5
    empty(solo.service, "Trash")
    empty(solo.service, "Work")
    solo.sync()
    assert [message[0] for message in purge(solo, trashed).removed()] == ["Work"] * 2
    assert (solo.holdings.only_copies, len(solo.logged("purged"))) == (2, 1)
    assert_no_fault(solo)


def test_a_version_goes_and_the_others_stay(tmp_path):
    id = (drive := Drive()).add("notes", b"one")
    solo = DriveSolo(tmp_path, drive).sync()
    changes = []
    for body in b"two", b"three":
        drive.set(id, body=body)
        changes.append(latest(solo))
    assert (purge(solo, changes[0]).removed(), solo.files()) == ([b"two"], {"notes": b"three"})
    assert_no_fault(solo)


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_that_two_changes_rest_on_goes_with_the_second(tmp_path, order):
    solo = Solo(tmp_path, Service(INBOX=1))
    solo.service.deliver("Work", *solo.service.folders["INBOX"]["000001"])
    changes = []
    for folder in "Work", "INBOX":
        empty(solo.sync().service, folder)
        changes.append(latest(solo))
    assert [len(purge(solo, id).removed()) for id in changes[::order]] == [1, 0]


def test_mail_that_is_kept_in_its_folder_stays(tmp_path):
    solo = Solo(tmp_path, Keeping(INBOX=2)).sync()
    empty(solo.service, "INBOX")
    assert len(purge(solo, latest(solo)).mail()) == 2


def test_a_line_that_points_out_of_removed_erases_nothing(tmp_path):
    id = (drive := Drive()).add("notes", b"one")
    solo = DriveSolo(tmp_path / "copy", drive).sync()
    drive.delete(id)
    change = latest(solo)
    (tmp_path / "notes").write_bytes(b"one")
    log = log_file(solo)
    log.write_text(log.read_text().replace("Removed/Drive/notes", "Removed/../../notes"))
    purge(solo, change)
    assert (tmp_path / "notes").exists()


def test_a_power_cut_at_any_step_is_no_fault_and_the_next_purge_ends_it(tmp_path):
    for step in itertools.count():
        solo = Solo(tmp_path / str(step), Service(INBOX=3), disk := FrailDisk()).sync()
        empty(solo.service, "INBOX", 2)
        change = latest(solo)
        disk.fails_at = disk.steps + step
        try:
            purge(solo, change)
        except PowerCut:
            disk.lose_what_was_not_flushed(random.Random(step))
        else:
            assert step > 3
            return
        assert solo.errand(VERIFY).report.lost == 0
        assert (purge(solo, change).removed(), len(solo.logged("purged"))) == ([], 1)
