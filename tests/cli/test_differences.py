import pytest

from desktopsync.core.merge import LARGEST_TEXT
from desktopsync.core.status import Conflict
from desktopsync.ipc.conflicts import Row, compare


@pytest.fixture
def between(tmp_path):
    def between(local, remote, path="Note.txt"):
        files = {"local_file": local, "remote_file": remote}
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        where = {name: str(tmp_path / name) for name in files}
        return compare(Conflict(id="1", kind="edited", path=path, message="", **where))

    return between


def test_folding_line_ends_and_a_bom_are_no_difference(between):
    folded = b"\xef\xbb\xbfFN:Caf\xc3\r\n \xa9\r\nNOTE:a\r\n\tb\r\n"
    found = between(folded, "FN:Café\nNOTE:ac\n".encode(), "Café.VCF")
    assert found.rows == [Row("FN:Café", "FN:Café"), Row("NOTE:ab", "NOTE:ac")]


@pytest.mark.parametrize(
    "content", [b"\x00\x01", b"x" * (LARGEST_TEXT + 1)], ids=["binary", "large"]
)
def test_what_is_not_small_text_is_only_described(between, content):
    found = between(content, b"text")
    assert (found.rows, found.remote.facts[:4]) == ([], "4 B,")
    assert "Only text" in found.note


def test_a_change_deep_in_a_long_file_or_line_stays_in_sight(between):
    lines, long = b"same\n" * 50_000, b"x" * 100_000
    found = between(lines + long + b"mine\n" + lines, lines + long + b"ours\n" + lines)
    (changed,) = [row for row in found.rows if row.local != row.remote]
    assert (changed.local[-5:], changed.remote[-5:]) == ("xmine", "xours")
    assert len(changed.local) < 1000
    assert len(found.rows) < 20


def test_too_many_differences_are_cut_short_and_it_says_so(between):
    found = between(b"a\nb\n" * 200_000, b"b\nc\n" * 200_000)
    assert len(found.rows) == 500
    assert "more differences" in found.note
