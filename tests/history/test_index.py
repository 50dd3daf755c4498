"""The index answers as the log would, whatever has happened to either file."""

import pytest

from desktopsync.core.change_log import Filed, Line, moment
from desktopsync.mirror.change_log import ChangeLog, encoded
from desktopsync.mirror.disk import Disk
from desktopsync.search.changes import ChangeIndex


@pytest.fixture
def log(tmp_path):
    return ChangeLog(tmp_path, "imap")


@pytest.fixture
def index(tmp_path, log):
    """Of two changes whose lines alternate."""
    delete(log, ["a", "b"] * 300)
    index = ChangeIndex(tmp_path, "key", tmp_path, "imap")
    assert counts(index) == {"a": 300, "b": 300}
    return index


def delete(log, changes, at=1000):
    before = Filed("Mail/INBOX/cur/one")
    lines = (
        Line(moment(at + n), "deleted", change, title=str(n), before=before)
        for n, change in enumerate(changes)
    )
    log.append(map(encoded, lines), Disk())


def counts(index):
    return {summary.id: summary.count for summary in index.newest(None, None)}


def titles(index, id, offset, limit):
    return [line.title for _, line in index.lines(index.summary(id), offset, limit)]


def test_it_follows_a_growing_log(index, log):
    delete(log, ["b", "c"], at=5000)
    log.mark(["a", "b"], "review", 6000, Disk())
    log.mark(["a"], "dismissed", 6001, Disk())
    found = [(s.id, s.count, s.needs_review) for s in index.newest(None, None)]
    assert found == [("c", 1, False), ("b", 301, True), ("a", 300, False)]
    assert [s.id for s in index.newest(1001, None)] == ["c", "b"]
    assert titles(index, "b", 298, 10) == ["597", "599", "0"]


def test_a_line_that_was_indexed_and_then_damaged_costs_only_itself(index, log):
    log.path.write_bytes(log.path.read_bytes().replace(b'"title":"2"', b"\0" * 11))
    assert titles(index, "a", 0, 3) == ["0", "4", "6"]
    assert counts(index) == {"a": 299, "b": 300}


def test_a_book_names_its_change_although_its_folders_go_first(index, log):
    parts = ("folder", "Part"), ("book", "Handbook"), ("folder", "Annex")
    log.append([encoded(Line(moment(9000), "deleted", "c", *part)) for part in parts], Disk())
    found = index.summary("c")
    assert (found.what, found.title, found.containers) == ("book", "Handbook", 1)


def test_another_log_in_its_place_is_noticed(index, log):
    log.path.unlink()
    delete(log, ["z"] * 700)
    assert counts(index) == {"z": 700}


def test_a_damaged_index_is_built_anew(index, tmp_path):
    (file,) = tmp_path.glob("changes/*.db")
    file.write_bytes(b"nonsense" * 1000)
    assert counts(index) == {"a": 300, "b": 300}


def test_the_end_of_the_log_answers_only_for_changes_that_lie_wholly_in_it(
    tmp_path, log, monkeypatch
):
    monkeypatch.setattr("desktopsync.search.changes._END", 20_000)
    delete(log, ["old"] * 200, at=1000)
    delete(log, ["old"] * 200, at=1200)
    delete(log, ["a", "b", "a"], at=9000)
    log.mark(["old", "a"], "review", 9100, Disk())
    index = ChangeIndex(tmp_path, "key", tmp_path, "imap")

    def answers():
        return index.newest(None, 2), index.newest(9001, None), titles(index, "a", 1, 5)

    early = answers()
    assert not list(tmp_path.glob("changes/*.db"))
    assert [(s.id, s.count) for s in index.newest(None, 3)] == [("b", 1), ("a", 2), ("old", 400)]
    assert early == answers()
