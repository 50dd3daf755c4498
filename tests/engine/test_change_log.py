"""What the log says of each thing that a service does, and what it survives."""

import shutil

import pytest

from desktopsync.core.change_log import CHANGE_KINDS
from desktopsync.core.model import FLAGGED, SEEN
from desktopsync.mirror.change_log import ChangeLog
from tests.engine.fake import Service
from tests.engine.fake_drive import Drive, DriveSolo
from tests.engine.fake_writes import WritableMail
from tests.engine.solo import Solo

EVERY_KIND = *CHANGE_KINDS, "began", "complete", "arrived", "emptied", "renumbered", "review"


def told(solo, *kinds):
    def place(side):
        return side and "/".join(side.folder)

    lines = solo.logged(*kinds)
    return sorted(((n.kind, n.what, place(n.before), place(n.after)) for n in lines), key=str)


def empty(service, folder, count=None, to=None):
    for id in sorted(service.folders[folder])[:count]:
        service.move(folder, id, to) if to else service.delete(folder, id)


def log_file(solo):
    return ChangeLog(solo.root, solo.name).path


def lose_state(solo):
    solo.state.unlink()
    return solo


def copied(solo):
    """As `cp -r` of what a person sees would: with new times, and with no state."""
    root = solo.root.with_name("copied")
    shutil.copytree(
        solo.root, root, copy_function=shutil.copy, ignore=shutil.ignore_patterns("*.db*")
    )
    other = type(solo)(root, solo.service)
    other.clock = solo.clock
    return other


@pytest.fixture
def mail(tmp_path):
    return Solo(tmp_path / "copy", WritableMail(INBOX=4, Work=3)).sync()


@pytest.fixture
def drive(tmp_path):
    service = Drive()
    folder = service.add("Plans")
    for name in "abc":
        service.add(name, name.encode(), folder)
    return DriveSolo(tmp_path / "drive", service).sync()


def test_a_first_download_writes_two_lines_and_an_unchanged_sync_none(mail):
    assert [line.kind for line in mail.logged(*EVERY_KIND)] == ["began", "complete"]
    before = log_file(mail).stat()
    mail.sync().sync(full=True)
    assert log_file(mail).stat().st_mtime_ns == before.st_mtime_ns


@pytest.mark.parametrize("upset", [lambda solo: solo, lose_state, copied])
def test_mail_that_is_deleted_moved_or_flagged_has_one_line_each(mail, upset):
    body = mail.service.delete("INBOX", "000001")[0]
    mail.service.move("INBOX", "000002", "Work")
    mail.service.tag("INBOX", "000003", SEEN)
    mail = upset(mail).sync()
    expected = [
        ("deleted", "item", "INBOX", None),
        ("moved", "item", "INBOX", "Work"),
        ("relabelled", "item", "INBOX", "INBOX"),
    ]
    assert told(mail) == expected
    (deleted,), (flagged,) = mail.logged("deleted"), mail.logged("relabelled")
    assert ((mail.root / deleted.kept).read_bytes(), deleted.title) == (body, "1 · 2023-11-14")
    assert (flagged.before.flags, flagged.after.flags) == ((), (SEEN,))
    assert told(lose_state(mail).sync()) == expected


@pytest.mark.parametrize("upset", [lambda solo: solo, lose_state, copied])
def test_files_that_are_deleted_replaced_or_renamed_have_one_line_each(drive, upset):
    drive.service.delete("0002")
    drive.service.set("0003", body=b"new")
    drive.service.set("0004", title="d")
    drive = upset(drive).sync()
    kinds = [("deleted", "a"), ("moved", "c"), ("replaced", "b")]
    for _ in range(2):
        assert sorted((line.kind, line.before.path[-1]) for line in drive.logged()) == kinds
        lines = drive.logged("deleted", "replaced")
        assert sorted((drive.root / line.kept).read_bytes() for line in lines) == [b"a", b"b"]
        lose_state(drive).sync()


def test_the_folder_before_trash_is_kept_and_emptying_is_no_new_deletion(mail):
    mail.service.tag("Work", "000005", FLAGGED)
    mail.sync().service.move("Work", "000005", "Trash")
    empty(lose_state(mail.sync()).sync().service, "Trash")
    (deleted,), (emptied,) = mail.sync().logged("deleted"), mail.logged("emptied")
    assert (deleted.before.folder, deleted.before.flags) == (("Work",), (FLAGGED,))
    assert (deleted.after.folder, emptied.change) == (("Trash",), deleted.change)
    assert emptied.kept.startswith("Removed/Mail/Trash/")


