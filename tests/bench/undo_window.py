"""Opening the Changes page on a very long log."""

import time

import psutil

from desktopsync.mirror.change_log import ChangeLog
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.folder import PRIVATE
from tests.bench.harness import SCALE, benchmark, daemon, new_profile, show
from tests.bench.undo_api import deletions
from tests.bench.window import dressed_qt, run_frames


@benchmark
def changes_window():
    """A log of 1,000,000 lines: from Recent changes to the painted changes and items."""
    lines = max(10_000, int(1_000_000 * SCALE))
    account = {"kind": "imap", "user": "me", "host": "127.0.0.1", "folder": "copy"}
    with new_profile(sync={"auto": False}, accounts={"Work": account}) as profile:
        (profile.data_dir / "copy" / PRIVATE).mkdir(parents=True)
        log = ChangeLog(profile.data_dir / "copy", "imap")
        log.append(deletions(0, lines, lines // 2), Disk())
        with daemon(profile) as (client, _):
            open_page(profile, "with no index yet")
            client.change_items("large")  # which waits for the index
        with daemon(profile):
            open_page(profile, "after a start")


def resident_mb():
    return psutil.Process().memory_info().rss / 1e6


def open_page(profile, case):
    from PySide6.QtCore import QEvent, QEventLoop

    from desktopsync.gui.paged import PAGE_SIZE
    from desktopsync.gui.shell.app import App

    qt = dressed_qt()
    app = App(profile, None)
    run_frames(lambda: app.bridge.view.accounts and app.window.windowHandle().isExposed())
    idle_mb = resident_mb()
    started, worked = time.perf_counter(), time.thread_time()
    app.tray.page_wanted.emit("changes")
    page = app.window.changes
    while not (len(page.table.model.rows) >= PAGE_SIZE and page.items.table.model.rows):
        qt.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    qt.sendPostedEvents(None, QEvent.Type.UpdateRequest)  # paints
    show(f"the page, {case}", 1000 * (time.perf_counter() - started), "ms", at_most=200)
    show("the window's CPU time in that", 1000 * (time.thread_time() - worked), "ms")
    show("the window's memory for it", resident_mb() - idle_mb, "MB", at_most=20)
    app.close()
