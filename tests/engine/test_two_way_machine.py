"""Random edits on both sides, with lost replies and power cuts."""

import itertools
import random
import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from desktopsync.core.errors import Transient
from tests.engine.fake import LETTERS, files
from tests.engine.fake_drive import DriveSolo
from tests.engine.fake_writes import WritableDrive, WritableMail
from tests.engine.solo import Solo
from tests.engine.test_power_cut import FrailDisk, PowerCut, disks  # noqa: F401

QUICK = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    stateful_step_count=25,
    suppress_health_check=list(HealthCheck),
)
RULES = st.sampled_from(["prefer-remote", "prefer-local", "merge", "ask"])
picks = st.integers(0, 30)
names = st.sampled_from(["a", "b", "c.txt", "d"])


def pick(things, number):
    return things[number % len(things)] if things else None


class TwoSides(RuleBasedStateMachine):
    """Every write has content of its own. It is `owed` until someone overwrites or deletes it."""

    def __init__(self, disks):  # noqa: F811
        super().__init__()
        self.root, self.numbers, self.owed = Path(tempfile.mkdtemp()), itertools.count(), set()
        disks.append(disk := FrailDisk())
        self.disk, self.solo = disk, None

    def content(self):
        self.owed.add(content := b"Subject: w%d\r\n\r\ntext\r\n" % next(self.numbers))
        return content

    @rule(lost=st.integers(0, 2), cut_at=st.none() | st.integers(0, 40), seed=picks)
    def sync(self, lost, cut_at, seed):
        self.solo.service.lose_replies = lost
        self.disk.fails_at = None if cut_at is None else self.disk.steps + cut_at
        with suppress(PowerCut, Transient):
            self.solo.sync()
        self.disk.lose_what_was_not_flushed(random.Random(seed))
        self.solo.service.lose_replies = 0

    @rule(keep=st.sampled_from(["local", "remote", "both"]))
    def answer(self, keep):
        self.solo.answers = {c.id: keep for c in self.solo.conflicts if keep in c.choices}

    def teardown(self):
        try:
            if self.solo:
                self.converge()
        finally:
            shutil.rmtree(self.root)

    def converge(self):
        for _ in range(5):
            self.answer("local")
            self.solo.sync(retry=True)
        self.solo.assert_exact()
        assert not (self.solo.problems)
        assert not (any(c.choices for c in self.solo.conflicts))
        self.solo.service.pushed.clear()
        fetched, before = self.solo.service.fetched.total(), self.everything()
        self.solo.sync()
        assert not self.solo.service.pushed
        assert (self.solo.service.fetched.total(), self.everything()) == (fetched, before)
        self.check()

    def everything(self):
        return sorted(p for p in self.root.rglob("*") if ".desktopsync/" not in str(p))


class Files(TwoSides):
    @initialize(rule=RULES, deletions=st.booleans())
    def start(self, rule, deletions):
        self.drive, self.top = WritableDrive(), self.root / "Drive"
        folder = self.drive.add("d")
        for title, parent in ("a", None), ("b", None), ("a", folder), ("c.txt", folder):
            self.drive.add(title, self.content(), parent)
        solo = DriveSolo(self.root, self.drive, self.disk)
        self.solo = solo.two_way(conflicts=rule, deletions=deletions).sync()

    def paths(self, test):
        return sorted(p for p in self.top.rglob("*") if test(p) and p.name != "names.jsonl")

    def place(self, folder, name):
        return pick([self.top, *self.paths(Path.is_dir)], folder) / name

    @rule(folder=picks, name=names)
    def write_here(self, folder, name):
        if not (path := self.place(folder, name)).is_dir():
            self.owed -= {path.read_bytes()} if path.exists() else set()
            path.write_bytes(self.content())

    @rule(folder=picks, name=names)
    def make_directory_here(self, folder, name):
        with suppress(FileExistsError):
            self.place(folder, name).mkdir()

    @rule(which=picks, folder=picks, name=names)
    def move_here(self, which, folder, name):
        path, target = pick(self.paths(Path.exists), which), self.place(folder, name)
        if path and not target.exists() and path not in target.parents:
            path.rename(target)

    @rule(which=picks)
    def delete_here(self, which):
        if path := pick(self.paths(Path.exists), which):
            self.owed -= {p.read_bytes() for p in [path, *path.rglob("*")] if p.is_file()}
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def folders(self):
        return [None, *(id for id, node in self.drive.nodes.items() if node["body"] is None)]

    @rule(folder=picks, name=names, is_folder=st.booleans())
    def add_there(self, folder, name, is_folder):
        self.drive.add(name, None if is_folder else self.content(), pick(self.folders(), folder))

    @rule(which=picks)
    def write_there(self, which):
        if id := pick(sorted(self.drive.nodes.keys() - {*self.folders()}), which):
            self.owed.discard(self.drive.nodes[id]["body"])
            self.drive.set(id, body=self.content())

    @rule(which=picks, folder=picks, name=names)
    def move_there(self, which, folder, name):
        id, parent = pick(sorted(self.drive.nodes), which), pick(self.folders(), folder)
        if id and parent not in self.drive.below(id):
            self.drive.set(id, title=name, parent=parent)

    @rule(which=picks)
    def delete_there(self, which):
        if id := pick(sorted(self.drive.nodes), which):
            self.owed -= {node["body"] for node in self.drive.delete(id).values()}

    def check(self):
        assert self.owed <= {*self.drive.contents(), *self.solo.removed()}
        keys = [node["key"] for node in self.drive.nodes.values() if "key" in node]
        made = [
            node["body"] for node in self.drive.nodes.values() if node.get("key") and node["body"]
        ]
        assert (len(set(keys)), len(set(made))) == (len(keys), len(made))


