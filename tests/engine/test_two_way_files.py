import os
import shutil
import time
from pathlib import Path

import pytest

from desktopsync.core.change import Create, Relocate, Update
from desktopsync.core.settings import Settings, Sync
from desktopsync.core.status import Intent
from tests.engine.fake_drive import DriveSolo
from tests.engine.fake_writes import WritableDrive
from tests.engine.test_power_cut import PowerCut

TEXT = b"one\ntwo\nthree\nfour\n"


@pytest.fixture
def solo(tmp_path):
    drive = WritableDrive()
    drive.add("a.txt", TEXT)
    folder = drive.add("Work")
    for number in range(4):
        drive.add(f"{number}.txt", b"%d" % number, folder)
    drive.add("Empty")
    solo = DriveSolo(tmp_path, drive).two_way().sync()
    solo.top = tmp_path / "Drive"
    return solo


def kinds(solo):
    return [type(change) for change in solo.service.pushed]


def assert_at_rest(solo):
    solo.assert_exact()
    solo.service.pushed.clear()
    assert not solo.sync().service.pushed
    assert not solo.preview().counts


def edit_both(solo, rule, local=b"mine", remote=b"theirs"):
    solo.two_way(conflicts=rule).sync()
    (solo.top / "a.txt").write_bytes(local)
    solo.service.set("0001", body=remote)
    return solo.sync()


def test_new_files_and_folders_go_up_and_only_what_is_overwritten_comes_down(solo):
    (solo.top / "New/Deep/Void").mkdir(parents=True)
    (solo.top / "New/Deep/x:y.txt").write_bytes(b"new")
    (solo.top / "a.txt").write_bytes(b"edited")
    assert solo.preview().counts == {Intent.MAKE_FOLDER: 3, Intent.UPLOAD: 1, Intent.OVERWRITE: 1}
    solo.service.fetched.clear()
    solo.sync()
    assert solo.service.truth()["New/Deep/x%3Ay.txt", b"new"]
    assert (solo.service.fetched, solo.removed()) == ({"0001": 1}, [TEXT])
    assert_at_rest(solo)


@pytest.mark.parametrize("lost", [0, 1])
def test_a_renamed_folder_keeps_its_id_and_both_sides_changes_inside(solo, lost):
    (solo.top / "Work").rename(solo.top / "Empty/Play")
    (solo.top / "Empty/Play/0.txt").rename(solo.top / "Empty/Play/zero.txt")
    solo.service.set("0004", title="one.txt")
    solo.service.add("late.txt", b"late", "0002")
    solo.service.lose_replies = lost
    solo.sync()
    assert kinds(solo) == [Relocate, Relocate]
    assert solo.service.nodes["0002"]["title"] == "Play"
    assert {"zero.txt", "one.txt", "late.txt"} < set(os.listdir(solo.top / "Empty/Play"))
    assert_at_rest(solo)


def test_a_folder_moved_into_a_new_one_follows_it(solo):
    (solo.top / "New").mkdir()
    (solo.top / "Empty").rename(solo.top / "New/Empty")
    assert kinds(solo.sync()) == [Create, Relocate]
    assert_at_rest(solo)


def test_a_download_that_a_power_cut_took_is_no_deletion(solo, monkeypatch):
    def vanish(origin, target):
        os.unlink(origin)
        raise PowerCut

    solo.two_way(deletions=True).service.add("late", b"late", "0002")
    with monkeypatch.context() as patch:
        patch.setattr(solo.folder.disk, "rename", vanish)
        with pytest.raises(PowerCut):
            solo.sync()
    assert not solo.sync().service.pushed
    assert_at_rest(solo)


@pytest.mark.parametrize("old", ["Work 2025", None])
def test_a_folder_that_takes_the_name_of_another_does_not_become_it(solo, old):
    (solo.top / "Empty/diary").write_bytes(b"private")
    work = solo.sync().top / "Work"
    work.rename(solo.top / old) if old else shutil.rmtree(work)
    (solo.top / "Empty").rename(work)
    nodes = solo.sync().service.nodes
    assert [node["parent"] for node in nodes.values() if node["body"]] == [
        None,
        *["0002"] * 4,
        "0007",
    ]
    assert_at_rest(solo)


