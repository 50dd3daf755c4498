"""A first download from the Google simulator, beside lieer's.

GMAIL_SCALE scales the mailbox and all daily allowances. The quota of a minute stays as it is: a
fraction of it would not hold one of lieer's batches. GMAIL_RUNS picks among api, fast and lieer.
With GMAIL_GZIP=1 Google compresses its replies and counts them so, which flatters both programs:
this mail packs well.
"""

import contextlib
import hashlib
import os
import random
import subprocess
import sys
import tempfile
import time
from email.utils import formatdate
from pathlib import Path

import msgspec

from desktopsync.auth.vault import MemoryVault
from desktopsync.connectors.google.auth.login import Login, read_client_file
from desktopsync.connectors.google.settings import Gmail
from desktopsync.connectors.imap.settings import GmailImap
from desktopsync.core.tasks import State
from desktopsync.daemon.host import Host
from desktopsync.demo.google import GoogleSimulator, Limits
from desktopsync.ipc.client import Client
from desktopsync.mirror import maildir
from desktopsync.net.http import Http
from tests.bench import gmail_peer
from tests.bench.gmail_world import ADDRESS, DAY_S, Body, Post, WorldClock, fill
from tests.bench.harness import benchmark, environment, need, new_profile, peak_mb, show
from tests.google.parts import UNPACED, account_at, fast_account, sign_in
from tests.restore.parts import write_mail
from tests.support import eventually, finished

SCALE = float(os.environ.get("GMAIL_SCALE", 0.05))
RUNS = os.environ.get("GMAIL_RUNS", "api,fast,lieer").split(",")
MESSAGES = round(100_000 * SCALE)
_PAUSE_S = 60
_ENGINE = """
import sys
from desktopsync.auth.vault import MemoryVault
from desktopsync.config.profile import Profile
from desktopsync.daemon.host import Host
vault = MemoryVault()
vault.set("gmail", input())
with Host(Profile.current(), vault=vault, scheduling=False):
    print(flush=True)
    sys.stdin.read()
"""


def signed_in(google, home, fast):
    google.add_user(ADDRESS)
    client = read_client_file(google.write_client_file(home / "client.json"))
    account = fast_account(google, client) if fast else account_at(google.url, client)
    account = msgspec.structs.replace(account, folder=str(home / "copy"))
    return account, sign_in(google, client, fast=fast)


class Run:
    """One client's first download, and what was seen of it."""

    def __init__(self, google, top, path_of):
        self.google, self.clock, self._top = google, google.clock, top
        self.box = google.add_user(ADDRESS)
        self.box.always_pads = True  # lieer needs it
        fill(self.box, MESSAGES, self.clock.now())
        self.backlog = set(self.box.messages)
        self.post = Post(self.box, self.clock, path_of)
        self.day_one, self.pauses, self.ended = MESSAGES, [], None
        self.clock.before_step, google.observer = self._step, self._see

    @property
    def days(self):
        return (self.ended - self.clock.started) / DAY_S

    def files(self):
        return [path for path in self._top.rglob("*") if path.parent.name in ("cur", "new")]

    def verify(self, id_of, line_end=b"\r\n"):
        ids = []
        for path in self.files():
            ids.append(id_of(path))
            message = self.box.messages[ids[-1]]
            assert path.read_bytes() == bytes(message.raw).replace(b"\r\n", line_end), path
            assert int(path.stat().st_mtime) == message.arrived_ms // 1000, path
        assert len(set(ids)) == len(ids)
        assert self.backlog <= set(ids)

    def delays(self, *, outside_pauses=False):
        unstored = [(since, self.clock.now()) for _, since in self.post.under_way]
        return [
            end - start
            for start, end in self.post.spans + unstored
            if not (outside_pauses and any(start - _PAUSE_S <= at <= end for at in self.pauses))
        ]

    def _step(self, now, then):
        self.post.step(now, then)
        if now <= self.clock.started + DAY_S < then:
            self.day_one = len(self.files()) - len(self.post.spans)

    def _see(self, name, request, reply):
        if reply.status == 403:
            self.pauses.append(self.clock.now())
        elif request.get("format") == "raw" and request.path.rpartition("/")[2] in self.backlog:
            self.ended = self.clock.now()


