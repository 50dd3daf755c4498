"""CalDAV and CardDAV on Cyrus beside vdirsyncer: whole processes in turn, and checked copies."""

import contextlib
import os
import random
import re
import statistics
import tempfile
from pathlib import Path

from tests.bench.harness import PROGRAM, SCALE, Missing, benchmark, need, show, slow_link
from tests.bench.mail import ROUNDS, timed
from tests.dav.parts import card, event
from tests.rig import running
from tests.rig.davservers import PROGRAMS
from tests.rig.davuser import DavUser
from tests.rig.mailrig import HOST, PASSWORD
from tests.rig.otherservers import Cyrus

_WORDS = "budget review lunch visit plan call draft garden train 会议 预算 Prüfung".split()  # noqa: SIM905
_AT_ONCE = 500
_PAIR = """
[pair {kind}]
a = "{kind}_there"
b = "{kind}_here"
collections = ["from a"]
[storage {kind}_there]
type = "{kind}"
url = "{url}"
username = "{user}"
password = "{password}"
verify = "{ca_file}"
[storage {kind}_here]
type = "filesystem"
path = "{home}/{kind}"
fileext = "{suffix}"
"""


def _words(count):
    return " ".join(random.choices(_WORDS, k=count))


def _event(number):
    day = f"20{random.randint(15, 30)}{random.randint(1, 12):02}{random.randint(1, 28):02}"
    times = f"DTSTART:{day}T090000Z", f"DTEND:{day}T100000Z"
    more = f"LOCATION:Room {number}", f"DESCRIPTION:{_words(random.randint(1, 40))}"
    return event(_words(3), f"event-{number}", *times, *more)


def _card(number):
    ways = f"EMAIL:sample{number}@example.com", f"TEL:+1 555 {number:07}"
    return card(f"Sample {number}", f"card-{number}", *ways, f"NOTE:{_words(8)}")


@contextlib.contextmanager
def filled(each):
    """A user with so many events, and as many contacts, through Cyrus's own import."""
    if not Cyrus.files().exists():
        raise Missing("Cyrus is not unpacked. Run: python3 tests/rig/unpacked.py")
    with running(Cyrus) as server, DavUser(server) as dav:
        for start in range(0, each, _AT_ONCE):
            numbers = range(start, min(each, start + _AT_ONCE))
            between = rb"(?s)END:VCALENDAR\r\n.*?(?=BEGIN:VEVENT)"
            events = re.sub(between, b"", b"".join(map(_event, numbers)))
            cards = b"".join(map(_card, numbers))
            for path, body, kind in (
                (dav.calendar, events, "calendar"),
                (dav.book, cards, "vcard"),
            ):
                reply = dav.request("POST", path, body, Content_Type=f"text/{kind}")
                assert reply.status == 207, reply
        yield dav


class _Client:
    def __init__(self, dav, url, ca_file, home):
        self.dav, self.url, self.ca_file, self.home = dav, url, ca_file, Path(home)
        self.env = os.environ | dict.fromkeys(("HOME", "DESKTOPSYNC_HOME"), str(home))
        self.home.mkdir()
        self.prepare()

    def check(self, each):
        """Every item is there once, and a sample has the server's bytes."""
        for suffix, prefix, path in (
            ("ics", "event", self.dav.calendar),
            ("vcf", "card", self.dav.book),
        ):
            files = [p for p in self.home.rglob(f"*.{suffix}") if "Removed" not in p.parts]
            held = {
                re.search(rb"\nUID:(\S+)", text)[1]: text for text in map(Path.read_bytes, files)
            }
            assert len(files) == each
            assert held.keys() == {f"{prefix}-{number}".encode() for number in range(each)}
            for item in random.sample(self.dav.paths(path), min(each, 20)):
                text = self.dav.get(item)
                assert held[re.search(rb"\nUID:(\S+)", text)[1]].splitlines() == text.splitlines()


class Ours(_Client):
    def prepare(self):
        options = f"--url={self.url}", f"--user={self.dav.name}", f"--ca-file={self.ca_file}"
        command = [PROGRAM, "add", "dav", "mine", *options, f"--password-command=echo {PASSWORD}"]
        timed(command, env=self.env)

    def sync(self):
        return timed([PROGRAM, "sync", "--no-index"], env=self.env)


