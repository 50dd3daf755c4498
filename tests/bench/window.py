"""Searching in the window. Run it under tests/rig/desktop.sh."""

import statistics
import time

from desktopsync.daemon.searching import search_offline
from tests.bench.harness import benchmark, daemon, new_profile, show
from tests.bench.search import SCALE, fill
from tests.search.copies import Copies
from tests.support import eventually


@benchmark
def typing():
    """From a key press to painted hits, among 300,000 messages."""
    with new_profile() as profile:
        queries = fill(Copies(profile, "mail"), int(300_000 * SCALE))
        search_offline(profile, "")
        with daemon(profile) as (client, _):
            eventually(lambda: not client.search("").indexing)
            texts = [queries[case] for case in ("the two commonest", "a rare word", "from:")]
            took_ms = list(key_presses(profile, 3 * texts))
    show(f"the median of {len(took_ms)} keys", statistics.median(took_ms), "ms", at_most=50)
    show("the 95th percentile", statistics.quantiles(took_ms, n=20)[-1], "ms")


def key_presses(profile, texts):
    from PySide6.QtCore import QEvent, QEventLoop
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    from desktopsync.gui.app import App

    qt = QApplication.instance() or QApplication([])
    app = App(profile, None)
    app.window.find_something()
    page = app.window.search
    for text in texts:
        page.box.clear()
        for key in text:
            QTest.qWait(60)
            started = time.perf_counter()
            QTest.keyClick(page.box, key)
            while page.answered != page.box.text():
                qt.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            qt.sendPostedEvents(None, QEvent.Type.UpdateRequest)  # paints
            yield 1000 * (time.perf_counter() - started)
    app.close()
