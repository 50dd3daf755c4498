"""What the contacts tests share. Cards are read with icalendar's parser, which wrote none."""

import json
import re
from base64 import b64decode, b64encode
from pathlib import Path
from typing import NamedTuple

from googleapiclient.discovery_cache import get_static_doc
from icalendar.parser import Contentlines

from desktopsync.connectors.google.contacts.source import ContactsSource
from desktopsync.connectors.google.settings import Contacts
from desktopsync.core.change import Update
from desktopsync.core.errors import CursorExpired
from desktopsync.core.model import Failed, Part
from desktopsync.core.settings import Services, Settings
from desktopsync.core.tasks import State
from desktopsync.ipc.client import Client
from tests.google.parts import ADDRESS
from tests.support import MemorySink, finished, make_meter

DOCUMENT = json.loads(get_static_doc("people", "v1"))
JPEG = b"\xff\xd8\xff" + bytes(range(256)) * 20


class Line(NamedTuple):
    group: str
    name: str
    types: list
    value: str


class Card:
    def __init__(self, data):
        self.data, self.lines = data, []
        for line in filter(None, Contentlines.from_ical(data.decode())):
            name, _, value = line.parts()
            group, _, name = name.rpartition(".")
            types = re.findall(r";TYPE=(\w+)", line.partition(":")[0])
            self.lines.append(Line(group, name, types, value))

    def values(self, name):
        return [line.value for line in self.lines if line.name == name]

    def one(self, name):
        (value,) = self.values(name)
        return value

    def labelled(self, name):
        """Each value, with its label or else its types."""
        labels = {line.group: line.value for line in self.lines if line.name == "X-ABLabel"}
        return {v: labels.get(group, types) for group, n, types, v in self.lines if n == name}

    @property
    def record(self):
        return json.loads(self.one("X-GOOGLE-PERSON"))

    @property
    def photo(self):
        return b"".join(b64decode(value, validate=True) for value in self.values("PHOTO"))


def vcf(*lines, version="3.0"):
    lines = "BEGIN:VCARD", f"VERSION:{version}", *lines, "END:VCARD", ""
    return "\r\n".join(lines).encode()


def edited(data, *swaps, add=(), drop=()):
    """As in a text editor. What X-GOOGLE-PERSON says is left alone."""
    lines = data.decode().replace("\r\n ", "").split("\r\n")[2:-2]
    for old, new in swaps:
        assert any(old in line for line in lines if not line.startswith("X-GOOGLE"))
        lines = [x if x.startswith("X-GOOGLE") else x.replace(old, new) for x in lines]
    return vcf(*(line for line in lines if not line.startswith(drop)), *add)


def photo_line(data):
    return f"PHOTO;ENCODING=b;TYPE=JPEG:{b64encode(data).decode()}"


def living(book):
    return {id: person for id, person in book.people.items() if not person.deleted}


class Body:
    modified_at = 0

    def __init__(self, data):
        self.data, self.size, self.note = data, len(data), ""

    def read(self):
        return self.data


class Copy:
    """A connector with its meter, driven as the engine drives it."""

    def __init__(self, account, secret, clock, **limits):
        contacts = Contacts(**{"user_units_per_minute": None} | limits)
        self.meter = make_meter("contacts", Settings(services=Services(contacts=contacts)), clock)
        self.source = ContactsSource("main", account, lambda: secret, self.meter)
        (self.collection,) = self.source.collections()
        self.cursor, self.entries, self.cards, self.problems = None, {}, {}, {}
        self._versions = {}

    def page(self):
        page = self.source.changes(self.collection, self.cursor)
        self.cursor = page.cursor
        if Part.OPENS in page.part:
            self.entries = {}
        self.entries |= {entry.id: entry for entry in page.entries}
        for id in page.removed:
            self.entries.pop(id, None)
        return page

    def pages(self):
        pages = [self.page()]
        while pages[-1].more:
            pages.append(self.page())
        return pages

    def push(self, *changes):
        for change in changes:
            self.source.check(self.collection, change)
        receipts = {r.id: r for r in self.source.push(self.collection, list(changes))}
        return [receipts[change.id] for change in changes]

    def edit(self, id, *swaps, **more):
        return Update(self.entries[id], Body(edited(self.cards[id].data, *swaps, **more)))

    def sync(self):
        """Returns the ids whose cards were written."""
        try:
            self.pages()
        except CursorExpired:
            self.cursor = None
            self.pages()
        due = [
            entry for id, entry in self.entries.items() if self._versions.get(id) != entry.version
        ]
        sink, written, self.problems = MemorySink(), set(), {}
        for entry, outcome in zip(due, self.source.fetch(self.collection, due, sink), strict=True):
            if isinstance(outcome, Failed):
                self.problems[entry.id] = outcome.error
            else:
                self.cards[entry.id] = Card(sink[outcome.body.path])
                if outcome.lacking:
                    self.problems[entry.id] = outcome.lacking
                else:
                    self._versions[entry.id] = entry.version
                written.add(entry.id)
        self.cards = {id: card for id, card in self.cards.items() if id in self.entries}
        return written


def add_account(google, profile, **more):
    """To the running engine. Returns the account's folder, and a function that syncs it."""
    client, client_file = Client(profile), google.write_client_file(profile.data_dir / "id.json")
    options = {"services": ["gmail", "contacts"], "folder": profile.data_dir / "copy", **more}
    flow = client.begin_add_google(
        "main", client_secrets=client_file, api_url=google.url, **options
    )
    google.approve(flow.url, ADDRESS)

    def sync(timeout_s=60):
        ended = [finished(client, [task], timeout_s) for task in client.sync()]
        assert [task.state for task in ended] == [State.COMPLETED] * 2, ended

    return Path(client.finish_sign_in(flow).folder), sync
