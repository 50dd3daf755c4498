"""Which changes need review, and for how long."""

import pytest

from desktopsync.core.errors import Unreachable
from desktopsync.core.settings import Settings, Sync
from desktopsync.mirror.change_log import ChangeLog
from desktopsync.sync.changes.writer import LogWriter
from tests.engine.fake import files
from tests.engine.fake_drive import Drive, DriveSolo
from tests.engine.fake_writes import WritableMail
from tests.engine.solo import Solo
from tests.engine.test_change_log import copied, empty, lose_state
from tests.engine.test_power_cut import PowerCut


def mailbox(tmp_path, **counts):
    service = WritableMail(**counts)
    service.fetch_size = service.page_size = 200
    solo = Solo(tmp_path / "copy", service)
    solo.settings = Settings(sync=Sync(settle_s=1e-6))
    return solo.sync()


def folder_of_files(tmp_path, size):
    top = (drive := Drive()).add("Taxes")
    ids = [drive.add(str(number), b"%d" % number, top) for number in range(size)]
    solo = DriveSolo(tmp_path / "copy", drive)
    solo.settings = Settings(sync=Sync(settle_s=1e-6))
    return solo.sync(), top, ids


def counts(solo):
    return [(review.kind, review.count) for review in solo.sync().reviews]


@pytest.mark.parametrize("to", [None, "Trash"])
@pytest.mark.parametrize(
    ("size", "lost", "alarms"),
    [(110, 50, False), (110, 51, True), (10, 5, False), (10, 6, True), (9, 9, False)],
)
def test_more_than_50_or_most_of_a_folder_of_ten(tmp_path, size, lost, alarms, to):
    solo = mailbox(tmp_path, INBOX=12, Work=size)
    empty(solo.service, "Work", lost, to)
    assert counts(solo) == [("deleted", lost)] * alarms


@pytest.mark.parametrize("to", [None, "Trash"])
def test_a_small_account_of_small_folders_that_is_wiped(tmp_path, to):
    solo = mailbox(tmp_path, INBOX=6, Work=6)
    for folder in "INBOX", "Work":
        empty(solo.service, folder, to=to)
    assert counts(solo) == [("deleted", 12)]


def test_a_folder_counts_with_its_subfolders(tmp_path):
    drive = Drive()
    top = drive.add("Taxes")
    years = [drive.add(year, None, top) for year in ("2023", "2024")]
    for number in range(26):
        drive.add(str(number), b"%d" % number, years[number % 2] if number < 12 else None)
    solo = DriveSolo(tmp_path, drive).sync()
    drive.delete(top)
    assert counts(solo) == [("deleted", 12)]


@pytest.mark.parametrize(("pause_s", "total"), [(1500, 6), (2000, 0)])
def test_a_slow_loss_is_added_up_over_an_hour(tmp_path, pause_s, total):
    solo = mailbox(tmp_path, INBOX=20)
    solo.review_above = 5
    for _ in range(3):
        assert not solo.reviews
        empty(solo.service, "INBOX", 2)
        lose_state(solo.sync()).sync().clock.advance(pause_s)
    assert sum(review.count for review in solo.reviews) == total


def test_a_mass_overwrite_needs_review_and_one_busy_file_does_not(tmp_path):
    drive = Drive()
    ids = [drive.add(str(number), b"%d" % number) for number in range(10)]
    solo = DriveSolo(tmp_path, drive).sync()
    for number in range(7):
        drive.set(ids[0], body=b"draft %d" % number)
        assert counts(solo) == []
    solo.clock.advance(4000)
    for id in ids:
        drive.set(id, title=f"{id}.locked", body=b"encrypted " + id.encode())
    assert counts(solo) == [("replaced", 10)]


@pytest.mark.parametrize("upset", [lambda solo: solo, lose_state])
def test_new_files_in_their_place_do_not_hide_the_loss_of_a_folder(tmp_path, upset):
    solo, top, ids = folder_of_files(tmp_path, 12)
    for id in ids:
        solo.service.delete(id)
        solo.service.add(f"{id}.locked", b"encrypted " + id.encode(), top)
    assert counts(upset(solo)) == [("deleted", 12)]
    assert solo.holdings.only_copies == 12


