"""How quickly the Library page answers, among 300,000 messages."""

import itertools
import random
import statistics
import time
from contextlib import contextmanager

from desktopsync.daemon.searching import search_offline
from tests.bench.harness import SCALE, SEED, benchmark, daemon, new_profile, show
from tests.bench.search import fill
from tests.bench.window import dressed_qt, run_frames, show_stalls
from tests.search.copies import Copies
from tests.support import eventually


@contextmanager
def large_library():
    from desktopsync.gui.shell.app import App

    dressed_qt()
    with new_profile() as profile:
        queries = fill(Copies(profile, "mail"), int(300_000 * SCALE))
        search_offline(profile, "")
        with daemon(profile) as (client, _):
            eventually(lambda: not client.search("").indexing)
            app = App(profile, None)
            app.window.find_something()
            page = app.window.library
            run_frames(lambda: page.finder.totals and page.tree.topLevelItemCount() > 1)
            yield page, queries
            app.close()


def until_painted_ms(act, done):
    from PySide6.QtCore import QCoreApplication, QEvent, QEventLoop

    pause = itertools.count()
    run_frames(lambda: next(pause) == 4)
    started = time.perf_counter()
    act()
    while not done():
        QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QCoreApplication.sendPostedEvents(None, QEvent.Type.UpdateRequest)  # paints
    return 1000 * (time.perf_counter() - started)


def show_times(what, took_ms, at_most):
    show(f"{what}: the median of {len(took_ms)}", statistics.median(took_ms), "ms", at_most=at_most)
    show(f"{what}: the slowest", max(took_ms), "ms")


@benchmark
def typing():
    """From a key press to painted hits, among 300,000 messages."""
    from PySide6.QtTest import QTest

    with large_library() as (page, queries):
        took_ms = []
        for case in 3 * ("the two commonest", "a rare word", "from:"):
            page.box.clear()
            took_ms += [
                until_painted_ms(
                    lambda key=key: QTest.keyClick(page.box, key),
                    lambda: page.answered == page.box.text(),
                )
                for key in queries[case]
            ]
    show(f"the median of {len(took_ms)} keys", statistics.median(took_ms), "ms", at_most=50)
    show("the 95th percentile", statistics.quantiles(took_ms, n=20)[-1], "ms")


@benchmark
def browsing():
    """From a click to painted rows, and the window's stalls, among 300,000 messages."""
    with large_library() as (page, _):
        browse(page)


def browse(page):
    from PySide6.QtCore import Qt

    chance, bar, rows = random.Random(SEED), page.list.verticalScrollBar(), page.list.rows
    page.tree.expandAll()
    folders = page.tree.findItems(
        "Folder ", Qt.MatchFlag.MatchStartsWith | Qt.MatchFlag.MatchRecursive
    )

    def answered():
        return not page.finder.busy and rows.hit(0)

    def in_sight():
        return all(rows.hit(min(row, rows.rowCount() - 1)) for row in page.list.needed_rows()[:2])

    def jump():
        bar.setValue(chance.randrange(bar.maximum()))

    opened = [until_painted_ms(lambda f=f: page.tree.setCurrentItem(f), answered) for f in folders]
    show_times("opening a folder", opened, 50)
    largest = max(folders, key=lambda item: item.folder.count)
    for name, item in ("the largest folder", largest), ("everything", page.tree.topLevelItem(0)):
        page.tree.setCurrentItem(item)
        for sort in "sender", "largest", "oldest", "newest":
            page.results.sort_by(sort)
            run_frames(lambda: answered() and page.finder.totals)
            assert rows.rowCount() == item.folder.count
            reached = [until_painted_ms(jump, in_sight) for _ in range(9)]
            show_times(f"any place in {name}, {sort} first", reached, 100)
    show("select all", until_painted_ms(page.list.selectAll, lambda: True), "ms", at_most=100)
    frames = itertools.count(1)

    def frame():
        number = next(frames)
        bar.setValue(number * bar.maximum() // 300)
        return number == 300

    show_stalls("dragging the scroll bar", frame)