class Vdirsyncer(_Client):
    """Finding the collections is not timed, for either program."""

    def prepare(self):
        need(PROGRAMS / "vdirsyncer", "python3 packaging/run tests")
        known = {"url": self.url, "ca_file": self.ca_file, "home": self.home}
        known |= {"user": self.dav.name, "password": PASSWORD}
        config = f'[general]\nstatus_path = "{self.home}/status"\n'
        for kind, suffix in ("caldav", ".ics"), ("carddav", ".vcf"):
            config += _PAIR.format(kind=kind, suffix=suffix, **known)
            (self.home / kind / "Default").mkdir(parents=True)
        (self.home / "config").write_text(config)
        self._command = [PROGRAMS / "vdirsyncer", "-vWARNING", "-c", self.home / "config"]
        timed([*self._command, "discover"], env=self.env)

    def sync(self):
        return timed([*self._command, "sync"], env=self.env)


def _median(what, runs):
    seconds = [run[0] for run in runs]
    show(f"{what} ({min(seconds):.2f} to {max(seconds):.2f})", statistics.median(seconds), "s")
    return statistics.median(seconds)


@benchmark
def dav():
    """5,000 events and 5,000 contacts on Cyrus, at a 40 ms round trip, beside vdirsyncer."""
    each = int(5000 * SCALE)
    with (
        filled(each) as user,
        slow_link(user.server.https, rtt_ms=40) as (port, _),
        tempfile.TemporaryDirectory(prefix="bench-") as root,
    ):
        place = user, f"https://{HOST}:{port}/", user.server.ca_file
        first, again = ({Ours: [], Vdirsyncer: []} for _ in range(2))
        for round in range(ROUNDS):
            for kind in first:
                client = kind(*place, f"{root}/{kind.__name__}{round}")
                first[kind].append(client.sync())
                again[kind] += [client.sync() for _ in range(3)]
                client.check(each)
        for what, runs, least in ("first sync", first, 1.5), ("unchanged", again, 3):
            ours = _median(f"{what}: ours", runs[Ours])
            theirs = _median(f"{what}: vdirsyncer", runs[Vdirsyncer])
            show(f"{what}: against vdirsyncer", theirs / ours, "x", at_least=least)
        _count_requests(user, each, f"{root}/counted")


def _count_requests(user, each, home):
    """Through the relay, which would slow a timed run."""
    ours, seen = Ours(user, user.url, user.ca_file, home), user.relay.requests

    def requests(of=""):
        seen.clear()
        ours.sync()
        return sum(request.path.startswith(of) for request in seen)

    show("requests of the first sync", requests())
    show("requests of an unchanged check of two homes", requests(), at_most=2)
    for what, path, mark in ("event", user.calendar, b"Room "), ("contact", user.book, b"+1 555 "):
        item = user.paths(path)[0]
        user.put(item, user.get(item).replace(mark, mark + b"0 "))
        cost = requests(user.calendar_home if what == "event" else user.book_home)
        assert len(seen) == cost + 1  # the other home's check
        show(f"requests for one changed {what}, with its home's check", cost, at_most=3)
        assert user.get(item) in map(Path.read_bytes, ours.home.rglob(f"*{item[-4:]}"))
    ours.check(each)


@benchmark
def dav_memory():
    """Peak memory with 25,000 events and 25,000 contacts on Cyrus, on loopback."""
    each = int(25_000 * SCALE)
    with filled(each) as user, tempfile.TemporaryDirectory(prefix="bench-") as root:
        url = f"https://{HOST}:{user.server.https}/"
        ours = Ours(user, url, user.server.ca_file, f"{root}/ours")
        for what in "first sync", "unchanged", "after losing the state":
            for state in ours.home.rglob(".desktopsync/*.db") if "losing" in what else ():
                state.unlink()
            seconds, peak = ours.sync()
            show(f"{what} ({seconds:.1f} s)", peak, "MB", at_most=120)
        ours.check(each)
