"""Each way in which Google says no."""

from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
from msgspec.structs import replace

from desktopsync.core.errors import BadInput, ServiceOff, Throttled, Transient, Unreachable
from desktopsync.demo.google import Reply, Wire, api_error
from tests.google.parts import ADDRESS, mail, whose
from tests.support import eventually


def throttled(call, *args, **kwargs):
    with pytest.raises(Throttled) as caught:
        call(*args, **kwargs)
    return caught.value


def test_the_minute_quota_brings_a_minute_of_silence(google, box, reader):
    google.limits.units_per_minute = 130
    id = box.deliver(mail(1))
    reader.fetch(id)
    reader.fetch(id)
    before = google.clock.now()
    assert before + 60 <= throttled(reader.fetch, id).until <= google.clock.now() + 60
    throttled(lambda: whose(reader.source))
    assert (google.refusals, google.calls["getProfile"]) == ({"rate": 1}, 0)
    google.clock.advance(61)
    assert reader.fetch(id).entry.id == id


@pytest.mark.parametrize(
    "reply", [api_error(403, "userRateLimitExceeded", "Slow down"), Reply.html("Slow down", 429)]
)
def test_other_rate_refusals_do_too(google, reader, reply):
    google.inject(reply, "getProfile")
    assert "this minute" in throttled(lambda: whose(reader.source)).message


def test_a_bandwidth_lock_out_is_sat_out_and_never_prolonged(google, box, reader):
    google.limits.bytes_per_day = 1000
    id = box.deliver(b"x" * 1000)
    reader.fetch(id)
    before = google.clock.now()
    until = throttled(reader.fetch, id).until
    assert before + 900 <= until <= google.clock.now() + 905
    google.limits.bytes_per_day = 10**6
    google.clock.advance(600)
    throttled(reader.source.collections)
    google.clock.advance(until - google.clock.now())
    assert reader.fetch(id).entry.id == id
    assert google.refusals == {"bytes": 1}


@pytest.mark.parametrize(
    ("status", "text", "retry_after"),
    [
        (429, "User-rate limit exceeded.  Retry after 2001-09-09T02:46:40.000Z", ""),
        (429, "Too many requests", "3600"),
        (503, "Unavailable", formatdate(1_000_003_600, usegmt=True)),
    ],
)
def test_a_retry_time_is_kept_even_if_our_clock_is_wrong(google, reader, status, text, retry_after):
    headers = {"Date": formatdate(1_000_000_000, usegmt=True), "Retry-After": retry_after}
    google.inject(replace(api_error(status, "x", text), headers=headers), "getProfile")
    before = google.clock.now()
    assert (
        before + 3600 <= throttled(lambda: whose(reader.source)).until <= google.clock.now() + 3601
    )


def test_a_projects_daily_cap_lasts_until_its_day_ends(google, reader):
    google.inject(api_error(403, "dailyLimitExceeded", "Daily Limit Exceeded"), "getProfile")
    error = throttled(lambda: whose(reader.source))
    assert "project" in error.message
    assert error.until % 86_400 == pytest.approx(8 * 3600)
    assert error.until - google.clock.now() <= 86_400


def test_too_many_requests_at_once_halve_the_lanes(google, reader):
    google.limits.concurrent = 0
    assert reader.source.concurrency == 4
    with pytest.raises(Transient, match="at once"):
        whose(reader.source)
    assert reader.source.concurrency == 2


@pytest.mark.parametrize(
    ("status", "reason", "text", "remedy"),
    [
        (403, "domainPolicy", "The domain administrators have disabled Gmail apps.", "Admin"),
        (403, "insufficientPermissions", "Insufficient Permission", "login 'my mail'"),
        (403, "accessNotConfigured", "Gmail API has not been used in project 1", "Enable it"),
        (400, "failedPrecondition", "Mail service not enabled", "turn it on"),
    ],
)
def test_a_lasting_refusal_stops_the_sync_with_a_remedy(
    google, reader, status, reason, text, remedy
):
    google.inject(api_error(status, reason, text), "messages.get")
    with pytest.raises(ServiceOff) as caught:
        reader.fetch("a")
    assert remedy in caught.value.remedy


@pytest.mark.parametrize(
    "effect",
    [
        *(500, 502, 503, 504),
        *(Wire.CUT, Wire.SILENT, Wire.TRICKLE),
        api_error(400, "failedPrecondition", "Precondition check failed."),
        Reply.html("A proxy's Not Found", 404),
    ],
)
def test_a_passing_failure_is_transient_and_sent_once(google, box, connect, effect):
    id, reader = box.deliver(mail(1)), connect(timeout_s=0.5)
    google.inject(effect, "messages.get")
    with pytest.raises(Transient) as caught:
        reader.fetch(id)
    assert not isinstance(caught.value, Unreachable)
    assert google.calls["messages.get"] == 1
    assert connect().fetch(id).entry.id == id


@pytest.mark.parametrize("reply", [Reply.json({}), Reply.html("Hello"), Reply(204)])
def test_a_strange_listing_is_not_an_empty_mailbox(google, reader, reply):
    google.inject(reply, "messages.list")
    with pytest.raises(Transient):
        reader.page()


def test_an_unknown_refusal_of_one_message_fails_that_message_for_now(google, box, reader):
    bad, good = box.deliver(mail(1)), box.deliver(mail(2))
    google.inject(api_error(403, "forbidden", "Forbidden"), "messages.get", item=bad)
    failed = reader.fetch(bad)
    assert (failed.id, type(failed.error)) == (bad, Transient)
    assert "403" in failed.error.message
    assert reader.fetch(good).entry.id == good


def test_a_service_that_keeps_failing_slows_the_pace(google, reader):
    google.inject(500, "getProfile", times=10)
    for _ in range(10):
        with pytest.raises(Transient):
            whose(reader.source)
    assert reader.meter.pace == 0.05
    whose(reader.source)
    assert reader.meter.pace == 1


def test_the_backlog_leaves_the_reserve_of_bytes_to_new_mail(box, connect):
    id, reader = box.deliver(b"x" * 70_000), connect(user_bytes_per_day=100_000)
    reader.fetch(id, rank=1)
    assert throttled(reader.fetch, id, rank=1).backlog_only
    assert reader.fetch(id, rank=0).entry.id == id


def test_a_server_that_is_not_there_is_unreachable(connect, dead_url):
    with pytest.raises(Unreachable, match=r"127\.0\.0\.1: Connection refused"):
        connect(dead_url).source.collections()


def test_an_api_address_edited_by_hand_is_checked_before_use(google, connect):
    with pytest.raises(BadInput):
        whose(connect(google.url.replace("//", "//someone@")).source)
    assert google.calls["getProfile"] == 0


@pytest.mark.parametrize(("call", "hanging"), [("messages.get", 3), ("token", 1)])
def test_close_aborts_calls_in_flight_and_a_later_call_connects_again(
    google, connect, call, hanging
):
    reader = connect(timeout_s=600)
    google.calls.clear()
    google.inject(Wire.SILENT, call, times=None)
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(reader.fetch, "a") for _ in range(hanging)]
        eventually(lambda: google.calls[call] == hanging)
        reader.source.close()
        assert {type(call.exception(20)) for call in calls} == {Transient}
    google.heal()
    assert whose(reader.source) == ADDRESS


def test_a_redirect_that_leads_nowhere_is_no_deletion(google, box, reader, dead_url):
    id = box.deliver(mail(1))
    for where in ("/gone", dead_url, "http://["):
        google.inject(Reply(302, headers={"Location": where}), "messages.get")
        with pytest.raises(Transient, match="A link from Gmail"):
            reader.fetch(id)
