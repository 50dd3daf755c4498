"""The window on a view that is fed by hand, for states that an engine is slow to reach."""

import time

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QProgressBar, QStackedWidget

from desktopsync.core.messages import sentences, with_command
from desktopsync.core.status import (
    AccountState,
    AccountStatus,
    BudgetUse,
    Conflict,
    Fault,
    Overview,
    ServiceStatus,
    TaskStatus,
    Update,
)
from desktopsync.core.tasks import Mode, Priority, State, Wait
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.shell.window import Window
from desktopsync.gui.view import EngineView
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.chart import throughput
from tests.gui.person import Person, cells


def task(id, state=State.COMPLETED, account="work", service="imap", **more):
    common = {"mode": Mode.FULL, "priority": Priority.NORMAL, "queued_at": id}
    return TaskStatus(id=id, state=state, account=account, service=service, **common, **more)


class Stage:
    """Stands where the app does. It notes the calls that the window makes of the engine."""

    def __init__(self, profile):
        self.calls = []
        self.bridge = Bridge(profile, None)
        self.bridge.view = EngineView(connected=True)
        self.window = Window(self.bridge, lambda: True, sample=False)

    def feed(self, **update):
        self.bridge.view.apply(Update(**{"overview": Overview(), **update}))
        self.bridge.changed.emit()


@pytest.fixture
def viewer(desktop, qtbot, profile, tmp_path, monkeypatch):
    stage = Stage(profile)

    def note(_client, _kind, method, **params):
        stage.calls.append((method, params))
        return []

    monkeypatch.setattr("desktopsync.ipc.client.Client._ask", note)
    work = AccountStatus(
        name="work",
        kind="imap",
        address="work@example.com",
        folder=str(tmp_path),
        status=AccountState.IDLE,
        services=(ServiceStatus("imap"),),
        budgets=(BudgetUse("calls", 1, 100, "gmail"), BudgetUse("bytes", 930, 1000, "gmail")),
    )
    stage.feed(accounts=[work])
    qtbot.addWidget(stage.window)
    stage.window.present()
    return Person(qtbot, stage)


def click_cell(table, row, column):
    QTest.qWait(1)  # lays the table out
    spot = table.grid.visualRect(table.model.index(row, column)).center()
    QTest.mouseClick(table.grid.viewport(), Qt.MouseButton.LeftButton, pos=spot)


def test_a_page_is_built_only_when_it_is_first_shown(viewer):
    stack = viewer.window.findChild(QStackedWidget)
    assert stack.count() == 1
    viewer.window.show_page("history")
    viewer.sees("No finished syncs")
    assert stack.count() == 2


def test_the_quota_meter_shows_the_fullest_budget(viewer):
    meter = viewer.find(QProgressBar, "Daily quota")
    assert (meter.value() / meter.maximum(), meter.property("tone")) == (0.93, "warning")


def test_a_metered_network_is_told_of_and_can_be_overruled(viewer):
    viewer.app.feed(overview=Overview(held_for_metered=True))
    viewer.sees("This network is metered.")
    viewer.click("Sync anyway")
    assert viewer.until(lambda: viewer.app.calls) == [("sync_anyway", {})]
    viewer.app.feed()
    assert "metered" not in viewer.text()


def test_a_row_of_the_queue_pauses_resumes_and_cancels_its_own_task(viewer):
    viewer.app.feed(tasks=[task(1, State.RUNNING), task(2, State.PAUSED)])
    viewer.click("Queue")
    calls = viewer.app.calls
    for row, column, call in (0, 6, "pause_task"), (1, 6, "resume_task"), (1, 7, "cancel_task"):
        calls.clear()
        click_cell(viewer.window.queue.table, row, column)
        assert viewer.until(lambda: calls) == [(call, {"task": row + 1})]


def test_history_is_filtered_and_a_row_opens_its_folder(viewer, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: [opened.append(url.toLocalFile())])
    (tmp_path / "Drive").mkdir()
    viewer.app.feed(history=[task(3, account="gone"), task(2, service="drive"), task(1, failed=2)])
    viewer.click("History")
    table = viewer.window.history.table
    click_cell(table, 0, 7)
    viewer.sees("gone has been removed")

    viewer.fill({"Filter by account, service or folder": " DRIVE "})
    assert [row[1] for row in cells(table)] == ["work (Drive)"]
    click_cell(table, 0, 7)
    assert opened == [(tmp_path / "Drive").as_posix()]
    viewer.find(QComboBox, "Result").setCurrentText("With failures")
    viewer.sees("Nothing matches the filter.")
    viewer.fill({"Filter by account, service or folder": ""})
    assert [row[4] for row in cells(table)] == ["0, 2 failed"]


