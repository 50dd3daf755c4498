import json
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from desktopsync.connectors.google.auth.scopes import ADDRESS_SCOPE, SCOPES
from desktopsync.demo.google import calendar_samples, drive_samples, people_samples
from tests.cli.conftest import address_shown

ME = "me@example.com"


@pytest.fixture
def add(cli, google):
    """Gives the scopes that were asked for, and what the command said."""
    google.add_user(ME).deliver(b"Subject: one\r\n\r\n")
    for samples in calendar_samples, drive_samples, people_samples:
        samples.fill(google, ME)

    def add(services, allow=None, status=0):
        where = "--client-secrets", "client.json", "--api-url", google.url, "--folder", "copy"
        process = cli.start("add", "google", "Home", *where, "--services", services)
        google.approve(url := address_shown(process), ME, allow)
        return asked(url), cli.finish(process, status)

    return add


def asked(url):
    return set(parse_qs(urlsplit(url).query)["scope"][0].split())


def files(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(("service", "items"), [("calendar", 4), ("contacts", 4), ("drive", 15)])
def test_a_service_works_alone_with_its_own_scope(cli, add, service, items):
    scopes, said = add(service)
    assert scopes == {*SCOPES[service], *([ADDRESS_SCOPE] if service == "contacts" else [])}
    assert f"Added Home ({ME})" in said
    assert f"Home ({service.title()}): synced {items} items" in cli("sync")


def test_a_verify_counts_no_folders_and_is_no_sync(cli, add):
    add("drive")
    cli("sync", "--no-index")
    before = cli.json("stats")
    assert "all 15 intact" in cli("verify")
    verified = cli.json("history")[0]
    assert (verified["done"], verified["total"]) == (15, 15)
    assert (before["syncs"], cli.json("stats")) == (1, before)


def test_a_dry_run_goes_on_without_a_service_that_is_off_or_lacks_the_collection(cli, google, add):
    google.drive.enabled = False
    add("gmail,drive,calendar")
    assert "Download: 1 item" in cli("sync", "Home", "--dry-run", "--collection", "Archive")


def test_a_declined_or_disabled_service_rests_alone_until_it_is_mended(cli, google, add):
    google.drive.enabled = False
    add("gmail,drive,calendar", [*SCOPES["drive"], *SCOPES["calendar"]])
    said = cli("sync", status=1)
    assert "Home (Calendar): synced 4 items" in said
    assert "Home (Drive): The Drive API is not enabled" in said
    shown = cli("status")
    assert "incomplete" in shown
    assert shown.count("not available") == 2
    assert "Sign in again: desktopsync login Home" in shown

    google.drive.enabled = True
    process = cli.start("services", "Home", "--on", "gmail")
    google.approve(address_shown(process), ME)
    cli.finish(process)
    cli("sync")
    assert [service["items"] for service in cli.json("status")[0]["services"]] == [1, 4, 15]
    assert "Home (Gmail)" in cli("history")


def test_a_sign_in_that_allows_nothing_usable_adds_nothing(cli, add):
    assert "tick the boxes" in add("calendar", SCOPES["calendar"][:1], status=1)[1]
    assert "email address" in add("contacts", SCOPES["contacts"], status=1)[1]
    assert cli.json("status") == []


def test_only_a_new_scope_needs_a_sign_in_and_off_keeps_the_copy(cli, google, add, tmp_path):
    add("gmail")
    process = cli.start("services", "Home", "--on", "calendar", "--json")
    url = next(line.strip() for line in process.stderr if line.startswith("http"))
    assert asked(url) == {*SCOPES["gmail"], *SCOPES["calendar"]}
    google.approve(url, ME)
    assert [s["on"] for s in json.load(process.stdout)] == [True, True, False, False]
    cli.finish(process)
    cli("sync")
    copied = files(tmp_path / "copy/Calendar")
    assert sum(name.endswith(".ics") for name in copied) == 4

    assert "http" not in cli("services", "Home", "--off", "calendar")
    assert cli("sync") == "Home: up to date.\n"
    assert files(tmp_path / "copy/Calendar") == copied
    assert "leaves no service" in cli("services", "Home", "--off", "gmail", status=2)
    assert "http" not in cli("services", "Home", "--on", "calendar")
    assert "--on drive" in cli("folders", "Home", "--service", "drive", status=1)


def test_calendars_are_chosen_by_name(cli, add, tmp_path):
    add("calendar")
    choose = "folders", "Home", "--service", "calendar"
    assert "Did you mean Sample holidays?" in cli(*choose, "--skip", "Sample holiday", status=2)
    assert "no      Sample holidays" in cli(*choose, "--skip", "Sample holidays")
    assert "synced 3 items" in cli("sync")
    assert not (tmp_path / "copy/Calendar/Sample holidays").exists()


def test_a_named_collection_needs_only_one_service_to_have_it(cli, add):
    add("gmail,calendar")
    said = cli("sync", "Home", "--collection", "Sample holidays")
    assert said.startswith("Home (Calendar): synced 1 item ")
    assert "Gmail" not in said
    assert "Sample holidays" in cli("sync", "Home", "--collection", "Nowhere", status=2)


def test_drive_shows_sizes_first_and_copies_only_the_choice(cli, google, add, tmp_path):
    add("drive")
    choose = "folders", "Home", "--service", "drive"
    found = {f["name"]: (f["files"], f["size"]) for f in json.loads(cli(*choose, "--json"))}
    assert found["My Drive/Sample office"] == (2, 3_000_000)
    assert found["My Drive"][0] == 15
    assert "Chosen: 13 files" in cli(*choose, "--skip", "My Drive/Sample office")
    said = cli(*choose, "--shared-drives", "--docs", "odt", "--removed-cap", "2")
    assert "Chosen: 14 files" in said
    assert "Docs as odt" in said
    assert "2.0 GB" in said
    assert "cannot be the cap" in cli(*choose, "--removed-cap", "nan", status=2)
    assert "cap" not in cli(*choose, "--removed-cap", "off")
    assert google.calls["files.get_media"] == 0

    assert "synced 14 items" in cli("sync")
    assert files(tmp_path / "copy/Drive/Shared drives") == ["Agenda.txt"]
    assert not list(tmp_path.rglob("Sample archive.bin"))


def test_deep_folders_count_toward_one_above_and_can_still_be_named(cli, google, add):
    add("drive")
    store = google.drive.stores[ME]
    parent = store.add_folder("d")
    for _ in range(40):
        parent = store.add_folder("d", parent)
    store.add_file("deep.txt", b"12345", parent)
    choose = "folders", "Home", "--service", "drive"
    deep = [f for f in json.loads(cli(*choose, "--json")) if f["name"].endswith("/d")]
    assert [f["size"] for f in deep] == [5] * 9
    assert "Chosen: 1 file, 5 B" in cli(*choose, "--only", "My Drive" + "/d" * 30)
    assert "synced 1 item " in cli("sync")


def test_a_problem_names_its_path_and_removed_shows_its_size(cli, google, add):
    add("gmail,drive")
    store = google.drive.stores[ME]
    note = store.add_file("Note.txt", b"x" * 2000)
    cli("sync")
    store.delete(note)
    google.inject(400, "files.get_media", item=store.add_file("Bad.txt", b"x"), times=None)
    said = cli("sync", status=1)
    assert "Home (Gmail): up to date.\n" in said
    assert "1 not copied" in said
    assert "Drive/My Drive  Bad.txt" in cli("problems")
    assert "The Removed folder keeps 2.0 kB" in cli("status")


def test_a_second_demo_in_the_same_folder_changes_nothing(cli, tmp_path):
    def run():
        cli("demo", "--headless", "--folder", "data")
        found = (p for p in tmp_path.glob("data/*/[A-Z]*/**/*") if p.is_file())
        return {path: path.read_bytes() for path in found}

    first = run()
    assert {".ics", ".vcf", ".csv", ".md"} <= {path.suffix for path in first}
    assert run() == first


def test_a_mail_sync_imports_nothing_of_the_other_services(cli, add):
    add("gmail")
    cli("sync")
    command = [sys.executable, "-X", "importtime", "-m", "desktopsync", "sync"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "connectors.google.gmail" in loaded
    for name in (
        "daemon.accounts",
        "cli.choices",
        "connectors.google.drive",
        "connectors.google.calendar",
        "connectors.google.contacts",
    ):
        assert name not in loaded
