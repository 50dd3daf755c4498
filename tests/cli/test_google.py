import re
import signal
import socket
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from desktopsync.config.file import load, put
from desktopsync.daemon.host import Host
from desktopsync.demo.google import api_error
from tests.cli.conftest import address_shown
from tests.support import eventually

ME = "me@example.com"


@pytest.fixture
def adding(cli, google):
    box = google.add_user(ME)
    for number in range(3):
        box.deliver(b"Subject: %d\r\n\r\n" % number)
    return "add", "google", "Home", "--client-secrets", "client.json", "--api-url", google.url


@pytest.fixture
def home(cli, google, adding):
    process = cli.start(*adding)
    google.approve(address_shown(process), ME)
    assert f"Added Home ({ME})" in cli.finish(process)


def test_the_browser_opens_and_ctrl_c_cancels(cli, adding, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", """sh -c 'echo "$0" >page; mv page opened' %s""")
    cli.daemon()
    process = cli.start(*adding)
    url = address_shown(process)
    eventually((tmp_path / "opened").exists)
    assert (tmp_path / "opened").read_text().strip() == url
    process.send_signal(signal.SIGINT)
    assert "cancelled" in cli.finish(process, 130)
    listener = urlsplit(parse_qs(urlsplit(url).query)["redirect_uri"][0])

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex((listener.hostname, listener.port))

    eventually(is_closed)
    assert cli.json("status") == []


def test_a_sign_in_starts_over_when_another_commands_engine_ends(cli, google, adding, profile):
    with Host(profile, scheduling=False):
        process = cli.start(*adding)
        address_shown(process)
    assert "starts over" in process.stdout.readline()
    google.approve(address_shown(process), ME)
    assert "Added Home" in cli.finish(process)


def test_the_fast_route_is_explained_before_the_browser_opens(cli, google, adding, profile):
    for command, fast in [
        ((*adding, "--fast"), True),
        (("login", "Home"), True),
        (("login", "Home", "--no-fast"), False),
        (("login", "Home", "--fast"), True),
    ]:
        process = cli.start(*command)
        assert ("full access" in process.stdout.readline()) == fast
        url = address_shown(process)
        assert (parse_qs(urlsplit(url).query)["scope"] == ["https://mail.google.com/"]) == fast
        google.approve(url, ME)
        cli.finish(process)
        saved = load(profile.config_file).accounts["Home"]
        assert (saved.fast, saved.imap_host) == (fast, "127.0.0.1")


def test_a_wrong_client_file_is_named(cli, tmp_path):
    (tmp_path / "web.json").write_text('{"web": {}}')
    said = cli("add", "google", "Home", "--client-secrets", "web.json", status=2)
    assert "web.json is for a web application" in said
    assert "Give --client-secrets" in cli("add", "google", "Home", status=2)


def test_after_a_revoked_login_only_the_same_person_may_sign_in(cli, google, home, tmp_path):
    google.revoke(ME)
    assert "desktopsync login Home" in cli("sync", status=1)

    google.add_user("other@example.com")
    process = cli.start("login", "Home")
    google.approve(address_shown(process), "other@example.com")
    said = cli.finish(process, 1)
    assert ME in said
    assert "other@example.com" in said

    process = cli.start("login", "Home", "--client-secrets", "client.json")
    google.approve(address_shown(process), ME)
    cli.finish(process)
    cli("sync")
    copied = {path.read_bytes() for path in tmp_path.glob("DesktopSync/Home/Mail/Inbox/*/*")}
    assert {data.split()[1] for data in copied} == {b"0", b"1", b"2"}


def test_a_long_wait_for_quota_exits_75_and_says_until_when(cli, home, profile):
    put(profile.config_file, ("services", "gmail", "user_calls_per_day"), 1)
    assert "The daily budget of calls is spent. Sync again" in cli("sync", status=75)


def test_the_time_left_is_shown_while_waiting_for_quota(cli, google, home, profile):
    for number in range(60):
        google.mailboxes[ME].deliver(b"Subject: %d\r\n\r\n" % number + bytes(50_000))
    put(profile.config_file, ("services", "gmail", "user_bytes_per_day"), 400_000)
    cli.daemon()
    for said in cli("sync", status=75), cli("queue"), (status := cli("status")):
        assert re.search(r"about \d+ days left", said), said
    assert re.search(r"Used in 24 hours: Gmail API [\d.]+ kB of 400 kB", status)
    assert cli.json("status")[0]["finish_at"] > time.time() + 86_400


def test_a_keyring_that_is_away_is_reported_at_once(cli, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
        assert "keyring" in cli("sync", status=1)
    assert "synced 3 items" in cli("sync")


def test_a_second_attempt_is_not_waited_for(cli, google, home, profile):
    put(profile.config_file, ("retry",), {"request_tries": 1, "task_delay_s": 3600})
    google.inject(500, "labels.list", times=100)
    assert cli("sync", status=1).startswith("Home: ")
    assert [task["attempt"] for task in cli.json("queue")] == [2]


def test_an_items_saved_error_is_worded_for_whoever_reads_it(cli, google, home, profile):
    item = next(iter(google.mailboxes[ME].messages))
    google.inject(api_error(400, "invalidArgument", "No"), "messages.get", item=item, times=100)
    cli("sync", "--no-index", status=1)
    cli("sync", "--no-index", status=1)  # lists it from the copy's state
    put(profile.config_file, ("app",), {"language": "zh_CN"})
    (problem,) = cli.json("problems")
    assert problem["cause"].isascii()
    said = cli("problems")
    assert item in said
    assert not any(sentence in said for sentence in problem["cause"].split(". "))


def test_a_problem_is_listed_as_plain_text_and_can_be_retried(cli, google, home):
    item = next(iter(google.mailboxes[ME].messages))
    refusal = api_error(400, "invalidArgument", "\x1b]0;title\x07[red]\x9b2J")
    google.inject(refusal, "messages.get", item=item, times=100)
    assert "1 not copied. See: desktopsync problems" in cli("sync", status=1)
    (problem,) = cli.json("problems")
    shown = cli.on_terminal("problems").finish()
    assert problem["item"] == item
    assert "[red]" in shown
    assert not {"\x07", "\x9b"} & set(shown)
    google.heal()
    assert "synced 1 item " in cli("retry", problem["id"])
    assert cli.json("problems") == []


def test_deleted_mail_is_not_told_of_as_deleted_files(cli, google, adding):
    process = cli.start(*adding, "--services", "gmail,drive")
    google.approve(address_shown(process), ME)
    cli.finish(process)
    cli("sync", "--no-index")
    box = google.mailboxes[ME]
    box.delete(box.ids[0])
    for number in range(30):  # so that Drive ends last
        google.drive.stores[ME].add_file(f"{number}.txt", b"%d" % number)
    said = cli("sync", "--no-index")
    assert "(Drive): synced 30 items" in said
    assert said.count("deleted on the service") == 1
