"""Exchange's notices, and the folders that give nothing else."""

import itertools

from desktopsync.core.tasks import State
from desktopsync.jobs.findings import DISMISSED
from tests.core.test_exchange import NOTICE
from tests.imap.helpers import sync
from tests.imap.test_overviews import put
from tests.imap.test_providers import places
from tests.support import finished

USERS = (f"exchange{number}" for number in itertools.count())


def troubled(client):
    return sorted(problem.collection for problem in client.problems())


def test_a_folder_of_nothing_but_notices_is_skipped_until_it_gives_mail(dovecot, start, tap):
    user = next(USERS)
    put(dovecot, user, INBOX=[1], Kalender=[NOTICE] * 9, Yhteystiedot=[NOTICE] * 2, Tasks=[NOTICE])
    client, copy = start(dovecot, user, dovecot.imaps)
    sync(client)
    assert (places(copy), troubled(client)) == ({"Mail/INBOX": [1]}, [])

    put(dovecot, user, Kalender=[NOTICE])
    sync(client)
    tap.sent = b""
    assert finished(client, client.sync("mail", full=True)).state is State.COMPLETED
    assert [c.split()[2].isdigit() for c in tap.commands(rb"UID FETCH .*\[\]")] == [True] * 3
    assert troubled(client) == []

    put(dovecot, user, Yhteystiedot=[2])
    sync(client)
    assert (places(copy)["Mail/Yhteystiedot"], troubled(client)) == ([2], ["Yhteystiedot"] * 2)


def test_a_skipped_folder_that_may_hold_mail_is_listed_as_dismissed(dovecot, start):
    user = next(USERS)
    put(dovecot, user, INBOX=[1], Work=[NOTICE] * 2)
    client, _ = start(dovecot, user, dovecot.imaps)
    sync(client)
    (problem,) = client.problems()
    assert (problem.collection, problem.dismissed) == ("Work", True)
    assert finished(client, client.verify("mail")).report.counts[DISMISSED] == 1
    client.bring_back(problem.id)
    sync(client)
    assert [problem.dismissed for problem in client.problems()] == [False]


def test_a_notice_in_a_folder_for_mail_is_a_problem(dovecot, start):
    user = next(USERS)
    put(dovecot, user, INBOX=[NOTICE] * 2, Work=[NOTICE, 1, NOTICE], Lone=[NOTICE])
    client, copy = start(dovecot, user, dovecot.imaps)
    sync(client)
    assert places(copy) == {"Mail/Work": [1]}
    assert troubled(client) == ["INBOX", "INBOX", "Lone", "Work", "Work"]


def test_no_folder_is_skipped_while_the_server_gives_no_mail_at_all(dovecot, start):
    user = next(USERS)
    put(dovecot, user, Work=[NOTICE] * 2)
    client, _ = start(dovecot, user, dovecot.imaps)
    sync(client)
    assert troubled(client) == ["Work"] * 2


def test_a_skipped_folder_is_no_fault_to_verify(dovecot, start):
    user = next(USERS)
    put(dovecot, user, INBOX=[1], Kalender=[NOTICE] * 3)
    client, _ = start(dovecot, user, dovecot.imaps)
    sync(client)
    report = finished(client, client.verify("mail")).report
    assert not report.findings
