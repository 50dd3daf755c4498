"""What is put back from an older backup, or damaged, waits for a yes. Edits do not."""

import json
import os
import shutil
import time
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from desktopsync.core.change import Create, Relocate, Update
from desktopsync.core.model import FLAGGED, SEEN
from desktopsync.state import db
from desktopsync.state.store import Store
from tests.engine.backups import INSTEAD, WAYS, back_up, forget_the_past, put_back
from tests.engine.fake import files
from tests.engine.fake_drive import DriveSolo
from tests.engine.fake_writes import WritableDrive, WritableMail
from tests.engine.solo import Solo
from tests.engine.test_two_way_mail import assert_at_rest, inbox, kinds, refile

EVERY_WAY = pytest.mark.parametrize("way", WAYS)
OF_ANY_AGE = pytest.mark.parametrize("upgraded", [False, True])


@pytest.fixture
def drive(tmp_path):
    service = WritableDrive()
    folder = service.add("Work")
    for number in range(12):
        service.add(f"{number}.txt", b"old %d" % number, folder if number % 2 else None)
    solo = DriveSolo(tmp_path / "copy", service).two_way(deletions=True).sync()
    solo.top = solo.root / "Drive"
    return solo


@pytest.fixture
def mail(tmp_path):
    service = WritableMail(INBOX=12, Work=4)
    solo = Solo(tmp_path / "copy", service).two_way(deletions=True).sync()
    solo.top = solo.root / "Mail"
    return solo


def assert_asks(solo, about="older backup"):
    """And goes on asking, and sends nothing."""
    solo.service.pushed.clear()
    preview = solo.preview()
    assert preview.braked
    assert any("waits for your yes" in change.detail for change in preview.changes)
    (asked,) = (c for c in solo.sync().conflicts if c.choices)
    assert about in asked.message
    assert [c for c in solo.sync().conflicts if c.choices] == [asked]
    assert not solo.service.pushed


def assert_no_undoes_it(solo):
    solo.resolve("remote")
    assert not solo.service.pushed
    assert not solo.conflicts
    # What the service has is compared, whatever times the backup has given to the files.
    for path in files(solo.root / "Mail"):
        os.utime(path, (int(path.name.partition(".")[0]),) * 2)
    assert_at_rest(solo)


def a_week_of_files(solo):
    service, top = solo.service, solo.top
    service.set("0002", body=b"new there")
    service.set("0003", title="renamed there.txt")
    service.delete("0004")
    service.add("added there.txt", b"added there", "0001")
    (top / "4.txt").write_bytes(b"new here")
    (top / "Work/5.txt").rename(top / "renamed here.txt")
    (top / "6.txt").unlink()
    (top / "added here.txt").write_bytes(b"added here")
    assert not solo.sync().conflicts


def a_week_of_mail(solo):
    service = solo.service
    service.move("INBOX", "000001", "Work")
    service.delete("INBOX", "000002")
    service.tag("INBOX", "000003", SEEN, "label")
    service.deliver("Work")
    refile(inbox(solo)[3], "Work")
    refile(inbox(solo)[4], flags="F")
    inbox(solo)[5].unlink()
    assert not solo.sync().conflicts


@EVERY_WAY
@OF_ANY_AGE
def test_files_from_a_backup_wait_and_no_brings_the_present_back(drive, tmp_path, way, upgraded):
    backup = back_up(drive.top, tmp_path / "backup")
    a_week_of_files(drive)
    put_back(way, backup, drive.top)
    if upgraded:
        forget_the_past(drive.state)
    assert_asks(drive)
    assert_no_undoes_it(drive)
    assert {b"old 0", b"old 2", b"old 4", b"old 6"} <= {*drive.removed()}


