import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktopsync.core.merge import merge_fields, merge_sequence, merge_text

sequences = st.lists(st.sampled_from("abcde"), max_size=8)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(sequences, sequences)
def test_a_change_on_one_side_or_the_same_on_both_is_the_result(base, changed):
    for local, remote in (changed, base), (base, changed), (changed, changed):
        assert merge_sequence(base, local, remote) == changed


@pytest.mark.parametrize(
    ("local", "remote", "merged"),
    [
        ("Xbcd", "abcY", "XbcY"),
        ("Xbcd", "aYcd", "XYcd"),
        ("bcd", "abcdY", "bcdY"),
        ("aXcd", "aYcd", None),
        ("acd", "aYcd", None),
        ("abXcd", "abYcd", None),
        ("abXcd", "aYcd", None),
    ],
)
def test_edits_merge_unless_they_overlap(local, remote, merged):
    for one, other in (local, remote), (remote, local):
        assert merge_sequence("abcd", one, other) == (merged and list(merged))


def test_fields_follow_the_side_that_changed_them():
    base = {"a": 1, "b": 1, "c": 1}
    assert merge_fields(base, {"a": 2, "b": 1, "c": 1}, {"a": 1, "b": 1, "d": 1}) == {
        "a": 2,
        "b": 1,
        "d": 1,
    }
    assert merge_fields(base, {"a": 2}, {}) is None
    assert merge_fields(base, {}, {"a": 2}) is None


def test_what_is_not_text_is_not_merged():
    assert merge_text(b"a\n\0\nb", b"A\n\0\nb", b"a\n\0\nB") is None
