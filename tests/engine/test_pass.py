"""What one pass promises, whatever the service or the user does to the copy."""

import itertools
import json
import os
import random
import shutil

import apsw
import pytest

from desktopsync.core.errors import BadInput, CopyMissing, ItemRejected, SyncError, Transient
from desktopsync.core.model import FLAGGED, SEEN
from desktopsync.mirror import disk
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.folder import AccountFolder
from tests.engine.fake import Service, files, raising
from tests.engine.solo import Solo


@pytest.fixture
def service():
    return Service(INBOX=12, Archive=6)


@pytest.fixture
def solo(tmp_path, service):
    solo = Solo(tmp_path / "copy", service).sync()
    solo.assert_exact()
    service.fetched.clear()
    return solo


def stamps(root):
    return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in files(root)}


def test_a_second_pass_downloads_and_writes_nothing(solo, service):
    before = stamps(solo.root)
    solo.sync()
    solo.sync(full=True)
    assert (stamps(solo.root), service.fetched) == (before, {})


def test_the_copy_is_for_its_owner_alone(solo):
    assert {path.stat().st_mode & 0o077 for path in [solo.root, *solo.root.rglob("*")]} == {0}


def test_a_flag_change_downloads_nothing(solo, service):
    service.tag("INBOX", "000003", SEEN, FLAGGED)
    solo.sync().assert_exact()
    assert not service.fetched


def test_what_the_server_deletes_lands_in_removed(solo, service):
    body, _, when = service.delete("INBOX", "000002")
    solo.sync().assert_exact()
    assert solo.removed() == [("INBOX", body, "", when)]


def test_a_deleted_folder_lands_in_removed(solo, service):
    archive = [message for message in service.truth() if message[0] == "Archive"]
    del service.folders["Archive"]
    solo.sync().assert_exact()
    assert solo.removed() == archive
    assert os.listdir(solo.root / "Mail") == ["INBOX"]


def test_a_move_is_not_filed_as_a_removal(solo, service):
    service.move("INBOX", "000002", "Archive")
    solo.sync().assert_exact()
    assert solo.removed() == []


def test_a_pass_over_one_collection_files_no_removal(solo, service):
    service.move("INBOX", "000002", "Archive")
    new = service.deliver("INBOX")
    solo.sync("inbox")
    assert (list(service.fetched), solo.removed()) == ([new], [])
    solo.sync().assert_exact()
    assert solo.removed() == []


def test_an_unknown_collection_is_answered_with_the_known_ones(solo):
    with pytest.raises(BadInput, match="Choose from: Archive, INBOX"):
        solo.sync("Inbx")


def test_renumbering_keeps_twins_twice_and_removes_nothing(solo, service):
    for _ in range(3):
        service.deliver("INBOX", b"the same")
    solo.sync()
    service.renumber("INBOX")
    solo.sync().assert_exact()
    assert solo.removed() == []


def test_an_expired_cursor_downloads_no_stored_body(solo, service):
    new = service.deliver()
    service.expire()
    solo.sync().assert_exact()
    assert list(service.fetched) == [new]


@pytest.mark.parametrize("pages", [0, 1, 2])
def test_a_listing_that_fails_midway_removes_nothing(solo, service, pages):
    before, calls = solo.mail(), iter(range(99))

    def fail(call, folder):
        if (call, folder) == ("changes", "INBOX") and next(calls) > pages:
            raise Transient("Cut.")

    service.expire()
    service.before = fail
    with pytest.raises(Transient):
        solo.sync()
    assert (solo.mail(), solo.removed()) == (before, [])


def test_a_folder_that_keeps_failing_does_not_hold_up_the_others(solo, service):
    new = service.deliver("Archive")
    service.before = raising(Transient("Cut."), "changes", "INBOX")
    with pytest.raises(Transient):
        solo.sync()
    assert list(service.fetched) == [new]


