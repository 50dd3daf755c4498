"""Changes pushed straight to a source, with no engine."""

import secrets

import pytest

from desktopsync.connectors.dav.settings import DavAccount
from desktopsync.connectors.dav.source import CalendarSource, ContactSource
from desktopsync.core.change import Create, Pushed, Update
from desktopsync.daemon.probe.items import Text
from tests.rig import PASSWORD
from tests.support import make_meter


class Pusher:
    def __init__(self, dav, kind, service):
        url = dav.url.rstrip("/")
        account = DavAccount(
            user=dav.name,
            url=dav.url,
            ca_file=str(dav.ca_file),
            calendar_homes=(url + dav.calendar_home,),
            contact_homes=(url + dav.book_home,),
        )
        self.source = kind("mine", account, lambda: PASSWORD, make_meter(service))
        (self.first,) = self.source.collections()

    def make(self, name):
        assert list(self.source.make_folders([(name,)])) == [((name,), None)]
        (made,) = (each for each in self.source.collections() if each.name == name)
        return made

    def push(self, change, collection=None):
        self.source.check(collection or self.first, change)
        (receipt,) = self.source.push(collection or self.first, [change])
        return receipt

    def create(self, content, collection=None):
        """Returns the new entry."""
        receipt = self.push(new(content), collection)
        assert isinstance(receipt, Pushed), receipt
        assert not receipt.dropped
        return receipt.entries[0]

    def update(self, entry, old, new):
        assert old in entry.file.facts
        return self.push(Update(entry, Text(entry.file.facts.replace(old, new), 0)))

    def read(self, path):
        return self.source.read(self.first, path.rpartition("/")[2])


def new(content):
    return Create(secrets.token_hex(16), Text(content, 0))


@pytest.fixture
def events(dav):
    pusher = Pusher(dav, CalendarSource, "caldav")
    yield pusher
    pusher.source.close()


@pytest.fixture
def contacts(dav):
    pusher = Pusher(dav, ContactSource, "carddav")
    yield pusher
    pusher.source.close()
