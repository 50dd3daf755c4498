import json
import os
import shutil
import time

import pytest

from desktopsync.core.change import Create, Relocate
from desktopsync.core.model import DELETED, DRAFT, FLAGGED, SEEN, Retag
from desktopsync.core.status import Intent
from desktopsync.mirror import maildir
from tests.engine.fake import files
from tests.engine.fake_writes import WritableMail
from tests.engine.solo import Solo

NEW = b"Subject: new\nMessage-ID: <1@example.com>\n\ntext\n"


@pytest.fixture
def solo(tmp_path):
    return Solo(tmp_path, WritableMail(INBOX=6, Work=3)).two_way().sync()


def inbox(solo):
    return files(solo.root / "Mail" / "INBOX")


def refile(path, folder=None, flags="", name=None):
    top = path.parent.parent if folder is None else path.parents[2] / folder
    (top / "cur").mkdir(parents=True, exist_ok=True)
    return path.rename(top / "cur" / f"{name or path.name.partition(':')[0]}:2,{flags}")


def kinds(solo):
    return [type(change) for change in solo.service.pushed]


def assert_at_rest(solo):
    solo.assert_exact()
    solo.service.pushed.clear()
    assert not solo.sync().service.pushed
    assert not solo.preview().counts


def test_different_flags_of_both_sides_merge(solo):
    refile(inbox(solo)[0], flags="S")
    solo.service.tag("INBOX", "000001", FLAGGED)
    solo.sync()
    assert solo.service.folders["INBOX"]["000001"][1] == {SEEN, FLAGGED}
    assert_at_rest(solo)


def test_a_flag_taken_back_after_a_lost_reply_is_taken_back_on_the_server(solo):
    path = refile(inbox(solo)[0], flags="S")
    solo.service.lose_replies = 1
    solo.service.before_push = lambda _: path.exists() and refile(path)
    solo.sync().sync()
    assert solo.service.folders["INBOX"]["000001"][1] == set()
    assert_at_rest(solo)


@pytest.mark.parametrize("uploaded", [False, True])
def test_a_second_move_after_a_lost_reply_is_sent_too(solo, uploaded):
    if uploaded:
        (path := solo.root / "Mail/Work/cur/1.host:2,").write_bytes(NEW.replace(b"\n", b"\r\n"))
    else:
        path = refile(inbox(solo)[0], "Work")
    solo.service.lose_replies = 1

    def move_on(*_):
        if solo.service.pushed and path.exists():
            refile(path, "INBOX")

    solo.service.before = move_on
    solo.sync().sync()
    assert [len(solo.service.folders[name]) for name in ("INBOX", "Work")] == [6 + uploaded, 3]
    assert_at_rest(solo)


@pytest.mark.parametrize("name", [None, "1700000000.R123.host"])
@pytest.mark.parametrize("folder", ["Work", "Made here/草稿"])
def test_a_move_is_a_move_whatever_the_file_is_called(solo, folder, name):
    solo.two_way(deletions=True)
    refile(inbox(solo)[0], folder, "S", name)
    solo.sync()
    assert kinds(solo) == [Retag, Relocate]
    assert len(solo.service.folders[folder]) == (4 if folder == "Work" else 1)
    assert not solo.removed()
    assert_at_rest(solo)


def test_a_move_that_rewrites_the_file_is_still_a_move(solo):
    old = inbox(solo)[0]
    text = old.read_bytes().replace(b"\r\n", b"\n").replace(b"\n\n", b"\nLines: 1\n\n", 1)
    (solo.root / "Mail/Work/cur/1.host:2,").write_bytes(text)
    assert not solo.sync().service.pushed  # the original is still there
    old.unlink()
    solo.sync()
    assert kinds(solo) == [Relocate]
    assert_at_rest(solo)


