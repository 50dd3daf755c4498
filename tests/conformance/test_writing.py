"""What every two-way connector promises, through the real engine against its server."""

from pathlib import Path

import pytest

from desktopsync.core import registry
from desktopsync.core.change import Pushed, Stale
from desktopsync.core.errors import Transient
from desktopsync.core.registry import Content
from desktopsync.core.tasks import State
from tests.conformance.backend import FIRST, GENERATED, SECOND, TRASH, for_services
from tests.conformance.mail_backend import message
from tests.support import finished

pytestmark = for_services(lambda spec: spec.two_way)

TEXTS = ["Alpha", "Bravo", "Charlie", "Delta", "Echo"]
"""Enough that one edit or deletion is no mass change."""
EVENT = "BEGIN:VCALENDAR|VERSION:2.0|BEGIN:VEVENT|UID:new|SUMMARY:Fresh|DTSTART:20260301T090000Z|"
NEW_FILES = {
    Content.MAIL: ("new:2,", message("Fresh").decode()),
    Content.EVENTS: ("new.ics", EVENT + "DURATION:PT1H|END:VEVENT|END:VCALENDAR|"),
    Content.CONTACTS: ("new.vcf", "BEGIN:VCARD|VERSION:3.0|FN:Sample New|NOTE:Fresh|END:VCARD|"),
    Content.FILES: ("new.txt", "Fresh\n"),
    Content.PAGES: ("new.md", "Fresh\n"),
}
LONG_WAIT_S = 900


class Pushes:
    """Stands between the engine and the `push` of the service's sources."""

    def __init__(self, service, monkeypatch):
        self.receipts = []
        self.before_next = None
        self.loses_next_reply = False
        load = registry.load
        name = registry.kind_of(service), registry.service(service).source

        def connect(*arguments):
            source = load(*name)(*arguments)
            push = source.push
            source.push = lambda *batch: self._push(push, *batch)
            return source

        monkeypatch.setattr(registry, "load", lambda *n: connect if n == name else load(*n))

    def _push(self, push, collection, changes):
        if act := self.before_next:
            self.before_next = None
            act()
        receipts = list(push(collection, changes))
        self.receipts += receipts
        if self.loses_next_reply:
            self.loses_next_reply = False
            assert [type(receipt) for receipt in receipts] == [Pushed]
            raise Transient("The connection was lost.")
        yield from receipts


class Account:
    def __init__(self, service, client, backend, pushes):
        self.content = registry.content_of(service)
        self.is_mail = self.content is Content.MAIL
        self.has_trash = registry.service(service).has_trash
        self.client = client
        self.backend = backend
        self.pushes = pushes
        self.keys = {text: backend.store(text) for text in TEXTS}
        self.expected = {FIRST: set(TEXTS), SECOND: set(), TRASH: set()}
        status = backend.add_account(client, "mine", two_way=True, send_deletions=True)
        self.folder = Path(status.folder)
        self.sync()
        self.first = self.file("Alpha").parent

    def sync(self):
        """Late enough that files have rested, and no earlier upload can still be on its way."""
        self.backend.clock.advance(LONG_WAIT_S)
        task = finished(self.client, self.client.sync())
        assert task.state is State.COMPLETED, task.error

    def files(self, text, top=""):
        top = self.folder / (top or self.content.value)
        paths = [p for p in top.rglob("*") if p.is_file() and p.suffix != ".jsonl"]
        shown = [p for p in paths if not any(n[0] == "." for n in p.relative_to(top).parts)]
        return [p for p in shown if p.name not in GENERATED and text.encode() in p.read_bytes()]

    def file(self, text):
        (path,) = self.files(text)
        return path

    def edit(self, old, new):
        path = self.file(old)
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))

    def star(self, text):
        path = self.file(text)
        stem, _, flags = path.name.partition(":2,")
        path.rename(path.parent.with_name("cur") / f"{stem}:2,F{flags}")

    def send(self):
        """Syncs, and checks that the server has what is expected and that nothing follows."""
        if self.content is Content.PAGES:
            finished(self.client, self.client.publish("mine"))
        self.sync()
        self.sync()
        sent = len(self.pushes.receipts)
        self.sync()
        assert len(self.pushes.receipts) == sent
        for place, texts in self.expected.items():
            assert sorted(self.backend.texts(place)) == sorted(texts), place

    def assert_quiet(self):
        assert self.client.problems() == self.client.conflicts() == []


