"""What a pass promises for files in folders."""

import itertools
import json
import random
import shutil

import pytest
from msgspec.structs import replace

from desktopsync.core.errors import DiskError
from desktopsync.core.model import Collection, Fetched, Page, Part, Piece
from desktopsync.core.source import Source
from desktopsync.mirror.names import marked_name
from tests.engine.fake_drive import Drive, DriveSolo, tree
from tests.engine.solo import Solo
from tests.engine.test_power_cut import FrailDisk, PowerCut, disks  # noqa: F401


@pytest.fixture
def drive():
    drive = Drive()
    drive.work = drive.add("Work")
    drive.plan = drive.add("plan.txt", b"plan", drive.work)
    drive.notes = drive.add("notes.txt", b"notes", drive.work)
    drive.add(".profile", b"dot", drive.add("Home"))
    drive.add("Empty")
    return drive


@pytest.fixture
def solo(tmp_path, drive):
    solo = DriveSolo(tmp_path / "copy", drive).sync()
    solo.assert_exact()
    drive.fetched.clear()
    return solo


def test_files_lie_where_their_parents_say(solo):
    assert solo.files() == {
        "Work": None,
        "Work/plan.txt": b"plan",
        "Work/notes.txt": b"notes",
        "Home": None,
        "Home/.profile": b"dot",
        "Empty": None,
    }
    assert (solo.root / "Drive/Work/plan.txt").stat().st_mtime == 1000


def test_moves_renames_and_swaps_download_nothing(solo, drive):
    drive.set(drive.plan, title="notes.txt")
    drive.set(drive.notes, title="plan.txt")
    solo.sync().assert_exact()
    drive.set(drive.work, title="Office", parent=drive.add("Old"))
    solo.sync().assert_exact()
    assert solo.files()["Old/Office/notes.txt"] == b"plan"
    assert (drive.fetched, solo.removed(), drive.listings) == ({}, [], 1)


def test_replaced_and_deleted_files_land_in_removed(solo, drive):
    for body in (b"second", b"third"):
        drive.set(drive.plan, body=body)
        solo.sync().assert_exact()
    drive.delete(drive.work)
    solo.sync().assert_exact()
    assert solo.removed() == [b"notes", b"plan", b"second", b"third"]
    assert solo.removed_bytes == 20


def test_a_folder_that_comes_back_brings_what_it_holds(solo, drive):
    trashed = drive.delete(drive.work)
    solo.sync()
    drive.nodes |= trashed
    drive.set(drive.work)
    solo.sync().assert_exact()


def test_a_folder_that_is_back_before_its_going_was_acted_on_keeps_its_files(solo, drive):
    trashed, changes = drive.delete(drive.work), drive.changes

    def restore_between_pages(collection, cursor):
        page, drive.changes = changes(collection, cursor), changes
        drive.nodes |= trashed
        drive.set(drive.work)
        return replace(page, more=True)

    drive.changes = restore_between_pages
    solo.sync().assert_exact()
    assert solo.removed() == []


def test_a_title_that_equals_anothers_marked_name_overwrites_nothing(solo, drive):
    twin = drive.add("plan.txt", b"twin")
    copy = drive.add(marked_name("plan.txt", twin, folder=False), b"copy")
    solo.sync()
    drive.set(copy, parent=drive.work, title=drive.nodes[copy]["title"])
    solo.sync()
    drive.set(twin, parent=drive.work)
    assert {b"plan", b"twin", b"copy"} <= set(solo.sync().files().values())
    assert solo.removed() == []


def test_a_file_in_a_folder_that_is_out_of_reach_uses_its_fallback(solo, drive):
    theirs = drive.add("Theirs", parent=drive.add("Top", parent="unknown"))
    drive.add("their file", b"theirs", theirs)
    drive.set(drive.add("mine", b"mine", theirs), fallback=drive.work)
    for full in (False, True):
        held = solo.sync(full=full).files()
        assert (held["Work/mine"], b"theirs" in held.values()) == (b"mine", False)


def test_nothing_is_written_through_a_link(solo, drive, tmp_path):
    (outside := tmp_path / "Documents").mkdir()
    (outside / "cv.txt").write_bytes(b"mine")
    (solo.root / "Drive/Docs").symlink_to(outside)
    drive.add("cv.txt", b"theirs", drive.add("Docs"))
    solo.sync().assert_exact()
    assert tree(outside) == {"cv.txt": b"mine"}


