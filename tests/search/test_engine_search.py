"""Search through a running engine."""

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.errors import BadInput
from desktopsync.core.hits import Results
from desktopsync.daemon import indexer
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.search.copies import Copies
from tests.support import add_imap, eventually, finished


def test_an_inline_engine_indexes_when_asked_and_previews_only_what_is_indexed(profile, dovecot):
    with Host(profile, vault=MemoryVault(), scheduling=False):
        client = Client(profile)
        add_imap(client, "work", dovecot, dovecot.mailbox(12, 3))
        finished(client, client.sync())
        assert not (profile.data_dir / "index.db").exists()
        client.index()
        results = client.search("to:user@example.org")
        assert (len(results.hits), results.indexing, results.left) == (12, False, 0)
        preview = client.hit_preview(results.hits[0].path)
        assert preview.title == results.hits[0].title
        assert ("To", "user@example.org") in preview.fields
        for path in (profile.config_file, f"{results.hits[0].path}/../../../labels.jsonl"):
            with pytest.raises(BadInput, match="is not in the search index"):
                client.hit_preview(path)
        with pytest.raises(BadInput, match="is not a date"):
            client.search("before:2024-13")


def test_removal_by_an_inline_engine_leaves_no_text_and_at_last_no_index(profile):
    copies = Copies(profile, "work", "home")
    copies.mail("work/Mail/Inbox", "Invoice", "confidential")
    copies.mail("home/Mail/Inbox", "Invoice", "homely")
    assert len(copies.hits("invoice")) == 2

    def remove(name):
        with Host(profile, vault=MemoryVault(), scheduling=False):
            Client(profile).remove(name)
        return b"".join(path.read_bytes() for path in profile.data_dir.glob("index.db*"))

    left = remove("work")
    assert (b"fidential" in left, b"homely" in left) == (False, True)
    assert remove("home") == b""


def test_a_search_says_when_it_may_have_missed_something(profile, monkeypatch):
    copies = Copies(profile, "work", "home")
    copies.mail("work/Mail/Inbox", "Invoice")
    with Host(profile, vault=MemoryVault(), scheduling=False):
        client = Client(profile)
        away = (copies.top / "work").rename(copies.top / "away")
        client.index()
        assert client.search("invoice") == Results([], True, 0, ["work"])
        away.rename(copies.top / "work")
        eventually(lambda: not client.search("invoice").indexing)
        results = client.search("invoice")
        assert (len(results.hits), results.skipped) == (1, [])
        monkeypatch.setattr(indexer, "_FRESH_FOR_S", -1)
        assert client.search("invoice").indexing


def test_a_resident_engine_indexes_behind_each_sync_and_mends_a_lost_index(
    profile, dovecot, monkeypatch
):
    monkeypatch.setattr(indexer, "_AFTER_TASK_S", 0)
    copies = Copies(profile)
    user = dovecot.mailbox(5)
    with Host(profile, vault=MemoryVault()):
        client = Client(profile)
        add_imap(client, "work", dovecot, user, folder=copies.top)
        client.index()
        finished(client, client.sync())
        eventually(lambda: len(client.search("kind:mail").hits) == 5)
        eventually(lambda: not client.search("kind:mail").indexing)
        (profile.data_dir / "index.db").unlink()
        assert client.search("kind:mail").indexing
        eventually(lambda: len(client.search("kind:mail").hits) == 5)
        client.remove("work")
        assert client.search("kind:mail").hits == []


def test_an_inline_engine_can_index_what_arrives_without_being_waited_for(
    profile, dovecot, monkeypatch
):
    monkeypatch.setattr(indexer, "_AFTER_TASK_S", 0)
    with Host(profile, vault=MemoryVault(), scheduling=False):
        client = Client(profile)
        add_imap(client, "work", dovecot, dovecot.mailbox(12, 3))
        client.index_along()
        finished(client, client.sync())
        eventually(lambda: client.totals("kind:mail ").count == 12)  # which asks for no round
