"""Contacts to disk, through the real engine and its client."""

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.daemon.host import Host
from desktopsync.demo.google import Reply, people_samples
from desktopsync.ipc.client import Client
from tests.contacts.parts import JPEG, Card, add_account
from tests.google.parts import ADDRESS


@pytest.fixture
def account(google, profile):
    profile.create()
    profile.config_file.write_text("services: {contacts: {user_units_per_minute: null}}")
    with Host(profile, vault=MemoryVault(), clock=google.clock, scheduling=False):
        yield add_account(google, profile)


def cards(folder):
    return {path.name: Card(path.read_bytes()) for path in folder.rglob("*.vcf")}


def test_an_expired_token_touches_no_file(google, account):
    def stamps():
        return {path: path.stat().st_ctime_ns for path in folder.rglob("*.vcf")}

    folder, sync = account
    people_samples.fill(google, ADDRESS)
    sync()
    before = stamps()
    google.clock.advance(8 * 86_400)
    sync()
    assert (stamps(), len(before), google.calls["photo"]) == (before, 4, 1)


def test_a_renamed_person_or_group_and_a_new_resource_name_reach_the_file(book, account):
    folder, sync = account
    group = book.create_group("Old")
    renamed, linked = book.add("Sample 1", groups=[group]), book.add("Sample 2")
    sync()
    book.update(renamed, names=[{"displayName": "Sample 3"}])
    linked = book.link_profile(linked)
    sync()
    book.rename_group(group, "New")
    sync()

    found = {
        n: (c.one("UID"), c.values("CATEGORIES")) for n, c in cards(folder / "Contacts").items()
    }
    assert found == {"Sample 3.vcf": (renamed, ["New"]), "Sample 2.vcf": (linked, [])}


def test_namesakes_and_awkward_names_each_get_a_file(book, account):
    folder, sync = account
    ids = {book.add(name) for name in ("Sample", "Sample", "sample", "../..", "a/b", "字" * 300)}
    sync()
    paths = list((folder / "Contacts").iterdir())
    assert {Card(path.read_bytes()).one("UID") for path in paths} == ids
    assert {path.suffix for path in paths} == {".vcf"}


def test_a_refused_photo_is_listed_by_name_and_tried_again(google, book, profile, account):
    folder, sync = account
    book.add("Sample Billing", photo=JPEG), book.add("Sample Reception")
    google.inject(Reply.html("Not Found", 404), "photo")
    sync()
    (problem,) = Client(profile).problems()
    assert "Sample Billing" in str(problem)
    assert sorted(cards(folder / "Contacts")) == ["Sample Billing.vcf", "Sample Reception.vcf"]

    sync()
    assert (cards(folder / "Contacts")["Sample Billing.vcf"].photo, Client(profile).problems()) == (
        JPEG,
        [],
    )
