"""Listing changes from a very long log."""

import time

from desktopsync.core.change_log import Filed, Line, moment
from desktopsync.mirror.change_log import ChangeLog, encoded
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.folder import PRIVATE
from tests.bench.harness import SCALE, benchmark, daemon, new_profile, peak_mb, show

START = 1_700_000_000


def deletions(first, last, large):
    """One change of `large` messages, and after it changes of ten."""
    for n in range(first, last):
        path = f"Mail/INBOX/cur/{START}.{n:012}.{n:016x}.desktopsync:2,S"
        before = Filed(path, 1, str(n), ("INBOX",), ("\\Seen",), (), f"{n:064x}", 20_000)
        change = "large" if n < large else f"c{n // 10}"
        facts = {"title": f"Subject {n}", "before": before, "kept": f"Removed/{path}"}
        yield encoded(
            Line(moment(START + n * (1 if n < large else 60)), "deleted", change, **facts)
        )


def milliseconds(call):
    started = time.perf_counter()
    assert len(call()) == 200
    return (time.perf_counter() - started) * 1000


@benchmark
def changes_page():
    """A log of 1,000,000 lines: the list of changes, and a page of the largest one's items."""
    lines = max(10_000, int(1_000_000 * SCALE))
    large = lines // 2
    account = {"kind": "imap", "user": "me", "host": "127.0.0.1", "folder": "copy"}
    with new_profile(sync={"auto": False}, accounts={"Work": account}) as profile:
        (profile.data_dir / "copy" / PRIVATE).mkdir(parents=True)
        log = ChangeLog(profile.data_dir / "copy", "imap")
        log.append(deletions(0, lines, large), Disk())
        with daemon(profile) as (client, pid):
            idle_mb = peak_mb(pid)
            first = milliseconds(lambda: client.changes(limit=200))
            show("changes, with no index yet", first, "ms", at_most=200)
            building = milliseconds(lambda: client.change_items("large"))
            show("an old change's items, which wait for the index", building, "ms")
            show("memory that it takes", peak_mb(pid) - idle_mb, "MB", at_most=60)
        log.append(deletions(lines, lines + 1000, large), Disk())
        with daemon(profile) as (client, pid):
            opening = milliseconds(lambda: client.changes(limit=200))
            opening += milliseconds(lambda: client.change_items("large"))
            show(
                "changes and items, after a start and 1,000 more lines", opening, "ms", at_most=200
            )
            last = milliseconds(lambda: client.change_items("large", large - 200))
            show("the last page of items", last, "ms", at_most=200)
            show("memory that they take", peak_mb(pid) - idle_mb, "MB", at_most=20)
