"""A change whose reply was lost is no rival of the next change to the same file."""

import pytest

from tests.engine.test_two_way_files import TEXT, assert_at_rest, solo  # noqa: F401


def lose_reply(solo, then):  # noqa: F811
    def apply(*change):
        del solo.service._apply
        solo.service._apply(*change)
        then()

    solo.service.lose_replies, solo.service._apply = 1, apply
    solo.sync().sync()


@pytest.mark.parametrize("last", ["c.txt", "a.txt", "Work/b.txt"])
def test_a_file_can_be_renamed_again(solo, last):  # noqa: F811
    path = (solo.top / "a.txt").rename(solo.top / "b.txt")
    lose_reply(solo, lambda: path.rename(solo.top / last))
    assert (solo.top / last).read_bytes() == TEXT
    assert_at_rest(solo)


@pytest.mark.parametrize("last", [b"third", TEXT])
def test_an_edit_can_be_changed_or_taken_back(solo, last):  # noqa: F811
    (path := solo.top / "a.txt").write_bytes(b"second")
    lose_reply(solo, lambda: path.write_bytes(last))
    assert (path.read_bytes(), solo.conflicts) == (last, [])
    assert_at_rest(solo)
