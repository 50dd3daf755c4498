"""Reading one message in the window."""

import statistics
import time

from tests.bench.harness import benchmark, daemon, new_profile, show
from tests.bench.window import dressed_qt, run_frames
from tests.search.copies import MARCH_2024, Copies
from tests.search.letters import HEAVY, letter, png

_STORY = (
    '<table width="600" style="margin: 0 auto"><tr><td class="story" style="padding: 12px">'
    '<img src="https://example.com/a.png" alt="A view"><h2>Story</h2><p style="color: #333">'
    + "A needle, and some ordinary words about it. " * 8
    + '<a href="https://example.com/more">Read on</a></p></td></tr></table>'
)


@benchmark
def reading():
    """From choosing a message to its being painted, and the frames of messages made to be slow."""
    from desktopsync.gui.bridge import Bridge
    from desktopsync.gui.reader.pane import ReadingPane
    from desktopsync.gui.widgets import theme

    news = '<style>.teaser {display: none}</style><img src="cid:a">' + _STORY * 20
    ordinary = {
        "a reply": lambda: letter("A needle, and some words.\n" * 20 + "> Earlier words.\n" * 60),
        "a newsletter": lambda: letter(html=news, inline={"a": png(width=1200, height=400)}),
    }
    photo = png(width=7000, height=6000) + bytes(10_000_000)
    heavy = HEAVY | {
        "large photos": lambda: letter(
            html='needle <img src="cid:a"><img src="cid:b"><img src="cid:c">',
            inline=dict.fromkeys("abc", photo),
        )
    }
    with new_profile() as profile:
        copies = Copies(profile, "home")
        paths = {
            name: str(copies.message("home/Mail/Inbox", make(), MARCH_2024))
            for name, make in (ordinary | heavy).items()
        }
        hits = {hit.path: hit for hit in copies.hits("kind:mail ")}
        qt = dressed_qt()
        with daemon(profile):
            pane = ReadingPane(bridge := Bridge(profile, None))
            pane.setStyleSheet(theme.style_sheet())
            pane.resize(500, 700)
            pane.show()
            timed = {name: [] for name in paths}
            for name in [*ordinary] * 11 + [*heavy]:
                timed[name].append(read(qt, pane, hits[paths[name]]))
            bridge.deleteLater()
    for name in ordinary:  # the first of each starts the worker, or loads fonts
        painted_ms = statistics.median(total for total, _, _ in timed[name][1:])
        show(f"{name}: painted after", painted_ms, "ms", at_most=100)
    for name in heavy:
        [(_, frame_ms, work_ms)] = timed[name]
        show(f"{name}: the longest frame", frame_ms, "ms", at_most=100)
        show("  the most CPU time in a frame", work_ms, "ms")


def read(qt, pane, hit):
    from PySide6.QtCore import QEvent

    pane.choose(None, [])
    qt.processEvents()
    started, painted = [], []

    def frame():
        if not started:
            started.append(time.perf_counter())
            pane.choose(hit, ["needle"])
        elif not painted and pane.reader.extraSelections():
            qt.sendPostedEvents(None, QEvent.Type.UpdateRequest)  # paints
            painted.append(time.perf_counter())
        return time.perf_counter() > (painted[0] + 0.2 if painted else started[0] + 15)

    gaps_ms, work_ms = run_frames(frame)
    assert painted, pane.reader.toPlainText()[:400]
    return 1000 * (painted[0] - started[0]), max(gaps_ms), max(work_ms)
