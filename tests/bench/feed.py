"""A calendar's feed. FEED_EVENTS sets its size."""

import os

from tests.bench.harness import PROGRAM, benchmark, environment, new_profile, show
from tests.bench.mail import timed
from tests.feeds.parts import Calendar, event
from tests.rig.httprelay import Relay, answer


def _event(number):
    guests = (f"ATTENDEE;PARTSTAT=ACCEPTED:mailto:guest{n}@example.com" for n in range(number % 6))
    text = f"DESCRIPTION:{'Agenda and notes. ' * 12}"
    return event(f"Meeting {number}", text, *guests, days=number % 3000 - 2600)


def _measure(count):
    """Seconds for the first sync and for an unchanged one, and the peak of any command in MB."""
    with Relay(tls=False) as relay, new_profile() as profile:
        calendar = Calendar(relay)
        calendar.events = {number: _event(number) for number in range(count)}

        def run(*arguments):
            relay.switches[:] = [answer(200, calendar.body())]
            return timed([PROGRAM, *arguments], env=environment(profile))

        def files():
            return {path: path.stat().st_ino for path in profile.data_dir.rglob("*.ics")}

        added = run("add", "ical", "feed", "--url-command", f"echo {calendar.url}")
        first, before = run("sync", "--no-index"), files()
        again = run("sync", "--no-index")
        assert len(before) == count
        assert files() == before
        return first[0], again[0], max(added[1], first[1], again[1])


@benchmark
def feed():
    """a feed with no ETag, and with new stamps and a new order at each download, as Google's"""
    count = int(os.environ.get("FEED_EVENTS", "50000"))
    small_s, _, _ = _measure(count // 10)
    first_s, again_s, peak = _measure(count)
    show(f"first sync of {count:,} events", first_s, "s")
    show("that, over the time for a tenth of them", first_s / small_s, "x", at_most=13)
    show("an unchanged check", again_s, "s")
    show("peak memory of a command, with no index", peak, "MB", at_most=120)