@pytest.mark.parametrize("way", INSTEAD)
def test_yes_makes_the_files_of_the_service_those_of_the_backup(drive, tmp_path, way):
    backup, before = back_up(drive.top, tmp_path / "backup"), drive.service.truth()
    a_week_of_files(drive)
    put_back(way, backup, drive.top)
    assert drive.sync().resolve("local").service.truth() == before
    assert {b"new there", b"new here"} <= {*drive.removed()}
    assert not drive.conflicts
    assert_at_rest(drive)


@EVERY_WAY
@OF_ANY_AGE
def test_mail_from_a_backup_waits_and_no_brings_the_present_back(mail, tmp_path, way, upgraded):
    mail.service.tag("INBOX", "000012", "earlier")
    backup = back_up(mail.sync().top, tmp_path / "backup")
    mail.service.tag("INBOX", "000012", "later")
    a_week_of_mail(mail)
    put_back(way, backup, mail.top)
    if upgraded:
        forget_the_past(mail.state)
    assert_asks(mail)
    mail.service.tag("INBOX", "000012")  # the service in memory has no letters for labels
    assert_no_undoes_it(mail)


@pytest.mark.parametrize("way", INSTEAD)
def test_yes_makes_the_mailbox_that_of_the_backup(mail, tmp_path, way):
    backup, before = back_up(mail.top, tmp_path / "backup"), mail.service.truth()
    a_week_of_mail(mail)
    put_back(way, backup, mail.top)
    after = mail.sync().resolve("local").service.truth()
    assert [message[:3] for message in after if message[0] != "Trash"] == [m[:3] for m in before]
    assert not mail.conflicts


@EVERY_WAY
@OF_ANY_AGE
def test_earlier_flags_alone_wait_even_in_one_folder(mail, tmp_path, way, upgraded):
    backup = back_up(mail.top / "INBOX", tmp_path / "backup")
    for path in inbox(mail):
        refile(path, flags="S")
    mail.sync()
    put_back(way, backup, mail.top / "INBOX")
    if upgraded:
        forget_the_past(mail.state)
    assert_asks(mail)
    mail.resolve("local")
    assert {tags for _, tags, _ in mail.service.folders["INBOX"].values()} == {frozenset()}
    assert len(inbox(mail)) == 12


@pytest.mark.parametrize("way", INSTEAD)
@OF_ANY_AGE
@pytest.mark.parametrize("kind", ["mail", "drive"])
def test_what_a_backup_lacks_is_not_deleted(request, tmp_path, kind, way, upgraded):
    solo = request.getfixturevalue(kind)
    backup = back_up(solo.top / "Work", tmp_path / "backup")
    solo.service.deliver("Work") if kind == "mail" else solo.service.add("new", b"new", "0001")
    solo.sync()
    put_back(way, backup, solo.top / "Work")
    if upgraded:
        forget_the_past(solo.state)
    assert_asks(solo)
    assert_no_undoes_it(solo)


@EVERY_WAY
@pytest.mark.parametrize("kind", ["mail", "drive"])
def test_a_backup_of_the_whole_account_only_catches_up(request, tmp_path, kind, way):
    solo = request.getfixturevalue(kind).two_way(deletions=True, conflicts="prefer-local").sync()
    if kind == "drive":  # which the backup holds as yet to be sent
        (solo.top / "0.txt").write_bytes(b"unsent")
    else:
        refile(inbox(solo)[-1], flags="F")
    backup = back_up(solo.root, tmp_path / "backup")
    solo.sync()
    if kind == "mail":
        solo.service.tag("INBOX", "000012")
    (a_week_of_files if kind == "drive" else a_week_of_mail)(solo)
    put_back(way, backup, solo.root)
    solo.service.pushed.clear()
    assert not solo.sync().sync().service.pushed
    if any(conflict.choices for conflict in solo.conflicts):
        assert not solo.resolve("remote").service.pushed
    assert not any(conflict.choices for conflict in solo.conflicts)
    if kind == "drive":
        solo.assert_exact()