@contextlib.contextmanager
def world():
    cap = round(Limits().bytes_per_day * SCALE)
    limits = Limits(
        bytes_per_day=cap,
        imap_bytes_per_day=cap,
        upload_bytes_per_day=round(Limits().upload_bytes_per_day * SCALE),
        gzips=os.environ.get("GMAIL_GZIP") == "1",
    )
    with (
        gmail_peer.Google(WorldClock(), limits) as google,
        tempfile.TemporaryDirectory(prefix="bench-") as home,
    ):
        yield google, Path(home)


def ours(name, fast):
    with world() as (google, home):
        account, secret = signed_in(google, home, fast)
        key, clock, vault = (
            maildir.collection_key(account.identity, "mail"),
            google.clock,
            MemoryVault(),
        )
        vault.set("gmail", secret)
        google.imap.observer = clock.carry

        def path_of(message):
            digest = hashlib.sha256(bytes(message.raw)).digest()
            stem = maildir.stem(message.arrived_ms // 1000, key, message.id, digest)
            return home / "copy/Mail/Inbox/new" / stem

        run = Run(google, home / "copy/Mail", path_of)
        services = {
            service: {"user_bytes_per_day": round(kind().user_bytes_per_day * SCALE)}
            for service, kind in (("gmail", Gmail), ("gmail_imap", GmailImap))
        }
        with (
            new_profile(services=services, accounts={"gmail": account}) as profile,
            Host(profile, vault=vault, clock=clock, scheduling=False) as host,
        ):
            task, forecasts = follow(host.engine, run)
        assert (task.state, task.failed) == (State.COMPLETED, 0), task
        run.ended = task.finished_at
        run.verify(lambda path: maildir.parse(f"{path.parent.name}/{path.name}").id)
        assert set(run.box.downloads.values()) == {1}
    report(name, run)
    show(
        f"{name}: the same outside Google's pauses",
        max(run.delays(outside_pauses=True)),
        "s",
        at_most=30,
    )
    show(f"{name}: lock-outs", google.refusals["bytes"] + google.imap.refusals["bytes"], at_most=0)
    for hours in (0.1, 1, 12, 24, 36, 72, 108):
        if (at := clock.started + hours * 3600) < run.ended:
            said = next(said for when, said in reversed(forecasts) if when <= at)
            error_h = (said - run.ended) / 3600 if said else float("nan")
            show(f"{name}: error of the finishing time after {hours} h", error_h, "h")
    return run


def follow(engine, run):
    """Returns the finished task and each (time, finish_at) that it showed."""
    clock, state, chance = run.clock, engine.state, random.Random(6)
    clock.pacing, forecasts = state.accounts["gmail"].meters["gmail"].halt, [(0, None)]
    step = clock.before_step

    def note(now, then):
        for task in list(state.tasks.values()):
            if task.status.finish_at != forecasts[-1][1]:
                forecasts.append((now, task.status.finish_at))
        step(now, then)

    def idle_s(seconds):
        match [task.status for task in state.tasks.values()]:
            case [task] if task.state is State.WAITING:
                # Polls that would find nothing are skipped, but for the last before new mail.
                until = min(task.resume_at, run.post.next_at - chance.uniform(0, 15))
                return max(seconds, 0 if run.post.under_way else until - clock.now())
        return None

    clock.before_step, clock.idle_s = note, idle_s
    engine.sync()
    while state.tasks:
        time.sleep(0.2)
    with state.lock:
        return next(iter(state.history)), forecasts


def lieer():
    with world() as (google, home):
        account, secret = signed_in(google, home, fast=False)
        login = Login("lieer", account, lambda: secret, Http(Gmail), google.clock)
        run = Run(google, home / "mail", lambda m: home / f"mail/mail/cur/{m.id}:2,")
        runs = gmail_peer.pull(google, home, login.token)
        run.verify(lambda path: path.name.partition(":")[0], line_end=b"\n")
    report("lieer", run)
    show("lieer: times started", runs)
    return run


def report(name, run):
    show(f"{name}: messages after day one", run.day_one)
    show(f"{name}: last message stored after", run.days, "days")
    show(f"{name}: worst delay of {len(run.delays()):,} new messages", max(run.delays()), "s")


@benchmark
def gmail():
    """100,000 messages and 8 GB, times GMAIL_SCALE, in simulated time."""
    if "lieer" in RUNS:
        need(gmail_peer.PYTHON, "see tests/bench/gmail_peer.py, on lieer")
    show("messages", MESSAGES)
    api = "api" in RUNS and ours("read-only", fast=False)
    fast = "fast" in RUNS and ours("fast route", fast=True)
    peer = "lieer" in RUNS and lieer()
    if api and peer:
        show("read-only: messages after day one", api.day_one / peer.day_one, "x", at_least=2)
        show("read-only: share of lieer's days", api.days / peer.days, "x", at_most=1)
    if fast and peer:
        show("fast route: share of lieer's days", fast.days / peer.days, "x", at_most=0.55)


@benchmark
def gmail_restore():
    """15 GB in 20,000 messages, times GMAIL_SCALE, into a Gmail that takes 7 GB a day."""
    count = round(20_000 * SCALE)
    with world() as (google, home):
        clock, box, vault = google.clock, google.add_user(ADDRESS), MemoryVault()
        client = read_client_file(google.write_client_file(home / "client.json"))
        account = msgspec.structs.replace(account_at(google.url, client), folder=str(home / "copy"))
        vault.set("gmail", sign_in(google, client, two_way=["gmail"]))
        for number in range(count):  # conversations of four, whose first message goes last
            folder = "Inbox" if number % 4 else "Sent"
            write_mail(home / "gone", folder, f"m{number}", data=reply(number, 750_000))
        uploaded_at, budget = [], {"user_bytes_per_day": round(Gmail().user_bytes_per_day * SCALE)}
        google.observer = lambda name, *_: (
            name == "messages.insert" and uploaded_at.append(clock.now())
        )
        with (
            new_profile(services={"gmail": budget}, accounts={"gmail": account}) as profile,
            Host(profile, vault=vault, clock=clock, scheduling=False) as host,
        ):
            state, engine = host.engine.state, Client(profile)
            clock.pacing = state.accounts["gmail"].meters["gmail"].halt

            def idle_s(seconds):
                match [task.status for task in state.tasks.values()]:
                    case [task] if task.errand and task.state is State.WAITING:
                        return max(0, task.resume_at - clock.now())
                return None

            clock.idle_s = idle_s
            task = finished(engine, engine.restore(home / "gone", "gmail"), 3600)
        assert task.report.counts == {"new": count}, task
        assert len(box.messages) == count
    show("messages", count)
    # Google's own limit allows no less than 2 days.
    show(
        "last message uploaded after",
        (uploaded_at[-1] - clock.started) / DAY_S,
        "days",
        at_most=2.2,
    )
    show("calls before the time that Google named", google.refusals["bytes"], at_most=6)
    broken = len({*map(box.thread_of, box.messages)}) - (count + 3) // 4
    show("conversations broken", broken, at_most=0)


def reply(number, size):
    first = f"References: <{number - number % 4}@example.com>\r\n" if number % 4 else ""
    date = formatdate(1_500_000_000 + 60 * number)
    return f"Date: {date}\r\n{first}".encode() + bytes(Body(number, size))


@contextlib.contextmanager
def separate_engine(google, fast):
    """Gives its client, and a function that reads its peak memory."""
    with tempfile.TemporaryDirectory(prefix="bench-") as home:
        account, secret = signed_in(google, Path(home), fast)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with (
            new_profile(services={"gmail": UNPACED}, accounts={"gmail": account}) as profile,
            subprocess.Popen(
                [sys.executable, "-c", _ENGINE], env=environment(profile), **pipes
            ) as engine,
        ):
            print(secret, file=engine.stdin, flush=True)
            engine.stdout.readline()
            yield Client(profile), lambda: peak_mb(engine.pid)


@benchmark
def gmail_memory():
    """The engine's peak, with no quota in the way."""
    for route, fast in (("API", False), ("fast route", True)):
        with GoogleSimulator(limits=Limits(units_per_minute=10**9)) as google:
            google.add_user(ADDRESS).deliver(Body(0, 150_000_000))
            with separate_engine(google, fast) as (client, peak):
                assert finished(client, client.sync()).downloaded_bytes == 150_000_000
                assert google.imap.downloads.total() == fast
                show(f"one message of 150 MB, {route}", peak(), "MB", at_most=120)
    with GoogleSimulator(limits=Limits(units_per_minute=10**9)) as google:
        box = google.add_user(ADDRESS)
        for number in range(1_000_000):
            box.deliver(Body(number, 500), ["INBOX"], 1_500_000_000 + number)
        with separate_engine(google, fast=True) as (client, peak):
            client.sync()
            eventually(lambda: len(google.imap.downloads) >= 50_000, 1800)
            show("1,000,000 listed and 50,000 fetched, fast route", peak(), "MB", at_most=120)
