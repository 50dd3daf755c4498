"""Gmail to disk, through the real engine and its client."""

import time
from pathlib import Path

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.errors import SyncError
from desktopsync.core.tasks import State, Wait
from desktopsync.daemon.host import Host
from desktopsync.demo.google import Wire, api_error
from desktopsync.demo.run import sample_engine
from desktopsync.ipc.client import Client
from tests.google.copies import in_cloud, mail_files, on_disk
from tests.google.parts import ADDRESS, mail
from tests.support import eventually

OTHER = "other@example.com"
CONFIG = """
retry:
  first_delay_s: 0.01
  task_delay_s: 0.01
services:
  gmail:
    page_size: 4
    user_bytes_per_day: 2000000
    user_units_per_minute: null
"""


@pytest.fixture
def engine(google, profile):
    profile.create()
    profile.config_file.write_text(CONFIG)
    with Host(profile, vault=MemoryVault(), clock=google.clock, scheduling=False):
        yield Client(profile)


@pytest.fixture
def add(google, engine, client_file):
    def add(name, address):
        sign_in = engine.begin_add_google(name, client_secrets=client_file, api_url=google.url)
        google.approve(sign_in.url, address)
        return Path(engine.finish_sign_in(sign_in).folder)

    return add


@pytest.fixture
def copy(add, box):
    label = box.create_label("发票/2026")
    for number, labels in enumerate(
        [
            ["INBOX", "UNREAD"],
            ["INBOX", "STARRED", label],
            ["INBOX", "SENT"],
            ["SENT"],
            ["DRAFT"],
            ["SPAM", "UNREAD"],
            ["TRASH", "SENT"],
            [label, "UNREAD"],
            [],
        ]
    ):
        box.deliver(mail(number), labels, 1_500_000_000 + number)
    return add("main", ADDRESS)


def sync(engine, name=None):
    ids = {task.id for task in engine.sync(name)}
    eventually(lambda: ids <= {task.id for task in engine.history()})
    return {task.account: task for task in engine.history() if task.id in ids}


def test_the_copy_is_exact_and_a_second_sync_touches_nothing(google, box, engine, copy):
    def stamps():
        return {path: path.stat().st_ctime_ns for path in mail_files(copy)}

    assert sync(engine)["main"].state is State.COMPLETED
    assert on_disk(copy) == in_cloud(box)
    assert (mail(1), "Inbox", "FS", 1_500_000_001, ["INBOX", "发票/2026"]) in on_disk(copy)
    assert google.downloads == 9
    before = stamps()
    google.calls.clear()
    assert sync(engine)["main"].state is State.COMPLETED
    assert google.calls == {"labels.list": 1, "history.list": 1}
    assert stamps() == before


@pytest.mark.parametrize("history", ["plain", "bare and sparse", "expired"])
def test_changes_arrive_and_no_stored_body_is_downloaded_again(google, box, engine, copy, history):
    sync(engine)
    box.bare_history = box.sparse_history = history == "bare and sparse"
    first, second, third, *_ = box.messages
    box.relabel(first, add=["TRASH", "STARRED"], remove=["INBOX", "UNREAD"])
    box.relabel(second, add=["UNREAD", box.create_label("New")], remove=["STARRED"])
    box.delete(third)
    box.relabel(box.deliver(mail(20), arrived_at=1_600_000_000), remove=["UNREAD"])
    box.delete(box.deliver(mail(21)))
    box.rename_label("Label_1", "Invoices")
    if history == "expired":
        box.expire_history()
    assert sync(engine)["main"].state is State.COMPLETED
    assert on_disk(copy) == in_cloud(box)
    assert [path.read_bytes() for path in mail_files(copy / "Removed")] == [mail(2)]
    assert google.downloads == 10
    google.calls.clear()
    sync(engine)
    assert set(google.calls) == {"labels.list", "history.list"}


def test_a_deleted_label_leaves_the_labels_file(box, engine, copy):
    sync(engine)
    box.delete_label("Label_1")
    sync(engine)
    assert on_disk(copy) == in_cloud(box)


def test_passing_faults_end_in_an_exact_copy(google, box, engine, copy):
    google.inject(503, "messages.list")
    google.inject(Wire.CUT, "messages.get", times=2)
    google.inject(500, "messages.get")
    assert sync(engine)["main"].state is State.COMPLETED
    assert on_disk(copy) == in_cloud(box)


def test_one_bad_message_is_a_problem_and_the_rest_arrive(google, box, engine, copy):
    bad = next(iter(box.messages))
    google.inject(api_error(400, "invalidArgument", "No."), "messages.get", item=bad, times=None)
    sync(engine)
    assert [problem.item for problem in engine.problems()] == [bad]
    assert on_disk(copy) == [row for row in in_cloud(box) if row[0] != mail(0)]


