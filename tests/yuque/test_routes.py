"""When Yuque refuses rich text, other routes are taken only where they lose nothing."""

import pytest

from desktopsync.core.change import Pushed
from desktopsync.demo.yuque.bodies import card
from tests.yuque.backend import lake
from tests.yuque.test_push import RED, edited, page, slip_in, writer, writes  # noqa: F401
from tests.yuque.test_source import reader, yuque  # noqa: F401


@pytest.mark.parametrize(
    ("lake_writes", "yfm", "first", "tries", "kept_as"),
    [
        ("forced", "missing", RED, 2, "lake"),
        ("refused", "works", "<strong>Bold</strong>", 3, "lake"),
        ("refused", "missing", "<strong>Bold</strong>", 4, "markdown"),
    ],
)
def test_the_route_that_works_is_found_once(writer, lake_writes, yfm, first, tries, kept_as):  # noqa: F811
    writer.yuque.unverified.lake_writes, writer.yuque.unverified.yfm_route = lake_writes, yfm
    for _ in range(2):
        id = page(writer, lake=lake(first, "Old"), public=1)
        change = edited(writer, id, "Old", "New")
        writer.yuque.calls.clear()
        assert isinstance(writer.push(change), Pushed)
        doc = writer.book.docs[id]
        assert (len(writes(writer)), doc["format"], doc["public"]) == (tries, kept_as, 1)
        assert all(part in doc["body_html"] for part in (first, "New"))
        tries = 1


@pytest.mark.parametrize(
    "rich", [RED, card("mention", inline=True, name="A", login="a"), "<u>Line</u>", "<br>"]
)
def test_rich_text_is_never_replaced_with_markdown(writer, rich):  # noqa: F811
    writer.yuque.unverified.lake_writes = "refused"
    id = page(writer, lake=(before := lake(rich, "Old")))
    assert "would lose" in writer.push(edited(writer, id, "Old", "New")).error.message
    assert writer.book.docs[id]["body_lake"] == before


def test_with_every_route_closed_yuque_s_reason_is_given(writer):  # noqa: F811
    unverified = writer.yuque.unverified
    unverified.lake_writes, unverified.yfm_route, unverified.force_asl = "refused", "missing", False
    id = page(writer, lake=lake("Old"))
    assert "Lake" in writer.push(edited(writer, id, "Old", "New")).error.message


def test_what_comes_back_otherwise_is_not_reported_as_sent(writer):  # noqa: F811
    writer.yuque.unverified.lake_writes, writer.yuque.unverified.yfm_route = "refused", "lossy"
    id = page(writer, lake=lake("Old", "Last"))
    assert "not as it was sent" in writer.push(edited(writer, id, "Old", "New")).error.message


def test_a_clash_that_slips_in_costs_none_of_its_other_edits(writer):  # noqa: F811
    id = page(writer, lake=lake("First", "Middle", "Last"))
    slip_in(writer, id, lake=lake(RED, "Middle", "Last of theirs"))
    writer.push(edited(writer, id, "Last", "Last of ours"))
    ours, theirs = (doc for doc in writer.book.docs.values())
    assert (RED in ours["body_lake"], "of ours" in ours["body"]) == (True, True)
    assert "of theirs" in theirs["body"]