@pytest.fixture
def pushes(service, monkeypatch):
    return Pushes(service, monkeypatch)


@pytest.fixture
def account(service, pushes, client, backend):
    return Account(service, client, backend, pushes)


def create(account):
    """A new file becomes one item."""
    name, text = NEW_FILES[account.content]
    directory = account.first.with_name("cur") if account.is_mail else account.first
    (directory / name).write_bytes(text.replace("|", "\r\n").encode())
    account.expected[FIRST].add("Fresh")
    account.send()
    assert len(account.files("Fresh")) == 1


def edit(account):
    """The item changes, and its old version is kept. Of a message, the flags change."""
    if account.is_mail:
        account.star("Alpha")
        account.send()
        assert account.backend.flags(account.keys["Alpha"]) == "F"
        return
    before = account.file("Alpha").read_bytes()
    account.edit("Alpha", "Fixed")
    account.expected[FIRST] ^= {"Alpha", "Fixed"}
    account.send()
    assert len(account.files("Fixed")) == 1
    assert before in [path.read_bytes() for path in account.files("Alpha", "Removed")]


def move(account):
    """The item moves. Where the service has no other place, the file is put back."""
    path = account.file("Bravo")
    second = account.folder / account.backend.second_directory
    if account.is_mail:
        for part in ("tmp", "new", "cur"):
            (second / part).mkdir(parents=True, exist_ok=True)
        second /= path.parent.name
    second.mkdir(exist_ok=True)
    path.rename(second / path.name)
    if account.backend.moves:
        account.expected[FIRST].remove("Bravo")
        account.expected[SECOND].add("Bravo")
    account.send()
    assert account.file("Bravo").parent == (second if account.backend.moves else path.parent)


def trash(account):
    """A deleted file's item goes to the service's trash. With no trash, it is kept here."""
    account.file("Charlie").unlink()
    account.expected[FIRST].remove("Charlie")
    if account.has_trash:
        account.expected[TRASH].add("Charlie")
    account.send()
    assert account.has_trash or len(account.files("Charlie", "Removed")) == 1


@pytest.mark.parametrize("change", [create, edit, move, trash])
def test_a_change_is_made_once(account, change):
    change(account)
    account.assert_quiet()


def test_a_lost_reply_makes_nothing_twice_and_no_conflict(account):
    for change in (create, edit, move, trash):
        account.pushes.loses_next_reply = change is not move or account.backend.moves
        change(account)
        assert not account.pushes.loses_next_reply
        account.assert_quiet()


def test_a_stale_edit_overwrites_nothing(account):
    """The item changes on the server after the listing, just before the edit is sent."""
    key = account.keys["Alpha"]
    account.pushes.before_next = lambda: account.backend.rewrite(key, "Foreign")
    if account.is_mail:  # flags have no version, and merge
        account.star("Alpha")
        account.edit("Bravo\r", "Fixed\r")  # a message's text is never sent again
        account.send()
        assert account.backend.flags(key) == account.file("Alpha").name[-2:] == "FS"
        return
    account.edit("Alpha", "Fixed")
    account.expected[FIRST] ^= {"Alpha", "Foreign"}
    account.send()
    assert [type(receipt) for receipt in account.pushes.receipts] == [Stale]
    assert len(account.files("Foreign")) == len(account.files("Fixed", "Removed")) == 1
