"""The fast route, and the simulator's IMAP under it."""

import imaplib
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from desktopsync.connectors.google.auth.login import BrowserSignIn
from desktopsync.core.errors import DiskError, NeedsLogin, Throttled
from desktopsync.core.model import Entry, Gone
from tests.google.parts import ADDRESS, Reader, fast_account, mail, sign_in

DAY_S = 86_400


@pytest.fixture
def fast(google, client):
    readers = []

    def fast(full_access=True, account=None, **limits):
        secret = sign_in(google, client, fast=full_access)
        config = replace(fast_account(google, client), **account or {})
        readers.append(Reader(config, lambda: secret, google.clock, **limits))
        return readers[-1]

    yield fast
    for reader in readers:
        reader.source.close()


def backlog(box, *labellings, size=0):
    return [
        Entry(
            box.deliver(mail(n) + bytes(size), labels, 1_500_000_000 + n), frozenset(labels), rank=1
        )
        for n, labels in enumerate(labellings)
    ]


def assert_fetches_each_once(reader, box, entries):
    outcomes = list(reader.source.fetch(None, entries, reader.sink))
    got = [(o.entry.id, reader.sink[o.body.path], o.arrived_at) for o in outcomes]
    messages = [box.messages[entry.id] for entry in entries]
    assert sorted(got) == sorted((m.id, m.raw, m.arrived_ms / 1000) for m in messages)
    assert {box.downloads[entry.id] for entry in entries} == {1}
    return outcomes


def test_it_asks_for_full_access_and_nothing_else(client):
    flow = BrowserSignIn(client, ["gmail"], fast=True)
    flow.cancel()
    assert "&scope=https%3A%2F%2Fmail.google.com%2F&" in flow.url


def test_a_read_only_login_is_told_why_it_must_sign_in_again(fast):
    with pytest.raises(NeedsLogin, match=r"fast route.*full access") as caught:
        fast(full_access=False).source.collections()
    assert caught.value.remedy == "Sign in again: desktopsync login 'my mail'"


def test_the_backlog_comes_over_imap_from_folders_of_any_name(google, box, fast):
    google.imap.folders = {
        "[GoogleMail]/Alle": "\\All",
        "Papierkorb": "\\Trash",
        "M&APw-ll": "\\Junk",
    }
    entries = backlog(box, ["INBOX"], ["TRASH"], ["SPAM"], *[[]] * 97)
    outcomes = assert_fetches_each_once(fast(), box, entries)
    assert {outcome.entry for outcome in outcomes} == set(entries)
    assert google.calls["messages.get"] == 0


def test_new_mail_comes_over_the_api(google, box, fast):
    fast().fetch(box.deliver(mail(1)), rank=0)
    assert (google.calls["messages.get"], google.imap.downloads) == (1, {})


def test_the_api_brings_what_imap_lacks_and_says_what_is_gone(google, box, fast):
    plain, hidden, moved, deleted = backlog(box, [], [], [], [])
    google.imap.hidden.add(hidden.id)
    box.relabel(moved.id, add=["TRASH"])
    box.delete(deleted.id)
    reader = fast()
    assert_fetches_each_once(reader, box, [plain, hidden, moved])
    assert google.imap.downloads == {plain.id: 1}
    assert reader.fetch(deleted.id, rank=1) == Gone(deleted.id)


@pytest.mark.parametrize("trouble", ["off", "full", "locked", "no All Mail", "down", "untrusted"])
def test_the_api_does_it_all_when_imap_will_not(google, box, fast, dead_url, trouble):
    google.imap.enabled = trouble != "off"
    google.limits.imap_connections = 0 if trouble == "full" else 15
    google.limits.imap_bytes_per_day = 0 if trouble == "locked" else 10**9
    if trouble == "no All Mail":
        del google.imap.folders["[Gmail]/All Mail"]
    changes = {
        "down": {"imap_port": int(dead_url.rpartition(":")[2])},
        "untrusted": {"imap_ca_file": None},
    }
    reader = fast(account=changes.get(trouble))
    for entry in backlog(box, [], [], []):
        assert_fetches_each_once(reader, box, [entry])
    assert (google.calls["messages.get"], reader.source.fetch_size) == (3, 1)
    assert google.imap.refusals.total() <= (2 if trouble == "off" else 1)  # with a new token too


def test_imap_is_tried_again_later(google, box, fast):
    google.imap.enabled, reader, (first, second) = False, fast(), backlog(box, [], [])
    assert_fetches_each_once(reader, box, [first])
    google.imap.enabled = True
    google.clock.advance(3600)
    assert_fetches_each_once(reader, box, [second])
    assert google.imap.downloads == {second.id: 1}


