"""What the Drive tests share."""

import contextlib

from msgspec.structs import replace

from desktopsync.auth.vault import MemoryVault
from desktopsync.connectors.google.auth.login import BrowserSignIn, read_client_file
from desktopsync.connectors.google.drive.source import DriveSource
from desktopsync.connectors.google.settings import Drive
from desktopsync.core.accounts import DriveOptions
from desktopsync.core.settings import Services, Settings
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from desktopsync.mirror.staging import Staging
from tests.google.parts import ADDRESS, UNPACED, account_at
from tests.support import make_meter


def sign_in(google, folder, services=("drive",), two_way=()):
    """The account and its secret."""
    client = read_client_file(google.write_client_file(folder / "client.json"))
    flow = BrowserSignIn(client, list(services), two_way=two_way, clock=google.clock)
    google.approve(flow.url, ADDRESS)
    return account_at(google.url, client), flow.wait()


class Reader:
    """A connector, driven as the engine drives it."""

    def __init__(
        self, google, account, secret, sink: Staging, page_size=1000, limits=None, **options
    ):
        drive = Drive(**UNPACED, page_size=page_size, **limits or {})
        settings = Settings(services=Services(drive=drive))
        account = replace(account, drive=DriveOptions(**options))
        meter = make_meter("drive", settings, google.clock)
        self.source = DriveSource("work", account, lambda: secret, meter)
        self.collection, self.sink = self.source.collections()[-1], sink
        self.cursor, self.entries = None, {}

    def page(self):
        page = self.source.changes(self.collection, self.cursor)
        self.cursor = page.cursor
        self.entries |= {entry.id: entry for entry in page.entries}
        for id in page.removed:
            self.entries.pop(id, None)
        return page

    def follow(self):
        pages = [self.page()]
        while pages[-1].more:
            pages.append(self.page())
        return pages

    def fetch(self, id):
        if id not in self.entries:
            self.follow()
        (outcome,) = self.source.fetch(self.collection, [self.entries[id]], self.sink)
        return outcome

    def entry(self, id):
        self.follow()
        return self.entries[id]

    def push(self, change):
        self.source.check(self.collection, change)
        (receipt,) = self.source.push(self.collection, [change])
        return receipt


@contextlib.contextmanager
def engine(google, profile, vault=None, **options):
    """A client with the account "work", whose folder is "copy" in the profile."""
    with Host(profile, vault=vault or MemoryVault(), clock=google.clock, scheduling=False):
        client = Client(profile)
        flow = client.begin_add_google(
            "work",
            client_secrets=google.write_client_file(profile.data_dir / "client.json"),
            api_url=google.url,
            folder=profile.data_dir / "copy",
            **{"services": ["gmail", "drive"]} | options,
        )
        google.approve(flow.url, ADDRESS)
        client.finish_sign_in(flow)
        yield client


def content_of(store, id):
    return b"".join(store.items[id].content.chunks())
