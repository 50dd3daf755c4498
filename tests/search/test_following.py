"""The index follows the files."""

import errno
import json
import os
import shutil
import stat
from contextlib import closing

import apsw
import pytest

from desktopsync.core.errors import Interrupted
from desktopsync.daemon.searching import search_offline
from desktopsync.mirror import disk
from desktopsync.search import intake, walk
from desktopsync.search.extract import Extractors, extract, formats
from desktopsync.search.index import Index
from desktopsync.search.library import Library
from tests.search.copies import DAY, MARCH_2024, Copies


@pytest.fixture
def copies(profile, monkeypatch):
    """Files are parsed in this process, which saves starting workers at every step."""
    monkeypatch.setattr(Extractors, "map", lambda _, jobs: (extract(*job) for job in jobs))
    return Copies(profile, "work", "home")


def move(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return path.rename(target)


def test_a_message_is_followed_through_flags_folders_and_removal_unparsed(copies):
    path = copies.mail("work/Mail/Inbox", "Invoice")
    assert (copies.titles("label:inbox"), copies.parsed) == (["Invoice"], 1)
    name = path.name
    for folder in ("Mail/Inbox", "Mail/Paid", "Removed/Mail/Old"):
        path = move(path, copies.top / "work" / folder / "cur" / f"{name}:2,S")
        (hit,) = copies.hits(f"invoice label:{folder.rpartition('/')[2]}")
        assert (hit.path, hit.removed, copies.parsed) == (str(path), "Removed" in folder, 0)
    assert copies.titles("label:inbox") == []
    shutil.rmtree(copies.top / "work/Removed")
    assert copies.titles("invoice") == copies.titles("label:old") == []


def test_labels_follow_their_file_unparsed(copies):
    path = copies.mail("work/Mail/Inbox", "Invoice")
    assert copies.titles("label:due") == []
    for label, other in (("Due", "Settled"), ("Settled", "Due")):
        copies.write("work/Mail/labels.jsonl", json.dumps({"file": path.name, "labels": [label]}))
        assert (copies.titles(f"label:{label} -label:{other}"), copies.parsed) == (["Invoice"], 0)


def test_flags_and_any_run_of_folders_are_labels(copies):
    path = copies.mail("work/Mail/A/B/C2", "Invoice")
    assert copies.titles("label:B/C2 label:unread -label:starred") == ["Invoice"]
    move(path, path.parent.parent / "cur" / f"{path.name}:2,FS")
    assert (copies.titles("label:starred -label:unread"), copies.parsed) == (["Invoice"], 0)


def test_a_message_that_could_not_be_opened_is_tried_again(copies, monkeypatch):
    def fail(_path):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(disk, "_TRUSTED_AFTER_NS", 0)
    copies.mail("work/Mail/Inbox", "Invoice")
    with monkeypatch.context() as failing:
        failing.setattr(formats, "_open", fail)
        assert (len(copies.hits("kind:mail")), copies.titles("invoice")) == (1, [])
    assert copies.titles("kind:mail") == ["Invoice"]


def test_an_unreadable_directory_keeps_its_hits_and_holds_up_no_other(copies, monkeypatch):
    def scandir(path, real=os.scandir):
        if "Closed" in str(path):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path)

    copies.mail("work/Mail/Closed", "Old", at=MARCH_2024 - DAY)
    copies.hits("old")
    copies.mail("work/Mail/Inbox", "New")
    with monkeypatch.context() as closed:
        closed.setattr(os, "scandir", scandir)
        assert copies.titles("kind:mail") == ["New", "Old"]


def test_an_edit_in_place_and_a_repaired_message_are_noticed(copies):
    copies.write("work/Drive/notes.txt", "apples")
    copies.write("work/Drive/other.txt", "plums")
    message = copies.mail("work/Mail/Inbox", "Damaged")
    assert copies.titles("apples") == ["notes.txt"]
    copies.write("work/Drive/notes.txt", "grapes", MARCH_2024 + 1)
    copies.mail("work/Mail/Inbox", "Whole again").rename(message)
    assert (copies.titles("grapes"), copies.parsed) == (["notes.txt"], 2)
    assert copies.titles("apples") == []
    assert copies.titles("kind:mail") == ["Whole again"]


def test_unchanged_directories_are_not_compared(copies, monkeypatch):
    monkeypatch.setattr(disk, "_TRUSTED_AFTER_NS", 0)
    copies.mail("work/Mail/Inbox", "Invoice")
    copies.write("work/Drive/invoice.txt", "")
    copies.hits("invoice")
    monkeypatch.delattr(walk, "inodes")
    assert len(copies.hits("invoice")) == 2


def test_private_derived_and_linked_files_are_left_out(copies, tmp_path):
    for place in (
        *(".desktopsync/imap.tmp/1", "Mail/Inbox/tmp/1", "Mail/labels.jsonl", "Drive/names.jsonl"),
        *("Yuque/.git/HEAD", "Yuque/Book/.yuque/1.json", "Drive/~$a.txt", "Drive/tmp/kept.txt"),
    ):
        copies.write(f"work/{place}", "Subject: secret\n\nsecret")
    copies.mail("work/Mail/Inbox", "Invoice")
    outside = copies.write("outside/cur/a.txt", "secret")
    (copies.top / "work/Drive/file.txt").symlink_to(outside)
    (copies.top / "work/Drive/folder").symlink_to(outside.parent)
    (copies.top / "work/Mail/Inbox/cur").symlink_to(outside.parent)
    os.mkfifo(copies.top / "work/Drive/pipe.txt")
    assert sorted(copies.titles("account:work")) == ["Invoice", "kept.txt"]


