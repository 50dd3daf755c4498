"""Which causes are announced, and how often."""

import pytest
from msgspec.structs import replace

from desktopsync.config.languages import translations
from desktopsync.core.clock import Clock
from desktopsync.core.history import LoggedChange
from desktopsync.core.settings import Settings, Sync
from desktopsync.core.status import AccountState, Alert, BudgetUse, Fault, Overview, Update
from desktopsync.core.tasks import State, Wait
from desktopsync.daemon.monitor.sent import JournalSentAlerts
from desktopsync.daemon.monitor.snapshot import SnapshotBuilder
from desktopsync.daemon.monitor.tracker import AlertTracker
from desktopsync.gui.shell.news import NewsTracker
from desktopsync.gui.view import EngineView
from desktopsync.net.quota import Governor
from desktopsync.text import language
from tests.monitor.samples import HOUR_S, START, account, task
from tests.support import MemoryLedger

DOWN = Fault("Unreachable", "No answer.")
SIGNED_OUT = Fault("NeedsLogin", "The login has ended.")


def used(percent, project=None):
    return (BudgetUse("units" if project else "bytes", percent, 100, "gmail", project),)


class Rig:
    def __init__(self, journal, caplog):
        self.now, self.settings = START, Settings()
        self._journal, self._caplog = journal, caplog
        self.restart()

    def restart(self):
        self.watch, self.tracker = SnapshotBuilder(), AlertTracker(JournalSentAlerts(self._journal))

    def hears(self, *accounts, tasks=(), for_s=0, **overview):
        """What is logged at that, and in the silence after it."""
        update = Update(overview=Overview(**overview), accounts=accounts, tasks=tasks)
        self.watch.apply(update, self.now)
        self._caplog.clear()
        for step_s in [0, *[60] * (for_s // 60)]:
            self.now += step_s
            self.tracker.look(self.watch.snapshot(), self.settings, self.now)
        self.now += 1
        return [record.getMessage() for record in self._caplog.records]


@pytest.fixture
def rig(journal, caplog):
    return Rig(journal, caplog)


@pytest.mark.parametrize(
    ("ill", "words"),
    [
        ({"error": SIGNED_OUT, "failures": 9}, "work: The login has ended."),
        ({"error": DOWN, "failures": 3}, "work: Syncing gmail has failed 3 times in a row."),
        ({"lost": 2}, "work: Gone or damaged, and no longer on the server: 2 items."),
        ({"conflicts_waiting": 2}, "work: 2 conflicts to answer."),
        ({"budgets": used(86)}, "work: It has used 86% of its daily gmail budget of bytes."),
        ({"budgets": used(86, "p")}, "- The project p has used 86% of its daily gmail budget."),
        ({"checkpoint_at": START - 3 * HOUR_S}, "work: Nothing has been synced from gmail for 3 h"),
    ],
)
def test_a_cause_is_announced_once_across_restarts_and_again_once_it_was_over(rig, ill, words):
    (said,) = rig.hears(account(**ill), for_s=900)
    assert words in said
    rig.restart()
    assert rig.hears(account(**ill), for_s=900) == []
    assert rig.tracker.announced == {}
    assert rig.hears(account(budgets=used(1, "p")), for_s=120) == []
    assert len(rig.hears(account(**ill), for_s=900)) == 1


def test_the_end_of_a_login_is_announced_once_a_day_ahead(rig):
    ending = replace(account(), login_ends_at=START + 24 * HOUR_S + 600)
    assert rig.hears(ending, for_s=300) == []
    (said,) = rig.hears(ending, for_s=900)
    assert said.startswith("A login is about to end\n- work: Google ends this login on")


def test_what_is_short_of_a_threshold_or_disabled_is_not_told(rig):
    near = account(error=DOWN, failures=2, budgets=used(85) + used(85, "p"))
    off = account("off", error=SIGNED_OUT, conflicts_waiting=1, status=AccountState.DISABLED)
    assert rig.hears(near, off, for_s=2 * HOUR_S) == []


def test_a_disk_that_is_not_connected_is_no_error_but_lags(rig):
    away = replace(account(), error=Fault("NotConnected", "It is not connected."))
    assert rig.hears(away, for_s=HOUR_S) == []
    (said,) = rig.hears(away, for_s=2 * HOUR_S)
    assert "The disk that holds its copy is not connected." in said


def test_a_fault_that_is_no_accounts_is_announced_too(rig):
    said = rig.hears(config_error=Fault("BadInput", "Line 3 is wrong."), for_s=300)
    assert said == ["An error needs attention\n- Line 3 is wrong."]


def test_the_governor_says_which_budget_is_a_projects():
    meter = Governor(Settings, MemoryLedger(), Clock()).meter("gmail", user="a", project="p")
    daily = [use for use in meter.budgets() if use.period == "day"]
    assert {use.unit: use.project for use in daily} == {"bytes": None, "units": "p"}


def test_a_budget_that_hovers_is_one_cause(rig):
    said = [rig.hears(account(budgets=used(percent)), for_s=300) for percent in (86, 83, 87)]
    assert list(map(len, said)) == [1, 0, 0]


def test_a_projects_budget_is_one_cause_and_its_latest_figure_counts(rig):
    (said,) = rig.hears(*(account(f"user {n}", budgets=used(90, "p")) for n in range(50)))
    assert said.count("\n") == 1
    rig.hears(account("user 7", budgets=used(40, "p")))
    assert rig.tracker.standing == {}


def test_an_outage_is_one_entry_and_no_lag_follows_it(rig):
    (said,) = rig.hears(*(account(f"user {n}", error=DOWN, failures=3) for n in range(10_000)))
    assert said.splitlines()[::4] == ["Syncing keeps failing", "and 9,997 more"]
    for rig.now in (START + 3 * HOUR_S, START + 4 * HOUR_S):
        assert rig.hears() == []


@pytest.mark.parametrize(
    ("own", "heard"),
    [
        ({"paused": True}, {}),
        ({"status": AccountState.DISABLED}, {}),
        ({}, {"paused": True}),
        ({}, {"auto_sync": False}),
        ({}, {"held_for_metered": True}),
        ({}, {"tasks": [task(State.PAUSED)]}),
    ],
)
def test_what_is_not_meant_to_sync_does_not_lag_and_has_time_to_catch_up(rig, own, heard):
    assert rig.hears(account(**own), for_s=3 * HOUR_S, **heard) == []
    assert rig.hears(account(), tasks=[task(State.QUEUED)], for_s=540) == []
    assert len(rig.hears(for_s=120)) == 1


def test_a_long_interval_is_no_lag(rig):
    rig.settings = Settings(sync=Sync(interval_s=6 * HOUR_S))
    assert rig.hears(account(), for_s=7 * HOUR_S) == []


def test_a_laptop_that_has_just_woken_does_not_lag(rig):
    rig.hears(account(), for_s=HOUR_S)
    rig.now += 9 * HOUR_S
    rig.tracker.causes.woke()
    assert rig.hears(for_s=540) == []


def test_a_first_download_lags_only_when_its_worker_freezes(rig):
    for _ in range(4):
        going = account(checkpoint_at=rig.now)
        assert rig.hears(going, tasks=[task(State.RUNNING)], for_s=HOUR_S) == []
    (said,) = rig.hears(for_s=HOUR_S + 60)
    assert said.endswith("the process that runs it may be frozen.")


def test_an_account_that_never_starts_lags_once(rig):
    assert len(rig.hears(account(checkpoint_at=None), for_s=3 * HOUR_S)) == 1
    rig.restart()
    assert rig.hears(account(checkpoint_at=None), for_s=3 * HOUR_S) == []


def test_a_wait_for_a_spent_budget_is_no_lag_until_it_is_overdue(rig):
    waiting = task(State.WAITING, waiting_for=Wait.QUOTA, resume_at=START + 5 * HOUR_S)
    (said,) = rig.hears(account(budgets=used(90)), tasks=[waiting], for_s=5 * HOUR_S)
    assert said.startswith("A budget")
    (said,) = rig.hears(for_s=900)
    assert said.startswith("No recent checkpoint")


def test_the_tray_adds_budgets_and_lag_and_shows_nothing_twice(rig):
    accounts = [account(budgets=used(90, "p")), account("out", error=SIGNED_OUT)]
    rig.hears(*accounts, for_s=3 * HOUR_S)
    view, tracker = EngineView(connected=True), NewsTracker()

    def shown(*alerts: Alert):
        view.apply(Update(overview=Overview(alerts=alerts), accounts=accounts))
        return {cause: news and news.detail for cause, news in tracker.follow(view).items()}

    assert list(shown()) == ["NeedsLogin"]
    language.use(translations("zh_CN"))
    try:
        assert shown(*rig.tracker.announced.values()) == {
            "budget": "项目 p 已用掉 gmail 每日配额的 90%。",
            "stale": "work：gmail 已有 2 小时没有同步任何内容。",
        }
    finally:
        language.use({})
    assert shown(*rig.tracker.announced.values()) == {}
    assert shown() == {"budget": None, "stale": None}


def test_a_lasting_wait_for_the_keyring_is_one_alert_for_all(rig):
    locked = Fault("KeyringUnavailable", "The passphrase is wrong.")
    accounts = [account(name, error=locked) for name in ("work", "home")]
    tasks = [task(State.WAITING), task(State.RUNNING, id=2, account="home")]
    assert rig.hears(*accounts, tasks=tasks, domain_faults={"corp": locked}) == []
    assert len(rig.hears(for_s=60, domain_faults={"corp": locked})) == 1
    rig.restart()
    assert rig.hears(*accounts, tasks=tasks, for_s=3 * HOUR_S) == []
    assert list(rig.tracker.standing.values()) == [Alert("error", "", "The passphrase is wrong.")]


def test_each_domains_fault_is_announced_beside_a_broken_config(rig):
    faults = {name: Fault("UsersUnknown", f"Nobody in {name}.") for name in ("one", "two")}
    rig.hears(domain_faults={"one": faults["one"]})
    (said,) = rig.hears(domain_faults=faults, config_error=Fault("BadInput", "Line 3."))
    assert ("in one" in said, "in two" in said, "Line 3" in said) == (False, True, True)


def test_each_loss_to_review_is_announced_once(rig):
    first, second = (
        LoggedChange(id=id, at=START, kind="deleted", count=60, message=f"Loss {id}.")
        for id in "ab"
    )
    (said,) = rig.hears(account(to_review=(first,)), for_s=300)
    assert said == "A large loss needs review\n- work: Loss a. Run: desktopsync changes work"
    rig.restart()
    (said,) = rig.hears(account(to_review=(second, first)))
    assert ("Loss a." in said, "Loss b." in said) == (False, True)
    assert (rig.hears(account()), rig.tracker.standing) == ([], {})
