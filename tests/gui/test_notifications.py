"""What is told, when, and where a click leads."""

import subprocess
import time

import pytest
from msgspec.structs import replace

from desktopsync.core import settings
from desktopsync.core.status import (
    AccountState,
    AccountStatus,
    Fault,
    Overview,
    ServiceStatus,
    Update,
)
from desktopsync.gui.stale import LOOK_EVERY_S, Staleness
from desktopsync.gui.view import EngineView
from tests.gui.person import entries, notifications, pick

DAY_S = 86_400
SIGNED_OUT = Fault("NeedsLogin", "The login has ended.", "Sign in again: desktopsync login")


def account(name, **more):
    return AccountStatus(
        name=name,
        kind="imap",
        address="owner@example.com",
        folder="",
        status=AccountState.IDLE,
        services=(ServiceStatus("imap"),),
        **more,
    )


def dunst(*words):
    return subprocess.check_output(["dunstctl", *words], text=True).strip()


@pytest.fixture
def app(desktop, qtbot, configured):
    """Started as at login. Its engine is played by `hears`."""
    from desktopsync.gui.shell.app import App

    class Unattached(App):
        def hears(self, *accounts, **chosen):
            overview = Overview(app=settings.App(**chosen))
            update = Update(overview=overview, accounts=list(accounts))
            self.bridge._apply(update, not self.bridge.view.connected)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("desktopsync.gui.bridge.Bridge._follow", lambda _: None)
        app = Unattached(configured, None, hidden=True)
    dunst("close-all")
    yield app
    app.close()
    dunst("close-all")


def test_a_cause_that_spreads_keeps_one_notification_and_a_click_opens_it(app, qtbot):
    app.hears(account("first", error=SIGNED_OUT))
    app.hears(account("second", error=SIGNED_OUT))
    app.hears(account("third", not_copied=2))
    qtbot.waitUntil(lambda: dunst("count", "displayed") == "2")
    app.hears(account("third"))
    qtbot.waitUntil(lambda: dunst("count", "displayed") == "1")
    assert "window" not in vars(app)

    dunst("action")
    qtbot.waitUntil(lambda: "window" in vars(app))
    assert app.window.accounts.cards["second"].isVisible()
    told = notifications("The login has ended.")
    body = "second: The login has ended. Click to sign in."
    assert told == [("2 accounts cannot sync", body)]


@pytest.mark.parametrize("silence", ["snooze", "setting"])
def test_after_a_silence_only_what_is_still_wrong_is_told(app, qtbot, silence):
    passing, lasting = (Fault(kind, f"{kind} in {silence}.") for kind in ("Passing", "Lasting"))
    if silence == "snooze":
        pick(entries(app.tray.menu)["Snooze notifications"].menu(), "For 8 hours")
        assert app.notifier.snoozed_until == pytest.approx(time.time() + 8 * 3600, abs=600)
    wanted = silence != "setting"
    app.hears(account("a", error=passing), account("b", error=lasting), notifications=wanted)
    app.hears(account("a"), notifications=wanted)
    assert app.tray.toolTip() == "DesktopSync: 1 account cannot sync"

    if silence == "snooze":
        pick(app.tray.menu, next(e for e in entries(app.tray.menu) if "End the snooze" in e))
    app.hears()
    qtbot.waitUntil(lambda: bool(notifications(lasting.message)))
    assert not notifications(passing.message)


def test_a_stale_copy_changes_the_icon_and_is_told_of(app, qtbot, monkeypatch):
    monkeypatch.setattr("desktopsync.gui.stale._CATCH_UP_S", 0)
    old = account("old", synced_at=time.time() - 3 * DAY_S)
    app.hears(old, stale_after_s=4 * DAY_S)
    assert app.bridge.view.headline()[0] == "synced"
    app.hears()
    assert app.bridge.view.headline()[0] == "attention"
    qtbot.waitUntil(lambda: bool(notifications("old: The last complete sync was 3 days ago.")))
    app.hears(replace(old, synced_at=time.time()))
    assert app.bridge.view.headline()[0] == "synced"


def test_no_alarm_for_a_paused_account_or_right_after_waking():
    view, staleness = EngineView(connected=True), Staleness()
    accounts = [account("on", synced_at=1), account("paused", synced_at=1, paused=True)]
    view.apply(Update(overview=Overview(), accounts=accounts))

    def stale_after(start, end):
        for now in range(start, end, LOOK_EVERY_S):
            staleness.look(view, now)
        return staleness.names

    assert stale_after(0, 3600) == set()
    assert stale_after(2 * DAY_S, 2 * DAY_S + 500) == set()
    assert stale_after(2 * DAY_S + 500, 2 * DAY_S + 700) == {"on"}
