import random
from contextlib import suppress

import pytest

from desktopsync.connectors.google.settings import Gmail
from desktopsync.connectors.imap.settings import Imap
from desktopsync.core import messages
from desktopsync.core.errors import Interrupted, Throttled
from desktopsync.core.settings import Pacing, Services, Settings
from desktopsync.demo.google.quota import Window
from desktopsync.net.limits import Allowance
from desktopsync.net.quota import Governor, earliest_finish
from tests.support import MemoryLedger, StepClock, make_meter


@pytest.fixture
def clock():
    return StepClock()


def meter_with(clock, ledger=None, pacing=None, **limits):
    settings = Settings(services=Services(imap=Imap(**limits)), pacing=pacing or Pacing())
    return make_meter("imap", settings, clock, ledger)


def calls_within(meters, seconds, call="call"):
    clock = meters[0].clock
    end, calls = clock.now() + seconds, 0
    while clock.now() < end:
        try:
            meters[calls % len(meters)].spend(call)
            calls += 1
        except Throttled as wait:
            clock.advance(wait.until - clock.now())
    return calls


@pytest.mark.parametrize(
    ("limits", "a_minute"),
    [
        ({"user_units_per_minute": 6000}, 4200),
        ({"user_units_per_minute": 6000, "prices": {"call": 60}}, 70),
        ({"user_units_per_second": 100}, 5700),
        ({"project_units_per_minute": 1000}, 700),
    ],
)
def test_it_starts_at_70_percent_of_a_minutes_rate_and_95_of_a_seconds(clock, limits, a_minute):
    calls = calls_within([meter_with(clock, pacing=Pacing(climb=1), **limits)], 60)
    assert calls == pytest.approx(a_minute, rel=0.03)


def test_short_work_does_not_wait_and_no_minute_holds_more_for_it(clock):
    meter = meter_with(clock, pacing=Pacing(climb=1), user_units_per_minute=600)
    chance = random.Random(1)
    began, minute, most = clock.now(), Window(60), 0
    for _ in range(210):
        meter.spend("call")
    assert clock.now() == began

    minute.add(began, 210)
    for _ in range(100):
        for _ in range(chance.choice([1, 30, 200, 250])):
            meter.spend("call")
            minute.add(clock.now(), 1)
            most = max(most, minute.total(clock.now()))
        clock.advance(chance.choice([0, 5, 31, 59, 62, 200]))
    assert 420 <= most <= 420 + 8  # a full bucket holds a second's worth


def test_the_users_of_a_project_share_its_rate_and_no_others_do(clock):
    settings = Settings(services=Services(gmail=Gmail(project_units_per_minute=600)))
    governor = Governor(lambda: settings, MemoryLedger(), clock)
    shared = [governor.meter("gmail", user=user, project="one") for user in "ab"]
    apart = [governor.meter("gmail", user=user, project=user) for user in "cd"]
    assert calls_within(shared, 60) == pytest.approx(420, rel=0.05)
    assert calls_within(apart, 60) == pytest.approx(840, rel=0.05)


def test_a_backlog_leaves_a_tenth_of_the_day_for_new_items_across_restarts(clock):
    ledger = MemoryLedger()
    meter = meter_with(clock, ledger, user_bytes_per_day=1000)
    meter.received(900)
    meter.save()
    meter = meter_with(clock, ledger, user_bytes_per_day=1000)
    with pytest.raises(Throttled) as backlog:
        meter.spend("fetch", backlog=True)
    assert backlog.value.backlog_only
    meter.spend("fetch")
    meter.received(100)
    with pytest.raises(Throttled) as spent:
        meter.spend("fetch")
    assert not spent.value.backlog_only
    assert 86_400 <= spent.value.until - clock.now() <= 86_400 + 900
    clock.advance(spent.value.until - clock.now())
    meter.spend("fetch", backlog=True)


def test_no_day_holds_more_than_its_budget_of_calls(clock):
    meter, times = meter_with(clock, user_calls_per_day=50), []
    while len(times) < 200:
        try:
            meter.spend("call")
            times.append(clock.now())
            clock.advance(333)
        except Throttled as wait:
            clock.advance(wait.until - clock.now())
    assert min(later - earlier for earlier, later in zip(times, times[50:], strict=False)) >= 86_400
    assert times[-1] - times[0] < 3.3 * 86_400


def test_a_deadline_survives_a_restart(clock):
    ledger = MemoryLedger()
    meter_with(clock, ledger).hold("Rest.", until=clock.now() + 3600)
    with pytest.raises(Throttled, match="Rest") as held:
        meter_with(clock, ledger).spend("call")
    assert held.value.until == clock.now() + 3600


