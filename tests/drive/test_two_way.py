"""Local changes, through the whole engine, to the simulator."""

import contextlib
import shutil

import pytest

from desktopsync.config.file import put
from desktopsync.config.profile import Profile
from desktopsync.connectors.google.drive.upload import LARGEST_IN_ONE_CALL
from desktopsync.demo.google import Wire
from desktopsync.demo.google.drive_store import FOLDER, ROOT
from tests.drive.backend import files_in
from tests.drive.parts import content_of, engine
from tests.support import finished


class Computer:
    def __init__(self, client, profile):
        self.client, self.copy = client, profile.data_dir / "copy"
        self.mine = self.copy / "Drive/My Drive"

    def sync(self):
        finished(self.client, self.client.sync())
        return files_in(self.mine)

    def save(self, path, content):
        (self.mine / path).parent.mkdir(parents=True, exist_ok=True)
        (self.mine / path).write_bytes(content)

    def removed(self):
        return set(files_in(self.copy / "Removed").values())


@pytest.fixture
def computer(google, tmp_path):
    google.clock.speed = 50
    with contextlib.ExitStack() as stack:

        def computer(name="one", drive=None, **options):
            profile = Profile.at(tmp_path / name)
            client = stack.enter_context(
                engine(google, profile, services=["drive"], two_way=True, **options)
            )
            put(profile.config_file, ("sync", "settle_s"), 0.01)
            if drive:
                put(profile.config_file, ("accounts", "work", "drive"), drive)
            made = Computer(client, profile)
            made.sync()
            return made

        yield computer


def in_drive(store, folder=ROOT, prefix=""):
    """Every file's bytes, by its path."""
    files = {}
    items = [item for item in store.children[folder].values() if not item.trashed]
    assert len({item.name for item in items}) == len(items), "made twice"
    for item in items:
        if item.mime_type == FOLDER:
            files |= in_drive(store, item.id, f"{prefix}{item.name}/")
        else:
            files[prefix + item.name] = content_of(store, item.id)
    return files


def writes(google):
    return google.calls["files.create"] + google.calls["files.update"]


def test_new_edited_renamed_and_moved_files_go_up_once(google, store, computer):
    edited, moved = store.add_file("edited", b"1"), store.add_file("moved", b"m")
    here, large = computer(), b"L" * (LARGEST_IN_ONE_CALL + 1)
    store.downloads.clear()
    here.save("edited", b"22"), here.save("New/Inner/large", large)
    (here.mine / "moved").rename(here.mine / "New/renamed")
    expected = {"edited": b"22", "New/Inner/large": large, "New/renamed": b"m"}
    assert here.sync() == in_drive(store) == expected
    assert (content_of(store, edited), store.items[moved].name) == (b"22", "renamed")
    assert writes(google) == 5
    assert here.sync() == expected
    assert (writes(google), store.downloads, here.client.problems()) == (5, {edited: 1}, [])
    assert here.removed() == {b"1"}


def test_a_renamed_or_moved_folder_keeps_its_id(google, store, computer):
    folder, other = store.add_folder("Old"), store.add_folder("Other")
    store.add_file("a", b"a", store.add_folder("Inner", folder))
    store.add_document("Notes", b"n", "drawing", parent=folder)
    here = computer()
    (here.mine / "Old").rename(here.mine / "Other/New")
    assert here.sync() == {"Other/New/Inner/a": b"a", "Other/New/Notes.svg": b"n"}
    assert (store.items[folder].name, store.items[folder].parent) == ("New", other)
    assert writes(google) == 1


def test_a_file_moves_to_a_shared_drive_with_its_id(store, computer):
    drive, file = store.add_shared_drive("Team"), store.add_file("a", b"a")
    here = computer(drive={"shared_drives": True})
    team = here.copy / "Drive/Shared drives/Team"
    team.mkdir(parents=True, exist_ok=True)
    (here.mine / "a").rename(team / "a")
    (team / "b").write_bytes(b"b")
    assert here.sync() == {}
    assert files_in(team) == in_drive(store, drive) == {"a": b"a", "b": b"b"}
    assert store.items[file].parent == drive


def test_renaming_a_file_whose_folder_is_unseen_does_not_move_it(store, computer):
    own, theirs = (
        store.add_file("a", b"a", "1Unseen"),
        store.add_file("b", b"b", "1Unseen", owned=False),
    )
    here = computer(drive={"shared_with_me": True})
    shared = here.copy / "Drive/Shared with me"
    (here.mine / "a").rename(here.mine / "c"), (shared / "b").rename(shared / "d")
    here.sync()
    assert {id: item.name for id, item in store.children["1Unseen"].items()} == {
        own: "c",
        theirs: "d",
    }


