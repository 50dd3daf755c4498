"""The service's version is in Removed/ before it is overwritten."""

import random
from contextlib import suppress

import pytest

from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.model import Failed
from tests.engine.fake_drive import DriveSolo
from tests.engine.fake_writes import WritableDrive
from tests.engine.test_power_cut import FrailDisk, PowerCut, disks  # noqa: F401

TEXT = b"one\ntwo\nthree\nfour\n"


def start(root, disk=None, **sending):
    drive = WritableDrive()
    for name in "abcde":
        drive.add(name, TEXT + name.encode())
    return DriveSolo(root, drive, disk).two_way(**sending).sync()


def save(solo, content, name="a"):
    (solo.root / "Drive" / name).write_bytes(content)
    return solo


@pytest.mark.parametrize("rule", ["prefer-local", "merge", "ask"])
def test_the_version_that_loses_a_conflict_or_is_merged_is_kept_once(tmp_path, rule):
    solo, theirs = start(tmp_path, conflicts=rule), TEXT.replace(b"four", b"4") + b"a"
    solo.service.set("0001", body=theirs)
    save(solo, TEXT.replace(b"one", b"1") + b"a").sync()
    if rule == "ask":
        solo.resolve("local")
    assert solo.service.nodes["0001"]["body"].startswith(b"1\n")
    assert solo.removed().count(theirs) == 1


@pytest.mark.parametrize("error", [ItemRejected("No downloads."), Transient("Busy.")])
def test_a_version_that_cannot_be_kept_is_not_overwritten(tmp_path, error):
    solo = start(tmp_path)
    fetch = solo.service.fetch

    def refuse(collection, entries, sink):
        if entries[0].id == "0001":
            yield Failed("0001", error)
        else:
            yield from fetch(collection, entries, sink)

    solo.service.fetch = refuse
    save(solo, b"mine").sync()
    save(solo, b"this goes on", "b").sync()
    assert [change.id for change in solo.service.pushed] == ["0002"]
    assert "cannot be kept" in solo.problems[0][2]
    solo.service.fetch = fetch
    assert solo.sync(retry=True).removed() == [TEXT + b"a", TEXT + b"b"]
    solo.assert_exact()


def test_no_power_cut_loses_the_overwritten_version(tmp_path, disks):  # noqa: F811
    for step in range(100):
        disks.append(disk := FrailDisk())
        solo = save(start(tmp_path / str(step), disk), b"mine")
        disk.fails_at, finished = disk.steps + step, False
        with suppress(PowerCut):
            finished = bool(solo.sync())
        disk.lose_what_was_not_flushed(random.Random(step))
        assert TEXT + b"a" in [*solo.service.contents(), *solo.removed()]
        assert solo.sync().removed() == [TEXT + b"a"]
        if finished:
            return
    raise AssertionError("the sync never ends")


def test_each_of_many_rapid_saves_keeps_the_version_before_it(tmp_path):
    solo, saves = start(tmp_path), [b"save %d" % number for number in range(6)]
    for content in saves:
        save(solo, content).sync()
    assert solo.removed() == [TEXT + b"a", *saves[:-1]]
