"""What providers do to listings and pushes, played by a relay in front of Dovecot."""

import subprocess

import pytest

from desktopsync.connectors.imap.changes import arrivals
from desktopsync.jobs.verify import UNLISTED
from tests.engine.test_verify import VERIFY
from tests.imap.helpers import INBOX, append, expunge, files, store, sync, uids
from tests.imap.scripted import body
from tests.rig import mailrig
from tests.support import FastClock, eventually

NO_SCHEDULE = {"interval_s": 10**8, "full_interval_s": 10**8}


def drafts(copy):
    return sorted(path.parts[-3] for path in files(copy / "Mail") if "D" in flags_of(path))


def flags_of(path):
    return path.name.partition(":2,")[2]


def mark_first(server, user, folder, flag=r"\Draft"):
    with server.connect(user) as client:
        client.select(folder)
        client.store("1", "+FLAGS", flag)


def test_a_check_asks_for_statuses_and_every_flag_arrives_within_an_hour(exchange, relayed):
    user = exchange.mailbox(60, 3)
    with exchange.connect(user) as client:
        client.create("Empty")
    solo = relayed(exchange, user).sync()
    solo.service.rest()
    for folder in "INBOX", "Archive", "Sent":
        mark_first(exchange, user, folder)
    solo.link.commands.clear()
    for _ in range(12):
        solo.clock.advance(solo.settings.sync.interval_s)
        solo.check()
    assert drafts(solo.root) == ["Archive", "INBOX", "Sent"]
    assert len(solo.link.sent(b"STATUS")) == 12 * 4
    assert 4 <= len(solo.link.sent(b"EXAMINE")) <= 2 * 4
    assert len(solo.link.sent(b"FETCH")) <= 2 * 3
    assert solo.link.sent(b"LOGIN") == []


def test_a_check_finds_new_read_and_deleted_mail_and_sync_now_finds_all(exchange, relayed):
    user = exchange.mailbox(60, 3)
    with exchange.connect(user) as client:
        client.append("Sent", None, None, body(1))
        solo = relayed(exchange, user).sync()
        client.select("Sent")
        client.store("*", "+FLAGS", r"\Seen")
        client.append("Archive", None, None, body(2))
    expunge(exchange, user, "2")
    solo.check()
    assert mailrig.verify(exchange.root, solo.root, user=user).exact
    mark_first(exchange, user, "Archive")
    assert drafts(solo.sync().root) == ["Archive"]


def test_an_empty_folder_is_not_asked_for_its_messages(exchange, relayed):
    user = exchange.mailbox(1)
    solo = relayed(exchange, user).sync()
    expunge(exchange, user, "1")
    solo.link.commands.clear()
    assert (solo.sync().sync().stored(), solo.link.sent(rb"(UID )?FETCH")) == (0, [])


@pytest.fixture
def watched(exchange, relay, start):
    def make(pushes=True, account=None, **settings):
        user, link = exchange.mailbox(30, 3), relay(exchange)
        link.pushes = pushes
        client, copy = start(
            link,
            user,
            link.port,
            scheduling=True,
            sync=NO_SCHEDULE | settings,
            account=account,
        )
        eventually(lambda: len(client.history()) >= 2 and not client.queue())
        link.commands.clear()
        return user, link, client, copy

    return make


def test_a_push_reads_only_its_own_folder_and_sync_now_reads_all(exchange, watched):
    user, link, client, copy = watched()
    checked_at = client.accounts()[0].synced_at
    append(exchange, user, body(1))
    eventually(lambda: len(files(copy)) == 31 and not client.queue())
    assert link.sent(b"FETCH") == []
    mark_first(exchange, user, "Archive")
    mark_first(exchange, user, "INBOX")
    eventually(lambda: drafts(copy) == ["INBOX"] and not client.queue())
    assert set(link.sent(b"EXAMINE|STATUS|LIST|LOGIN")) == {b'EXAMINE "INBOX"'}
    assert client.accounts()[0].synced_at <= checked_at
    sync(client)
    assert drafts(copy) == ["Archive", "INBOX"]


def test_mail_that_a_push_says_has_left_is_looked_for_in_the_other_folders(exchange, watched):
    user, link, client, copy = watched()
    archived = len(files(copy / "Mail/Archive"))
    with exchange.connect(user) as other:
        other.select()
        other.uid("MOVE", "1", "Archive")
    eventually(lambda: len(files(copy / "Mail/Archive")) > archived and not client.queue())
    assert (len(files(copy / "Mail")), files(copy / "Removed")) == (30, {})
    assert link.sent(rb".*BODY.PEEK\[\]") == []


def test_a_local_change_in_another_folder_is_sent_at_once(exchange, watched):
    user, _, _, copy = watched(account={"two_way": True}, settle_s=0.01)
    file = next(path for path in files(copy / "Mail/Archive") if path.parent.name == "cur")
    file.rename(file.with_name(file.name.replace(":2,", ":2,D")))
    with exchange.connect(user) as other:
        eventually(lambda: other.select("Archive") and other.search(None, "DRAFT")[1] != [b""])