def test_the_chart_spreads_bytes_over_their_time_and_says_so_in_words(viewer):
    long = task(1, started_at=1_101, finished_at=1_105, downloaded_bytes=4_000)
    running = task(2, State.RUNNING, started_at=1_198, downloaded_bytes=70)
    span_s, bars = throughput([long, running], now=1_199)
    assert span_s == 120
    assert {n: size for n, size in enumerate(bars) if size} == {10: 1e3, 11: 2e3, 12: 1e3, 59: 70}

    now = time.time()
    hour = task(1, started_at=now - 3_000, finished_at=now, downloaded_bytes=6_000_000)
    viewer.app.feed(history=[hour])
    viewer.click("History")
    said = viewer.window.history.chart.accessibleDescription()
    assert said == "6.0 MB downloaded in the last 60 minutes, at up to 2.0 kB/s."


def test_the_rate_is_that_of_the_last_seconds(monkeypatch):
    view = EngineView()
    for now, size in (0, 0), (10, 9_000), (12, 9_100), (16, 9_600):
        monkeypatch.setattr(time, "time", lambda now=now: now)
        running = task(1, State.RUNNING, downloaded_bytes=size)
        view.apply(Update(overview=Overview(), tasks=[running]))
    assert (view.bytes_per_s(running, 16), view.bytes_per_s(running, 70)) == (100, 10)


def test_a_problem_that_is_asked_for_is_selected(viewer):
    viewer.app.bridge.view.conflicts = [
        Conflict(id=name, kind="edited", path=name, message=f"Both changed {name}.")
        for name in ("a.txt", "b.txt")
    ]
    viewer.window.show_problem("work", "b.txt")
    viewer.sees("Both changed b.txt.")


def test_problems_never_says_all_is_well_while_an_account_fails(viewer):
    viewer.click("Problems")
    viewer.sees("No problems")
    refused = Fault("NeedsLogin", "The password was refused.")
    viewer.app.feed(accounts=[replace(viewer.app.bridge.view.accounts["work"], error=refused)])
    viewer.sees("work: Signed out\nThe password was refused.")
    assert "No problems" not in viewer.text()
    viewer.click("Show the account")
    viewer.sees("Signed out", viewer.card("work"))


def test_every_failing_account_is_counted_and_listed_worst_first_with_no_command(viewer):
    view = viewer.app.bridge.view
    work = view.accounts["work"]
    remedy = sentences("Connect it.", with_command("If lost, run: desktopsync sync x"))
    gone = Fault("CopyMissing", "It is gone.", remedy)
    down = Fault("Unreachable", "No answer.")
    retry = task(1, State.WAITING, waiting_for=Wait.RETRY, resume_at=time.time() + 99, error=down)
    viewer.app.feed(accounts=[replace(work, name="home", error=gone)], tasks=[retry])
    viewer.click("Problems")
    viewer.sees("work: Offline\nNo answer. Next try: ")
    assert list(viewer.window.problems.notices) == ["home", "work"]
    assert viewer.window.problems.notices["home"].remedy.text() == "It is gone. Connect it."
    assert (view.problem_count(), view.headline()[1]) == (2, "2 accounts cannot sync")


def test_a_fault_does_not_hide_a_pause(viewer):
    view, down = viewer.app.bridge.view, Fault("Unreachable", "No answer.")
    viewer.app.feed(accounts=[replace(view.accounts["work"], error=down, paused=True)])
    assert view.headline() == ("offline", "1 account cannot be reached, 1 paused")
    viewer.sees("Offline, paused", viewer.card("work"))
    viewer.app.feed(overview=Overview(paused=True))
    assert view.headline() == ("offline", "Paused: 1 account cannot be reached")
    viewer.click("Problems")
    viewer.click("Resume", viewer.window.problems)
    assert viewer.until(lambda: [call for call, _ in viewer.app.calls if call == "resume"])


def test_the_theme_changes_while_the_window_is_open(viewer):
    def lightness():
        return viewer.window.grab().toImage().pixelColor(2, 2).lightnessF()

    theme.apply("dark")
    viewer.until(lambda: lightness() < 0.2)
    theme.apply("system")
    viewer.until(lambda: lightness() > 0.8)
