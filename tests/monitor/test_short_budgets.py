"""Budgets of an hour and of a minute."""

import pytest

from desktopsync.core.clock import Clock
from desktopsync.core.settings import Settings
from desktopsync.core.status import BudgetUse
from desktopsync.core.tasks import State
from desktopsync.daemon.monitor.metrics import source_gauges
from desktopsync.net.quota import Governor
from tests.monitor.samples import HOUR_S, account, task
from tests.monitor.test_alerts import rig  # noqa: F401
from tests.support import MemoryLedger

SHORT = [
    ("calls_per_hour", None, "90% of its hourly", "quota_used_ratio"),
    ("units_per_minute", None, "budget for a minute", "quota_used_ratio"),
    ("units_per_minute", "p", "The project p has used 90%", "project_minute_quota_used_ratio"),
]


@pytest.mark.parametrize(("unit", "project", "words", "metric"), SHORT)
def test_a_long_download_is_one_alert_and_the_next_another(rig, unit, project, words, metric):  # noqa: F811
    def hears(percent, state=State.RUNNING, for_s=0):
        use = BudgetUse(unit, percent, 100, "gmail", project)
        seen = account(budgets=(use,), checkpoint_at=rig.now + 2 * HOUR_S)
        return rig.hears(seen, tasks=(task(state, total=9000),), for_s=for_s)

    def ratio():
        gauges = source_gauges(rig.watch.snapshot(), rig.settings, rig.now)
        return next(g.samples[0].value for g in gauges if g.name == f"desktopsync_{metric}")

    assert hears(85) == []
    (said,) = hears(90)
    assert (words in said, ratio()) == (True, 0.9)
    assert hears(90, for_s=HOUR_S) + hears(3, for_s=300) + hears(90) == []
    assert hears(90, State.COMPLETED, for_s=HOUR_S + 120) == []
    assert (rig.tracker.standing, ratio()) == ({}, 0)
    assert len(hears(90)) == 1


def test_the_governor_reports_every_period():
    governor = Governor(Settings, MemoryLedger(), Clock())

    def used(service):
        meter = governor.meter(service, user="me", project="p")
        meter.spend("any")
        return {(use.unit, use.project): use.used for use in meter.budgets()}

    assert used("yuque").keys() == {("calls_per_hour", None)}
    assert used("yuque_trial") == {("calls", None): 1}
    gmail = used("gmail")
    assert (gmail["units_per_minute", None], gmail["units_per_minute", "p"]) == (1, 1)
