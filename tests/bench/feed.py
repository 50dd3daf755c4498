"""A calendar's feed. FEED_EVENTS sets its size."""

import os
import time

from tests.bench.harness import benchmark, daemon, new_profile, peak_mb, show
from tests.feeds.parts import Calendar, event
from tests.rig.httprelay import Relay, answer
from tests.support import finished


def _event(number):
    guests = (f"ATTENDEE;PARTSTAT=ACCEPTED:mailto:guest{n}@example.com" for n in range(number % 6))
    text = f"DESCRIPTION:{'Agenda and notes. ' * 12}"
    return event(f"Meeting {number}", text, *guests, days=number % 3000 - 2600)


def _measure(count):
    """Seconds for the first sync and for an unchanged one, and the engine's peak in MB."""
    with Relay(tls=False) as relay, new_profile() as profile, daemon(profile) as (client, pid):
        calendar = Calendar(relay)
        calendar.events = {number: _event(number) for number in range(count)}

        def sync(done):
            relay.switches[:] = [answer(200, calendar.body())]
            started = time.perf_counter()
            task = finished(client, client.sync(), 900)
            assert (task.error, task.done) == (None, done), task
            return time.perf_counter() - started

        client.set_auto_sync(False)
        relay.switches[:] = [answer(200, calendar.body())]
        client.add_ical("feed", url_command=f"echo {calendar.url}")
        return sync(count), sync(0), peak_mb(pid)


@benchmark
def feed():
    """a feed with no ETag, and with new stamps and a new order at each download, as Google's"""
    count = int(os.environ.get("FEED_EVENTS", "50000"))
    small_s, _, _ = _measure(count // 10)
    first_s, again_s, peak = _measure(count)
    show(f"first sync of {count:,} events", first_s, "s")
    show("that, over the time for a tenth of them", first_s / small_s, "x", at_most=13)
    show("an unchanged check", again_s, "s")
    show("the engine's peak memory", peak, "MB", at_most=120)