def test_a_folder_that_is_refused_is_a_problem_and_keeps_its_mail(solo, service):
    service.deliver("Archive")
    service.before = raising(ItemRejected("No permission."), "changes", "INBOX")
    solo.sync().assert_exact()
    assert solo.problems == [("INBOX", "", "No permission.")]
    service.before = lambda *_: None
    assert solo.sync().problems == []


def test_a_rejected_item_is_listed_and_left_until_it_is_due(solo, service):
    bad, *good = (service.deliver() for _ in range(3))
    asked = []

    def refuse(call, entry):
        if call == "fetch" and entry.id == bad:
            asked.append(entry.id)
            return ItemRejected("Damaged.")
        return None

    service.before = refuse
    solo.sync().sync()
    assert (solo.problems, asked) == ([("INBOX", bad, "Damaged.")], [bad])
    assert (sorted(service.fetched), solo.items) == (good, 20)
    solo.sync(retry=True)
    assert asked == [bad, bad]
    service.before = lambda *_: None
    solo.clock.advance(86_401)
    solo.sync().assert_exact()
    assert solo.problems == []


def test_an_item_that_breaks_the_connection_gets_five_tries_and_blocks_nothing(solo, service):
    bad, *good = (service.deliver() for _ in range(4))
    tried_at = []

    def cut(call, entry):
        if call == "fetch" and entry.id == bad:
            tried_at.append(solo.clock.now())
            raise Transient("Cut.")

    service.before = cut
    solo.sync()
    assert (solo.problems, sorted(service.fetched)) == ([("INBOX", bad, "Cut.")], good)
    gaps = [later - earlier for earlier, later in itertools.pairwise(tried_at)]
    assert len(gaps) == 4
    assert all(gap >= 0.9 * delay for gap, delay in zip(gaps, [5, 10, 20, 40], strict=True))


def test_a_service_that_fails_every_item_is_not_asked_for_them_all(tmp_path):
    service, asked = Service(INBOX=200), []

    def fail(call, entry):
        if call == "fetch":
            asked.append(entry)
            raise Transient("HTTP 503.")

    service.before = fail
    with pytest.raises(Transient, match="503"):
        Solo(tmp_path / "copy", service).sync()
    assert 5 <= len(asked) <= 8


def test_a_message_deleted_just_before_its_download_is_no_problem(solo, service):
    doomed = service.deliver()

    def expunge(call, entry):
        if call == "fetch":
            service.delete("INBOX", doomed)
            return ItemRejected("The server sent nothing.")
        return None

    service.before = expunge
    solo.sync().assert_exact()
    assert solo.problems == []


def test_new_mail_overtakes_a_long_first_download(tmp_path):
    service = Service(INBOX=200)
    solo, new = Solo(tmp_path / "copy", service), []

    def slow(call, entry):
        if call == "fetch":
            solo.clock.advance(1)
            if not new:
                new.append(service.deliver())

    service.before = slow
    solo.sync().assert_exact()
    assert list(service.fetched).index(new[0]) < 30


def test_a_pass_that_always_gives_way_still_finishes(tmp_path, service):
    solo, rng = Solo(tmp_path / "copy", service), random.Random(1)
    solo.yielding = lambda: rng.random() < 0.5
    solo.sync().assert_exact()
    assert set(service.fetched.values()) == {1}


def test_a_file_deleted_here_comes_back(solo, service):
    files(solo.root / "Mail" / "INBOX")[0].unlink()
    solo.sync().assert_exact()
    assert len(service.fetched) == 1


def test_a_change_is_noticed_in_a_directory_that_was_trusted(solo, service, monkeypatch):
    monkeypatch.setattr(disk, "_TRUSTED_AFTER_NS", 0)
    for part in (solo.root / "Mail").glob("*/*"):
        os.utime(part, (1, 1))
    solo.sync()
    files(solo.root / "Mail")[0].unlink()
    solo.sync().assert_exact()


