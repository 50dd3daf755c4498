"""Servers that show only their newest mail, and mailboxes that only look like that."""

import time

import pytest

from desktopsync.connectors.imap import quirks
from desktopsync.core.errors import Unavailable
from desktopsync.core.settings import Settings
from desktopsync.jobs.verify import UNLISTED
from tests.engine.test_verify import VERIFY
from tests.imap.helpers import append, expunge
from tests.imap.scripted import body
from tests.restore.parts import nobody
from tests.rig.mailrig import HOST

DAY_S = 86_400


@pytest.fixture
def play(monkeypatch):
    return lambda host: monkeypatch.setitem(
        quirks._BY_DOMAIN, (HOST,), quirks.quirks_of(host, set())
    )


def aged(server, **folders):
    """A new user. Each folder gets a message for each age in days."""
    user = nobody()
    with server.connect(user) as client:
        for folder, ages in folders.items():
            client.create(folder)
            for number, days in enumerate(ages):
                client.append(folder, None, time.time() - days * DAY_S, body(number))
    return user


def erase(server, user, folder, numbers):
    with server.connect(user) as client:
        client.select(folder)
        client.store(numbers, "+FLAGS", r"\Deleted")
        client.expunge()


def test_what_slides_out_of_a_window_of_1000_stays_in_place(dovecot, relayed):
    user = dovecot.mailbox(1000)
    solo = relayed(dovecot, user)
    solo.settings, solo.review_above = Settings(), 1
    assert solo.sync().problems == []
    append(dovecot, user, body(1)), append(dovecot, user, body(2))
    expunge(dovecot, user, "1:2")
    assert (solo.check().stored(), solo.stored("Removed"), solo.reviews) == (1002, 0, [])
    assert "only the newest 1,000 messages" in solo.check().causes()
    assert solo.errand(VERIFY).report.counts[UNLISTED] == 1
    append(dovecot, user, body(3))  # the limit is lifted
    assert (solo.check().stored(), solo.problems) == (1003, [])


@pytest.mark.parametrize(
    ("known", "oldest_days", "cut", "hidden"),
    [
        (True, 29, True, True),
        (True, 3, True, True),
        (True, 29, False, False),
        (True, 60, True, False),
        (False, 29, True, True),
        (False, 3, True, False),
    ],
)
def test_a_window_of_30_days_is_reported(exchange, relayed, play, known, oldest_days, cut, hidden):
    if known:
        play("imap.163.com")
    user = aged(exchange, INBOX=[oldest_days] * 3 + [1])
    expunge(exchange, user, "1" if cut else "3")
    solo = relayed(exchange, user).sync()
    assert ("last 30 days" in solo.causes(), len(solo.problems)) == (hidden, hidden)
    if hidden:
        expunge(exchange, user, "2")
        assert (solo.check().stored(), solo.stored("Removed"), len(solo.problems)) == (3, 0, 1)
        assert solo.errand(VERIFY).report.counts[UNLISTED] == 1


@pytest.mark.parametrize("host", ["imap.163.com", "imap.example.com"])
@pytest.mark.parametrize("folder", ["Trash", "Spam", "Drafts"])
def test_a_purged_folder_is_no_window(exchange, relayed, play, host, folder):
    play(host)
    user = aged(exchange, INBOX=[3], **{folder: [31, 29]})
    erase(exchange, user, folder, "1")
    assert relayed(exchange, user).sync().problems == []


def test_a_retention_policy_at_microsoft_is_no_window(exchange, relayed, play):
    play("outlook.office365.com")
    user = aged(exchange, INBOX=[31, 29])
    expunge(exchange, user, "1")
    assert relayed(exchange, user).sync().problems == []


@pytest.mark.parametrize("host", ["imap.163.com", "imap.mail.yahoo.com", "imap.example.com"])
@pytest.mark.parametrize(
    ("ages", "deleted"),
    [([400, 90, 60, 29, 1], "1:3"), ([29, 29, 9, 8, 7, 1], "1,3:5"), ([9, 8, 7], "1:3")],
    ids=["old mail", "recent mail", "all"],
)
def test_a_mass_deletion_is_never_taken_for_a_window(exchange, relayed, play, host, ages, deleted):
    play(host)
    user = aged(exchange, INBOX=ages)
    solo = relayed(exchange, user)
    solo.review_above = 2
    solo.sync()
    expunge(exchange, user, deleted)
    assert len(solo.sync().reviews) == 1
    assert solo.stored() + solo.stored("Removed") == len(ages)


def test_mail_that_grew_too_old_during_a_long_pause_needs_no_review(exchange, relayed, play):
    play("imap.163.com")
    user = aged(exchange, INBOX=[29, 20, 9, 1])
    solo = relayed(exchange, user)
    solo.review_above = 2
    solo.sync().clock.advance(90 * DAY_S)
    expunge(exchange, user, "1:4")
    assert (solo.sync().stored(), solo.reviews) == (4, [])


def test_a_folder_of_1000_is_judged_by_what_else_the_server_has_shown(dovecot, relayed):
    user = dovecot.mailbox(1003)
    solo = relayed(dovecot, user)
    solo.settings, solo.review_above = Settings(), 2
    solo.sync()
    expunge(dovecot, user, "1:3")
    assert len(solo.sync().reviews) == 1
    with dovecot.connect(user) as client:
        client.create("Larger")
        client.select()
        client.copy("1:*", "Larger"), client.copy("1", "Larger")
    assert [folder.shortfall for folder in solo.service.collections()] == ["", ""]


def test_a_busy_server_does_not_seem_to_have_lifted_its_limit(exchange, relayed):
    user = aged(exchange, INBOX=[31, 29])
    expunge(exchange, user, "1")
    solo = relayed(exchange, user)
    solo.link.rules = [(rb"FETCH", b"UNHEARD-OF")]
    with pytest.raises(Unavailable):
        solo.service.collections()
