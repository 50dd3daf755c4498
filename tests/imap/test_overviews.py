"""Folders marked All or Flagged outside Gmail, as Proton's Bridge has them."""

import itertools

import pytest

from tests.imap.helpers import expunge, files, sync
from tests.imap.test_providers import message, places

USERS = (f"overviews{number}" for number in itertools.count())


@pytest.fixture
def user(dovecot):
    name = next(USERS)
    put(dovecot, name, INBOX=[1, 2], Work=[3], Everything=[1, 2, 3, 4, 5], Stars=[2, 5])
    return name


def put(dovecot, user, **folders):
    with dovecot.connect(user) as imap:
        for folder, mail in folders.items():
            imap.create(folder)
            for each in mail:
                data = each if isinstance(each, bytes) else message(each)
                assert imap.append(folder, None, None, data)[0] == "OK"


def test_an_overview_gives_only_what_no_other_folder_has(dovecot, user, start, tap):
    client, copy = start(dovecot, user, dovecot.imaps)
    sync(client)
    assert places(copy) == {"Mail/INBOX": [1, 2], "Mail/Work": [3], "Mail/Everything": [4, 5]}

    tap.sent = b""
    sync(client)
    assert tap.commands(rb"UID FETCH .*(?:\[HEADER\]|\[\])") == []

    expunge(dovecot, user, "1")  # it leaves INBOX, and is still in the account
    put(dovecot, user, Work=[4, 6], Everything=[6])
    sync(client)
    expected = {"Mail/INBOX": [2], "Mail/Work": [3, 4, 6], "Mail/Everything": [1, 5]}
    assert (places(copy), client.problems()) == (expected, [])


def test_a_folder_that_is_not_chosen_hides_nothing(dovecot, user, start):
    client, copy = start(dovecot, user, dovecot.imaps, account={"skip_folders": ["Work"]})
    sync(client)
    assert places(copy) == {"Mail/INBOX": [1, 2], "Mail/Everything": [3, 4, 5]}


def test_messages_that_differ_only_in_their_text_are_both_kept(dovecot, start):
    user, lookalike = next(USERS), message(1).replace(b"Text", b"More")
    put(dovecot, user, INBOX=[1], Everything=[1, lookalike])
    client, copy = start(dovecot, user, dovecot.imaps)
    sync(client)
    assert {path.read_bytes() for path in files(copy)} == {message(1), lookalike}


def test_an_overview_is_compared_across_its_pages(dovecot, user, start):
    client, copy = start(dovecot, user, dovecot.imaps, services={"imap": {"page_size": 2}})
    sync(client)
    assert places(copy)["Mail/Everything"] == [4, 5]
