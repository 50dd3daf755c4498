"""Local changes to Gmail, through the real engine and its client."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.config.profile import Profile
from desktopsync.core.tasks import State
from desktopsync.daemon.host import Host
from desktopsync.demo.google import Wire
from desktopsync.ipc.client import Client
from tests.google.parts import ADDRESS, mail
from tests.google.test_end_to_end import in_cloud, mail_files, on_disk
from tests.support import eventually, finished

CONFIG = """
sync:
  settle_s: 0.01
retry:
  first_delay_s: 0.01
  task_delay_s: 0.01
services:
  gmail:
    user_units_per_minute: null
"""
WRITES = ("messages.modify", "messages.batchModify", "messages.insert", "labels.create")


class Copy:
    def __init__(self, engine, top):
        self.engine, self.top, self.mail = engine, top, top / "Mail"

    def sync(self):
        task = finished(self.engine, self.engine.sync("main"))
        assert task.state is State.COMPLETED, task

    def file(self, number):
        (path,) = (path for path in mail_files(self.mail) if path.read_bytes() == mail(number))
        return path

    def move(self, number, folder=None, flags=None):
        """As a mail program does."""
        path = self.file(number)
        stem, _, old = path.name.partition(":2,")
        cur = self.maildir(folder or path.parent.parent.name)
        path.rename(cur / f"{stem}:2,{old if flags is None else flags}")

    def maildir(self, folder):
        for name in ("tmp", "new", "cur"):
            (self.mail / folder / name).mkdir(parents=True, exist_ok=True)
        return self.mail / folder / "cur"

    def label(self, id, labels):
        path = self.mail / "labels.jsonl"
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        lines = [line | {"labels": labels} if line["id"] == id else line for line in lines]
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def start(google, client_file, tmp_path):
    with ExitStack() as stack:

        def start(name="one", scheduling=False, **options):
            profile, top = Profile.at(tmp_path / name), tmp_path / f"{name} copy"
            profile.create()
            profile.config_file.write_text(CONFIG)
            host = Host(profile, vault=MemoryVault(), clock=google.clock, scheduling=scheduling)
            stack.enter_context(host)
            engine, where = Client(profile), {"api_url": google.url, "folder": top}
            sign_in = engine.begin_add_google(
                "main", client_secrets=client_file, two_way=True, **where, **options
            )
            google.approve(sign_in.url, ADDRESS)
            copy = Copy(engine, Path(engine.finish_sign_in(sign_in).folder))
            copy.sync()
            return copy

        yield start


@pytest.fixture
def ids(box):
    return [box.deliver(mail(n), arrived_at=1_500_000_000 + n) for n in range(4)]


@pytest.fixture
def settled(google, box):
    """Syncs, and checks that both sides agree and that a further sync does nothing."""

    def settled(*copies):
        for copy in copies:
            copy.sync()
        before = box.history_id, [google.calls[name] for name in WRITES]
        for copy in copies:
            copy.sync()
            assert on_disk(copy.top) == in_cloud(box)
            assert copy.engine.problems() == []
        assert (box.history_id, [google.calls[name] for name in WRITES]) == before
        return [
            {box.labels[label] for label in message.labels} for message in box.messages.values()
        ]

    return settled


def test_read_star_and_archive_go_up_and_can_be_undone(box, ids, start, settled):
    copy = start()
    copy.move(0, flags="S")
    copy.move(1, flags="F")
    copy.move(2, "Archive", flags="S")
    unread = {"INBOX", "UNREAD"}
    assert settled(copy) == [{"INBOX"}, {*unread, "STARRED"}, set(), unread]
    for number in range(3):
        copy.move(number, "Inbox", flags="")
    assert settled(copy) == [unread] * 4
    assert box.downloads.total() == 4


def test_without_the_opt_in_nothing_reaches_the_trash(box, ids, start):
    copy, before = start(), box.history_id
    copy.file(0).unlink()
    copy.move(1, "Trash")
    copy.move(2, "Spam")
    copy.label(ids[3], ["TRASH"])
    copy.sync()
    copy.sync()
    assert [m.labels & {"TRASH", "SPAM"} for m in box.messages.values()] == [set()] * 4
    assert box.history_id == before
    assert all(map(copy.file, range(4)))


@pytest.mark.parametrize("echo", [True, False])
def test_with_the_opt_in_deleted_mail_goes_to_the_trash_and_can_come_back(
    box, ids, start, settled, echo
):
    box.echoes_writes = echo
    for number in range(4, 7):
        box.deliver(mail(number))
    copy = start(send_deletions=True)
    copy.file(0).unlink()
    copy.move(1, "Trash")
    copy.move(2, "Spam")
    places = [labels - {"UNREAD"} for labels in settled(copy)]
    assert places == [{"TRASH"}, {"TRASH"}, {"SPAM"}, *[{"INBOX"}] * 4]
    copy.move(1, "Inbox")
    copy.move(2, "Archive")
    assert settled(copy)[1:3] == [{"INBOX", "UNREAD"}, {"UNREAD"}]


def test_an_emptied_inbox_waits_for_a_yes(box, ids, start):
    copy, before = start(send_deletions=True), box.history_id
    for path in mail_files(copy.mail):
        path.unlink()
    copy.sync()
    assert [conflict.kind for conflict in copy.engine.conflicts()] == ["brake"]
    assert box.history_id == before


def test_a_change_goes_up_with_no_sync_asked_for(box, ids, start):
    copy = start(scheduling=True)
    for number in range(2):  # the first may be found by the sync with which the watch begins
        eventually(lambda: not copy.engine.queue())
        copy.move(number, flags="S")
        eventually(lambda id=ids[number]: box.messages[id].labels == {"INBOX"})


@pytest.mark.parametrize("echo", [True, False])
def test_labels_follow_the_labels_file_and_new_maildirs(box, ids, start, settled, echo):
    box.echoes_writes = echo
    box.relabel(ids[0], [box.create_label("Old")])
    box.create_label("Work")
    copy = start()
    copy.label(ids[0], ["Work"])
    copy.label(ids[1], ["INBOX", "发票/2026"])
    copy.move(2, "Receipts")
    copy.move(3, "Work")
    assert [labels - {"UNREAD"} for labels in settled(copy)] == [
        {"Work"},
        {"INBOX", "发票/2026"},
        {"Receipts"},
        {"Work"},
    ]
    assert copy.file(0).parent.parent.name == "Archive"


def test_many_equal_changes_take_one_call(google, box, start, settled):
    for number in range(120):
        box.deliver(mail(number))
    copy = start()
    for path in mail_files(copy.mail):
        path.rename(copy.maildir("Inbox") / f"{path.name.partition(':')[0]}:2,S")
    assert settled(copy) == [{"INBOX"}] * 120
    assert (google.calls["messages.batchModify"], google.calls["messages.modify"]) == (1, 0)


@pytest.mark.parametrize("gmail", ["plain", "drops duplicates", "has no echo"])
def test_a_new_message_goes_up_once_although_the_reply_is_lost(google, box, ids, start, gmail):
    box.drops_duplicates, box.echoes_writes = gmail == "drops duplicates", gmail != "has no echo"
    copy = start()
    google.inject(Wire.LOST, "messages.insert")
    (copy.maildir("Inbox") / "1.new:2,FS").write_bytes(mail(4))
    copy.sync()
    copy.sync()
    *_, message = box.messages.values()
    assert (len(box.messages), message.raw, message.labels) == (5, mail(4), {"INBOX", "STARRED"})
    assert copy.file(4).name.endswith(":2,FS")
    assert google.calls["messages.insert"] == 1


def test_two_profiles_converge(box, ids, start, settled):
    one, two = start("one", send_deletions=True), start("two")
    one.move(0, flags="S")
    two.move(0, flags="F")
    one.move(1, "Archive")
    two.label(ids[1], ["INBOX", "Work"])
    one.file(2).unlink()
    two.move(2, flags="S")
    box.relabel(ids[3], ["IMPORTANT"])
    assert settled(one, two) == [
        {"INBOX", "STARRED"},
        {"UNREAD", "Work"},
        {"TRASH"},
        {"INBOX", "UNREAD", "IMPORTANT"},
    ]