def test_folders_moved_into_each_other_follow_the_service(solo):
    (solo.top / "Work").rename(solo.top / "Empty/Work")
    solo.service.set("0007", parent="0002")
    assert not solo.sync().service.pushed
    assert_at_rest(solo)


def test_a_new_file_makes_way_for_a_renamed_one_and_is_still_sent(solo):
    (solo.top / "50%dead.txt").write_bytes(b"mine")
    (solo.top / "b.txt").write_bytes(b"mine too")
    solo.service.set("0001", title="b.txt")
    titles = {node["body"]: node["title"] for node in solo.sync().service.nodes.values()}
    assert (titles[b"mine"], titles[b"mine too"][:11]) == ("50%dead.txt", "b (conflict")
    assert_at_rest(solo)


def test_a_file_that_never_rests_does_not_keep_the_pass_from_ending(solo):
    def write(_):
        path.write_bytes(os.urandom(9))
        os.utime(path, (time.time() + 999,) * 2)

    path, solo.service.before_push = solo.top / "log", write
    write(None)
    assert len(solo.sync().service.pushed) == 4


@pytest.mark.parametrize(("keep", "made"), [("local", 5), ("remote", 0)])
def test_after_lost_state_what_the_service_lacks_waits_for_a_yes(solo, keep, made):
    solo.state.unlink()
    solo.service.set("0002", title="Job")
    assert not solo.sync().sync().service.pushed
    assert kinds(solo.resolve(keep)) == [Create] * made
    assert len(solo.removed()) == (0 if made else 4)
    assert_at_rest(solo)


def test_a_new_folder_is_not_taken_for_a_deleted_one(solo):
    (solo.top / "Empty").rmdir()
    (solo.top / "Private").mkdir()
    solo.sync()
    assert kinds(solo) == [Create]
    assert_at_rest(solo)


def test_an_editor_that_saves_by_renaming_makes_one_update(solo):
    (solo.top / "a.txt").rename(solo.top / "a.txt~")
    (solo.top / "~$a.txt").write_bytes(b"lock")
    (solo.top / ".a.txt.swp").write_bytes(b"swap")
    (solo.top / "a.txt").write_bytes(b"saved")
    assert kinds(solo.sync()) == [Update]


def test_a_file_that_is_still_being_written_waits(solo):
    solo.settings = Settings(sync=Sync(settle_s=0.05))
    path, times = solo.top / "growing", []
    solo.service.before_push = lambda _: times.append(time.time() - path.stat().st_mtime)
    path.write_bytes(b"start")
    solo.sync()
    assert [age >= 0.05 for age in times] == [True]


def test_a_file_that_changes_during_its_upload_is_sent_whole(solo):
    (path := solo.top / "new").write_bytes(b"first")
    solo.service.before_push = lambda _: solo.service.pushed or path.write_bytes(b"second!")
    solo.sync()
    assert solo.service.truth()["new", b"second!"]
    assert_at_rest(solo)


def test_the_note_of_an_upload_outlasts_the_pass(solo):
    (solo.top / "bad").write_bytes(b"refuse me")
    notes = []

    def note(change):
        notes.append(change.body.note)
        change.body.note = "resume here"

    solo.service.before_push = note
    solo.sync().sync(retry=True)
    assert notes == ["", "resume here"]


def test_empty_refused_and_linked_files_are_listed_and_left(solo):
    (solo.top / "a.txt").write_bytes(b"")
    (solo.top / "bad").write_bytes(b"refuse me")
    (solo.top / "link").symlink_to(solo.state)
    Path(os.fsdecode(bytes(solo.top) + b"/\xff")).write_bytes(b"x")
    (solo.top / "good").write_bytes(b"good")
    listed = sorted(item for _, item, _ in solo.sync().problems)
    assert listed == ["Drive/?", "Drive/a.txt", "Drive/bad", "Drive/link"]
    assert solo.service.contents() == [b"0", b"1", b"2", b"3", b"good", TEXT]
    assert not solo.removed()


@pytest.mark.parametrize(
    ("rule", "winner", "loser"),
    [("prefer-remote", b"theirs", b"mine"), ("prefer-local", b"mine", b"theirs")],
)
def test_the_loser_is_kept_and_the_person_is_told(solo, rule, winner, loser):
    (notice,) = edit_both(solo, rule).conflicts
    assert (solo.files()["a.txt"], solo.removed()) == (winner, [loser])
    versions = Path(notice.local_file).read_bytes(), Path(notice.remote_file).read_bytes()
    assert (versions, notice.choices) == ((b"mine", b"theirs"), ())
    assert_at_rest(solo)


