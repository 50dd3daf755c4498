"""The power fails at every durable step in turn, and what was not flushed is lost."""

import errno
import itertools
import json
import os
import random
import shutil
import threading
from contextlib import closing

import apsw
import pytest

from desktopsync.core.change_log import CHANGE_KINDS
from desktopsync.core.errors import DiskError
from desktopsync.mirror.disk import Disk, disk_error
from desktopsync.state.changes import Changes
from desktopsync.state.local import LocalView
from desktopsync.state.outgoing import Outgoing
from desktopsync.state.remote import RemoteView
from desktopsync.state.store import Store
from tests.engine.fake import Service, files
from tests.engine.solo import Solo

COMMITS = {
    Changes: ["unqueue"],
    Store: ["intend", "record_moves", "forget", "set_stale"],
    RemoteView: ["set_collections", "apply", "rewind"],
    LocalView: ["save_folders", "save_tokens", "compare", "link"],
    Outgoing: ["intend", "set", "add", "retagged"],
}


class PowerCut(BaseException):
    pass


class FrailDisk(Disk):
    """Remembers what has not been flushed. SQLite's commits are taken at their word."""

    def __init__(self):
        self.steps, self.fails_at, self.error = 0, None, PowerCut
        self._lock = threading.RLock()
        self._bytes = {}  # how much of each file is safe
        self._names = []  # [origin or None, target, the directories yet to be flushed]

    def step(self):
        with self._lock:
            self.steps += 1
            if self.fails_at is not None and self.steps > self.fails_at:
                raise self.error()

    def write(self, path, chunks, append=False):
        try:
            self.step()
        except OSError as error:
            raise disk_error(error, path) from error
        with self._lock:
            grows = append and os.path.exists(path)
            self._bytes.setdefault(path, os.path.getsize(path) if grows else 0)
            if not grows:
                self._bytes[path] = 0
                self._names.append([None, path, {os.path.dirname(path)}])
            return super().write(path, chunks, append)

    def mkdir(self, path):
        self.step()
        super().mkdir(path)
        self._names.append([None, path, {os.path.dirname(path)}])

    def rename(self, origin, target):
        self.step()
        with self._lock:
            super().rename(origin, target)
            if origin in self._bytes:
                self._bytes[target] = self._bytes[origin]
            self._names.append([origin, target, {os.path.dirname(origin), os.path.dirname(target)}])

    def flush(self, paths):
        if paths:
            self.step()
        with self._lock:
            self._bytes = {path: safe for path, safe in self._bytes.items() if path not in paths}
            for name in self._names:
                name[2] -= set(paths)

    def lose_what_was_not_flushed(self, rng):
        for path in filter(os.path.isfile, self._bytes):
            unsafe = os.path.getsize(path) - self._bytes[path]
            os.truncate(path, self._bytes[path] + rng.randrange(unsafe + 1) // 2)
        for origin, target, unflushed in reversed(self._names):
            if origin == target or not os.path.exists(target) or rng.random() < 0.3:
                continue
            if origin and os.path.isdir(target):  # the file has made way for a directory since
                continue
            if origin and os.path.dirname(origin) in unflushed and not os.path.exists(origin):
                os.link(target, origin)
            if os.path.dirname(target) not in unflushed:
                continue
            if os.path.isdir(target):
                shutil.rmtree(target)
            elif not origin or os.path.exists(origin):
                os.unlink(target)
        self._bytes, self._names, self.fails_at = {}, [], None


@pytest.fixture
def disks(monkeypatch):
    """Commits count as steps of the last disk in the list."""
    disks = []

    def counted(method):
        def call(*args, **kwargs):
            disks[-1].step()
            return method(*args, **kwargs)

        return call

    for owner, names in COMMITS.items():
        for name in names:
            monkeypatch.setattr(owner, name, counted(getattr(owner, name)))
    return disks


def first_download(solo, rng):
    solo.service.shuffle(rng, 3)


def changes(solo, rng):
    solo.sync()
    solo.service.shuffle(rng, 12)
    solo.service.deliver(tags=["$Label"])


def renumbering(solo, rng):
    solo.sync()
    solo.service.renumber("INBOX")


def lost_state(solo, rng):
    solo.sync()
    solo.service.tag("INBOX", "000001", "\\Seen")
    solo.state.unlink()


def labels_of(solo):
    path = solo.root / "Mail" / "labels.jsonl"
    return path.read_text().splitlines() if path.exists() else []


def story(solo):
    """What the log says, without its times and the ids of its changes."""
    sides = (
        (line.kind, [s and (s.id, s.folder, s.flags, s.sha256) for s in (line.before, line.after)])
        for line in solo.logged(*CHANGE_KINDS, "began", "complete", "arrived", "renumbered")
    )
    return sorted(map(str, sides))


def at_every_step(tmp_path, disks, scene, error, caught):
    """Yields each copy after its failure, and then checks that the next pass makes it exact."""
    disks.append(FrailDisk())
    scene(
        undisturbed := Solo(tmp_path / "undisturbed", Service(INBOX=6, Archive=2)), random.Random(7)
    )
    expected = story(undisturbed.sync())
    for step in itertools.count():
        disks.append(disk := FrailDisk())
        solo = Solo(tmp_path / str(step), Service(INBOX=6, Archive=2), disk)
        scene(solo, random.Random(7))
        before, truth = solo.mail(), solo.service.truth()
        disk.error, disk.fails_at = error, disk.steps + step
        try:
            solo.sync()
        except caught as failure:
            yield solo, failure, step
        else:
            assert step > 10
            return
        bodies = {message[1] for message in before + truth}
        assert {message[1] for message in solo.mail()} <= bodies, f"a torn file at step {step}"
        solo.sync().assert_exact()
        deleted = {message[1] for message in before} - {message[1] for message in truth}
        assert sorted(message[1] for message in solo.removed()) == sorted(deleted), step
        with closing(apsw.Connection(str(solo.state))) as db:
            recorded = db.execute("SELECT directory || '/' || name FROM removed").fetchall()
        assert sorted(solo.root / path for (path,) in recorded) == files(solo.root / "Removed")
        labelled = [id for id, m in solo.service.folders["INBOX"].items() if "$Label" in m[1]]
        assert [json.loads(line)["id"] for line in labels_of(solo)] == labelled
        assert story(solo) == expected, f"a line is lost or doubled at step {step}"


SCENES = [first_download, changes, renumbering, lost_state]


@pytest.mark.parametrize("scene", SCENES)
def test_a_power_cut_at_any_step_ends_in_an_exact_copy(tmp_path, disks, scene):
    for solo, _, step in at_every_step(tmp_path, disks, scene, PowerCut, PowerCut):
        rng, disk = random.Random(step), disks[-1]
        disk.lose_what_was_not_flushed(rng)
        disk.fails_at = disk.steps + rng.randrange(8)  # and once more, during recovery
        try:
            solo.sync()
        except PowerCut:
            disk.lose_what_was_not_flushed(rng)
        disk.fails_at = None


@pytest.mark.parametrize("scene", SCENES)
def test_a_disk_that_fills_at_any_step_is_named_and_loses_nothing(tmp_path, disks, scene):
    def full():
        return OSError(errno.ENOSPC, "No space left on device")

    for _, failure, _ in at_every_step(tmp_path, disks, scene, full, DiskError):
        assert "is full" in failure.message
        disks[-1].fails_at = None


def cut_after_the_intents(tmp_path, scene, monkeypatch):
    solo = Solo(tmp_path, Service(INBOX=3))
    scene(solo)
    with monkeypatch.context() as patch:
        patch.setattr(Disk, "rename", lambda *paths: (_ for _ in ()).throw(PowerCut(*paths[1:])))
        with pytest.raises(PowerCut) as cut:
            solo.sync()
    return solo, cut.value.args


def test_bodies_whose_intents_are_committed_are_not_fetched_again(tmp_path, monkeypatch):
    solo, _ = cut_after_the_intents(tmp_path, lambda solo: None, monkeypatch)
    solo.sync().assert_exact()
    assert list(solo.service.fetched.values()) == [1, 1, 1]


def test_a_file_left_under_its_old_and_its_new_name_keeps_one(tmp_path, monkeypatch):
    def read(solo):
        solo.sync().service.tag("INBOX", "000001", "\\Seen")

    solo, (origin, target) = cut_after_the_intents(tmp_path, read, monkeypatch)
    os.link(origin, target)
    solo.sync().assert_exact()
