"""What the Calendar tests share."""

import contextlib
import json
from datetime import UTC

import icalendar
import recurring_ical_events
from googleapiclient.discovery_cache import get_static_doc

from desktopsync.auth.vault import MemoryVault
from desktopsync.connectors.google.auth.login import BrowserSignIn, read_client_file
from desktopsync.connectors.google.calendar.ics import render
from desktopsync.connectors.google.calendar.pieces import CalendarDefaults, sort_out
from desktopsync.connectors.google.calendar.source import CalendarSource
from desktopsync.connectors.google.settings import Calendar
from desktopsync.core.change import Create, Update
from desktopsync.core.model import Collection, Entry, File
from desktopsync.core.settings import Services, Settings
from desktopsync.core.tasks import State
from desktopsync.daemon.host import Host
from desktopsync.demo.google.calendar_store import at
from desktopsync.ipc.client import Client
from tests.bench.harness import new_profile
from tests.google.parts import ADDRESS, UNPACED, Outgoing, account_at
from tests.support import finished, make_meter

DISCOVERY = json.loads(get_static_doc("calendar", "v3"))
HOUR = at("2026-03-01T10:00"), at("2026-03-01T11:00")
WEEKLY = ["RRULE:FREQ=WEEKLY"]


def open_source(google, folder, services=("calendar",), two_way=(), **limits):
    client = read_client_file(google.write_client_file(folder / "client.json"))
    flow = BrowserSignIn(client, list(services), two_way=two_way, clock=google.clock)
    google.approve(flow.url, ADDRESS)
    secret = flow.wait()
    settings = Settings(services=Services(calendar=Calendar(**UNPACED | limits)))
    meter = make_meter("calendar", settings, google.clock)
    return CalendarSource("work", account_at(google.url, client), lambda: secret, meter)


@contextlib.contextmanager
def engine(google, **options):
    """A client with one account, and that account's folder."""
    with (
        new_profile(sync={"auto": False, "settle_s": 0.01}) as profile,
        Host(profile, vault=MemoryVault(), clock=google.clock, scheduling=False),
    ):
        client, folder = Client(profile), profile.data_dir / "copy"
        sign_in = client.begin_add_google(
            "work",
            client_secrets=google.write_client_file(profile.data_dir / "client.json"),
            services=["gmail", "calendar"],
            api_url=google.url,
            folder=folder,
            **options,
        )
        google.approve(sign_in.url, ADDRESS)
        client.finish_sign_in(sign_in)
        yield client, folder


def sync(client, timeout_s=60):
    """The calendar's task, once every service's has ended."""
    tasks = [finished(client, [task], timeout_s) for task in client.sync()]
    (task,) = (task for task in tasks if task.service == "calendar")
    assert task.state == State.COMPLETED, task
    return task


class Follower:
    """Follows one calendar, and gathers its pieces as the engine does."""

    def __init__(self, source, id=ADDRESS):
        self.source, self.collection = source, Collection(id, (id,))
        self.cursor, self.pieces = None, {}

    def page(self):
        page = self.source.changes(self.collection, self.cursor)
        self.cursor = page.cursor
        self.pieces |= {piece.id: piece for piece in page.pieces}
        self.pieces = {
            id: piece
            for id, piece in self.pieces.items()
            if piece.facts and piece.item not in page.removed
        }
        return page

    def follow(self):
        pages = [self.page()]
        while pages[-1].more:
            pages.append(self.page())
        return pages

    @property
    def titles(self):
        return sorted(piece.title for piece in self.pieces.values() if piece.title)


class Pusher(Follower):
    """Sends as the engine does: after listing, and with what it has stored."""

    def entry(self, id):
        self.follow()
        facts = facts_of(piece for piece in self.pieces.values() if piece.item == id)
        return Entry(id, file=File("", facts=facts))

    def file(self, id):
        return render(self.entry(id).file.facts, ADDRESS)[0]

    def push(self, change):
        self.source.check(self.collection, change)
        (receipt,) = self.source.push(self.collection, [change])
        return receipt

    def create(self, body, id="a" * 32, again=False):
        return self.push(Create(id, Outgoing(body), File("New.ics"), again=again))

    def update(self, id, body):
        return self.push(Update(self.entry(id), Outgoing(body)))


def calendar_file(*events, head=""):
    """Each event is its lines, parted by bars."""
    blocks = [f"BEGIN:VEVENT|{lines}|END:VEVENT" for lines in events]
    lines = "|".join(filter(None, ["BEGIN:VCALENDAR|VERSION:2.0", head, *blocks, "END:VCALENDAR|"]))
    return lines.replace("|", "\r\n").encode()


def edited(body, *pairs):
    """With each old text replaced by the new one after it."""
    text = "|".join(unfolded(body)) + "|"
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text.replace("|", "\r\n").encode()


def facts_of(pieces):
    return b"[%b]" % b",".join(p.facts for p in sorted(pieces, key=lambda piece: piece.id))


def event(**fields):
    return {"id": "one", "summary": "Meeting", "start": HOUR[0], "end": HOUR[1]} | fields


def exception(original, **fields):
    id = "one_" + "".join(filter(str.isdigit, str(original)))
    return event(id=id, recurringEventId="one", originalStartTime=original) | fields


def ics(*events, **setup):
    pieces, _ = sort_out(json.loads(json.dumps(events)), CalendarDefaults(**setup))
    return render(facts_of(pieces), ADDRESS)[0]


def unfolded(body):
    return body.decode().replace("\r\n ", "").split("\r\n")[:-1]


def occurrences(body, first=(2026, 1, 1), last=(2027, 1, 1)):
    return recurring_ical_events.of(icalendar.Calendar.from_ical(body)).between(first, last)


def starts_utc(body, *span):
    return sorted(f"{e.start.astimezone(UTC):%m-%d %H:%M}" for e in occurrences(body, *span))
