"""What comes first, how new mail gets past a long download, and when that will end."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from desktopsync.core.errors import Throttled
from desktopsync.core.model import Entry, Part
from desktopsync.demo.google import Reply, api_error
from tests.google.parts import mail
from tests.support import eventually

DAY_S = 86_400


def first_reports(pages):
    """By id, in the order in which the engine would fetch them."""
    entries = {}
    for page in pages:
        for entry in page.entries:
            entries.setdefault(entry.id, entry)
    return dict(sorted(entries.items(), key=lambda pair: pair[1].rank))


def deliver(google, box, size, days_old):
    return box.deliver(bytes(size), arrived_at=google.clock.now() - days_old * DAY_S)


def test_a_small_mailbox_is_ordered_for_less_than_the_price_of_half_a_message(google, box, reader):
    cases = [(2_000_000, 1), (10, 29), (10, 400), (500_000, 300), (2_000_000, 31)]
    ids = [deliver(google, box, *case) for case in cases]
    assert list(first_reports(reader.pages())) == ids
    assert google.calls["messages.list"] == len(box.labels) + 1 + 3


def test_a_large_mailbox_comes_recent_first_then_by_size_with_fair_guesses(google, box, reader):
    sizes = [*(round(1500 * 1.01**n) for n in range(600)), 4000, 8000]
    old = {deliver(google, box, size, 5000 - n): size for n, size in enumerate(sizes)}
    recent = deliver(google, box, 900_000, 3)
    (first, *rest) = first_reports(reader.pages()).values()
    assert (first.id, {entry.id for entry in rest}) == (recent, set(old))
    guesses = [entry.size for entry in rest]
    assert guesses == sorted(guesses)
    assert all(0.66 < entry.size / old[entry.id] < 1.5 for entry in rest)
    assert sum(guesses) == pytest.approx(sum(sizes), rel=0.05)


def test_large_messages_come_one_at_a_time(box, reader):
    id, concurrency = box.deliver(mail(1)), []
    for size in (50_000, 5_000_000):
        list(reader.source.fetch(None, [Entry(id, rank=1, size=size)], reader.sink))
        concurrency.append(reader.source.concurrency)
    reader.source.rest()
    assert [*concurrency, reader.source.concurrency] == [4, 1, 4]


def test_refused_searches_lose_no_message(google, box, reader):
    ids = {deliver(google, box, 10, days) for days in (1, 100)}
    google.inject(api_error(400, "invalidArgument", "Invalid query"), "messages.list", times=3)
    assert set(first_reports(reader.pages())) == ids


def test_new_mail_is_reported_in_the_middle_of_a_listing_which_then_goes_on(google, box, connect):
    old = {deliver(google, box, 10, 100 + n) for n in range(6)}
    reader = connect(page_size=2)
    pages = [reader.page(), reader.page()]
    new = box.deliver(mail(1))
    google.clock.advance(reader.meter.poll_s)
    news = reader.page()
    assert (news.part, news.more) == (Part.DELTA, True)
    assert [(entry.id, entry.rank, entry.tags) for entry in news.entries] == [(new, 0, {"INBOX"})]
    pages += reader.pages()
    assert [page.part for page in pages].count(Part.FIRST) == 1
    assert set(first_reports(pages)) == old | {new}


def test_new_mail_that_a_listing_meets_before_history_does_is_not_backlog(google, box, reader):
    deliver(google, box, 10, 100)
    pages = [reader.page()]
    new = box.deliver(mail(1))
    assert first_reports(pages + reader.pages())[new].rank == 0


def test_a_watch_speaks_at_its_start_and_at_a_change_and_is_silent_between(google, box, reader):
    google.clock.speed, watch, signals = 1000, reader.source.watch(), threading.Semaphore(0)
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(lambda: len([signals.release() for _ in watch]))
        try:
            eventually(lambda: google.calls["getProfile"] >= 3)
            reader.source.close()
            box.deliver(mail(1))
            assert signals.acquire(timeout=20)
            assert signals.acquire(timeout=20)
        finally:
            watch.close()
        assert heard.result(20) == 2
    assert google.calls["messages.list"] == google.calls["history.list"] == 0


@pytest.mark.parametrize(("size", "days"), [(670, 0), (680, 1), (1400, 1), (1420, 2)])
def test_the_finishing_time_counts_base64_and_the_reserve(google, connect, size, days):
    finish_at = connect(user_bytes_per_day=1000).source.earliest_finish(size)
    assert round((finish_at - google.clock.now()) / DAY_S) == days


def test_a_download_of_several_days_gives_half_of_the_first_to_the_largest(google, box, connect):
    small = [deliver(google, box, 1000, 100 + n) for n in range(501)]
    large = [deliver(google, box, size, 50) for size in (3_000_000, 1_500_000, 1_500_001)]
    recent = deliver(google, box, 1000, 1)
    order = list(first_reports(connect(user_bytes_per_day=13_000_000).pages()))
    assert order[:2] == [recent, large[0]]
    assert (order[3:-1], {order[2], order[-1]}) == (small, set(large[1:]))


@pytest.mark.parametrize(("unpacked", "lock_outs"), [(False, 0), (True, 1)])
def test_bytes_count_as_they_cross_the_wire_unless_google_shows_otherwise(
    google, box, connect, unpacked, lock_outs
):
    google.limits.gzips, google.limits.counts_unpacked = True, unpacked
    google.limits.bytes_per_day = 1_000_000
    id, reader = box.deliver(b"The same words.\r\n" * 5000), connect(user_bytes_per_day=900_000)
    waits = 0
    while box.downloads[id] < 25:
        try:
            reader.fetch(id, rank=1)
        except Throttled as wait:
            google.clock.advance(wait.until - google.clock.now())
            waits += 1
    assert (google.refusals["bytes"], bool(waits)) == (lock_outs, unpacked)


@pytest.mark.parametrize(
    ("messages", "time", "takeout"),
    [(300, "3 minutes", False), (12_000, "2 hours", False), (100_000, "4 days", True)],
)
def test_the_forecast_names_a_takeout_where_that_is_quicker(
    google, connect, messages, time, takeout
):
    profile = {"emailAddress": "a@example.com", "historyId": "1", "messagesTotal": messages}
    google.inject(Reply.json(profile), "getProfile")
    said = connect(user_units_per_minute=6000).source.download_forecast()
    assert (f"about {time}," in said, "Takeout" in said) == (True, takeout)


@pytest.mark.parametrize(
    ("sizes", "time"), [([1000] * 1000, "18 minutes"), ([10**6] * 15_000, "2 days")]
)
def test_an_upload_takes_as_long_as_its_calls_or_its_bytes(connect, sizes, time):
    assert f"about {time}." in connect(user_units_per_minute=6000).source.upload_forecast(sizes)
