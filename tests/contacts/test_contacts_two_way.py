"""Local changes, through the real engine, to the simulator."""

import os
import time
from contextlib import ExitStack

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.config.profile import Profile
from desktopsync.connectors.google.contacts.book import LAG_S
from desktopsync.daemon.host import Host
from desktopsync.demo.google import Wire, people_view
from desktopsync.ipc.client import Client
from tests.contacts.parts import JPEG, Card, add_account, edited, living, photo_line, vcf

BILLING = "Sample Billing.vcf"
CONFIG = "{services: {contacts: {user_units_per_minute: null}}, retry: {request_tries: 2}}"


class Computer:
    def __init__(self, google, profile, **options):
        self.root, self._sync = add_account(google, profile, two_way=True, **options)
        self.folder, self.client = self.root / "Contacts", Client(profile)

    def sync(self):
        self._sync()
        return {path.name: path.read_bytes() for path in self.folder.glob("*.vcf")}

    def save(self, name, data):
        (self.folder / name).write_bytes(data)
        os.utime(self.folder / name, (time.time() - 60,) * 2)  # it has settled
        return data

    def edit(self, *swaps, **more):
        return self.save(BILLING, edited((self.folder / BILLING).read_bytes(), *swaps, **more))

    def removed(self):
        return [path.read_bytes() for path in (self.root / "Removed").rglob("*.vcf")]


@pytest.fixture
def id(book):
    return book.add("Sample Billing", phoneNumbers=[{"value": "555 0100"}], skills=[{"value": "S"}])


@pytest.fixture
def computer(google, id, tmp_path):
    google.people.limits.units_per_minute = 10_000
    google.clock.speed = 50
    with ExitStack() as stack:

        def computer(name="one", **options):
            profile = Profile.at(tmp_path / name)
            profile.create()
            profile.config_file.write_text(CONFIG)
            host = Host(profile, vault=MemoryVault(), clock=google.clock, scheduling=False)
            stack.enter_context(host)
            made = Computer(google, profile, **options)
            made.sync()
            return made

        yield computer


def test_new_edited_and_deleted_files_go_up_and_a_second_sync_sends_nothing(book, id, computer):
    book.add("Sample Old")
    here = computer(send_deletions=True)
    here.edit(("0100", "0101"))
    here.save("one.vcf", vcf("N:Post;Sample", "CATEGORIES:New", photo_line(JPEG), version="2.1"))
    several = here.save("several.vcf", vcf("FN:A") + vcf("FN:B"))
    here.save("wrong.vcf", b"Name,Phone")
    (here.folder / "Sample Old.vcf").unlink()
    files, revision = here.sync(), book.revision

    assert files.keys() == {BILLING, "Sample Post.vcf", "A.vcf", "B.vcf", "wrong.vcf"}
    post, fields = Card(files["Sample Post.vcf"]), book.people[id].fields
    assert (post.one("CATEGORIES"), post.photo, len(living(book))) == ("New", JPEG, 4)
    assert (fields["phoneNumbers"], fields["skills"]) == ([{"value": "555 0101"}], [{"value": "S"}])
    assert several in here.removed()
    (problem,) = here.client.problems()
    assert "BEGIN:VCARD" in str(problem)
    assert (here.sync(), book.revision) == (files, revision)


def test_two_profiles_merge_their_edits_and_converge(book, computer):
    one, two = computer(), computer("two")
    one.edit(add=["TEL:555 0101", "NOTE:One"])
    two.edit(add=["TEL:555 0102", "EMAIL:two@example.com"])
    two.save("new.vcf", vcf("FN:Sample New"))
    one.sync()
    files, revision = two.sync(), book.revision

    assert (one.sync(), two.sync(), book.revision) == (files, files, revision)
    card = Card(files[BILLING])
    assert card.values("TEL") == ["555 0100", "555 0101", "555 0102"]
    assert (card.one("NOTE"), card.one("EMAIL")) == ("One", "two@example.com")
    assert (len(files), one.client.conflicts(), two.client.conflicts()) == (2, [], [])