def test_a_forbidden_message_is_a_problem_but_a_forbidden_account_fails(google, box, engine, copy):
    bad, forbidden = next(iter(box.messages)), api_error(403, "forbidden", "Forbidden")
    google.inject(forbidden, "messages.get", item=bad, times=None)
    assert sync(engine)["main"].state is State.COMPLETED
    assert [problem.item for problem in engine.problems()] == [bad]
    assert on_disk(copy) == [row for row in in_cloud(box) if row[0] != mail(0)]
    for number in range(300):
        box.deliver(mail(number))
    google.inject(forbidden, "messages.get", times=None)
    assert sync(engine)["main"].state is State.FAILED


def test_changes_during_a_long_listing_end_in_an_exact_copy(google, box, engine, copy):
    old, stored_early = list(box.messages), []

    def meddle(name, request, reply):
        if name == "messages.list" and old:
            stored_early.append(len(mail_files(copy / "Mail")))
            box.relabel(old.pop(), add=["STARRED"], remove=["UNREAD"])
            new = box.deliver(mail(100 + len(old)), arrived_at=1_600_000_000)
            box.relabel(new, add=["SENT"], remove=["INBOX"])
            google.clock.advance(16)

    google.observer = meddle
    assert sync(engine)["main"].state is State.COMPLETED
    assert stored_early == list(range(9))
    assert on_disk(copy) == in_cloud(box)
    assert set(box.downloads.values()) == {1}


def test_new_mail_arrives_while_the_backlog_waits_for_tomorrow(google, box, engine, add):
    for number in range(200):
        box.deliver(mail(number) + bytes(10_000), arrived_at=1_500_000_000)
    copy = add("main", ADDRESS)
    google.clock.speed = 50
    engine.sync()
    eventually(lambda: [task.waiting_for for task in engine.queue()] == [Wait.QUOTA])
    box.deliver(mail(99))
    eventually(lambda: mail(99) in [path.read_bytes() for path in mail_files(copy / "Mail")])
    (task,) = engine.queue()
    assert task.done < 200
    assert task.finish_at > google.clock.now() + 80_000


def test_a_lock_out_is_waited_for_even_by_sync_now(google, engine, copy):
    google.limits.bytes_per_day = 0
    for _ in range(2):
        engine.sync()
        eventually(lambda: [task.waiting_for for task in engine.queue()] == [Wait.QUOTA])
    assert engine.queue()[0].resume_at > time.time() + 800
    assert google.refusals == {"bytes": 1}


def test_a_revoked_login_stops_one_account_until_its_owner_signs_in(google, box, engine, copy, add):
    other = google.add_user(OTHER)
    other_copy = add("other", OTHER)
    sync(engine)
    google.revoke(ADDRESS)
    for mailbox in (box, other):
        mailbox.deliver(mail(20), arrived_at=1_600_000_000)
    tasks = sync(engine)
    assert (tasks["main"].state, tasks["other"].state) == (State.FAILED, State.COMPLETED)
    assert tasks["main"].error.remedy == "Sign in again: desktopsync login main"
    assert on_disk(other_copy) == in_cloud(other)

    sign_in = engine.begin_login_google("main")
    google.approve(sign_in.url, OTHER)
    with pytest.raises(SyncError, match=f"You signed in as {OTHER}"):
        engine.finish_sign_in(sign_in)
    assert sync(engine, "main")["main"].error.kind == "NeedsLogin"

    sign_in = engine.begin_login_google("main")
    google.approve(sign_in.url, ADDRESS)
    engine.finish_sign_in(sign_in)
    assert sync(engine, "main")["main"].state is State.COMPLETED
    assert on_disk(copy) == in_cloud(box)
    assert box.downloads.total() == 10


def test_no_secret_is_in_any_file(google, engine, copy, client_file, tmp_path):
    sync(engine)
    client_file.unlink()
    oauth = google.oauth
    everything = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert oauth.client_id.encode() in everything
    secrets = [oauth.client_secret, *oauth.refresh_tokens, *oauth.access_tokens]
    assert [secret for secret in secrets if secret.encode() in everything] == []


def test_the_demo_can_run_twice_in_one_folder_and_leaves_nothing_else(tmp_path):
    runs = []
    for _ in range(2):
        with sample_engine(tmp_path / "kept", scheduling=False) as profile:
            tasks = sync(Client(profile))
            assert {task.state for task in tasks.values()} == {State.COMPLETED}
        assert not profile.data_dir.exists()
        runs.append([on_disk(tmp_path / "kept" / f"sample-{n}") for n in ("personal", "work")])
    assert [len(copy) for copy in runs[0]] == [240, 180]
    assert runs[1] == runs[0]
    assert [task.downloaded_bytes for task in tasks.values()] == [0, 0, 0]
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]


def test_a_named_collection_is_asked_only_of_the_service_that_has_it(google, engine, client_file):
    where = {"client_secrets": client_file, "api_url": google.url}
    sign_in = engine.begin_add_google("main", services=["gmail", "contacts"], **where)
    google.approve(sign_in.url, ADDRESS)
    engine.finish_sign_in(sign_in)
    sync(engine)
    assert [task.service for task in engine.sync("main", collection="archive")] == ["gmail"]
    with pytest.raises(SyncError, match="no collection called"):
        engine.sync("main", collection="Nowhere")
