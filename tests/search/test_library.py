"""Operators, other forms of words, the tree, the orders and threads."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput
from desktopsync.search import find
from desktopsync.search.snippet import Snippets
from tests.fuzz.effort import fuzz
from tests.search.copies import DAY, MARCH_2024, Copies
from tests.search.test_queries import ATTACHED, EVENT


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    copies = Copies(Profile.at(tmp_path_factory.mktemp("profile")), "work", "me@home.example")
    days = iter(range(99))

    def mail(folder, subject, body="", flags="", **headers):
        path = copies.mail(folder, subject, body, MARCH_2024 - next(days) * 30 * DAY, **headers)
        (path.parent.parent / "cur").mkdir(exist_ok=True)
        return path.rename(path.parent.parent / f"cur/{path.name}:2,{flags}")

    anna = {"From": "Anna <anna@example.org>"}
    text = "Stromrechnung, order DD20240315001, call +1 (555) 010-2233 at 10:30"
    first = mail("work/Mail/INBOX", "A", text, "S", Cc="carol@example.org", **anna)
    mail("work/Mail/INBOX", "B", "Two flights, 02071234567", "F", From="jo.anna@example.org")
    mail("work/Mail/Gesendet", "C", "A party " * 300, "S", Bcc="dan@example.org", **anna)
    mixed = {"Content-Type": "multipart/mixed; boundary=b"}
    mail("work/Mail/Q1 plans", "D", ATTACHED, "S", From="zhangwei88@example.org", **mixed)
    mail("work/Mail/Q1-plans", "E", "See https://example.org/a_(b)?c=d", "S")
    mail("work/Mail/Q1-plans/Trash", "F", "", "S", To="me@home.example")
    mail("work/Removed/Mail/INBOX", "G", "", "S")
    mail("me@home.example/Mail/INBOX", "H", "", "S", **{"Message-ID": "<h@example.org>"})
    mail("me@home.example/Mail/Deleted Items/Old", "I", "", "S")
    labels = ["INBOX", "Q1 plans", 'Odd "50%"\n/x', "Unread", "CATEGORY_SOCIAL"]
    line = {"file": first.name.partition(":")[0], "labels": labels}
    copies.write("work/Mail/labels.jsonl", json.dumps(line))
    copies.write("work/Calendar/Team/review.ics", EVENT)
    copies.write("work/Drive/My Drive/Tax/bad.pdf", b"%PDF-1.4 no more", time.time() - DAY)
    return copies.library()


def titles(library, query, **options):
    return [hit.title for hit in library.search(query, **options).hits]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("flights OR party", "B C"),
        ("flights|party AND from:anna", "B C"),
        ("{flights party} is:read", "C"),
        ("is:unread flights OR party", "B"),
        ("from:(zhangwei88 OR jo)", "B D"),
        ("from:anna -(is:starred OR in:sent)", "A"),
        ("(in:inbox is:read) OR (party -flights)", "A C H"),
        ("from:<anna@example.org>", "A C"),
        ("from: anna subject: b", "B"),
        ("cc:carol", "A"),
        ("to:carol OR bcc:dan", "A C"),
        ("cc:dan", ""),
        ("to:me", "F"),
        ("in:inbox", "A B H"),
        ("in:trash", "I"),
        ("is:deleted", "G"),
        ("label:unread", "A B"),
        ("category:social", "A"),
        ("filename:txt OR filename:bad.pdf", "bad.pdf D"),
        ("filename:contract", ""),
        ("larger:2k", "C"),
        ("from:anna smaller:2KB", "A B"),
        ("newer_than:2d", "bad.pdf"),
        ("older_than:1m kind:file", ""),
        ("after:03/14/2024 kind:mail", "A"),
        ("has:problem", "bad.pdf"),
        ("rfc822msgid:<h@example.org>", "H"),
        ("fli* two", "B"),
        ("f* two", "B"),
        ("*rechn*", "A"),
        ("Re: 10:30", ""),
        ("10:30", "A"),
        ("https://example.org/a_(b)?c=d", "E"),
        ("15550102233", "A"),
        ("020-7123-4567", "B"),
        ("(020) 7123-4567", "B"),
        ('"rechnung"', ""),
        ("+flight", ""),
    ],
)
def test_an_operator_finds_just_these_and_needs_no_note(library, query, found):
    results = library.search(f"{query} ")
    assert ([hit.title for hit in results.hits], results.notes) == (found.split(), [])


@pytest.mark.parametrize(
    ("query", "found", "marked"),
    [
        ("rechnung", "A", "Stromrechnung"),
        ("20240315001 ", "A", "DD20240315001"),
        ("5550102233 ", "A", "1 (555) 010-2233"),
        ("from:zhangwei ", "D", "zhangwei88"),
        ("wei88@example.org ", "D", "zhangwei88@example.org"),
        ("parties ", "C", "party"),
        ("flight ", "B", "flights"),
    ],
)
def test_a_rare_word_is_widened_openly_and_never_for_a_restore(library, query, found, marked):
    results = library.search(query)
    (hit,) = results.hits
    start, end = Snippets(results.words).marks(hit.snippet)[0]
    assert (hit.title, hit.snippet[start:end]) == (found, marked)
    assert results.notes[0].startswith("Also looked for")
    assert [str(it.root / place) for it, place in library.located(query)] == [hit.path]
    assert library.totals(query).count == 1
    assert library.places(f"{query} ") == []


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("form:anna", "form: is not a search operator. Try from:"),
        ('colour:"red"', "colour: is not a search operator"),
        ("is:muted", "Use one of these: is:unread"),
        ("kind:mai ", "kind:mai is not"),
        ("before:lunch", "is not a date"),
        ("older_than:3 ", "is not an age"),
        ("larger:big", "is not a size"),
        ("(" * 13, "12 deep"),
    ],
)
def test_what_is_no_operator_or_no_value_is_named(library, query, said):
    with pytest.raises(BadInput, match=said):
        library.search(query)


@pytest.mark.parametrize("query", ["party from: ", "party OR ", "party NOT a ", "subjet: c "])
def test_a_doubtful_query_has_a_note_and_restores_nothing(library, query):
    assert library.search(query).notes
    with pytest.raises(BadInput):
        library.places(query)


def test_no_moment_of_typing_a_good_query_is_refused(library):
    query = (
        '-(is:unread OR has:attachment) after:2020-01-02 newer_than:90y larger:1.5K from: "anna"'
    )
    for end in range(len(query)):
        library.search(query[:end])
    assert titles(library, query) == ["C"]


def test_each_node_of_the_tree_finds_exactly_what_it_counts(library):
    def flat(nodes, above=""):
        for node in nodes:
            assert library.totals(node.query).count == node.count
            yield f"{above}{node.name} {node.role}", " ".join(titles(library, f"{node.query} "))
            yield from flat(node.children, f"{above}{node.name}/")

    work, home = library.folders()
    assert dict(flat([work, home]))["me@home.example account"] == "H I"
    assert list(flat(work.children)) == [
        ("Inbox folder", "A B"),
        ("Gesendet folder", "C"),
        ("Q1 plans folder", "D"),
        ("Q1-plans folder", "E"),
        ("Q1-plans/Trash folder", "F"),
        ('Odd "50%"\n label', ""),
        ('Odd "50%"\n/x label', "A"),
        ("Q1 plans label", "A"),
        ("Social label", "A"),
        ("Unread label", "A"),
        ("Team calendar", "Budget review"),
        ("Drive drive", "bad.pdf"),
        ("Drive/My Drive drive", "bad.pdf"),
        ("Drive/My Drive/Tax drive", "bad.pdf"),
        ("Deleted deleted", "G"),
    ]


@pytest.mark.parametrize("few", [0, 99])
@pytest.mark.parametrize("query", ["in:anywhere", "example -larger:9M", "in:inbox OR in:trash"])
def test_pages_in_every_order_add_up_to_the_totals(library, monkeypatch, query, few):
    monkeypatch.setattr(find, "_FEW_TO_SORT", {"largest": few, "sender": few})
    monkeypatch.setattr(find, "MOST_RANKED", 4)
    monkeypatch.setattr(find, "_TRIED_FIRST", 5)
    query += f" -before:{1900 + few}" * bool(few)  # so that no order is remembered
    everything = library.search(query).hits
    for sort, key in {
        "newest": lambda hit: -hit.date,
        "oldest": lambda hit: hit.date,
        "largest": lambda hit: -hit.size,
        "sender": lambda hit: hit.who.lower(),
        "best": None,
    }.items():
        paged = [hit for at in range(0, 15, 3) for hit in library.search(query, 3, at, sort).hits]
        assert sorted(paged, key=lambda hit: -hit.date) == everything
        assert key is None or paged == sorted(everything, key=key)
    assert library.totals(query).count == len(everything) > 3


def test_totals_and_senders(library):
    assert library.totals("kind:mail").years == [(2023, 6), (2024, 3)]
    top = library.top_senders(limit=2)
    assert [(each.count, titles(library, each.query)) for each in top] == [
        (5, [*"EFGHI"]),
        (2, [*"AC"]),
    ]
    assert [each.count for each in library.top_senders("in:sent")] == [1]


LEAVES = "from:anna", "in:inbox", "is:read", "larger:250", "before:2024", "kind:mail", "example"
TREES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.tuples(st.sampled_from(["AND", "OR", "AND -", "OR -"]), inner, inner),
    max_leaves=8,
)


@fuzz(60)
@given(TREES)
def test_any_nesting_finds_what_sets_would(library, tree):
    def read(tree):
        if isinstance(tree, str):
            return tree, set(titles(library, f"{tree} "))
        (left, one), (right, other) = map(read, tree[1:])
        if "-" in tree[0]:
            other = set(everything) - other
        return f"({left}) {tree[0]}({right})", one | other if "OR" in tree[0] else one & other

    everything = titles(library, "in:anywhere")
    query, found = read(tree)
    assert titles(library, query) == [title for title in everything if title in found]


def test_best_match_puts_a_subject_before_a_mention_and_follows_new_mail(profile):
    copies = Copies(profile, "work")
    copies.mail("work/Mail/Inbox", "Lease", "The lease.", MARCH_2024 - DAY)
    copies.mail("work/Mail/Inbox", "News", "A lease, among " + "other things " * 50)
    library = copies.library()
    assert titles(library, "lease", sort="best") == ["Lease", "News"]
    copies.mail("work/Mail/Inbox", "Lease, lease", "Lease", MARCH_2024 - 2 * DAY)
    library.catch_up()
    assert titles(library, "lease", sort="best")[0] == "Lease, lease"


def test_a_thread_crosses_folders_and_missing_parents_and_takes_no_strangers(profile):
    copies, days = Copies(profile, "work"), iter(range(99))

    def mail(folder, subject, id, parent="", sender="anna@example.org"):
        headers = {"From": sender, "To": "me@example.org", "Message-ID": id, "References": parent}
        return copies.mail(f"work/{folder}", subject, "", MARCH_2024 + next(days) * DAY, **headers)

    earlier = mail("Mail/Inbox", "Plans", "")
    paths = [
        mail("Mail/Inbox", "Plans", "<1@x>", "<lost@x>"),
        mail("Mail/Sent", "Other words", "<2@x>", "<lost@x>"),
        mail("Mail/Inbox", "Re: Plans", "<3@x>"),
        mail("Mail/Old", "Re: Plans", "<4@x>", "<3@x>"),
    ]
    mail("Removed/Mail/Inbox", "Other words", "<2@x>", "<lost@x>")
    stranger = mail("Mail/Inbox", "Re: Plans", "", sender="bob@example.org")
    library = copies.library()
    for path in paths:
        assert [hit.path for hit in library.thread(str(path))] == list(map(str, paths))
    assert [len(library.thread(str(path))) for path in (earlier, stranger)] == [1, 1]


def test_a_small_or_that_finds_little_gets_a_hint(library):
    assert "OR in capitals" in library.search("party or invoice ").notes[-1]