def test_lost_replies_make_nothing_twice_and_no_conflict(google, book, computer):
    here = computer()
    here.edit(add=["TEL:555 0101"])
    here.save("new.vcf", vcf("FN:Sample New"))
    google.inject(Wire.LOST, "people.batchCreateContacts")
    google.inject(Wire.LOST, "people.updateContact")
    here.sync()
    google.clock.advance(LAG_S)
    files = here.sync()

    assert (sorted(files), len(living(book))) == ([BILLING, "Sample New.vcf"], 2)
    assert Card(files[BILLING]).values("TEL") == ["555 0100", "555 0101"]
    assert here.client.problems() == here.client.conflicts() == []


def test_an_unconfirmed_card_that_never_appears_is_sent_by_a_later_sync(google, computer):
    here = computer()
    google.inject(503, "people.batchCreateContacts")
    here.save("new.vcf", vcf("FN:Sample New"))
    assert "new.vcf" in here.sync()
    google.clock.advance(LAG_S)
    assert sorted(here.sync()) == [BILLING, "Sample New.vcf"]


def test_an_edited_file_is_kept_only_if_google_took_less_than_it_says(computer):
    here = computer()
    first = here.sync()[BILLING]
    here.edit(("0100", "0101"), add=["EMAIL:billing@example.com"])
    second = here.sync()[BILLING]
    assert (Card(second).values("TEL"), here.removed()) == (["555 0101"], [first])
    ours = here.edit(("0101", "0102"), add=["GEO:1;2"])
    assert Card(here.sync()[BILLING]).values("TEL") == ["555 0102"]
    assert sorted(here.removed()) == sorted([first, second, ours])


def test_a_file_both_renamed_and_edited_is_still_its_contact(book, id, computer):
    here = computer()
    here.edit(("0100", "0101"))
    (here.folder / BILLING).rename(here.folder / "Other.vcf")
    assert (list(here.sync()), list(living(book))) == ([BILLING], [id])
    assert book.people[id].fields["phoneNumbers"] == [{"value": "555 0101"}]


def test_a_label_whose_name_google_keeps_holds_up_no_contact(computer, book, monkeypatch):
    make, book.groups["contactGroups/family"] = book.create_group, "family"
    monkeypatch.setattr("desktopsync.demo.google.people.SYSTEM_GROUPS", [*book.groups])

    def create_group(name):
        if name in ("Family", "Kept"):
            raise people_view.refusal(409, "ALREADY_EXISTS", "Contact group name already exists.")
        return make(name)

    monkeypatch.setattr(book, "create_group", create_group)
    one = computer()
    for label in ("Family", "Kept", "Work"):
        one.save(f"{label}.vcf", vcf(f"FN:In {label}", f"CATEGORIES:{label}"))
    files = one.sync()
    assert sorted(files) == ["In Family.vcf", "In Work.vcf", "Kept.vcf", BILLING]
    assert b"CATEGORIES:Family (label)" in files["In Family.vcf"]
    (problem,) = one.client.problems()
    assert "does not allow a new label" in problem.cause


def test_contacts_go_both_ways_if_google_refuses_the_unlisted_field(computer, monkeypatch):
    monkeypatch.setattr(people_view, "FIELDS", people_view.FIELDS - {"fileAses"})
    one = computer()
    one.save("new.vcf", vcf("FN:Sales"))
    one.edit(("555 0100", "555 0199"))
    assert sorted(one.sync()) == ["Sales.vcf", BILLING]
    assert b"555 0199" in computer("two").sync()[BILLING]
    assert not one.client.problems()


def test_a_card_with_parameters_that_google_drops_is_kept(computer):
    here = computer()
    address = 'ADR;LABEL="Side door":;;Main St;;;;'
    here.save("Office.vcf", vcf("FN:Office", "N:;Office;;;", address, version="4.0"))
    here.sync()
    here.sync()
    assert [b"Side door" in card for card in here.removed()] == [True]