def test_a_rename_here_and_an_edit_there_make_one_file(store, computer):
    file = store.add_file("a", b"old")
    here = computer()
    (here.mine / "a").rename(here.mine / "b"), store.write(file, b"edited")
    assert here.sync() == in_drive(store) == {"b": b"edited"}


def test_an_export_may_be_renamed_but_its_edit_is_a_problem_and_stays(store, computer):
    document = store.add_document("Notes", b"original", "drawing")
    here = computer()
    (here.mine / "Notes.svg").rename(here.mine / "Plan.svg")
    assert here.sync() == {"Plan.svg": b"original"}
    here.save("Plan.svg", b"edited")
    assert here.sync() == here.sync() == {"Plan.svg": b"edited"}
    (problem,) = here.client.problems()
    assert problem.sending
    assert "never sent over its original" in problem.cause
    assert in_drive(store) == {"Plan": b"original"}
    assert list(store.children[ROOT]) == [document]


def test_lost_replies_make_nothing_twice_and_no_conflict(google, store, computer):
    store.add_file("edited", b"1")
    here = computer()
    here.save("edited", b"22"), here.save("New/a", b"a")
    google.inject(Wire.LOST, "files.create", times=2), google.inject(Wire.LOST, "files.update")
    here.sync()
    assert here.sync() == in_drive(store) == {"edited": b"22", "New/a": b"a"}
    assert (here.client.conflicts(), here.client.problems()) == ([], [])


@pytest.mark.parametrize("send", [False, True])
def test_a_deletion_goes_to_the_trash_only_if_asked_for(store, computer, send):
    folder = store.add_folder("Folder")
    store.add_file("a", b"a", folder), store.add_file("b", b"b"), store.add_file("c", b"c")
    here = computer(send_deletions=send)
    shutil.rmtree(here.mine / "Folder")
    here.sync()
    assert "Folder/a" in in_drive(store)
    if send:  # emptying a folder waits for a yes
        (brake,) = here.client.conflicts()
        finished(here.client, [here.client.resolve(brake.id, "local")])
    assert files_in(here.mine) == in_drive(store)
    assert ("Folder/a" in in_drive(store), store.items[folder].trashed) == (not send, send)


OURS, THEIRS = b"ONE\ntwo\nthree\n", b"one\ntwo\nTHREE!\n"


@pytest.mark.parametrize(
    ("rule", "winner", "losers"),
    [
        ("prefer-remote", THEIRS, {OURS}),
        ("prefer-local", OURS, {THEIRS}),
        ("merge", b"ONE\ntwo\nTHREE!\n", set()),
        ("ask", OURS, {THEIRS}),
    ],
)
def test_a_conflict_follows_the_rule_and_loses_nothing(store, computer, rule, winner, losers):
    file = store.add_file("a.txt", b"one\ntwo\nthree\n")
    here = computer(conflicts=rule)
    here.save("a.txt", OURS), store.write(file, THEIRS)
    here.sync()
    if rule == "ask":
        assert (files_in(here.mine), in_drive(store)) == ({"a.txt": OURS}, {"a.txt": THEIRS})
        (conflict,) = here.client.conflicts()
        finished(here.client, [here.client.resolve(conflict.id, "local")])
    assert files_in(here.mine) == in_drive(store) == {"a.txt": winner}
    assert losers <= here.removed()


def test_two_profiles_converge(google, store, computer):
    store.add_file("both", b"0"), store.add_file("a", b"a", store.add_folder("Old"))
    one, two = computer("one"), computer("two")
    (
        one.save("both", b"one's"),
        one.save("New/one", b"1"),
        (one.mine / "Old").rename(one.mine / "Dir"),
    )
    two.save("both", b"second's"), two.save("New/two", b"2"), two.save("Old/a", b"edited")
    one.sync(), two.sync()
    expected = {"both": b"one's", "New/one": b"1", "New/two": b"2", "Dir/a": b"edited"}
    count = writes(google)
    assert one.sync() == two.sync() == in_drive(store) == expected
    assert writes(google) == count
    assert b"second's" in two.removed()


