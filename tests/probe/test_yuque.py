"""Each check of Yuque can fail, and a probe fits a plan with 50 calls a day."""

import re

import pytest
from msgspec.structs import replace

from desktopsync.demo.server import Reply
from desktopsync.demo.yuque import YuqueSimulator
from desktopsync.demo.yuque.bodies import card
from desktopsync.demo.yuque.wire import refusal
from tests.probe.parts import failed, probed, unchecked


class Yuque(YuqueSimulator):
    """`spoil` stands between a request and its answer."""

    spoil = staticmethod(lambda request, answer: answer(request))

    def answer(self, request):
        return self.spoil(request, super().answer)


@pytest.fixture
def yuque(clock):
    with Yuque(clock) as yuque:
        yuque.add_book("planted", "Planted public").public = 1
        yuque.book = yuque.add_book("planted", "Planted")
        file = yuque.add_asset(b"Planted", "planted.pdf", needs_login=True)
        lake = card("file", inline=True, src=file, name="planted.pdf", size=7)
        yuque.book.add_doc("Planted", lake=f"<!doctype lake><p>{lake}</p>")
        clock.advance(60)
        yield yuque


@pytest.fixture
def add(client, yuque):
    token = yuque.add_user("planted")
    return lambda **options: client.add_yuque("Planted", token, host=yuque.url, **options)


def refusing_lake(request, answer):
    is_lake = request.method == "PUT" and b'"lake"' in request.body
    return (
        refusal(400, "planted 不允许通过 API 修改 Lake 格式文档").reply
        if is_lake
        else answer(request)
    )


def losing_colour(request, answer):
    is_edit = b"SecondVersion" in request.body
    return answer(
        replace(
            request, body=request.body.replace(b"#DF2A3F", b"#000") if is_edit else request.body
        )
    )


def one_version(request, answer):
    reply = answer(request)
    times = rb'("(?:published|content_updated)_at":)"[^"]*"'
    body = re.sub(times, rb'\1"2100-01-01T00:00:00Z"', reply.body)
    return replace(reply, body=re.sub(rb'("latest_version_id":)\d+', rb"\1null", body))


def ignoring_deletion(request, answer):
    return Reply.json({"data": {}}) if request.method == "DELETE" else answer(request)


@pytest.mark.parametrize(
    ("check", "fault"),
    [
        ("filter", ("changed_at", None)),
        ("attachment", ("attachment_route", False)),
        ("book-time", ("book_time_moves", False)),
        ("recycle-bin", ("deleted_view", "empty")),
        ("quota", lambda request, answer: replace(answer(request), headers={})),
        ("stale", one_version),
        ("lake-write", refusing_lake),
        ("lake-edit", losing_colour),
    ],
)
def test_a_check_fails_and_the_item_is_still_deleted(client, yuque, add, check, fault):
    add()
    if callable(fault):
        yuque.spoil = fault
    else:
        setattr(yuque.unverified, *fault)
    report = probed(client)
    assert (list(failed(report)), report.left) == ([check], [])
    assert (len(yuque.book.docs), len(yuque.book.deleted)) == (1, 1)


def test_a_deletion_that_is_only_claimed_leaves_an_item_that_is_named(client, yuque, add):
    add()
    yuque.spoil = ignoring_deletion
    report = probed(client)
    assert "trash-listed" in failed(report)
    assert [left.name for left in report.left] == [list(yuque.book.docs.values())[1]["title"]]


def test_an_item_that_was_made_but_not_placed_is_deleted(client, yuque, add):
    add()
    yuque.inject(400, "/toc", method="PUT")
    report = probed(client)
    assert (list(failed(report)), report.left, len(yuque.book.docs)) == (["create"], [], 1)


def test_a_token_that_may_only_read_is_said_to(client, yuque, add):
    add()
    yuque.inject(401, method="POST", times=None)
    report = probed(client)
    assert (failed(report), report.read_only, report.left) == ({}, ["yuque"], [])


def test_it_fits_a_small_plan_and_starts_no_write_that_it_could_not_finish(client, yuque, add):
    yuque.per_day = 50
    add(trial=True)
    yuque.calls.clear()
    report = probed(client)
    assert report.ok
    assert set(unchecked(report).values()) == {"The plan has few calls to spare."}
    assert "lake-edit" not in unchecked(report)
    assert len(yuque.calls) <= 35
    yuque.calls.clear()
    assert "budget" in unchecked(probed(client))["create"]
    assert {method for method, _ in yuque.calls} == {"GET"}
    assert not yuque.refusals
