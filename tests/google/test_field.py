"""What Gmail and Calendar are reported to do, through the whole engine."""

import json
import re
from email import message_from_bytes, policy

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.cli.follow import DONE, FAILED, Follower
from desktopsync.config.profile import Profile
from desktopsync.core.errors import NoSuchService
from desktopsync.core.status import AccountState
from desktopsync.core.tasks import Wait
from desktopsync.daemon.host import Host
from desktopsync.demo.google import Wire, api_error
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from tests.google.copies import in_cloud, mail_files, on_disk
from tests.google.parts import UNPACED
from tests.restore.conftest import computer, google  # noqa: F401
from tests.restore.parts import NEW, OLD, Computer, mark_as_gmail, message, write_mail
from tests.support import eventually, finished

RECEIVED = (
    b"Received: from 1234567890 named unknown by gmailapi.google.com\r\n with HTTPREST; today\r\n"
)
PRECONDITION = api_error(400, "failedPrecondition", "Precondition check failed.")


@pytest.fixture
def one(computer, google):  # noqa: F811
    return computer(clock=google.clock)


@pytest.fixture
def cloud(google):  # noqa: F811
    return google


@pytest.fixture
def new(cloud, one):
    """The mailbox of an account that may be restored into."""
    one.add_google("new", cloud, NEW, ["gmail"])
    return cloud.mailboxes[NEW]


def reply(topic, number, text="Text"):
    """0 begins the conversation."""
    chain = " ".join(f"<{topic}{n}@example.com>" for n in range(number))
    links = f"References: {chain}\r\nIn-Reply-To: {chain.split()[-1]}\r\n" if number else ""
    return (
        f"From: a@example.com\r\nMessage-ID: <{topic}{number}@example.com>\r\n{links}"
        f"Subject: {'Re: ' * bool(number)}{topic}\r\n\r\n{text}\r\n"
    ).encode()


def conversations(box):
    threads = {}
    for id, stored in box.messages.items():
        name = message_from_bytes(stored.raw)["Message-ID"].strip("<").partition("@")[0]
        threads.setdefault(box.thread_of(id), []).append(name)
    return sorted(map(sorted, threads.values()))


def test_conversations_stay_whole_in_any_order_and_over_several_restores(cloud, one, new, tmp_path):
    origin = tmp_path / "gone"
    new.deliver(reply("a", 0))
    new.deliver(reply("b", 1))
    for folder, topic, number in [
        *(("Inbox", "a", 1), ("Sent", "b", 0)),
        *(("Archive", "c", 2), ("Sent", "c", 0), ("Inbox", "d", 0), ("Drafts", "d", 1)),
    ]:
        write_mail(origin, folder, f"{topic}{number}", data=reply(topic, number))
    cloud.inject(Wire.LOST, "messages.insert")
    assert one.restore(origin).counts == {"new": 6}
    write_mail(origin, "Inbox", "c1", data=reply("c", 1))
    write_mail(origin, "Inbox", "c3", data=reply("c", 3))
    assert one.restore(origin).counts == {"new": 2, "already there": 6}
    assert conversations(new) == [
        ["a0", "a1"],
        ["b0", "b1"],
        ["c0", "c1", "c2", "c3"],
        ["d0", "d1"],
    ]


@pytest.mark.parametrize("lags", [False, True])
def test_replies_that_name_only_their_parent_go_up_after_it(one, new, tmp_path, lags):
    new.search_lags = lags
    for name, number in zip("abcdef", (4, 2, 0, 5, 3, 1), strict=True):
        data = re.sub(rb"References:.*\n", b"", reply("a", number))
        write_mail(tmp_path / "gone", "Inbox", name, data=data)
    for name, other in "xy", "yx":
        ring = f"From: a@example.com\r\nMessage-ID: <{name}@e>\r\nIn-Reply-To: <{other}@e>\r\n\r\n"
        write_mail(tmp_path / "gone", "Inbox", name, data=ring.encode())
    assert one.restore(tmp_path / "gone").counts == {"new": 8}
    assert conversations(new) == [[f"a{n}" for n in range(6)], ["x", "y"]]