def test_an_edited_copy_does_not_take_the_place_of_its_deleted_original(store, computer):
    original = store.add_file("first offer.txt", b"100")
    here = computer()
    shutil.copy2(here.mine / "first offer.txt", here.mine / "second offer.txt")
    here.save("second offer.txt", b"2000")
    (here.mine / "first offer.txt").unlink()
    assert here.sync() == {"first offer.txt": b"100", "second offer.txt": b"2000"}
    assert content_of(store, original) == b"100"


def test_a_failed_upload_is_not_taken_for_anothers_file_of_its_name(google, store, computer):
    here, theirs = computer(conflicts="merge"), b"title\n1\n2\n3\n4\ntheirs\n"
    made = []

    def meanwhile(name, *_):
        if name == "files.create" and not made:
            here.save("notes.txt", b"new title\n1\n2\n3\n4\nours\n")
            made.append(store.add_file("notes.txt", theirs))

    google.observer = meanwhile
    google.inject(503, "files.create")
    here.save("notes.txt", b"title\n1\n2\n3\n4\nours\n")
    here.sync()
    assert here.sync()["notes.txt"].endswith(b"ours\n")
    assert content_of(store, made[0]) == theirs
    assert [conflict.kind for conflict in here.client.conflicts()] == ["edited"]


def test_a_file_both_renamed_and_edited_keeps_its_id(store, computer):
    others = {store.add_file(name, b"0") for name in "wxyz"}  # or the brake would ask
    fetched, here = store.add_file("a.txt", b"1"), computer(send_deletions=True)
    here.save("b.txt", b"2"), here.sync()
    (sent,) = store.children[ROOT].keys() - {fetched, *others}
    (here.mine / "New").mkdir()
    for old, new in ("a.txt", "New/c.txt"), ("b.txt", "d.txt"):
        (here.mine / old).rename(here.mine / new), here.save(new, new.encode())
    assert here.sync() == in_drive(store)
    assert sorted(in_drive(store)) == ["New/c.txt", "d.txt", *"wxyz"]
    assert (content_of(store, fetched), content_of(store, sent)) == (b"New/c.txt", b"d.txt")


def test_a_new_file_or_one_of_two_copies_never_takes_over_a_deleted_one(store, computer):
    deleted, copied = store.add_file("a.txt", b"1"), store.add_file("b.txt", b"2")
    here = computer()
    (here.mine / "a.txt").unlink(), here.save("diary.txt", b"private")
    for name in "c.txt", "d.txt":
        shutil.copy2(here.mine / "b.txt", here.mine / name), here.save(name, name.encode())
    (here.mine / "b.txt").unlink()
    assert len(here.sync()) == 5
    assert (content_of(store, deleted), content_of(store, copied)) == (b"1", b"2")


@pytest.mark.parametrize("side", ["here", "there"])
def test_a_folder_that_moves_to_a_shared_drive_exports_nothing_again(store, computer, side):
    drive, folder = store.add_shared_drive("Team"), store.add_folder("Plans")
    document = store.add_document("Notes", b"n", "drawing", parent=folder)
    here = computer(drive={"shared_drives": True})
    team = here.copy / "Drive/Shared drives/Team"
    if side == "here":
        (here.mine / "Plans").rename(team / "Plans")
    else:
        store.move(folder, drive)
    assert here.sync() == here.sync() == {}
    assert files_in(team) == {"Plans/Notes.svg": b"n"}
    assert (store.downloads, here.removed()) == ({document: 1}, set())


def test_a_new_file_goes_up_even_if_it_is_empty(store, computer):
    here = computer()
    here.save("__init__.py", b"")
    assert here.sync() == in_drive(store) == {"__init__.py": b""}


def test_an_edit_waits_for_the_move_out_of_a_folder_that_others_read(google, store, computer):
    file = store.add_file("a.txt", b"1", store.add_folder("Team"))
    here, seen = computer(), set()
    google.observer = lambda *_: seen.add((store.items[file].parent, content_of(store, file)))
    (here.mine / "Team/a.txt").rename(here.mine / "a.txt"), here.save("a.txt", b"private")
    assert here.sync() == in_drive(store) == {"a.txt": b"private"}
    assert {parent for parent, content in seen if content == b"private"} == {ROOT}


def test_adopting_a_decomposed_name_doubles_nothing(google, store, computer):
    here = computer(send_deletions=True)
    file = store.add_file("\u0219.txt", b"same")
    here.save("s\u0326.txt", b"same")
    assert here.sync() == here.sync() == in_drive(store) == {"\u0219.txt": b"same"}
    assert (list(store.children[ROOT]), writes(google)) == ([file], 0)
