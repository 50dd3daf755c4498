"""Plays a random story on a server and its copy, and judges each restore in it.

A story is a list of steps, each with a seed of its own, so that any of them can be left out.
"""

import contextlib
import itertools
import os
import random
from collections import Counter

from desktopsync.core.status import WRITES, Errand
from desktopsync.mirror.folder import AccountFolder
from tests.engine.solo import Solo
from tests.engine.test_power_cut import FrailDisk, PowerCut

LASTING = {"", "INBOX", "Trash", "Archive", "Sent", "new@example.com", "Handbook"}
"""The folders that are never deleted or renamed."""
BUILT_IN_LABELS = {"UNREAD", "STARRED", "IMPORTANT"}


def story(server, seed):
    rng = random.Random(f"{server.service} {seed}")
    early = [event for event in server.events if event in ("tag", "trash", "twins")]
    steps = [*["add"] * 8, *early * 2, "sync"]
    for _ in range(2):
        for _ in range(rng.randint(1, 3)):
            choices = [*server.events, "add", "add", "cut_sync", "cut_sync", "lose_state"]
            steps += [*rng.choices(choices, k=rng.randint(2, 7)), "sync"]
        steps += rng.choices([*server.events, "lose_state"], k=rng.randrange(3))
        steps += [rng.choice(["restore", "restore", "cut_restore"])]
    return [(step, rng.getrandbits(32)) for step in steps]


class Computer(Solo):
    """Runs the passes of a real account, on a disk that can lose its power."""

    def __init__(self, setup, name, clock, disk):
        super().__init__(setup.path.parent / "unused", setup.source(name), name=name)
        self.root, self.account, self.clock = setup.path, setup.config, clock
        self._setup, self._disk = setup, disk
        self._start()

    def _start(self):
        self.folder = AccountFolder(self.root, self._setup.name, self.account.identity, self._disk)
        self._setup.sources.pop(self.name).close()
        self.service = self._setup.source(self.name)

    def lose_state(self):
        for path in self.root.glob(f".desktopsync/{self.name}.db*"):
            path.unlink()
        self._start()

    def cut_power(self, work, steps, rng):
        """Returns whether the work took long enough for that."""
        self._disk.fails_at = self._disk.steps + steps
        with contextlib.suppress(PowerCut):
            work()
            self._disk.fails_at = None
            return False
        self._disk.lose_what_was_not_flushed(rng)
        self._start()
        return True


class AppendingDisk(FrailDisk):
    """What a file held before an append is as safe as it was."""

    def __init__(self):
        super().__init__()
        self._safe_sizes = {}

    def write(self, path, chunks, append=False):
        if not (append and os.path.exists(path)):
            return super().write(path, chunks, append)
        self.step()
        self._safe_sizes.setdefault(path, os.path.getsize(path))
        return super(FrailDisk, self).write(path, chunks, append)

    def flush(self, paths):
        super().flush(paths)
        for path in paths:
            self._safe_sizes.pop(path, None)

    def lose_what_was_not_flushed(self, rng):
        for path, size in self._safe_sizes.items():
            if os.path.exists(path):
                os.truncate(path, rng.randint(size, os.path.getsize(path)))
        self._safe_sizes = {}
        super().lose_what_was_not_flushed(rng)