@pytest.mark.parametrize("lost", [0, 1])
def test_a_new_message_is_uploaded_once_with_its_flags_and_time(solo, lost):
    (path := solo.root / "Mail/Work/cur/1.host:2,F").write_bytes(NEW)
    os.utime(path, (1000, 1000))
    solo.service.lose_replies = lost
    solo.sync()
    sent = [m for m in solo.service.folders["Work"].values() if b"new" in m[0]]
    assert sent == [(NEW.replace(b"\n", b"\r\n"), {FLAGGED}, 1000)]
    assert len(files(solo.root / "Mail/Work")) == 4
    solo.service.pushed.clear()
    assert not solo.sync().service.pushed


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"\x89PNG", "not a mail message"), (b"Subject: refuse me\n\n", "refuses")],
)
def test_a_bad_file_is_listed_and_left_until_it_is_mended(solo, content, cause):
    (path := solo.root / "Mail/Work/new/1.host").write_bytes(content)
    ((_, item, said),) = solo.sync().problems
    assert (item, path.read_bytes()) == ("Mail/Work/new/1.host", content)
    assert cause in said
    path.write_bytes(NEW)
    assert not solo.sync().problems
    assert len(solo.service.folders["Work"]) == 4


def test_an_upload_that_was_moved_before_its_lost_reply_was_known_is_not_sent_again(solo):
    (solo.root / "Mail/Work/cur/1.host:2,").write_bytes(NEW)
    solo.service.lose_replies = 1
    solo.service.before = lambda *_: (
        "000010" in solo.service.folders["Work"]
        and solo.service.move("Work", "000010", "INBOX")
        and None
    )
    assert kinds(solo.sync()) == [Create]
    assert (len(inbox(solo)), len(files(solo.root / "Mail/Work"))) == (7, 3)


@pytest.mark.parametrize("folder", ["Trash/Old", ".Trash-1000/files/INBOX"])
def test_a_folder_moved_into_a_trash_is_a_deletion(solo, folder):
    (solo.root / "Mail" / folder).parent.mkdir(parents=True, exist_ok=True)
    (solo.root / "Mail/INBOX").rename(solo.root / "Mail" / folder)
    assert not solo.sync().service.pushed
    assert len(inbox(solo)) == 6


def test_a_copy_whose_original_is_marked_and_then_deleted_is_a_move(solo):
    old = refile(inbox(solo.two_way(deletions=True))[0], flags="T")
    shutil.copy2(old, solo.root / "Mail/Work/cur/1.host:2,")
    assert not solo.sync().service.pushed
    old.unlink()
    assert kinds(solo.sync()) == [Relocate]
    assert_at_rest(solo)


def test_a_copy_stays_where_it_is_when_its_original_is_trashed_elsewhere(solo):
    shutil.copy2(inbox(solo)[0], copy := solo.root / "Mail/Work/cur/1.host:2,")
    solo.sync().service.move("INBOX", "000001", "Trash")
    solo.sync()
    assert copy.exists()


def test_a_message_that_its_flag_trashed_can_be_restored(solo):
    refile(inbox(solo.two_way(deletions=True))[0], flags="T")
    solo.sync().service.move("Trash", "000010", "INBOX")
    assert not solo.sync().service.folders["Trash"]
    assert_at_rest(solo)


def test_a_spare_copy_does_not_bring_a_deleted_message_back(solo):
    shutil.copy2(inbox(solo)[0], solo.root / "Mail/INBOX/cur/1.host:2,")
    solo.sync().service.delete("INBOX", "000001")
    assert not solo.sync().sync().service.pushed


def test_a_file_that_dodges_every_scan_is_not_taken_for_deleted(solo, monkeypatch):
    path, listed = inbox(solo.two_way(deletions=True))[0], maildir.all_names

    def dodging(directory):
        nonlocal path
        time.sleep(0.005)  # a directory's time has ticks
        path = refile(path, "INBOX" if directory.endswith("Work") else "Work")
        return listed(directory)

    with monkeypatch.context() as patch:
        patch.setattr(maildir, "all_names", dodging)
        assert not solo.sync().service.pushed
    assert not solo.sync().service.folders["Trash"]
    assert_at_rest(solo)


def test_without_the_opt_in_nothing_is_deleted_in_any_way(solo):
    first, second, third = inbox(solo)[:3]
    first.unlink()
    refile(second, "Trash")
    refile(third, flags="T")
    assert not solo.sync().service.pushed
    assert len(inbox(solo)) == 6


def test_with_the_opt_in_deletions_go_to_the_trash_and_never_further(solo):
    first, second, third = inbox(solo.two_way(deletions=True))[:3]
    first.unlink()
    refile(second, "Trash")
    refile(third, flags="T")
    trash = solo.sync().service.folders["Trash"]
    assert [DELETED in tags for _, tags, _ in trash.values()] == [False] * 3
    shutil.rmtree(solo.root / "Mail/Trash")
    solo.sync().assert_exact()
    assert len(trash) == 3


