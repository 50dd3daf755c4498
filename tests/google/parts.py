"""What the Google tests share."""

from msgspec.structs import replace

from desktopsync.connectors.google.auth.login import BrowserSignIn
from desktopsync.connectors.google.gmail.source import GmailSource
from desktopsync.connectors.google.settings import Gmail, GoogleAccount
from desktopsync.connectors.imap.settings import GmailImap
from desktopsync.core.model import Entry
from desktopsync.core.settings import Services, Settings
from tests.support import MemorySink, make_meter

ADDRESS = "owner@example.com"
UNPACED = {"user_units_per_minute": None, "project_units_per_minute": None}


def mail(number):
    return b"Subject: Sample %d\r\n\r\nBytes that are no text: \xff\xfe\x00?>~\r\n" % number


def whose(source):
    """The cheapest call there is."""
    return source._changes.profile().email_address


def sign_in(google, client, address=ADDRESS, fast=False, two_way=()):
    flow = BrowserSignIn(client, ["gmail"], fast=fast, two_way=two_way, clock=google.clock)
    google.approve(flow.url, address)
    return flow.wait()


def account_at(url, client):
    return GoogleAccount(
        user=ADDRESS,
        client_id=client.client_id,
        project=client.project,
        auth_uri=client.auth_uri,
        token_uri=client.token_uri,
        api_url=url,
    )


def fast_account(google, client):
    imap = {"imap_port": google.imap.port, "imap_ca_file": str(google.imap.ca_file)}
    return replace(account_at(google.url, client), fast=True, imap_host="127.0.0.1", **imap)


class Outgoing:
    """A local file, as the engine hands it over."""

    modified_at, note = 0.0, ""

    def __init__(self, data):
        self.data, self.size = data, len(data)

    def read(self, offset=0, length=-1):
        return self.data[offset:] if length < 0 else self.data[offset : offset + length]


class Reader:
    """A connector with its meter, driven as the engine drives it."""

    def __init__(self, account, secret, clock=None, imap=None, **limits):
        settings = Settings(
            services=Services(gmail=Gmail(**UNPACED | limits), gmail_imap=GmailImap(**imap or {}))
        )
        self.meter = make_meter("gmail", settings, clock)
        self.source = GmailSource("my mail", account, secret, self.meter)
        self.sink = MemorySink()
        self.cursor = None

    def page(self):
        (collection,) = self.source.collections()
        page = self.source.changes(collection, self.cursor)
        self.cursor = page.cursor
        return page

    def pages(self):
        pages = [self.page()]
        while pages[-1].more:
            pages.append(self.page())
        return pages

    def push(self, *changes):
        (collection,) = self.source.collections()
        for change in changes:
            self.source.check(collection, change)
        return list(self.source.push(collection, list(changes)))

    def fetch(self, id, rank=0):
        (outcome,) = self.source.fetch(None, [Entry(id, rank=rank)], self.sink)
        return outcome


def apply(pages, tags=None):
    """The tags of every message after these pages."""
    tags = dict(tags or {})
    for page in pages:
        tags |= {entry.id: set(entry.tags or ()) for entry in page.entries}
        for retag in page.retags:
            if retag.id in tags:
                tags[retag.id] = (tags[retag.id] | retag.add) - retag.remove
        for id in page.removed:
            tags.pop(id, None)
    return tags
