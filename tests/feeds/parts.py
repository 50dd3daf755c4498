"""A calendar that is published as a feed."""

import hashlib
import itertools
import random
from datetime import UTC, datetime, timedelta

from tests.rig.httprelay import Reply

KEY = "private-5f3a9c1e7b2d4086planted"
PATH = f"/calendar/ical/{KEY}/basic.ics"


def zone(name):
    rule = "DTSTART:19700101T000000\r\nTZOFFSETFROM:+0100\r\nTZOFFSETTO:+0100"
    standard = f"BEGIN:STANDARD\r\n{rule}\r\nEND:STANDARD"
    return f"BEGIN:VTIMEZONE\r\nTZID:{name}\r\n{standard}\r\nEND:VTIMEZONE\r\n"


def day(days):
    return (datetime.now(UTC) + timedelta(days=days)).strftime("%Y%m%d")


def event(title, *more, uid="", days=30, kind="VEVENT"):
    """Its lines. With a `uid` of None it has none."""
    lines = [f"SUMMARY:{title}", *more]
    if not any(line.startswith("DTSTART") for line in more):
        lines.append(f"DTSTART:{day(days)}T100000Z")
    return kind, lines + ([] if uid is None else [f"UID:{uid or title}@example.com"])


class Calendar:
    """A switch for a Relay. As at Google, each download has new stamps and a new order."""

    def __init__(self, relay, name="Family", path=PATH):
        self.name, self.path = name, path
        self.events, self.zones = {}, []
        self.etags = self.new_uids = False
        self._relay, self._downloads = relay, itertools.count()
        relay.switches.append(self)

    @property
    def url(self):
        return self._relay.url.rstrip("/") + self.path

    def add(self, *titles, **options):
        self.events |= {title: event(title, **options) for title in titles}

    def body(self):
        number = next(self._downloads)
        shuffled = random.Random(number).sample
        parts = []
        for kind, lines in shuffled([*self.events.values()], len(self.events)):
            if self.new_uids:
                lines = [line + f"-{number}" * line.startswith("UID") for line in lines]
            lines = shuffled([f"DTSTAMP:{2000 + number}0101T000000Z", *lines], len(lines) + 1)
            parts.append("\r\n".join([f"BEGIN:{kind}", *lines, f"END:{kind}", ""]))
        head = f"BEGIN:VCALENDAR\r\nVERSION:2.0\r\nMETHOD:PUBLISH\r\nX-WR-CALNAME:{self.name}\r\n"
        return "".join([head, *parts, *self.zones, "END:VCALENDAR\r\n"]).encode()

    def __call__(self, request, forward):
        if request.path != self.path:
            return Reply(404, b"Not found")
        if not self.etags:
            return Reply(200, self.body())
        etag = f'"{hashlib.sha256(repr(self.events).encode()).hexdigest()}"'
        if request.headers.get("If-None-Match") == etag:
            return Reply(304)
        return Reply(200, self.body(), {"ETag": etag})