def test_what_a_refusal_taught_survives_a_restart(clock):
    ledger, limits = MemoryLedger(), {"user_units_per_minute": 600, "max_climb": 30}
    meter = meter_with(clock, ledger, **limits)
    calls_within([meter], 300)
    last_minute = calls_within([meter], 60)
    assert last_minute > 2000
    clock.advance(meter.refused("Too fast.").until - clock.now())
    restarted = meter_with(clock, ledger, **limits)
    assert calls_within([restarted], 600) / 10 == pytest.approx(0.97 * last_minute, rel=0.03)


def test_light_use_does_not_climb(clock):
    meter = meter_with(clock, None, Pacing(head_start=0), user_units_per_minute=600, max_climb=30)
    for _ in range(200):
        calls_within([meter], 1)
        clock.advance(15)
    assert calls_within([meter], 20) == pytest.approx(140, rel=0.1)


def test_a_pause_ends_a_wait(clock):
    meter = meter_with(clock, None, Pacing(head_start=0), user_units_per_minute=30)
    meter.spend("call")
    meter.halt.set()
    with pytest.raises(Interrupted):
        meter.spend("call")


def use(meter, seconds, first_byte_s=0.1, failing_every=0):
    for number in range(1, seconds * 2 + 1):
        meter.clock.advance(0.5)
        if failing_every and number % failing_every == 0:
            meter.failed()
        else:
            meter.answered(first_byte_s)
        pace = meter.pace
    return pace


def test_a_slow_service_gets_60_percent_until_it_recovers(clock):
    meter = meter_with(clock, user_units_per_second=10)
    assert use(meter, 60) == use(meter, 25, first_byte_s=1) == 1
    assert (use(meter, 10, first_byte_s=1), meter.concurrency) == (0.6, 2)
    assert calls_within([meter], 20) == pytest.approx(0.6 * 9.5 * 20, rel=0.07)
    assert use(meter, 5) == 1


def test_a_link_that_is_always_slow_is_not_degraded(clock):
    meter = meter_with(clock)
    assert use(meter, 60, first_byte_s=0.7) == use(meter, 60, first_byte_s=1.2) == 1


def test_a_failing_service_gets_60_percent_until_it_recovers(clock):
    meter = meter_with(clock)
    assert use(meter, 120, failing_every=10) == 1
    assert use(meter, 120) == use(meter, 50, failing_every=4) == 1
    assert use(meter, 15, failing_every=4) == 0.6
    assert use(meter, 60) == 1


def test_a_service_that_is_down_gets_5_percent_until_it_answers(clock):
    meter = meter_with(clock)
    assert (use(meter, 10, failing_every=1), meter.concurrency) == (0.05, 1)
    assert use(meter, 1) == 1


def test_a_clock_that_is_set_back_neither_frees_nor_freezes_a_budget(clock):
    meter = meter_with(clock, user_bytes_per_day=1000)
    clock.advance(90 * 86_400)
    meter.received(1000)
    clock.advance(-90 * 86_400)
    with pytest.raises(Throttled) as spent:
        meter.spend("fetch")
    assert 86_400 <= spent.value.until - clock.now() <= 86_400 + 900
    clock.advance(spent.value.until - clock.now())
    meter.spend("fetch")


@pytest.mark.parametrize(("size", "days"), [(400, 0), (401, 1), (1300, 1), (1301, 2), (2201, 3)])
def test_a_backlog_ends_when_enough_of_the_budget_has_come_free(clock, size, days):
    meter = meter_with(clock, user_bytes_per_day=1000)
    meter.received(500)
    assert (earliest_finish(size, (meter, 1)) - clock.now()) // 86_400 == days
    assert earliest_finish(size, (meter, 1), (meter_with(clock), 1)) == clock.now()


@pytest.mark.parametrize("new_per_hour", [0, 2500])
def test_a_sized_backlog_gets_the_reserve_that_new_items_leave(clock, new_per_hour):
    limits = Gmail(user_bytes_per_day=1_000_000, user_units_per_minute=None)
    meter = make_meter("gmail", Settings(services=Services(gmail=limits)), clock)
    day, totals, fetched = Window(86_400), [], 0
    for _ in range(3 * 24):
        meter.spend("fetch")
        meter.received(new_per_hour)
        day.add(clock.now(), new_per_hour)
        with suppress(Throttled):
            while True:
                meter.spend("fetch", backlog=True, size=5000)
                meter.received(5000)
                day.add(clock.now(), 5000)
                fetched += 5000
        totals.append(day.total(clock.now()))
        clock.advance(3600)
    assert totals[0] <= 900_000 + 5000
    assert 965_000 <= totals[23] <= max(totals) <= 1_000_000
    assert fetched >= 3 * (965_000 - 24 * new_per_hour)


def test_use_that_was_saved_by_the_quarter_of_an_hour_still_counts(clock):
    quarter = int(clock.now() // 900) - 4
    saved = messages.decode(b'{"day": {"bytes": {"%d": 7}}}' % quarter, Allowance)
    again = messages.decode(messages.encode(saved), Allowance)
    assert again.spent_until(clock.now(), "bytes", 6) == (quarter + 1) * 900 + 86_400