def test_a_server_that_never_pushes_is_polled(exchange, watched):
    user, link, _, copy = watched(pushes=False, poll_s=0.1)
    for number in 1, 2:
        append(exchange, user, body(number))
        eventually(lambda number=number: len(files(copy)) == 30 + number)
    assert link.sent(b"LOGIN") == []


def test_a_message_with_no_row_is_one_problem_and_nothing_is_removed(exchange, relayed):
    user = exchange.mailbox(10)
    solo = relayed(exchange, user)
    solo.link.rowless = {7}
    assert (solo.sync().stored(), len(solo.problems)) == (9, 1)
    assert "will not list 1 of the messages that it counts in INBOX" in solo.causes()
    solo.link.rowless = {3, 7}
    append(exchange, user)
    assert (solo.check().stored(), solo.stored("Removed"), len(solo.problems)) == (10, 0, 1)
    assert solo.errand(VERIFY).report.counts[UNLISTED] == 1
    solo.link.rowless = set()
    assert (solo.sync().stored(), solo.problems) == (11, [])


@pytest.mark.parametrize("ghosts", [{1}, {7}, {35}, {40}, {5, 6, 30}], ids=str)
@pytest.mark.parametrize("stops", [True, False], ids=["stops there", "refuses the range"])
def test_a_message_that_ends_a_listing_hides_no_others(exchange, relayed, ghosts, stops):
    solo = relayed(exchange, exchange.mailbox(40))
    solo.link.unlistable, solo.link.sends_rows_before = ghosts, stops
    assert (solo.sync().stored(), len(solo.problems)) == (40 - len(ghosts), 1)
    assert f"will not list {len(ghosts)} of" in solo.causes()


def test_a_flag_that_is_set_just_after_new_mail_is_not_passed_over(exchange, relayed):
    user = exchange.mailbox(3)
    source = relayed(exchange, user).service
    cursor = source.changes(INBOX, None).cursor
    append(exchange, user)
    source._pool.call(lambda link: link.reply(*link.send([b"NOOP"])))
    store(exchange, user, "1", r"\Draft")
    assert source._pool.call(lambda link: arrivals(link, INBOX, cursor, 4)) is None


@pytest.mark.parametrize(
    ("modseq", "highest"), [(0, None), (-1, None), (-1, 10**18), (0, 0), (-1, -1)]
)
def test_useless_modseqs_hide_neither_new_mail_nor_flags(
    condstore_dovecot, relayed, modseq, highest
):
    server = condstore_dovecot
    user = server.mailbox(3)
    solo = relayed(server, user)
    solo.link.modseq, solo.link.highest_modseq = modseq, highest
    solo.sync()
    append(server, user, body(4))
    expunge(server, user, "2")  # so the count is as before
    assert (solo.check().stored(), solo.stored("Removed")) == (3, 1)
    store(server, user, "1", r"\Draft")
    assert drafts(solo.sync().root) == ["INBOX"]


def test_a_delta_must_also_account_for_mail_that_a_push_has_brought(condstore_dovecot, relayed):
    server = condstore_dovecot
    user = server.mailbox(3)
    solo = relayed(server, user)
    solo.link.modseq = 0
    cursor = solo.service.changes(INBOX, None).cursor
    append(server, user)
    pushed = solo.service._pool.call(lambda link: arrivals(link, INBOX, cursor, 4))
    store(server, user, "4", r"\Draft")
    page = solo.service.changes(INBOX, pushed.cursor)
    assert (uids(pushed), page.rough, page.entries[-1].tags) == ([4], True, {"\\Draft"})


@pytest.mark.parametrize("new", [1, 2, 3], ids=["fewer", "as many", "more"])
def test_uids_that_are_given_out_again_are_paired_again(exchange, relayed, tmp_path, new):
    user = exchange.mailbox(3)
    exchange.warm(user)
    home = mailrig.maildir(exchange.root, user)
    subprocess.run(["cp", "-a", home, tmp_path / "backup"], check=True)
    append(exchange, user, body(10)), append(exchange, user, body(11))
    solo = relayed(exchange, user).sync()
    solo.service.close()
    home.rename(home.with_name("lost"))
    subprocess.run(["cp", "-a", tmp_path / "backup", home], check=True)
    for number in range(new):
        append(exchange, user, body(20 + number))
    solo.clock.advance(3600 if new == 2 else 0)  # no status shows that one
    solo.check()
    assert mailrig.verify(exchange.root, solo.root, user=user).exact
    assert solo.stored("Removed") == 2


def test_a_slow_answer_on_a_kept_connection_costs_no_login(exchange, relayed):
    clock = FastClock()
    solo = relayed(exchange, exchange.mailbox(1), clock=clock).sync()
    solo.service.rest()
    solo.link.commands.clear()
    solo.link.delays_s = {b"UNSELECT": 1.3}
    clock.advance(300)
    solo.check()
    assert (solo.link.sent(b"UNSELECT"), solo.link.sent(b"LOGIN")) == ([b"UNSELECT"], [])