def test_a_missing_disk_drops_nothing_and_a_moved_copy_is_not_parsed_again(copies):
    copies.mail("work/Mail/Inbox", "Invoice")
    copies.hits("invoice")
    shutil.copytree(copies.top / "work", copies.top / "moved")
    shutil.rmtree(copies.top / "work")
    assert copies.titles("invoice") == ["Invoice"]
    (copies.top / "work/Mail").mkdir(parents=True)
    assert copies.titles("invoice") == ["Invoice"]
    copies.configure("work", folder=str(copies.top / "moved"))
    (hit,) = copies.hits("invoice")
    assert (os.path.exists(hit.path), copies.parsed) == (True, 0)


def test_nothing_of_a_removed_account_stays_in_the_file(copies, profile):
    copies.mail("work/Mail/Inbox", "Invoice", "confidential")
    copies.mail("home/Mail/Inbox", "Invoice", at=MARCH_2024 - DAY)
    assert len(copies.hits("invoice")) == 2
    copies.configure("home")
    (hit,) = Library(Index(profile.data_dir), copies.accounts).search("invoice", 1).hits
    assert [hit] == copies.hits("invoice")
    assert not any(b"fidential" in path.read_bytes() for path in profile.data_dir.glob("index.*"))


def test_a_word_leaves_the_lexicon_with_its_last_file(copies):
    erased = copies.mail("work/Mail/Inbox", "One", "secretword sharedword")
    copies.mail("work/Mail/Inbox", "Two", "sharedword")
    assert copies.library().search("*word*").words == ["word", "secretword", "sharedword"]
    erased.unlink()
    assert copies.library().search("*word*").words == ["word", "sharedword"]


def test_many_files_of_one_second_each_get_a_place(copies):
    for batch in range(2):
        copies.write(f"work/Drive/later{batch}.txt", "", MARCH_2024 + 1)
        for number in range(300):
            copies.write(f"work/Drive/{batch}-{number}.txt", "")
        assert copies.library().totals("kind:file").count == 301 * (batch + 1)


def another_version(path):
    with closing(apsw.Connection(str(path))) as db:
        db.pragma("user_version", 999)


def spoilt_words(path):
    with closing(apsw.Connection(str(path))) as db:
        db.execute("UPDATE words_data SET block = x'ffffffffffff'")


@pytest.mark.parametrize(
    "harm",
    [
        os.unlink,
        another_version,
        spoilt_words,
        lambda path: path.write_bytes(b"junk" * 999),
        lambda path: os.truncate(path, 20_000),
    ],
)
def test_a_lost_or_damaged_index_is_rebuilt_for_its_owner_alone(copies, profile, harm):
    copies.mail("work/Mail/Inbox", "Invoice")
    copies.hits("invoice")
    harm(path := profile.data_dir / "index.db")
    assert (copies.titles("invoice"), copies.parsed) == (["Invoice"], 1)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_it_is_searchable_as_it_grows_newest_first_and_resumes(copies, profile, monkeypatch):
    monkeypatch.setattr(disk, "_TRUSTED_AFTER_NS", 0)
    monkeypatch.setattr(intake, "_BATCH_S", -1)
    for day in range(5):
        copies.mail("work/Mail/Inbox", f"Day {day}", at=MARCH_2024 + day * DAY)
    seen = []

    def stop_at_two(done, _total):
        if done == 2:
            seen.extend(Library(index, copies.accounts).search("day").hits)
            raise Interrupted("Stopped.")

    with pytest.raises(Interrupted):
        (index := Index(profile.data_dir)).catch_up(copies.accounts, progress=stop_at_two)
    assert [hit.title for hit in seen] == ["Day 4", "Day 3"]
    assert (len(copies.hits("day")), copies.parsed) == (5, 3)


def test_a_message_renamed_before_it_is_read_is_read_under_its_new_name(copies, profile):
    path = copies.mail("work/Mail/Inbox", "Invoice")

    def rename(done, _total):
        if not done:
            move(path, path.parent.parent / "cur" / f"{path.name}:2,S")

    Index(profile.data_dir).catch_up(copies.accounts, progress=rename)
    assert copies.titles("kind:mail") == ["Invoice"]


def test_a_message_dated_in_the_future_is_placed_by_its_arrival(copies):
    copies.mail("work/Mail/Inbox", "Spam", Date="1 Jan 2199 00:00 +0000")
    assert [hit.date for hit in copies.hits("spam")] == [MARCH_2024]


@pytest.mark.parametrize("place", ["Mail/Closed", "Mail/Closed/new", "Drive/Closed", "Drive"])
def test_a_directory_that_was_never_readable_is_reported(copies, monkeypatch, place):
    def scandir(path, real=os.scandir):
        if str(path).endswith(place):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path)

    copies.mail("work/Mail/Closed", "Hidden")
    copies.write("work/Drive/Closed/notes.txt", "apples")
    with monkeypatch.context() as closed:
        closed.setattr(os, "scandir", scandir)
        results = search_offline(copies.profile, "in:anywhere")
        assert (len(results.hits), results.skipped) == (1, ["work"])
    results = search_offline(copies.profile, "in:anywhere")
    assert (len(results.hits), results.skipped) == (2, [])


def test_a_special_folder_that_is_not_recognised_is_said_to_be_missing(copies):
    copies.mail("work/Mail/Prullenbak", "Thrown away")
    assert copies.titles("in:trash ") == ["Thrown away"]
    notes = search_offline(copies.profile, "in:sent ").notes
    assert notes == ["No folder or label 'sent' holds anything."]
