"""How quickly the window answers."""

import itertools
import statistics
import time

from desktopsync.core.status import Conflict, Overview, TaskStatus, Update
from desktopsync.core.tasks import Mode, Priority, State
from desktopsync.ipc.client import Client
from tests.bench.harness import (
    PROGRAM,
    SCALE,
    benchmark,
    desktop,
    mail_account,
    new_profile,
    show,
)
from tests.rig import running_dovecot

ROWS = 100_000


@benchmark
def scrolling():
    """The window's stalls while 100,000 rows scroll and four more arrive each second."""
    from desktopsync.gui.bridge import Bridge
    from desktopsync.gui.shell.window import Window

    dressed_qt()
    numbers = itertools.count()

    def tasks(state, count):
        common = {"service": "imap", "mode": Mode.FULL, "priority": Priority.NORMAL, "state": state}
        sizes = {"done": 40, "total": 90, "downloaded_bytes": 10**6}
        now = time.time()
        times = {"queued_at": now, "started_at": now - 5, "finished_at": now}
        return [
            TaskStatus(id=n, account=f"box{n % 50}", **common, **sizes, **times)
            for n in itertools.islice(numbers, count)
        ]

    def arrive(state, count):
        update = Update(overview=Overview(), tasks=tasks(state, count), history_size=ROWS)
        bridge.view.apply(update)
        bridge.changed.emit()

    def scroll(page, state):
        window.show_page(page)
        grid = getattr(window, page).table.grid
        assert grid.model().rowCount() >= ROWS
        grid.selectRow(0)
        bar, frames = grid.verticalScrollBar(), itertools.count(1)

        def frame():
            number = next(frames)
            bar.setValue(number * bar.maximum() // 300)
            if number % 15 == 0:
                arrive(state, 1)
            return number == 300

        show_stalls(page, frame)

    with new_profile() as profile:
        bridge = Bridge(profile, None)
        bridge.view.history = tasks(State.COMPLETED, ROWS)
        arrive(State.QUEUED, ROWS)
        bridge.view.conflicts = [
            Conflict(id=str(n), kind="edited", path=f"Drive/{n}.txt", message="It changed twice.")
            for n in range(ROWS)
        ]
        window = Window(bridge, lambda: True, sample=False)
        scroll("history", State.COMPLETED)
        scroll("queue", State.QUEUED)
        scroll("problems", State.COMPLETED)
        window.close()


@benchmark
def downloading():
    """The window's stalls during four first downloads of 20,000 messages, page after page."""
    from desktopsync.gui.shell.app import App

    dressed_qt()
    each = int(20_000 * SCALE)
    with running_dovecot() as server:
        users = [server.mailbox(each, 5) for _ in range(4)]
        accounts = {user: mail_account(server, user, server.imaps) for user in users}
        config = {"accounts": accounts, "sync": {"auto": False}}
        with new_profile(**config) as profile:
            homes = (f"{name}={profile.data_dir}" for name in ("DESKTOPSYNC_HOME", "HOME"))
            app, client = App(profile, ["env", *homes, PROGRAM, "daemon"]), Client(profile)
            run_frames(lambda: app.bridge.view.accounts)
            client.sync()
            pages, frames = itertools.cycle(("queue", "history", "accounts")), itertools.count(1)

            def frame():
                if next(frames) % 60 == 0:
                    app.window.show_page(next(pages))
                return app.bridge.view.overview.stats.syncs >= len(users)

            show_stalls("four downloads", frame)
            assert [account.items for account in client.accounts()] == len(users) * [each]
            app.close()


def dressed_qt():
    from PySide6.QtWidgets import QApplication

    from desktopsync.gui.widgets import theme

    desktop()
    qt = QApplication.instance() or QApplication([])
    qt.setStyle("Fusion")
    theme.apply("light")
    return qt


def run_frames(frame):
    """Calls `frame` every 16 ms until it says True. Gives the gaps in ms: real, then CPU."""
    from PySide6.QtCore import QEventLoop, Qt, QTimer

    loop, timer, times = QEventLoop(), QTimer(), []

    def tick():
        times.append((time.perf_counter(), time.thread_time()))
        if frame():
            loop.quit()

    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start(16)
    loop.exec()
    timer.stop()
    clocks = zip(*times, strict=True)
    return [[1000 * (b - a) for a, b in itertools.pairwise(clock)] for clock in clocks]


def show_stalls(what, frame):
    gaps_ms, work_ms = run_frames(frame)
    show(f"{what}: the longest of {len(gaps_ms):,} frames", max(gaps_ms), "ms", at_most=100)
    show(f"{what}: the median", statistics.median(gaps_ms), "ms")
    show(f"{what}: the most CPU time in one", max(work_ms), "ms")