def test_text_merges_where_the_edits_are_apart(solo):
    local = b"\xef\xbb\xbf" + TEXT.replace(b"one", b"1").replace(b"\n", b"\r\n")
    edit_both(solo, "merge", local, TEXT.replace(b"four", b"4"))
    assert solo.files()["a.txt"] == local.replace(b"four", b"4")
    assert not solo.conflicts
    assert_at_rest(solo)


@pytest.mark.parametrize("rule", ["ask", "merge"])
@pytest.mark.parametrize(
    ("keep", "kept"),
    [("local", [b"mine"]), ("remote", [b"theirs"]), ("both", [b"mine", b"theirs"])],
)
def test_a_waiting_conflict_blocks_nothing_and_is_settled_as_answered(solo, rule, keep, kept):
    (solo.top / "other").write_bytes(b"9")
    (waiting,) = edit_both(solo, rule).sync().conflicts
    assert Path(waiting.remote_file).read_bytes() == b"theirs"
    assert (kinds(solo), solo.files()["a.txt"]) == ([Create], b"mine")
    assert solo.resolve(keep).service.contents()[5:] == kept
    assert sorted(kept + solo.removed()) == [b"mine", b"theirs"]
    assert not Path(waiting.remote_file).exists()
    assert_at_rest(solo)


def test_an_answer_is_void_once_a_side_has_changed_again(solo):
    edit_both(solo, "ask").service.set("0001", body=b"newer")
    assert solo.resolve("local").service.nodes["0001"]["body"] == b"newer"
    assert Path(solo.conflicts[0].remote_file).read_bytes() == b"newer"


@pytest.mark.parametrize(
    ("rule", "keep", "stays"),
    [("prefer-remote", None, False), ("prefer-local", None, True), ("ask", "local", True)],
)
def test_an_edit_in_a_folder_that_the_service_deleted(solo, rule, keep, stays):
    (solo.two_way(conflicts=rule).top / "Work/0.txt").write_bytes(b"mine")
    solo.service.delete("0002")
    solo.sync()
    if keep:
        solo.resolve(keep)
    assert [conflict.kind for conflict in solo.conflicts] == ["deleted"]
    assert (b"mine" in solo.service.contents(), b"mine" in solo.removed()) == (stays, not stays)
    assert_at_rest(solo)


def test_two_new_files_of_one_name_are_a_conflict(solo):
    (solo.top / "new").write_bytes(b"mine")
    solo.service.add("new", b"theirs")
    assert len(solo.sync().conflicts) == 1
    assert solo.removed() == [b"mine"]


def test_a_deletion_gives_way_to_an_edit_on_the_service(solo):
    (solo.two_way(deletions=True, conflicts="prefer-local").top / "Work/0.txt").unlink()
    solo.service.set("0003", body=b"theirs")
    assert not solo.sync().service.pushed
    assert_at_rest(solo)


@pytest.mark.parametrize(("keep", "left"), [("remote", 7), ("local", 0)])
def test_removing_the_whole_directory_waits_for_a_yes(solo, keep, left):
    shutil.rmtree(solo.two_way(deletions=True).top)
    assert not solo.sync().sync().service.pushed
    assert len(solo.resolve(keep).service.nodes) == left
    assert_at_rest(solo)


def test_overwriting_most_files_waits_and_can_be_undone(solo):
    for number in range(4):
        (solo.top / f"Work/{number}.txt").write_bytes(b"encrypted")
    assert not solo.sync().service.pushed
    assert solo.resolve("remote").removed() == [b"encrypted"] * 4
    assert_at_rest(solo)


def test_a_folder_that_the_service_deleted_is_not_made_again_for_its_litter(solo):
    (solo.top / "Work/.DS_Store").write_bytes(b"litter")
    solo.service.delete("0002")
    assert not solo.sync().sync().service.pushed


def test_lost_state_sends_and_fetches_nothing(solo):
    solo.state.unlink()
    solo.service.fetched.clear()
    solo.two_way(deletions=True).sync()
    assert not (solo.service.pushed)
    assert not (solo.service.fetched)
    assert not (solo.conflicts)