class Model:
    """Its public methods from `add` on are the steps that are not a server's own."""

    def __init__(self, server, computer):
        self._server, self._computer = server, computer
        self._numbers = itertools.count()
        self._pictures = []
        self._arrivals = Counter()
        self._unseen = []
        """The pictures from the last whole sync on."""
        self._state_lost = self._was_cut = self._renamed = False

    def play(self, steps):
        """Prints what it does, for when it fails."""
        for step, seed in steps:
            self.begin(step, seed)
            self.take(step)

    def begin(self, step, seed):
        self._rng = random.Random(seed)
        self._held = sorted(self._server.held(), key=lambda each: each.item)
        self._unseen.append([each.item for each in self._held])
        self._computer.clock.advance(5)
        print(f"\n{step}", end=" ")

    def take(self, step):
        if step.endswith(("_folder", "_label")):
            self._change_group(step)
        elif hasattr(self, step):
            getattr(self, step)()
        elif self._held:
            self._change_item(step, *self._rng.choice(self._held)[:2])

    def _picture(self):
        return Counter(each.item for each in self._server.held())

    def _do(self, step, *words):
        print(*words, end=" ")
        getattr(self._server, step)(*words)

    def _change_item(self, step, item, id):
        print(f"{item.folder}/{item.title}", end=" ")
        match step:
            case "move":
                words = [self._rng.choice(self._server.folders)]
            case "rename":
                words = [f"Renamed{next(self._numbers)}"]
            case "overwrite":
                words = [f"{item.key} version {next(self._numbers)}"]
            case "tag":
                words = [tag := self._rng.choice(self._server.tags), tag not in item.tags]
            case _:
                words = []
        print(*words, end="")
        getattr(self._server, step)(id, *words)

    def _change_group(self, step):
        if step.endswith("_label"):
            names = {tag for item, *_ in self._held for tag in item.tags} - BUILT_IN_LABELS
        else:
            names = {item.folder for item, *_ in self._held} - LASTING
        if names:
            name = [f"Other{next(self._numbers)}"] if step.startswith("rename") else []
            self._renamed |= bool(name)
            self._do(step, self._rng.choice(sorted(names)), *name)

    def add(self, count=1):
        key = str(next(self._numbers))
        self._arrivals[key] = count
        for folder in self._rng.sample(self._server.folders, count):
            self._do("add", folder, f"Item{key}", f"{key} first")

    def twins(self):
        self.add(2)

    def empty_trash(self):
        for item, id, _ in self._held:
            if item.folder == "Trash":
                self._server.delete(id)

    def lose_state(self):
        """The lines of a batch that a power cut has broken off are only in the state."""
        if self._was_cut:
            self.sync()
        self._computer.lose_state()
        self._state_lost = True

    def _allow_for_lost_ids(self):
        """Without state, a file with another path and other bytes is another file: both stay."""
        if self._state_lost and self._server.service in ("drive", "yuque"):
            seen = {item for picture in self._unseen for item in picture}
            self._arrivals.update(
                {
                    one.key
                    for one, other in itertools.combinations(seen, 2)
                    if one.key == other.key and one.text != other.text
                    if (one.folder, one.title) != (other.folder, other.title)
                }
            )
        if self._state_lost and self._renamed and hasattr(self._server, "first"):
            self._server.first.known = False
        self._unseen = []
        self._state_lost = self._was_cut = self._renamed = False

    def sync(self):
        computer = self._computer
        computer.clock.advance(self._rng.choice([700, 7200]))  # Google's contacts run behind
        computer.sync()
        assert not computer.problems
        self._allow_for_lost_ids()
        print(f"#{len(self._pictures)}", end=" ")
        self._pictures.append((computer.clock.now() + 1, self._picture()))
        computer.clock.advance(2)

    def cut_sync(self):
        self._cut(self._computer.sync, self._rng.randrange(16))

    def _cut(self, work, steps):
        if self._computer.cut_power(work, steps, self._rng):
            self._was_cut = True
            print(f"cut at {steps}", end=" ")

    def cut_restore(self):
        self.restore(cut=True)

    def restore(self, cut=False, number=None):
        if not self._pictures:
            return
        if number is None:
            number = self._rng.randrange(max(1, len(self._pictures) - 1))
        print(f"as of #{number}", end=" ")
        moment, then = self._pictures[number]
        errand = Errand("restore", str(self._computer.root), as_of=moment)
        self._computer.clock.advance(700)
        if cut:
            self._cut(lambda: self._computer.errand(errand), self._rng.randrange(30))
        report = self._computer.errand(errand).report
        print(report.counts, *report.findings, end=" ")
        self._allow_for_lost_ids()
        after = self._picture()
        # What came later stays in its folder, even if that gets its old name back.
        names = {parent: item.folder for item, _, parent in self._server.held() if parent}
        before = (i._replace(folder=names.get(parent, i.folder)) for i, _, parent in self._held)
        self._judge(then, Counter(before), after)
        assert not report.counts.get("refused")

        self._computer.clock.advance(700)
        again = self._computer.errand(errand).report
        assert self._picture() == after, "a second run changed something"
        assert not any(map(again.counts.get, (*WRITES, "refused"))), f"a second run: {again.counts}"
        self.sync()

    def _judge(self, then, before, after):
        """Without twins this says: all that was there then is as it was, and the rest as it is."""
        assert not then - after, (
            f"not put back: {[*then - after]}, found: {[*after - then - before]}"
        )
        assert not after - then - before, f"neither old nor left alone: {[*after - then - before]}"
        had, has = (Counter(item.key for item in each.elements()) for each in (before, after))
        assert not had - has, f"deleted: {[*had - has]}"
        assert not has - self._arrivals, f"added twice: {[*has - self._arrivals]}"
