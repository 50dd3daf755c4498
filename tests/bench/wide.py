"""Every feature, by every route, at a usual size and at ten times that. One run of each."""

import contextlib
import os
import random
import re
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from desktopsync.core.settings import Sync
from desktopsync.ipc.two_way import TwoWay
from tests.bench import worlds
from tests.bench.harness import SCALE, SEED, Missing, benchmark, desktop, missed, new_profile
from tests.bench.imports import write_mbox
from tests.bench.mail import Mbsync, Mpop
from tests.bench.routes import ROUTES
from tests.rig import mailrig
from tests.support import eventually

NAME, OTHER = "work", "other"
LEAD = 2  # over a peer
GROWTH = 15  # allowed for ten times the job
FLAT = dict.fromkeys(("add", "status", "search"), 3)  # their job stays the same
NOISE_S = 0.05  # a shorter time counts as this
PEER_S = 15  # a peer is stopped after this, if it has lost by then
SETTLE_S = 2  # both programs distrust a directory that has only just changed


class Trial:
    """One world by one route. Its public methods are the stages, which go in a case's order."""

    def __init__(self, stack, world, route):
        self.world, self.seconds, self.peer = world, {}, {}
        self.profile = stack.enter_context(new_profile(**worlds.CONFIG))
        self.route = ROUTES[route](stack, self.profile)
        self.copy = self.profile.data_dir / "DesktopSync" / NAME
        self.is_cold = route == "cli"
        self.has_peer = self.is_cold and isinstance(world, worlds.Imap)  # whole processes race

    def time(self, step, action, *arguments):
        os.sync()
        started = time.perf_counter()
        result = action(*arguments)
        self.seconds[step] = time.perf_counter() - started
        return result

    def add(self):
        self.time("add", self.route.add, NAME, self.world)

    def added(self):
        with self.route.aside() as client:
            self.world.add(client, NAME)

    def download(self):
        self.time("first sync", self.route.sync)
        downloaded = time.monotonic()
        self.world.check(self.copy)
        if self.has_peer:
            time.sleep(max(0, downloaded + SETTLE_S - time.monotonic()))
        self.time("unchanged", self.route.sync)
        self.world.check(self.copy)

    def race(self, kind):
        if not self.has_peer:
            return
        world, name = self.world, kind.__name__.lower()
        peer = kind(name, world.server, world.user, world.port, self.profile.data_dir)
        peer.start_afresh()
        try:
            for step in "first sync", "unchanged":
                limit_s = max(PEER_S, 1.1 * LEAD * self.seconds[step])
                self.peer[step] = f"{name} over", limit_s
                self.peer[step] = name, peer.sync(timeout_s=limit_s)[0]
                if step == "first sync":
                    time.sleep(SETTLE_S)
            peer.check()
        except subprocess.TimeoutExpired:
            pass
        except Missing as error:
            self.peer.clear()
            print(f"  NOT COMPARED: {error}")
            missed.append(f"{name} is not installed")

    def look(self):
        count = self.world.count
        if self.is_cold:
            self.time("index", self.route.index)
        else:  # a running engine has been indexing since the download began
            self.route.index()
        assert self.time("search", self.route.search, "to:user@example.org") >= min(count, 50)
        assert self.time("status", self.route.items) == count

    def verify(self):
        said = self.time("verify", self.route.verify, NAME)
        assert re.search(r"[1-9][\d,]* intact", said), said
        assert not re.search("missing|damaged", said), said

    def change(self):
        """A tenth of the items."""
        world, count = self.world, max(1, self.world.count // 10)
        with self.route.aside() as client:
            if sign_in := client.set_two_way(NAME, TwoWay((world.service,))):
                world.allow(client, sign_in)
        self.route.sync()
        world.edit(self.copy, count)
        time.sleep(Sync().settle_s + 0.1)
        says(self.time("dry run", self.route.dry_run, NAME), count)
        assert world.edited() == 0
        self.time("two-way", self.route.sync)
        assert world.edited() == count

    def move(self):
        """The copy goes into an empty account, and then an export into that one's copy."""
        world, export = self.world, self.profile.data_dir / "all.mbox"
        with self.route.aside() as client:
            world.add(client, OTHER, user=OTHER)
        says(self.time("restore", self.route.restore, NAME, OTHER), world.count)
        assert sum(1 for _ in mailrig.messages(world.held(OTHER))) == world.count
        count = write_mbox(export, 20_000 * world.count)
        says(self.time("import", self.route.import_from, OTHER, export), count, " imported")

    def remove(self):
        def erase():
            self.route.remove(NAME)
            eventually(lambda: not self.copy.exists(), 600)

        self.time("remove", erase)

    def lists(self):
        """As many problems, queued tasks and finished ones as the world has items."""
        count = self.world.count
        self.world.google.inject(400, "messages.get", times=None)
        self.world.google.delay_s = 0
        with self.route.aside() as client:
            client.sync()
            eventually(client.history, 600)
            client.pause()
            for number in range(count):
                client.sync(NAME, collection=str(number))
        assert self.time("problems", self.route.rows, "problems") == count
        assert self.time("queue", self.route.rows, "queue") == count
        with self.route.aside() as client:
            client.cancel()
        assert self.time("history", self.route.rows, "history") >= min(count, 1000)


def says(text, count, after=""):
    assert re.search(rf"(?<![\d,]){count:,}\b{after}", text), (count, text)


class Case(NamedTuple):
    usual: int
    unit: str
    world: Callable
    stages: tuple
    routes: tuple = tuple(ROUTES)


def shape(usual, unit, world, *more):
    return Case(usual, unit, world, (Trial.added, Trial.download, *more), ("cli",))


MBSYNC, MPOP = partial(Trial.race, kind=Mbsync), partial(Trial.race, kind=Mpop)
BOTH_WAYS = Trial.added, Trial.download, Trial.verify, Trial.change
EVERYTHING = (Trial.add, Trial.download, MBSYNC, Trial.look, Trial.verify, Trial.change)
EVERYTHING += (Trial.move, Trial.remove)
SMALL, NEAR = partial(worlds.Imap, small=True), partial(worlds.Drive, delay_s=0)
CASES = {
    "imap": Case(500, "messages", worlds.Imap, EVERYTHING),
    "pop3": Case(
        300, "messages", partial(worlds.Pop3, folders=1), (Trial.added, Trial.download, MPOP)
    ),
    "gmail": Case(50, "messages", worlds.Gmail, BOTH_WAYS),
    "calendar": Case(100, "events", worlds.Calendar, BOTH_WAYS),
    "contacts": Case(100, "contacts", worlds.Contacts, BOTH_WAYS),
    "drive": Case(50, "files", worlds.Drive, BOTH_WAYS),
    "yuque": Case(30, "documents", worlds.Yuque, BOTH_WAYS),
    "lists": Case(100, "rows", worlds.Gmail, (Trial.added, Trial.lists)),
    "imap_huge": shape(1000, "messages in one folder", partial(worlds.Imap, folders=1), MBSYNC),
    "imap_folders": shape(200, "folders", lambda stack, n: SMALL(stack, 3 * n, n), MBSYNC),
    "imap_tiny": shape(3000, "messages of 1 kB", SMALL, MBSYNC),
    "imap_giant": shape(5000, "kB in each of 3 messages", worlds.GiantImap, MBSYNC),
    "drive_huge": shape(500, "files in one folder, no delay", partial(NEAR, per_folder=10**9)),
    "drive_folders": shape(200, "folders, no delay", partial(NEAR, per_folder=1)),
    "drive_tiny": shape(500, "files under 100 bytes, no delay", partial(NEAR, most_bytes=94)),
    "drive_giant": shape(
        20_000,
        "kB in each of 3 files",
        lambda stack, n: worlds.Drive(stack, 3, giant_bytes=1000 * n),
    ),
}


def attempt(name, route, size):
    random.seed(f"{SEED} {name} {size}")
    with contextlib.ExitStack() as stack:
        trial = Trial(stack, CASES[name].world(stack, size), route)
        for stage in CASES[name].stages:
            stage(trial)
    return trial


def judge(what, step, trials):
    """Prints the step's line. Gives each measure as a multiple of what is allowed, in words."""
    times = [trial.seconds[step] for trial in trials]
    line = f"  {what:<34}" + "".join(f"{seconds:>9.3f} s" for seconds in times)
    measures = []
    if len(times) == 2:
        growth, most = times[1] / max(times[0], NOISE_S), FLAT.get(step, GROWTH)
        line += f"{times[1] / times[0]:>7.1f}x"
        measures.append((growth / most, f"{what} grows {growth:.1f}x (at most {most})"))
    for size, trial in zip(("1x", "10x"), trials, strict=False):
        if step in trial.peer:
            peer, theirs = trial.peer[step]
            lead = theirs / trial.seconds[step]
            line += f"   {size}: {peer} {theirs:.2f} s, {lead:.1f}x"
            words = f"{what} at {size}: {lead:.2f}x against {peer} {theirs:.2f} s (at least {LEAD})"
            measures.append((LEAD / lead, words))
    print(line + ("   MISSED" if any(gap > 1 for gap, _ in measures) else ""), flush=True)
    return measures


@benchmark
def wide(*parts):
    """Every feature by every route, at a usual size and ten times that.

    Words after colons choose cases, routes, `shapes`, or `usual` for the first size alone:
    wide:imap:drive:window, wide:shapes:usual."""
    groups = {name: {name, "shapes" if "_" in name else name} for name in CASES}
    if unknown := set(parts) - (known := {*CASES, *ROUTES, "shapes", "usual"}):
        sys.exit(f"No such part: {', '.join(unknown)}. Choose from: {', '.join(sorted(known))}")
    desktop()
    routes, measures = ROUTES.keys() & parts or ROUTES, []
    for name in [name for name in CASES if groups[name] & {*parts}] or CASES:
        case = CASES[name]
        sizes = [max(1, round(case.usual * SCALE)) * n for n in (1, 10)][: 2 - ("usual" in parts)]
        print(f"{name}: {' and '.join(f'{size:,}' for size in sizes)} {case.unit}", flush=True)
        for route in (route for route in case.routes if route in routes):
            try:
                trials = [attempt(name, route, size) for size in sizes]
            except Exception:
                traceback.print_exc()
                missed.append(f"wide:{name}:{route} failed")
                continue
            for step in trials[0].seconds:
                measures += judge(f"{name}, {route}, {step}", step, trials)
    gaps = sorted((each for each in measures if each[0] > 1), reverse=True)
    print(f"\nGaps, worst first: {len(gaps)} among {len(measures)} targets")
    for gap, words in gaps:
        print(f"  {gap:>6.1f}x off  {words}")
    if gaps:
        missed.append(f"{len(gaps)} of wide's targets")