def test_an_upgraded_state_remembers_what_is_in_removed(tmp_path):
    with closing(apsw.Connection(str(tmp_path / "drive.db"))) as first:
        first.execute((Path(db.__file__).parent / "migrations/copy/001_start.sql").read_text())
        first.execute(
            "PRAGMA user_version = 1; INSERT INTO items (collection, id) VALUES (5, 'a');"
            "INSERT INTO removed VALUES ('Removed/Drive/Work', 'x', 5, 'a', '', x'01', 1, 0, 0)"
        )
    with closing(Store(tmp_path / "drive.db")) as store:
        earlier = store.outgoing.earlier
        assert earlier.had(b"\1", "Drive/Work/x")
        assert earlier.had(b"\1", "Drive/renamed", "a")
        assert not earlier.had(b"\1", "Drive/other", "b")
        assert earlier.remembered_from() > 0


def test_a_backup_that_arrives_slowly_is_known_too(mail, tmp_path):
    backup = back_up(mail.top, tmp_path / "backup")
    mail.service.tag("INBOX", "000012", SEEN)
    mail.service.deliver()
    for path in files(mail.sync().top):
        path.unlink()
    mail.sync()
    for path in files(backup):
        shutil.copy2(path, mail.top / path.relative_to(backup))
        mail.sync()
    assert not mail.service.pushed


@pytest.mark.parametrize("rule", ["prefer-local", "merge"])
def test_one_older_version_waits_under_any_rule_while_an_edit_goes_on(drive, rule):
    drive.two_way(conflicts=rule)
    for text in b"a\nb\nc\nd\n", b"A\nb\nc\nd\n":
        (drive.top / "0.txt").write_bytes(text)
        drive.sync()
    (drive.top / "0.txt").write_bytes(b"a\nb\nc\nd\n")
    (drive.top / "2.txt").write_bytes(b"edited")
    drive.service.set("0002", body=b"A\nb\nc\nD\n")
    drive.service.pushed.clear()
    assert [change.id for change in drive.sync().service.pushed] == ["0004"]
    assert [c.kind for c in drive.conflicts if c.choices] == [
        "edited" if rule == "merge" else "brake"
    ]


def test_a_version_that_the_copy_never_had_waits_if_it_is_older(drive):
    (path := drive.top / "0.txt").write_bytes(b"today")
    drive.sync()
    path.write_bytes(b"last year")
    os.utime(path, (time.time() - 3e7,) * 2)
    assert_asks(drive)


def test_a_renamed_folder_is_not_renamed_back(drive, tmp_path):
    backup = back_up(drive.top, tmp_path / "backup")
    drive.service.set("0001", title="Play")
    put_back("cp -r", backup, drive.sync().top)
    assert_asks(drive)
    assert_no_undoes_it(drive)


def test_a_message_stays_suspect_when_the_service_moves_it(mail, tmp_path):
    mail.service.tag("INBOX", "000001", FLAGGED)
    backup = back_up(mail.sync().top, tmp_path / "backup")
    mail.service.tag("INBOX", "000001")
    put_back("cp -a", backup, mail.sync().top)
    mail.sync().service.move("INBOX", "000001", "Work")
    mail.sync()
    assert_asks(mail)


@pytest.mark.parametrize("copy", [shutil.copy, shutil.copy2])
def test_an_earlier_labels_file_waits(mail, tmp_path, copy):
    for label in "earlier", "later":
        for id in "000001", "000002":
            mail.service.tag("INBOX", id, label)
        back_up(mail.sync().top / "labels.jsonl", tmp_path / label)
    copy(tmp_path / "earlier", mail.top / "labels.jsonl")
    assert_asks(mail)
    assert not mail.resolve("remote").sync().service.pushed
    assert (mail.top / "labels.jsonl").read_text() == (tmp_path / "later").read_text()