def test_a_mail_folder_removed_here_comes_back_and_the_server_keeps_all(solo, service):
    truth = service.truth()
    shutil.rmtree(solo.root / "Mail")
    solo.sync()
    assert solo.mail() == service.truth() == truth


def test_a_file_moved_here_goes_back_without_a_download(solo, service):
    path = files(solo.root / "Mail" / "INBOX")[0]
    path.rename(solo.root / "Mail" / "Archive" / "new" / path.name)
    solo.sync().assert_exact()
    assert not service.fetched


def test_flags_set_by_a_mail_program_stay_and_merge_with_the_servers(solo, service):
    (path,) = (solo.root / "Mail" / "INBOX" / "new").glob("*-000003.*")
    read = path.parent.parent / "cur" / f"{path.name}:2,Sa"
    path.rename(read)
    solo.sync()
    assert read.exists()
    service.tag("INBOX", "000003", FLAGGED)
    solo.sync()
    assert [p.name for p in read.parent.iterdir()] == [f"{path.name}:2,FSa"]
    assert not service.fetched


def test_an_edited_file_is_never_overwritten(solo, service):
    (path,) = (solo.root / "Mail" / "INBOX" / "new").glob("*-000003.*")
    path.write_bytes(b"my notes")
    solo.sync(full=True)
    solo.state.unlink()
    solo.sync()
    assert path.read_bytes() == b"my notes"
    assert [message for message in solo.mail() if message[1] != b"my notes"] == service.truth()


def test_an_edited_file_does_not_stand_in_for_a_moved_message(solo, service):
    (path,) = (solo.root / "Mail" / "INBOX" / "new").glob("*-000003.*")
    path.write_bytes(b"my notes")
    service.move("INBOX", "000003", "Archive")
    solo.sync().assert_exact()
    assert [message[1] for message in solo.removed()] == [b"my notes"]


def test_other_files_in_the_copy_are_left_alone(solo, service):
    strangers = [solo.root / "Mail" / "Archive" / "cur" / name for name in ("1.host:2,S", "\udcff")]
    for path in strangers:
        path.write_bytes(b"mine")
    del service.folders["Archive"]
    solo.sync(full=True)
    assert [path.read_bytes() for path in strangers] == [b"mine", b"mine"]


def garble(path):
    data = bytearray(path.read_bytes())
    data[4096:] = random.Random(1).randbytes(len(data) - 4096)
    path.write_bytes(data)


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"no database" * 999),
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        garble,
    ],
    ids=["lost", "emptied", "overwritten", "cut short", "garbled"],
)
def test_state_is_rebuilt_from_the_files(solo, service, harm):
    service.tag("INBOX", "000001", SEEN)
    new = service.deliver()
    harm(solo.state)
    solo.sync().assert_exact()
    assert (list(service.fetched), solo.removed()) == ([new], [])


@pytest.mark.parametrize(
    "word", [b"Mail/INBOX", b'["INBOX"]', b"new/17", b"base_tags ", b"Archive"]
)
def test_a_flipped_bit_in_a_value_is_repaired(solo, service, word):
    solo.state.write_bytes(solo.state.read_bytes().replace(word, bytes([word[0] ^ 128]) + word[1:]))
    service.shuffle(random.Random(1), 10)
    solo.sync()
    assert set(solo.mail()) >= set(service.truth())
    assert len({message[1] for message in solo.mail()}) == len(solo.mail())


def test_a_bug_is_not_taken_for_damage(solo, service):
    service.before = raising(ValueError(), "collections")
    with pytest.raises(ValueError, match=r"^$"):
        solo.sync()
    assert not list(solo.state.parent.glob("*.damaged"))


def test_state_from_an_old_backup_downloads_nothing_twice(solo, service):
    backup = solo.state.read_bytes()
    service.shuffle(random.Random(3), 20)
    solo.sync()
    solo.state.write_bytes(backup)
    solo.sync().assert_exact()