@pytest.mark.parametrize(("keep", "trashed"), [("remote", 0), ("local", 3)])
def test_emptying_a_folder_waits_for_a_yes_and_blocks_nothing_else(solo, keep, trashed):
    shutil.rmtree(solo.two_way(deletions=True).root / "Mail/Work")
    refile(inbox(solo)[0], flags="S")
    assert solo.preview().braked == 3
    solo.sync().sync()
    assert kinds(solo) == [Retag]
    assert [(c.kind, c.path) for c in solo.conflicts] == [("brake", "Mail/Work")]
    assert len(solo.resolve(keep).service.folders["Trash"]) == trashed
    assert not solo.conflicts
    assert_at_rest(solo)


def test_deleting_the_only_draft_asks_nothing(solo):
    solo.service.deliver("Drafts", tags=[DRAFT])
    files(solo.two_way(deletions=True).sync().root / "Mail/Drafts")[0].unlink()
    assert not solo.sync().service.folders["Drafts"]


def test_deleting_in_small_steps_does_not_slip_past_the_brake(tmp_path):
    solo = Solo(tmp_path, WritableMail(INBOX=200)).two_way(deletions=True).sync()
    for _ in range(3):
        for path in inbox(solo)[:25]:
            path.unlink()
        solo.sync()
    assert len(solo.service.folders["Trash"]) == 50
    assert "25 items" in solo.conflicts[0].message


def test_an_answer_does_not_cover_what_was_deleted_after_the_question(solo):
    shutil.rmtree(solo.two_way(deletions=True).root / "Mail/Work")
    solo.sync()
    shutil.rmtree(solo.root / "Mail/INBOX")
    assert len(solo.resolve("local").service.folders["INBOX"]) == 6


def test_lost_state_sends_nothing(solo):
    solo.service.delete("INBOX", "000001")
    inbox(solo)[1].unlink()
    solo.state.unlink()
    assert not solo.two_way(deletions=True).sync().sync().service.pushed


def test_a_file_put_back_from_removed_is_uploaded(solo):
    solo.service.delete("INBOX", "000001")
    (path,) = files(solo.sync().root / "Removed")
    path.rename(solo.root / "Mail/INBOX/new" / path.name)
    solo.sync()
    assert kinds(solo) == [Create]
    assert_at_rest(solo)


def test_keywords_follow_edits_of_the_labels_file(solo):
    solo.service.tag("INBOX", "000001", "old")
    path = solo.sync().root / "Mail/labels.jsonl"
    line = json.loads(path.read_text()) | {"labels": ["new"]}
    path.write_text("{broken")
    assert "Line 1" in solo.sync().problems[0][2]
    assert path.read_text() == "{broken"
    path.write_bytes(b"\xef\xbb\xbf\r\n" + json.dumps(line).encode() + b"\r\n")
    solo.service.tag("INBOX", "000001", "old", "theirs")
    assert solo.sync().service.folders["INBOX"]["000001"][1] == {"new", "theirs"}
    path.write_text("")
    assert solo.sync().service.folders["INBOX"]["000001"][1] == {"new", "theirs"}


def test_the_preview_of_an_existing_copy_changes_nothing_and_is_what_happens(tmp_path):
    solo = Solo(tmp_path, WritableMail(INBOX=4)).sync()
    refile(inbox(solo)[0], flags="S")
    solo.sync()
    refile(inbox(solo)[1], "Later", "F")
    (solo.root / "Mail/INBOX/new/1.host").write_bytes(NEW.replace(b"\n", b"\r\n"))
    solo.service.deliver()
    before = solo.mail()
    assert solo.two_way().preview().counts == {
        Intent.RETAG: 2,
        Intent.MAKE_FOLDER: 1,
        Intent.MOVE: 1,
        Intent.UPLOAD: 1,
        Intent.DOWNLOAD: 1,
    }
    assert (solo.mail(), solo.service.pushed) == (before, [])
    assert sorted(kinds(solo.sync()), key=str) == [Create, Relocate, Retag, Retag]
    assert_at_rest(solo)


def test_switching_it_off_sends_nothing_and_brings_files_back(solo):
    shutil.rmtree(solo.two_way(deletions=True).root / "Mail/Work")
    solo.sync().sending = None
    solo.sync().assert_exact()
    assert not (solo.conflicts)
    assert not (solo.service.pushed)