def test_a_reply_that_gmail_has_is_found_among_others_with_its_subject(one, new, tmp_path):
    new.deliver(reply("a", 2))
    new.deliver(reply("b", 1).replace(b"Re: b", b"=?utf-8?q?Re:_a?="))
    new.deliver(reply("c", 0).replace(b"Subject: c", b"Subject: a"))
    write_mail(tmp_path / "gone", "Inbox", "a", data=reply("a", 0))
    sibling = reply("b", 1).replace(b"<b1@", b"<b2@").replace(b"Re: b", b"AW: [list] a")
    write_mail(tmp_path / "gone", "Inbox", "b", data=sibling)
    assert one.restore(tmp_path / "gone").counts == {"new": 2}
    assert conversations(new) == [["a0", "a2"], ["b1", "b2"], ["c0"]]


def test_a_restore_says_how_long_it_takes_and_waits_only_when_told(cloud, one, new, tmp_path):
    for subject in "abcde":
        write_mail(tmp_path / "gone", "Inbox", subject, data=message(subject) + b"." * 10_000)
    preview = finished(one.client, one.client.restore(tmp_path / "gone", "new", dry_run=True))
    assert "Uploading 5 messages to Gmail takes about 1 minute." in errands.outcome([preview])
    cloud.limits.upload_bytes_per_day = 30_000
    tasks = one.client.restore(tmp_path / "gone", "new")
    eventually(lambda: one.client.queue()[0].waiting_for is Wait.QUOTA)
    until, refusals = one.client.queue()[0].resume_at, cloud.refusals.total()
    assert (len(new.messages), round((until - cloud.clock.now()) / 3600)) == (3, 24)
    cloud.clock.advance(until - cloud.clock.now() + 600)
    one.client.restore(tmp_path / "gone", "new")
    assert one.reports(tasks)["gmail"].faults == 0
    assert (len(new.messages), cloud.refusals.total()) == (5, refusals)


def test_copying_what_a_restore_has_sent_does_not_stop_it_after_a_restart(cloud, tmp_path):
    box, origin, vault = cloud.mailboxes[NEW], tmp_path / "gone", MemoryVault()
    for subject in "abcdefghij":
        write_mail(origin, "Inbox", subject, data=message(subject) + b"." * 200_000)
    (profile := Profile.at(tmp_path / "profile")).create()
    limits = UNPACED | {"user_bytes_per_day": 1_000_000, "connections": 1}
    profile.config_file.write_text(json.dumps({"services": {"gmail": limits}}))
    cloud.limits.upload_bytes_per_day, box.adds_header = 1_800_000, RECEIVED

    def waits(client):
        return {task.waiting_for for task in client.queue()} == {Wait.QUOTA}

    with Host(profile, vault=vault, scheduling=False, clock=cloud.clock):
        Computer(client := Client(profile), tmp_path).add_google("new", cloud, NEW, ["gmail"])
        client.restore(origin, "new")
        eventually(lambda: waits(client))
        assert (len(box.messages), cloud.refusals["uploads"]) == (9, 1)
    cloud.clock.advance(25 * 3600)
    with Host(profile, vault=vault, scheduling=False, clock=cloud.clock):
        client = Client(profile)
        report = finished(client, client.restore(origin, "new"), 20).report
    assert (report.counts, len(box.messages)) == ({"new": 10}, 10)


def test_an_undo_does_not_wait_for_old_mail_to_be_downloaded(cloud, computer):  # noqa: F811
    one, box = (
        computer(clock=cloud.clock, user_bytes_per_day=1_000_000, connections=1),
        cloud.mailboxes[NEW],
    )
    erased = box.deliver(nameless := b"From: a@example.com\r\nSubject: b\r\n\r\nText\r\n")
    one.add_google("new", cloud, NEW, ["gmail"])
    one.sync("new")
    box.delete(erased)
    one.sync("new")
    (change,) = [each for each in one.client.changes() if each.kind == "deleted"]
    for number in range(12):
        box.deliver(message(str(number)) + b"." * 100_000, arrived_at=1_500_000_000)
    box.expire_history()
    one.client.sync("new")
    eventually(lambda: one.client.queue()[0].waiting_for is Wait.QUOTA)
    for counts in {"new": 1}, {"already there": 1}:
        assert finished(one.client, one.client.undo([change.id]), 20).report.counts == counts
    assert [stored.raw for stored in box.messages.values()].count(nameless) == 1


def test_a_new_account_is_told_how_long_its_download_takes(cloud, one, new):
    assert one.client.download_forecast("new") == ""
    new.deliver(message("a"))
    assert one.client.download_forecast("new").startswith("Gmail has 1 message.")


