"""Whatever is typed is a search or a named mistake, and a text is found by its own words."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput
from tests.fuzz.effort import fuzz
from tests.search.copies import Copies

TEXT = "Paid in full: 请查收本月发票和合同，用iPhone15拍的 Crème brûlée ﾃﾞｰﾀ 회의록을"
SYNTAX = [
    *"\"“'()*^{}+-:：，。\\%_ \0",
    *("from:", "to:", "subject:", "label:", "account:", "kind:", "has:", "before:", "after:"),
    *("AND", " OR ", " NOT ", "NEAR(", "mail", "attachment", "0001", "9999-12-31", "２０２４", "٣"),
    *("is:", "in:", "cc:", "folder:", "larger:", "older_than:", "read", "2y", "|", "555-010", "/"),
    *("paid", "发票", "\u3099", "\udcff"),
]


@pytest.fixture(scope="module")
def find(tmp_path_factory):
    copies = Copies(Profile.at(tmp_path_factory.mktemp("profile")), "work")
    copies.mail("work/Mail/Inbox", "Invoice", TEXT)
    library = copies.library()
    return lambda query: library.search(query, 9).hits


@fuzz(80)
@given(st.lists(st.sampled_from(SYNTAX) | st.text(max_size=4), max_size=12).map("".join))
@example("(" * 2000)
@example("-(a OR -b c " * 12)
@example("-{in:a -b (" * 6 + "c")
@example("is:read|" * 250)
@example("in:a|" * 400)
@example("".join(f"{n}* " for n in range(400)))
@example("label:a " * 250)
@example("-label:a " * 222)
@example("a -b " * 400)
@example("发，" * 1000)
@example("\ufdfa" * 2000)  # each stands for four words
@example("label:\udcff account:\udcff \udcff")
def test_no_typed_text_is_a_syntax_error(find, query):
    try:
        hits = find(query)
    except BadInput as error:
        hits = [] if error.remedy else None
    assert all(0 <= start < end <= len(hit.snippet) for hit in hits for start, end in hit.marks)


@fuzz(20)
@given(st.lists(st.sampled_from(TEXT.split()), min_size=1, max_size=4), st.booleans())
def test_its_words_find_a_message_and_a_minus_hides_it(find, words, upper):
    query = " ".join(word.upper() if upper else word for word in words)
    assert [hit.title for hit in find(query)] == ["Invoice"]
    assert find(f"{query} -{words[0]}") == []