def test_a_deleted_folder_of_duplicates_is_on_record(mail):
    for message in list(mail.service.folders["INBOX"].values()):
        mail.service.deliver("Taxes", *message)
    del mail.sync().service.folders["Taxes"]
    assert told(mail.sync()) == [
        ("deleted", "folder", "Taxes", None),
        *[("deleted", "item", "Taxes", None)] * 4,
    ]
    assert len({line.change for line in mail.logged()}) == 1
    assert all((mail.root / line.kept).is_file() for line in mail.logged() if line.what == "item")


def test_a_renamed_mail_folder_is_a_move(mail):
    empty(mail.service, "Work", to="Jobs")
    del mail.service.folders["Work"]
    assert told(mail.sync()) == [
        ("moved", "folder", "Work", "Jobs"),
        *[("moved", "item", "Work", "Jobs")] * 3,
    ]


def test_a_folder_of_files_that_is_renamed_and_then_deleted(drive):
    drive.service.set("0001", title="Ideas")
    assert ("moved", "folder", "Plans", "Ideas") in told(drive.sync())
    drive.service.delete("0001")
    assert told(drive.sync(), "deleted") == [
        ("deleted", "folder", "Ideas", None),
        *[("deleted", "item", "Ideas", None)] * 3,
    ]


@pytest.mark.parametrize(("to", "kind"), [("Work", "moved"), ("Trash", "deleted")])
def test_a_move_whose_arrival_is_seen_first_is_one_line(mail, to, kind):
    mail.service.move("INBOX", "000001", to)
    mail.sync(to).sync()
    assert told(mail, *CHANGE_KINDS, "arrived") == [(kind, "item", "INBOX", to)]


def test_an_arrival_comes_before_what_happens_to_it(mail):
    id = mail.service.deliver()
    mail.sync("INBOX").service.tag("INBOX", id, SEEN)
    kinds = [line.kind for line in mail.sync().logged("arrived", "relabelled")]
    assert kinds == ["arrived", "relabelled"]


def test_new_ids_are_no_change(mail):
    mail.service.renumber("INBOX")
    assert told(mail.sync()) == []


DAMAGES = {
    "garbled": (lambda t: [*t[:3], b'{"when":\xff\x00 nonsense\n', *t[4:]], 1),
    "zeroed with its end": (lambda t: [*t[:3], bytes(len(t[3])), *t[4:]], 1),
    "torn": (lambda t: [*t[:-1], t[-1][:40]], 1),
    "without the end of the first download": (lambda t: [t[0], *t[2:]], 0),
    "saved by an editor": (lambda t: [b"\xef\xbb\xbf", b"\r\n\r\n".join(map(bytes.strip, t))], 0),
}


@pytest.mark.parametrize("upset", [lambda solo: solo, lose_state])
@pytest.mark.parametrize("name", DAMAGES)
def test_a_damaged_line_costs_only_itself(mail, name, upset):
    damage, cost = DAMAGES[name]
    mail.review_above = 4
    empty(mail.service, "INBOX")
    texts = log_file(mail.sync()).read_bytes().splitlines(keepends=True)
    log_file(mail).write_bytes(b"".join(damage(texts)))
    empty(mail.service, "Work")
    upset(mail).sync()
    assert (len(mail.logged("began")), len(mail.logged())) == (1, 7 - cost)
    assert 7 - cost <= sum(review.count for review in mail.reviews) <= 7


def test_a_log_that_was_deleted_begins_again_with_what_lies_in_removed(mail):
    empty(mail.service, "Work")
    log_file(mail.sync()).unlink()
    assert told(mail.sync()) == [("deleted", "item", "Work", None)] * 3


def test_the_size_of_removed_outlasts_the_state(mail, drive):
    empty(mail.service, "Work")
    drive.service.delete("0002")
    assert sum(len(message[1]) for message in mail.sync().removed()) == size_after_loss(mail) > 0
    assert size_after_loss(drive.sync()) == 1


def test_a_plain_copy_of_mail_goes_back_as_far_as_the_original(mail):
    assert copied(mail).sync().holdings.oldest_at == mail.holdings.oldest_at < 1_710_000_000


def size_after_loss(solo):
    lose_state(solo).sync()
    return solo.removed_bytes


def test_an_account_that_only_seems_empty_is_listed_again_on_a_new_connection(tmp_path):
    solo = Solo(tmp_path, service := Service(INBOX=12)).sync()
    real = dict(service.folders["INBOX"])
    empty(service, "INBOX")
    service.close = lambda: service.folders.update(INBOX=real)
    solo.sync().assert_exact()
    assert (len(solo.mail()), solo.logged(), solo.reviews) == (12, [], [])
    assert service.fetched.total() == 12


def test_files_that_come_back_are_moved_back(drive):
    drive.review_above = 2
    nodes = drive.service.delete("0001")
    assert drive.sync().reviews
    for id, node in nodes.items():
        drive.service.set(id, **node)
    drive.sync().assert_exact()
    assert (drive.service.fetched.total(), drive.removed(), drive.reviews) == (3, [], [])
