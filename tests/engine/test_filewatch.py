import errno
import logging
import queue
import shutil
import threading
from collections import Counter

import pytest
from watchdog.observers import Observer

from desktopsync.engine.filewatch import Burst, FileWatch
from tests.support import eventually


class Watcher:
    """Iterates a FileWatch in a thread, as the engine does."""

    def __init__(self, directory, patient=False):
        self.directory, self.claimed, self.asked = directory, set(), Counter()
        self.reports = queue.Queue()
        self.watch = FileWatch(directory, self._ours, lambda: 0.1, patient)
        self.thread = threading.Thread(target=lambda: [*map(self.reports.put, self.watch)])
        self.thread.start()

    def _ours(self, path):
        self.asked[path] += 1
        return path in self.claimed

    def reported(self):
        self.reports.get(timeout=20)

    def silent(self):
        """Events come in order, so once a last one has been heard, all have."""
        marker = self.directory / "marker"
        self.claimed.add(str(marker))
        marker.mkdir()
        eventually(lambda: self.asked[str(marker)])
        return self.watch._burst is None and self.reports.empty()


@pytest.fixture
def top(tmp_path):
    for name in ("cur", "tmp"):
        (tmp_path / "Mail/Inbox" / name).mkdir(parents=True)
    (tmp_path / "Mail/Inbox/cur/one").write_text("one")
    return tmp_path / "Mail"


@pytest.fixture
def watch():
    watchers = []

    def watch(directory, patient=False, listening=True):
        watchers.append(watcher := Watcher(directory, patient))
        if listening:
            watcher.reported()
        return watcher

    yield watch
    for watcher in watchers:
        watcher.watch.close()
        watcher.thread.join(20)
        assert not watcher.thread.is_alive()


def test_each_kind_of_change_is_reported_also_in_new_folders(top, watch, monkeypatch):
    monkeypatch.setattr("desktopsync.engine.filewatch._STREAM_GAP_S", 0)
    watcher, file = watch(top), top / "New/cur/two"
    for change in (
        lambda: file.parent.mkdir(parents=True),
        lambda: file.write_text("two"),
        lambda: file.rename(top / "Inbox/cur/two"),
        (top / "Inbox/cur/two").unlink,
    ):
        change()
        watcher.reported()


def test_reading_scratch_files_links_and_our_own_renames_are_no_change(top, tmp_path, watch):
    (outside := tmp_path / "outside").mkdir()
    (top / "link").symlink_to(outside)
    watcher, cur = watch(top), top / "Inbox/cur"
    (cur / "one").read_text()
    (outside / "file").write_text("elsewhere")
    (cur / ".one.swp").write_text("an editor's")
    (top / "Inbox/tmp/two").write_text("arriving")
    watcher.claimed |= {str(cur / name) for name in ("one", "one:2,S", "two")}
    (top / "Inbox/tmp/two").rename(cur / "two")
    (cur / "one").rename(cur / "one:2,S")
    assert watcher.silent()
    assert [watcher.asked[str(cur / name)] for name in ("one", "one:2,S", "two")] == [1, 1, 1]


@pytest.mark.parametrize("scratch", ["Inbox/tmp/two", "Inbox/cur/.two.swp", "Inbox/cur/one"])
def test_a_rename_to_a_name_that_is_not_ours_counts(top, watch, scratch):
    (top / scratch).write_text("two")
    watcher = watch(top)
    watcher.claimed.add(str(top / "Inbox/cur/one"))
    (top / scratch).rename(top / "Inbox/cur/two")
    watcher.reported()


def test_outside_a_maildir_tmp_is_a_folder_like_any_other(top, watch):
    watcher = watch(top, patient=True)
    (top / "Inbox/tmp/notes.txt").write_text("notes")
    watcher.reported()


@pytest.mark.parametrize("take_away", [shutil.rmtree, lambda top: top.rename(top.with_name("Old"))])
def test_a_directory_that_is_made_again_is_watched_again(top, watch, take_away):
    watcher = watch(top)
    take_away(top)
    top.mkdir()
    eventually(lambda: (top / "two").write_text("two") and watcher.asked[str(top / "two")])
    watcher.reported()


def test_a_missing_directory_is_logged_once_and_watched_once_it_is_there(tmp_path, watch, caplog):
    caplog.set_level(logging.INFO, "desktopsync")
    watcher = watch(tmp_path / "account/Mail", listening=False)
    eventually(lambda: caplog.messages)
    assert watcher.reports.empty()
    watcher.directory.mkdir(parents=True)
    watcher.reported()
    assert len(caplog.messages) == 1


def test_a_refused_watch_is_logged_and_stays_silent(top, watch, caplog, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    caplog.set_level(logging.INFO, "desktopsync")
    monkeypatch.setattr(Observer, "schedule", refuse)
    watcher = watch(top, listening=False)
    eventually(lambda: caplog.messages)
    assert "limit reached" in caplog.text
    assert watcher.thread.is_alive()
    assert watcher.reports.empty()


def report_times(events, quiet_s):
    burst, times = Burst(events[0], quiet_s), []
    for at in [*events, float("inf")]:
        while burst and burst.due_at <= at:
            times.append(round(burst.due_at, 2))
            burst = burst.reported(burst.due_at)
        if burst:
            burst.last_event_at = at
    return times


def test_a_burst_is_one_report_and_an_endless_stream_ever_fewer():
    assert report_times([0, 0.1, 0.2], 0.15) == [0.35]
    assert report_times([0], 5.1) == [5.1]
    stream = [tenth / 10 for tenth in range(1201)]
    assert report_times(stream, 0.15) == [1.5, 4.5, 10.5, 22.5, 46.5, 76.5, 106.5, 120.15]