def test_files_that_come_and_go_within_the_hour_count_in_the_size_of_their_folder(tmp_path):
    solo, top, _ = folder_of_files(tmp_path, 10)
    passing = [solo.service.add(f"draft {n}", b"draft %d" % n, top) for n in range(8)]
    solo.sync()
    for id in passing:
        solo.service.delete(id)
    assert counts(solo) == []


def test_files_left_over_by_a_loss_of_state_are_only_copies_until_they_are_back(tmp_path):
    solo, top, _ = folder_of_files(tmp_path, 12)
    nodes = solo.service.delete(top)
    for _ in range(2):
        assert (counts(lose_state(solo)), solo.holdings.only_copies) == ([("deleted", 12)], 12)
    for id, node in nodes.items():
        solo.service.set(id, **node)
    assert (counts(solo), solo.holdings.only_copies, solo.lost) == ([], 0, 0)


@pytest.mark.parametrize("upset", [lambda solo: solo, lose_state])
def test_a_loss_that_a_power_cut_left_unjudged_needs_review_hours_later(
    tmp_path, monkeypatch, upset
):
    solo = mailbox(tmp_path, INBOX=70)
    empty(solo.service, "INBOX", 60)

    def cut_once_it_is_logged(*_, **__):
        if solo.logged():
            raise PowerCut

    with monkeypatch.context() as patch:
        patch.setattr(LogWriter, "judge", cut_once_it_is_logged)
        with pytest.raises(PowerCut):
            solo.sync()
    solo.clock.advance(8000)
    empty(solo.service, "INBOX", 1)
    assert ("deleted", 60) in counts(upset(solo))


def test_a_small_loss_stays_small_when_the_state_is_lost_and_the_service_is_away(
    tmp_path, monkeypatch
):
    solo = mailbox(tmp_path, INBOX=40)
    empty(solo.service, "INBOX", 10)
    lose_state(solo.sync())

    def away():
        raise Unreachable("No answer.")

    with monkeypatch.context() as patch:
        patch.setattr(solo.service, "collections", away)
        with pytest.raises(Unreachable):
            solo.sync()
    assert counts(solo) == []


def test_moves_and_an_emptied_trash_need_none(tmp_path):
    solo = mailbox(tmp_path, INBOX=60)
    for _ in range(60):
        solo.service.deliver("Trash")
    empty(solo.sync().service, "Trash")
    empty(solo.service, "INBOX", to="Archive")
    assert counts(solo) == []


def test_what_this_computer_sent_needs_none(tmp_path):
    solo = mailbox(tmp_path, INBOX=30).two_way(deletions=True).sync()
    solo.review_above = 2
    for path in files(solo.root / "Mail/INBOX")[:4]:
        path.unlink()
    for _ in range(2):
        solo.sync().clock.advance(600)
    assert (len(solo.service.folders["Trash"]), counts(solo)) == (4, [])
    assert [line.sent for line in solo.logged("deleted")] == [True] * 4


def test_it_outlasts_time_the_state_and_a_copy_until_it_is_dismissed(tmp_path):
    solo = mailbox(tmp_path, INBOX=12)
    empty(solo.service, "INBOX", 8)
    (review,) = solo.sync().reviews
    solo.clock.advance(30 * 86_400)
    assert lose_state(solo).sync().reviews == [review]
    solo = copied(solo)
    assert solo.sync().reviews == [review]
    ChangeLog(solo.root, "imap").mark([review.id], "dismissed", solo.clock.now(), solo.folder.disk)
    assert counts(solo) == counts(lose_state(solo)) == []


def test_it_ends_when_everything_is_back(tmp_path):
    solo = mailbox(tmp_path, INBOX=12)
    empty(solo.service, "INBOX", to="Trash")
    empty(solo.sync().service, "Trash", 11, to="INBOX")
    assert counts(solo) == [("deleted", 12)]
    empty(solo.service, "Trash", to="INBOX")
    assert counts(solo) == []