class Mail(TwoSides):
    """Each flag of a message is only ever set, so every one that was set must be there at last."""

    @initialize(deletions=st.booleans())
    def start(self, deletions):
        self.mail, self.top, self.flags = WritableMail(Work=0), self.root / "Mail", {}
        for folder in "INBOX", "INBOX", "INBOX", "Work", "Work":
            self.mail.deliver(folder, self.content())
        self.solo = Solo(self.root, self.mail, self.disk).two_way(deletions=deletions).sync()

    def file(self, path, folder, name, letters):
        (directory := self.top / folder / "cur").mkdir(parents=True, exist_ok=True)
        path.rename(directory / f"{name}:2,{''.join(sorted(set(letters)))}")

    @rule(which=picks, letter=st.sampled_from("FRS"))
    def flag_here(self, which, letter):
        if path := pick(files(self.top), which):
            name, _, letters = path.name.partition(":2,")
            self.flags.setdefault(path.read_bytes(), set()).add(letter)
            self.file(path, path.parent.parent, name, letters + letter)

    @rule(which=picks, folder=st.sampled_from(["INBOX", "Work", "New"]), renamed=st.booleans())
    def move_here(self, which, folder, renamed):
        if path := pick(files(self.top), which):
            name, _, letters = path.name.partition(":2,")
            self.file(path, folder, f"{next(self.numbers)}.host" if renamed else name, letters)

    @rule(folder=st.sampled_from(["INBOX", "Work", "New"]))
    def write_here(self, folder):
        (path := self.root / "draft").write_bytes(self.content())
        self.file(path, folder, f"{next(self.numbers)}.host", "")

    @rule(which=picks)
    def delete_here(self, which):
        if path := pick(files(self.top), which):
            self.forgive(path.read_bytes())
            path.unlink()

    def forgive(self, content):
        self.owed.discard(content)

    def messages(self):
        return [(folder, id) for folder, held in self.mail.folders.items() for id in held]

    @rule(folder=st.sampled_from(["INBOX", "Work"]))
    def deliver_there(self, folder):
        self.mail.deliver(folder, self.content())

    @rule(which=picks, tag=st.sampled_from(sorted(LETTERS)))
    def flag_there(self, which, tag):
        if found := pick(self.messages(), which):
            content, tags, _ = self.mail.folders[found[0]][found[1]]
            self.flags.setdefault(content, set()).add(LETTERS[tag])
            self.mail.tag(*found, tag, *tags)

    @rule(which=picks, folder=st.sampled_from(["INBOX", "Work"]))
    def move_there(self, which, folder):
        if found := pick(self.messages(), which):
            self.mail.move(*found, folder)

    @rule(which=picks)
    def delete_there(self, which):
        if found := pick(self.messages(), which):
            self.forgive(self.mail.delete(*found)[0])

    def check(self):
        truth = self.mail.truth()
        assert max(Counter(content for _, content, _, _ in truth).values(), default=1) == 1
        held = {content: set(letters) for folder, content, letters, _ in truth if folder != "Trash"}
        assert {content: held.get(content) for content in self.owed} == {
            content: self.flags.get(content, set()) for content in self.owed
        }


def test_files_converge_and_no_edit_is_lost_or_made_twice(disks):  # noqa: F811
    run_state_machine_as_test(lambda: Files(disks), settings=QUICK)


def test_mail_converges_and_no_edit_is_lost_or_made_twice(disks):  # noqa: F811
    run_state_machine_as_test(lambda: Mail(disks), settings=QUICK)
