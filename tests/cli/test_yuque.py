import json
import re
import urllib.request

import pytest

from desktopsync.config.file import put
from desktopsync.ipc.client import Client
from tests.daemon.test_webhook import free_port
from tests.support import eventually
from tests.yuque.conftest import yuque  # noqa: F401


@pytest.fixture
def team(yuque, tmp_path):  # noqa: F811
    """Gives the simulator, the options of `add yuque` and the book 手册."""
    (tmp_path / "token").write_text(yuque.add_user("team", team=True) + " \r\n")
    book = yuque.add_book("team", "手册", "manual")
    book.add_doc("Start", "Hello")
    yuque.add_book("team", "Scratch").add_doc("Idea", "Later")
    return yuque, ["--host", f"{yuque.url}/team/manual", "--token-command", "cat token"], book


def test_a_typed_token_is_checked_kept_and_renewed_only_for_its_owner(desktop, cli, team, profile):
    service = team[0]
    token = service.add_user("team")

    def typing(token, *command, status):
        terminal = cli.on_terminal(*command)
        terminal.answer("The token for", token)
        said = terminal.finish(status)
        assert token not in said
        return said

    add = "add", "yuque", "Notes", "--host", service.url
    typing("wrong-token", *add, status=1)
    assert not profile.config_file.exists()
    assert "Added Notes (team)" in typing(token, *add, status=0)
    assert token not in profile.config_file.read_text()
    other = service.add_user("other")
    assert "That token is for other" in typing(other, "login", "Notes", status=2)
    del service.tokens[token]
    typing(service.add_user("team"), "login", "Notes", status=0)
    assert "Scratch" in cli("folders", "Notes")


def test_books_are_chosen_and_an_event_brings_a_change(cli, team, profile, tmp_path):
    _, options, book = team
    assert "Did you mean Scratch?" in cli("add", "yuque", "N", *options, "--books=Scrach", status=2)
    cli("add", "yuque", "N", *options, "--books=手册")
    put(profile.config_file, ("webhook", "port"), free_port())
    cli.daemon()
    url, client = cli("webhook", "N").strip(), Client()
    secret = url.rpartition("/")[2]
    copy = tmp_path / "DesktopSync/N/Yuque"
    eventually(lambda: client.accounts()[0].synced_at and not client.queue())
    assert {page.name for page in copy.glob("*/*.md")} == {"Start.md", "SUMMARY.md"}

    event = book.webhook_event(book.add_doc("News", "Fresh"), "publish")
    urllib.request.urlopen(url, json.dumps(event).encode()).close()
    eventually((copy / "手册/News.md").exists)
    assert client.webhook_url("N") == url
    saved = [path.read_bytes() for path in profile.config_dir.rglob("*") if path.is_file()]
    assert secret.encode() not in b"".join(saved)


def test_namesakes_are_told_apart_and_a_closed_book_can_be_left_out(cli, team):
    simulator, options, book = team
    twin = simulator.add_book(book.login, book.name)
    assert "More than one book" in cli("add", "yuque", "N", *options, "--books=手册", status=2)
    cli("add", "yuque", "N", *options, f"--books=手册 ({book.login}, id {twin.id})")
    rows = json.loads(cli("folders", "N", "--json"))
    assert [(r["id"], r["address"]) for r in rows if r["selected"]] == [
        (str(twin.id), twin.namespace)
    ]
    assert f"手册 ({book.login}, id {book.id})" in cli("folders", "N")
    cli("sync", "--no-index")
    twin.login = "stranger"
    cli("sync", "--no-index", status=1)
    cli("folders", "N", "--skip", str(twin.id))
    cli("sync", "--no-index")


def test_a_trial_plan_waits_for_quota_and_that_is_no_error(cli, team):
    service, options, book = team
    for number in range(60):
        book.add_doc(f"Page {number}", "Text")
    cli("add", "yuque", "N", *options, "--trial")
    cli("sync", status=75)
    assert len(service.calls) <= 50
    assert re.search(r"(?s)team +waiting .*: waiting for quota until", cli("status"))
    assert cli.json("status")[0]["last_error"] is None


def test_saved_edits_are_listed_and_published(cli, team, tmp_path):
    _, options, book = team
    cli("add", "yuque", "N", *options, "--books=手册", "--two-way")
    cli("sync", "--no-index")
    (tmp_path / "DesktopSync/N/Yuque/手册/Start.md").write_text("Welcome\n")
    assert "手册/Start.md" in cli("publish", "N", "--dry-run")
    assert [doc["body"] for doc in book.docs.values()] == ["Hello"]
    cli("publish", "N", "-m", "Greet")
    assert [doc["body"] for doc in book.docs.values()] == ["Welcome\n"]
    assert "no unpublished edits" in cli("publish", "N")