def test_a_lock_out_in_the_middle_of_a_list_loses_and_repeats_nothing(google, box, fast):
    google.limits.imap_bytes_per_day = 25_000
    assert_fetches_each_once(fast(), box, backlog(box, *[[]] * 6, size=10_000))
    assert (google.imap.downloads.total(), google.calls["messages.get"]) == (3, 3)


def test_a_budget_spent_in_the_middle_of_a_list_repeats_nothing(google, box, fast):
    reader = fast(imap={"user_bytes_per_day": 2_500_000})
    assert_fetches_each_once(reader, box, backlog(box, *[[]] * 50, size=60_000))
    assert (google.imap.downloads.total(), google.calls["messages.get"]) == (39, 11)


def test_lanes_share_the_one_connection_that_is_left(google, box, fast):
    google.limits.imap_connections, reader = 1, fast()
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda e: assert_fetches_each_once(reader, box, [e]), backlog(box, *[[]] * 12))
        )
    assert google.imap.downloads.total() == 12


def test_both_allowances_are_spent_every_day(google, box, fast):
    reader = fast(imap={"user_bytes_per_day": 100_000}, user_bytes_per_day=115_000)
    entries = iter(backlog(box, *[[]] * 12, size=40_000))
    for day in (1, 2):
        for _ in range(5):
            assert_fetches_each_once(reader, box, [next(entries)])
        assert (google.imap.downloads.total(), google.calls["messages.get"]) == (3 * day, 2 * day)
        with pytest.raises(Throttled) as caught:
            reader.fetch(next(entries).id, rank=1)
        assert caught.value.backlog_only
        google.clock.advance(DAY_S + 900)


def test_a_list_cut_for_imap_does_not_keep_the_api_for_long(google, box, fast):
    google.imap.enabled, reader = False, fast()
    google.observer = lambda name, *_: name == "messages.get" and google.clock.advance(3)
    with pytest.raises(Throttled) as caught:
        list(reader.source.fetch(None, backlog(box, *[[]] * 10), reader.sink))
    assert google.calls["messages.get"] <= 2
    assert caught.value.until <= google.clock.now()


def test_a_full_disk_is_not_put_down_to_imap(google, box, fast):
    class Full:
        def stage(self, chunks):
            raise DiskError("The disk is full.")

    with pytest.raises(DiskError):
        list(fast().source.fetch(None, backlog(box, []), Full()))
    assert google.calls["messages.get"] == 0


def test_the_finishing_time_counts_imap_only_while_it_works(google, box, fast):
    reader = fast(imap={"user_bytes_per_day": 10**6}, user_bytes_per_day=10**6)

    def days():
        return round((reader.source.earliest_finish(1_500_000) - google.clock.now()) / DAY_S)

    assert days() == 0
    google.imap.enabled = False
    assert_fetches_each_once(reader, box, backlog(box, []))
    assert days() == 2


@pytest.mark.parametrize("full_access", [False, True])
def test_another_client_signs_in_to_the_simulator_only_with_full_access(
    google, box, client, full_access
):
    sign_in(google, client, fast=full_access)
    (token,), id = google.oauth.access_tokens, box.deliver(mail(1))
    answers = iter([f"user={ADDRESS}\1auth=Bearer {token}\1\1", ""])
    context = ssl.create_default_context(cafile=google.imap.ca_file)
    with imaplib.IMAP4_SSL("127.0.0.1", google.imap.port, ssl_context=context) as imap:
        if not full_access:
            with pytest.raises(imap.error, match="AUTHENTICATIONFAILED"):
                imap.authenticate("XOAUTH2", lambda _: next(answers))
            return
        imap.authenticate("XOAUTH2", lambda _: next(answers))
        imap.select('"[Gmail]/All Mail"', readonly=True)
        (uid,) = imap.uid("SEARCH", "X-GM-MSGID", str(int(id, 16)))[1]
        assert imap.uid("FETCH", uid, "(BODY.PEEK[])")[1][0][1] == mail(1)


def test_a_message_is_kept_as_imap_sends_it_even_if_the_api_would_differ(google, box, fast):
    google.imap.adds_returns, reader = True, fast()
    entry = Entry(box.deliver(b"Subject: Bare\n\nline ends\n"), rank=1)
    (outcome,) = reader.source.fetch(None, [entry], reader.sink)
    assert reader.sink[outcome.body.path] == b"Subject: Bare\r\n\r\nline ends\r\n"
    assert (outcome.entry, box.downloads.total()) == (entry, 1)