def test_lost_state_removes_nothing(solo, service):
    before = solo.mail()
    service.delete("INBOX", "000001")
    solo.state.unlink()
    solo.sync().sync(full=True)
    assert (solo.mail(), solo.removed()) == (before, [])


def test_lost_state_and_renumbering_together_make_no_duplicates(solo, service):
    service.renumber("INBOX")
    solo.state.unlink()
    solo.sync().assert_exact()


def test_state_from_a_newer_release_is_refused_untouched(solo):
    db = apsw.Connection(str(solo.state))
    db.pragma("user_version", 999)
    db.close()
    before = solo.state.read_bytes()
    with pytest.raises(SyncError, match="newer DesktopSync"):
        solo.sync()
    assert solo.state.read_bytes() == before


@pytest.mark.parametrize("during", [None, "changes", "fetch"])
def test_an_unmounted_folder_is_not_written_and_work_resumes_when_it_is_back(solo, service, during):
    away = solo.root.with_name("away")

    def unmount(call=None, _=None):
        if call == during and not away.exists():
            solo.root.rename(away)
            solo.root.mkdir()

    service.shuffle(random.Random(2), 10)
    service.before = unmount
    unmount()
    with pytest.raises(CopyMissing, match="--start-over"):
        solo.sync()
    solo.root.rmdir()  # fails unless it is still empty
    away.rename(solo.root)
    service.before = lambda *_: None
    solo.sync().assert_exact()


def test_another_account_may_not_use_the_folder(solo):
    with pytest.raises(BadInput, match=r"holds the copy of user at example\.com"):
        AccountFolder(solo.root, "other", "other at example.com", Disk()).claim()


def test_two_engines_cannot_work_in_one_folder(solo, service):
    with solo.folder.locked(), pytest.raises(SyncError, match="Another DesktopSync"):
        Solo(solo.root, service).sync()


def test_labels_are_in_a_plain_file(solo, service):
    def labels():
        lines = (solo.root / "Mail" / "labels.jsonl").read_text().splitlines()
        return [(line["id"], line["folder"], line["labels"]) for line in map(json.loads, lines)]

    service.tag("INBOX", "000001", SEEN, "$Work", "Ärger")
    solo.sync()
    assert labels() == [("000001", "INBOX", ["$Work", "Ärger"])]
    moved = service.move("INBOX", "000001", "Archive")
    solo.sync()
    assert labels() == [(moved, "Archive", ["$Work", "Ärger"])]
    service.delete("Archive", moved)
    solo.sync()
    assert labels() == []


def test_hostile_folder_names_stay_inside_and_apart(tmp_path):
    names = [
        "..",
        "../..",
        "a/cur",
        "cur",
        "labels.jsonl",
        "a",
        "A",
        "NUL",
        "x" * 999,
        "/".join("d" * 3000),
        "\0",
        "",
    ]
    service = Service(**dict.fromkeys(names, 1))
    solo = Solo(tmp_path / "deep" / "copy", service).sync().sync(full=True)
    stored = files(tmp_path)
    assert all(path.is_relative_to(solo.root / "Mail") for path in stored)
    assert len({str(path.parent).casefold() for path in stored}) == len(stored) == len(names)
    assert set(service.fetched.values()) == {1}


@pytest.mark.parametrize("seed", range(10))
def test_any_history_of_changes_ends_in_an_exact_copy(tmp_path, seed):
    rng, service = random.Random(seed), Service(INBOX=8, Sent=3, Archive=0)
    solo = Solo(tmp_path / "copy", service)
    for _ in range(6):
        service.before = lambda *_: service.shuffle(rng, rng.random() < 0.1)
        solo.sync(full=rng.random() < 0.2)
        service.before = lambda *_: None
        solo.sync().assert_exact()
        service.shuffle(rng, 8)
        if rng.random() < 0.3:
            service.renumber("INBOX")
        for path in files(solo.root / "Mail"):
            if rng.random() < 0.05:
                path.unlink()