@pytest.mark.parametrize("listed", [True, False])
def test_chats_keep_their_text_apart_and_are_never_restored(cloud, one, new, listed):
    box = cloud.mailboxes[OLD]
    box.longest_inline, box.refused_labels = 100, set() if listed else {"CHAT"}
    texts = {"a@example.com": "see you at six", "": "明天见", "b@example.com": "and so on " * 20}
    for sender, text in texts.items():
        box.add_chat(sender, text, 1_300_000_000)
    box.deliver(message("a"))
    copy = one.add_google("old", cloud, OLD, ["gmail"], allow=False)
    one.sync("old")
    files = mail_files(copy / "Mail/Chats")
    chats = [message_from_bytes(file.read_bytes(), policy=policy.default) for file in files]
    assert {chat["From"] or "": chat.get_content() for chat in chats} == texts
    assert {chat["Date"].datetime.timestamp() for chat in chats} == {1_300_000_000}
    eventually(lambda: len(one.client.search("label:chat six").hits) == 1)
    assert one.reports(one.client.verify("old"))["gmail"].counts == {"intact": 4}
    assert one.restore("old").counts == {"new": 1, "skipped as chats": 3}
    assert [stored.raw for stored in new.messages.values()] == [message("a")]


def test_chats_of_older_copies_and_of_imap_are_not_restored_either(one, new, tmp_path):
    mark_as_gmail(origin := tmp_path / "gone")
    write_mail(origin, "Archive", "a", labels=["CHAT"], data=b"From: a@example.com\r\n\r\n")
    write_mail(origin, "[Gmail]/Chats", "b")
    assert one.restore(origin).counts == {"skipped as chats": 2}
    assert not new.messages


def test_a_takeout_files_chats_as_a_sync_does(one, new, tmp_path):
    mbox = b"From 1@xxx Fri Jul 14 02:40:00 +0000 2017\nX-Gmail-Labels: Chat\n" + message("a")
    (tmp_path / "All mail.mbox").write_bytes(mbox)
    one.reports(one.client.import_all("new", [tmp_path / "All mail.mbox"]))
    assert len(mail_files(one.home / "new/Mail/Chats")) == 1
    assert one.restore("new").counts == {"skipped as chats": 1}


@pytest.mark.parametrize("call", ["labels.list", "messages.list", "messages.get"])
def test_a_precondition_that_fails_now_and_then_stops_nothing(cloud, one, new, call):
    for subject in "abcdef":
        new.deliver(message(subject))
    cloud.inject(PRECONDITION, call, times=4)
    one.sync("new")
    assert on_disk(one.home / "new") == in_cloud(new)


@pytest.mark.parametrize("service", ["gmail", "calendar"])
def test_a_service_that_the_account_lacks_is_no_failure(cloud, one, service):
    cloud.lacking[OLD] = {service}
    one.add_google("old", cloud, OLD, ["gmail", "calendar"], allow=False)
    for _ in range(2):
        assert Follower(lambda client: client.sync("old")).follow(one.client) == DONE
    (account,) = one.client.accounts()
    assert (account.status, account.error) == (AccountState.IDLE, None)
    assert [s.name for s in account.services if s.error and s.error.is_a(NoSuchService)] == [
        service
    ]
    cloud.lacking.clear()
    one.sync("old")
    cloud.lacking[OLD] = {service}  # what was being copied and no longer is, is a failure
    assert Follower(lambda client: client.sync("old")).follow(one.client) == FAILED


@pytest.mark.parametrize("label", ["Label_1", "UNREAD", "INBOX"])
def test_a_label_that_cannot_be_listed_stops_nothing_and_is_not_lost(cloud, one, new, label):
    new.deliver(message("a"), ["INBOX", "UNREAD", new.create_label("Taxes")], 1_500_000_000)
    new.deliver(message("b"), [new.create_label("Work")], 1_500_000_000)
    new.refused_labels = {label}
    for _ in range(2):
        one.reports(one.client.sync("new", full=True))
        assert on_disk(one.home / "new") == in_cloud(new)


def test_redirected_downloads_are_followed(cloud, one):
    cloud.redirects = {"messages.get", "files.get_media"}
    cloud.mailboxes[OLD].deliver(message("a"))
    cloud.drive.stores[OLD].add_file("Notes.txt", b"notes")
    copy = one.add_google("old", cloud, OLD, ["gmail", "drive"], allow=False)
    one.sync("old")
    assert on_disk(copy) == in_cloud(cloud.mailboxes[OLD])
    assert (copy / "Drive/My Drive/Notes.txt").read_bytes() == b"notes"