@pytest.mark.parametrize("seen", ["by its time of change", "after a move", "as settings change"])
@pytest.mark.parametrize("keep", ["local", "remote"])
def test_content_that_changed_without_its_size_and_time_waits(drive, tmp_path, seen, keep):
    stat = (path := drive.top / "0.txt").stat()
    time.sleep(0.02)
    path.write_bytes(b"old \0")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    if seen != "by its time of change":  # rot leaves not even that
        forget_the_past(drive.state)
    if seen == "after a move":
        put_back("cp -a", back_up(drive.top, tmp_path / "moved"), drive.top)
    elif seen == "as settings change":
        drive.two_way(conflicts="merge")
    assert_asks(drive, "failing disk")
    versions = [drive.resolve(keep).service.nodes["0002"]["body"], *drive.removed()]
    assert versions == ([b"old \0", b"old 0"] if keep == "local" else [b"old 0", b"old \0"])
    assert_at_rest(drive)


@pytest.mark.parametrize("moved_by", [None, "cp -a", "cp -r"])
def test_filing_in_bulk_goes_on_unasked(tmp_path, moved_by):
    solo = Solo(tmp_path / "copy", WritableMail(INBOX=70, Work=2)).two_way(deletions=True).sync()
    if moved_by:
        put_back(moved_by, back_up(solo.root, tmp_path / "disk"), solo.root)
        assert not solo.sync().service.pushed
    for flags in "S", "":
        for path in inbox(solo):
            refile(path, flags=flags)
        assert not solo.sync().conflicts
    for path in inbox(solo)[:60]:
        refile(path, "Work")
    refile(inbox(solo)[0], flags="F")
    assert not solo.sync().conflicts
    refile(files(solo.root / "Mail/Work")[0], "INBOX")
    inbox(solo)[-1].unlink()
    assert not solo.sync().conflicts
    assert len(solo.service.pushed) == 70 + 70 + 60 + 1 + 2


def test_a_label_may_be_given_and_taken_back(mail):
    mail.service.tag("INBOX", "000001", "a")
    path = mail.sync().top / "labels.jsonl"
    first = path.read_text()
    for text in json.dumps(json.loads(first) | {"labels": ["b"]}), first:
        path.write_text(text)
        assert not mail.sync().conflicts
    assert mail.service.folders["INBOX"]["000001"][1] == {"a"}


def test_ordinary_work_on_files_goes_on_unasked(drive, tmp_path):
    top = drive.top
    (top / "0.txt").rename(top / "Work/zero.txt")
    drive.sync()
    (top / "Work/zero.txt").rename(top / "0.txt")
    shutil.copy2(top / "2.txt", top / "twin.txt")
    (top / "4.txt").write_bytes((top / "4.txt").read_bytes())
    (top / "6.txt").write_bytes(b"edited")
    assert not drive.sync().conflicts
    (photos := tmp_path / "photos").mkdir()
    (photos / "1999.jpg").write_bytes(b"old, but new here")
    for path in photos / "1999.jpg", photos:
        os.utime(path, (9e8, 9e8))
    put_back("rsync over", photos, top / "Work")
    assert not drive.sync().conflicts
    assert sorted(kinds(drive), key=str) == [Create, Create, Relocate, Relocate, Update]


def test_a_file_that_is_moved_out_of_removed_is_sent_unasked(drive):
    drive.service.delete("0002")
    (drive.sync().root / "Removed/Drive/0.txt").rename(drive.top / "0.txt")
    assert (drive.sync().conflicts, kinds(drive)) == ([], [Create])


def test_a_second_untitled_document_is_no_backup(drive):
    for name in "first.txt", "second.txt":
        (untitled := drive.top / "Untitled.txt").touch()
        assert not drive.sync().conflicts
        untitled.rename(drive.top / name).write_text(name)
        assert not drive.sync().conflicts
    drive.assert_exact()


def test_a_file_may_be_saved_as_another_and_renamed_back(drive):
    (path := drive.top / "0.txt").rename(other := drive.top / "other.txt")
    drive.sync()
    (saved := drive.top / "saved").write_bytes(b"edited")
    saved.replace(other)
    drive.sync()
    other.rename(path)
    assert not drive.sync().conflicts