def test_an_old_version_is_removed_under_its_old_name(solo, drive):
    drive.set(drive.plan, title="plan.pdf", body=b"%PDF")
    solo.sync().assert_exact()
    assert (solo.root / "Removed/Drive/Work/plan.txt").read_bytes() == b"plan"


def test_twins_keep_their_names_from_run_to_run(solo, drive):
    second = drive.add("PLAN.txt", b"twin", drive.work)
    (name,) = [path for path, body in solo.sync().files().items() if body == b"twin"]
    assert name.startswith("Work/PLAN (")
    solo.state.unlink()
    assert solo.sync().files()[name] == b"twin"
    drive.delete(drive.plan)
    drive.set(second, parent=drive.work)
    assert solo.sync(full=True).files()[name] == b"twin"
    assert list(drive.fetched) == [second]


def test_a_long_name_is_shortened_keeps_its_extension_and_is_recorded(solo, drive):
    title = "বাংলা" * 60 + ".pdf"
    drive.add(title, b"long")
    (name,) = [path for path, body in solo.sync().files().items() if body == b"long"]
    assert (name[:5], name[-4:]) == ("বাংলা", ".pdf")
    lines = (solo.root / "Drive/names.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [{"path": name, "name": title}]


def test_nesting_too_deep_for_a_disk_and_a_ring_of_folders_end(solo, drive):
    parent = None
    for _ in range(60):
        parent = drive.add("d" * 100, parent=parent)
    drive.add("deep", b"deep", parent)
    ring = drive.add("one")
    drive.set(ring, parent=drive.add("two", parent=ring))
    assert b"deep" in solo.sync().files().values()


def test_lost_state_downloads_nothing_again(solo, drive):
    solo.state.unlink()
    solo.sync().assert_exact()
    assert (drive.fetched, solo.removed()) == ({}, [])


def test_a_copy_of_a_deleted_file_takes_its_file(solo, drive):
    drive.delete(drive.plan)
    drive.add("copy.txt", b"plan")
    solo.sync().assert_exact()
    assert (drive.fetched, solo.removed()) == ({}, [])


def test_what_is_deleted_here_comes_back(solo, drive):
    shutil.rmtree(solo.root / "Drive/Work")
    (solo.root / "Drive/Empty").rmdir()
    solo.sync().assert_exact()


def test_edits_and_strangers_are_kept_and_outlast_the_cap(solo, drive):
    (solo.root / "Drive/Work/plan.txt").write_bytes(b"my edit")
    (solo.root / "Drive/Work/new.txt").write_bytes(b"my file")
    (solo.root / "Drive/Later").write_bytes(b"not a folder")
    assert solo.sync(full=True).files()["Work/plan.txt"] == b"my edit"
    drive.set(drive.plan, body=b"theirs")
    drive.set(drive.notes, body=b"theirs too")
    drive.add("new.txt", b"their file", drive.work)
    drive.add("Later")
    solo.sync().assert_exact()
    assert solo.removed() == [b"my edit", b"my file", b"not a folder", b"notes"]
    solo.choose(removed_cap_bytes=1).sync()
    assert solo.removed() == [b"my edit", b"my file", b"not a folder"]


def test_the_cap_takes_the_oldest_first(solo, drive):
    solo.choose(removed_cap_bytes=9)
    for body in (b"v2..", b"v3..", b"v4.."):
        drive.set(drive.plan, body=body)
        solo.sync()
    assert (solo.removed(), solo.removed_bytes) == ([b"v2..", b"v3.."], 8)
    shutil.rmtree(solo.root / "Removed")
    assert solo.sync().removed_bytes == 0


def test_only_chosen_folders_are_downloaded_and_a_lost_choice_is_a_problem(tmp_path, drive):
    solo = DriveSolo(tmp_path / "copy", drive).choose(only=("home",)).sync()
    assert solo.files() == {"Home": None, "Home/.profile": b"dot"}
    solo.choose(skip=("Home",)).sync().assert_exact()
    drive.set(drive.work, title="Office")
    assert [problem[0] for problem in solo.choose(only=("Work",)).sync().problems] == ["Work"]
    assert sorted(filter(None, solo.files().values())) == [b"dot", b"notes", b"plan"]


def test_a_download_resumes_mid_file_and_is_checked(solo, drive):
    id = drive.add("large", random.Random(1).randbytes(5_000_000))
    drive.cut_at, drive.offsets = 3_000_000, []
    solo.sync().assert_exact()
    assert drive.offsets == [0, 3_000_000]

    def damage_the_part(seconds):
        for part in (solo.root / ".desktopsync/drive.part").iterdir():
            part.write_bytes(bytes(3_000_000))
        advance(seconds)

    drive.set(id, body=random.Random(2).randbytes(5_000_000))
    drive.cut_at, drive.offsets = 3_000_000, []
    advance, solo.clock.advance = solo.clock.advance, damage_the_part
    solo.sync().assert_exact()
    assert drive.offsets == [0, 3_000_000, 0]
    (part := solo.root / ".desktopsync/drive.part/dead").touch()
    solo.sync()
    assert not part.exists()


def test_a_download_that_cannot_fit_is_not_begun(solo, drive, monkeypatch):
    usage = shutil.disk_usage(solo.root)._replace(free=55_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    drive.add("large", bytes(6_000_000))
    with pytest.raises(DiskError, match=r"needs 56\.0 MB.* has 55\.0 MB free"):
        solo.sync()
    assert not drive.fetched


@pytest.mark.parametrize("seed", range(40))
def test_any_history_of_changes_ends_in_an_exact_copy_and_loses_no_version(tmp_path, seed):
    rng, drive = random.Random(seed), Drive()
    solo, seen = DriveSolo(tmp_path / "copy", drive), set()
    for _ in range(6):
        drive.shuffle(rng, 12)
        solo.sync(full=rng.random() < 0.2).assert_exact()
        seen |= set(filter(None, solo.files().values()))
        assert seen == set(filter(None, solo.files().values())) | set(solo.removed())
    assert drive.fetched.total() == len(seen)


def test_a_power_cut_at_any_step_ends_in_an_exact_copy_and_loses_no_version(tmp_path, disks):  # noqa: F811
    for step in itertools.count():
        disks.append(disk := FrailDisk())
        rng, drive = random.Random(4), Drive()
        drive.shuffle(rng, 14)
        solo = DriveSolo(tmp_path / str(step), drive, disk).sync()
        before = set(filter(None, solo.files().values()))
        drive.shuffle(rng, 20)
        disk.fails_at = disk.steps + step
        try:
            solo.sync()
        except PowerCut:
            disk.lose_what_was_not_flushed(random.Random(step))
        else:
            break
        solo.sync().assert_exact()
        assert before <= set(solo.files().values()) | set(solo.removed()), step
    assert step > 25


class Pieces(Source):
    concurrency = fetch_size = 1

    def __init__(self):
        self.pages, self.rendered = [], 0

    def collections(self):
        return [Collection("b", ("Team",)), Collection("a", ("team",))]

    def changes(self, collection, cursor):
        return self.pages.pop(0) if self.pages and collection.id == "b" else Page(cursor="c")

    def fetch(self, collection, entries, sink):
        self.rendered += 1
        yield Fetched(entries[0], sink.stage([entries[0].file.facts]), 0)

    def close(self):
        pass


def test_pieces_are_gathered_in_any_order_and_a_new_listing_rewrites_nothing(tmp_path):
    solo = Solo(tmp_path / "copy", source := Pieces(), name="calendar")
    master, moved = Piece("s", "s", b"1", "Series.ics"), Piece("s", "s_2", b"2", "Moved.ics")
    off = Piece("s", "s_3", b"3")

    def after(*pages):
        source.pages += [Page(cursor="c", **page) for page in pages]
        files = tree(solo.sync().root / "Calendar").items()
        assert len([path for path, body in files if not body]) == 2  # two calendars, kept apart
        return {path.partition("/")[2]: body for path, body in files if body}

    assert after({"pieces": [off]}) == {}
    assert after({"pieces": [moved]}) == {"Moved.ics": b"[2,3]"}
    assert after({"pieces": [master]}) == {"Series.ics": b"[1,2,3]"}
    first = {"part": Part.FIRST, "pieces": [moved], "more": True}
    rendered = source.rendered
    assert after(first, {"part": Part.LAST, "pieces": [off, master]}) == {"Series.ics": b"[1,2,3]"}
    assert source.rendered == rendered
    assert after({"part": Part.WHOLE, "pieces": [master]}) == {"Series.ics": b"[1]"}
    assert after({"pieces": [off], "removed": ["s"]}) == {}
    assert after({"pieces": [master]}) == {"Series.ics": b"[1]"}
