"""Budgets of calls by the second and the hour."""

import threading

import pytest

from desktopsync.core.errors import Throttled
from desktopsync.net.window import SlidingWindow
from tests.support import MemoryLedger, StepClock, make_meter


def test_no_second_holds_more_calls_than_the_limit():
    clock, arrivals = StepClock(), []
    window = SlidingWindow(clock, threading.Event())
    for number in range(35):
        with window.slot(10):
            clock.advance(0.3 if number == 4 else 0.01)
            arrivals.append(clock.now())
    assert 1 < min(b - a for a, b in zip(arrivals, arrivals[10:], strict=False)) < 1.02


def test_an_hours_budget_keeps_a_reserve_outlasts_a_restart_and_refills_on_the_hour():
    clock, ledger = StepClock(), MemoryLedger()
    meter = make_meter("yuque", clock=clock, ledger=ledger)
    meter.reported(clock.now(), 5000, 501)
    meter.spend("GET", backlog=True)
    meter.save()
    meter = make_meter("yuque", clock=clock, ledger=ledger)
    meter.check(calls=500)
    with pytest.raises(Throttled) as waiting:
        meter.spend("GET", backlog=True)
    assert (waiting.value.backlog_only, waiting.value.until) == (True, clock.now() + 3600)
    asked_at = clock.now()
    clock.advance(3600)
    meter.reported(asked_at, 5000, 0)  # a reply from the hour before
    meter.check(backlog=True, calls=4500)


def test_an_hour_that_another_program_has_spent_is_not_taken_for_a_daily_plan():
    meter = make_meter("yuque", clock=(clock := StepClock()))
    hour = clock.now() // 3600
    while clock.now() // 3600 == hour:
        meter.spend("GET")
        clock.advance(meter.refused_unexplained("Spent.", 50).until - clock.now())
    meter.answered(0.04)
    assert meter.refused_unexplained("Spent.", 50).until == clock.now() + 1
    assert meter.calls_per_day is None
