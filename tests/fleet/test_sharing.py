"""Leases and quota, with a real database."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.conninfo import conninfo_to_dict

from desktopsync.auth.vault import MemoryVault
from desktopsync.connectors.archive.settings import ArchiveAccount
from desktopsync.connectors.google.settings import Gmail
from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.core.errors import Interrupted, Throttled
from desktopsync.core.settings import Services, Settings, Sync
from desktopsync.core.status import Errand
from desktopsync.core.tasks import State
from desktopsync.daemon.history.changes import Changes
from desktopsync.daemon.history.logs import Logs
from desktopsync.daemon.history.writes import to_undo
from desktopsync.fleet.account_job import AccountJob
from desktopsync.fleet.database import _conninfo
from desktopsync.fleet.forwarding import ForwardingEngine
from desktopsync.fleet.lease import Lease
from desktopsync.fleet.member import FleetMember
from desktopsync.fleet.quota import Projects, SharedGovernor
from desktopsync.fleet.sent_alerts import SharedSentAlerts
from tests.rig.mailrig import HOST, PASSWORD
from tests.support import MemoryLedger, StepClock


def meters(database, clock, count, **limits):
    """Each as in a process of its own."""
    settings = Settings(services=Services(gmail=Gmail(user_units_per_minute=None, **limits)))
    governors = [
        SharedGovernor(lambda: settings, MemoryLedger(), clock, Projects(database))
        for _ in range(count)
    ]
    return [g.meter("gmail", user=f"user{n}", project="one") for n, g in enumerate(governors)]


def test_workers_racing_for_a_daily_budget_spend_it_exactly(database):
    def spend_all(meter):
        for calls in itertools.count():  # noqa: B007
            try:
                meter.spend("messages.get")
            except Throttled:
                break
        return calls

    limits = {"project_units_per_minute": None, "project_units_per_day": 6_000}
    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(spend_all, meters(database, StepClock(), 4, **limits))) == 100


def test_workers_share_one_rate_and_one_hold(database):
    clock = StepClock()
    began, three = clock.now(), meters(database, clock, 3, project_units_per_minute=600_000)
    for number in range(3500):
        three[number % 3].spend("messages.get")
    assert clock.now() - began == pytest.approx(29, abs=0.3)  # 70% of the rate, less the burst

    three[0].hold("Rest.", until=clock.now() + 600, project=True)
    with pytest.raises(Throttled, match="Rest"):
        [three[1].spend("messages.get") for _ in range(7)]  # it may have paid for a few


def test_a_holder_whose_lease_has_passed_on_can_save_nothing(database):
    account = ImapAccount(user="owner", host="127.0.0.1", enabled=False)
    settings = Settings(accounts={"Mail": account})
    member = FleetMember(database, lambda: settings, MemoryVault())
    member.register()
    [entry] = member.entries().values()
    late = Lease.take(member, entry)
    assert Lease.take(member, entry) is None

    database.run("UPDATE desktopsync_accounts SET held_until = now() - interval '1 s'")
    successor = Lease.take(member, entry)
    with pytest.raises(Interrupted, match="another worker"):
        AccountJob(member, late).work(1, threading.Event(), finishing_long_tasks=True)
    assert database.run("SELECT view FROM desktopsync_accounts") == [(None,)]
    AccountJob(member, successor).answer()
    assert Lease.take(member, entry)


def test_a_job_that_is_over_still_takes_an_import_to_its_end(database, tmp_path):
    mails = (b"From a Mon Jan  1 00:00:00 2024\nSubject: %d\n\ntext\n\n" % n for n in range(3000))
    (tmp_path / "old.mbox").write_bytes(b"".join(mails))
    account = ImapAccount(user="owner", host="127.0.0.1", port=1)
    settings = Settings(sync=Sync(auto=False, checkpoint_s=0.01), accounts={"Mail": account})
    engine = ForwardingEngine(member := FleetMember(database, lambda: settings, MemoryVault()))
    engine.run_job("Mail", "imap", Errand("import", str(tmp_path / "old.mbox")))

    job = AccountJob(member, Lease.take(member, member.entries()["Mail"]))
    job.work(0, threading.Event(), finishing_long_tasks=True)
    assert [task.report.counts for task in engine.reports.history()] == [{"imported": 3000}]


def test_workers_verify_by_themselves_and_a_client_passes_on_an_accepted_loss(database, dovecot):
    account = ImapAccount(
        user=dovecot.mailbox(5, 1),
        host=HOST,
        port=dovecot.imaps,
        ca_file=str(dovecot.ca_file),
        password_command=f"echo {PASSWORD}",
    )
    settings = Settings(accounts={"Mail": account})
    engine = ForwardingEngine(member := FleetMember(database, lambda: settings, MemoryVault()))

    def run_job():
        job = AccountJob(member, Lease.take(member, member.entries()["Mail"]))
        job.work(60, threading.Event(), finishing_long_tasks=True)
        return engine.reports.accounts()[0].verified

    engine.sync()
    assert run_job() is None
    settings = Settings(sync=Sync(verify_interval_s=0.001), accounts={"Mail": account})
    engine.sync()
    assert run_job().intact == 5
    assert engine.verify("Mail", accept_losses=True)[0].errand.accept_losses


def test_an_account_that_a_lagging_worker_put_aside_is_due_again(database):
    settings = Settings(accounts={"Mail": ImapAccount(user="owner", host="127.0.0.1")})
    current = FleetMember(database, lambda: settings, MemoryVault())
    lagging = FleetMember(database, Settings, MemoryVault())
    current.register()
    lagging.put_aside("Mail")
    lagging.register()
    assert database.run("SELECT due_at > 0 FROM desktopsync_accounts") == [(True,)]
    current.register()
    assert database.run("SELECT due_at FROM desktopsync_accounts") == [(0,)]


def test_a_new_login_reaches_the_accounts_row(database):
    account = ImapAccount(user="owner", host="127.0.0.1", port=1)
    settings = Settings(accounts={"Mail": account})
    engine = ForwardingEngine(FleetMember(database, lambda: settings, MemoryVault()))
    engine.clear_error("Mail", "NeedsLogin")
    assert [task.state for task in engine.reports.queue()] == [State.QUEUED]


def test_one_of_many_claims_an_alert(database):
    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(SharedSentAlerts(database).claim, ["lag/it's"] * 8)) == 1
    SharedSentAlerts(database).release("lag/it's")
    assert SharedSentAlerts(database).keys() == set()


@pytest.mark.parametrize(
    ("url", "mode"),
    [
        ("postgresql://db.example.com/x", "verify-full"),
        ("postgresql://localhost,db.example.com/x", "verify-full"),
        ("postgresql://db.example.com/x?sslmode=require", "require"),
        ("postgresql:///x?host=/run/postgresql", None),
    ],
)
def test_another_machines_database_must_prove_who_it_is(url, mode):
    assert conninfo_to_dict(_conninfo(url)).get("sslmode") == mode


def test_a_loss_that_a_worker_saw_is_shown_dismissed_and_undone_by_a_client(
    database, dovecot, tmp_path
):
    user = dovecot.mailbox(12)
    account = ImapAccount(
        user=user,
        host=HOST,
        port=dovecot.imaps,
        ca_file=str(dovecot.ca_file),
        password_command=f"echo {PASSWORD}",
    )
    settings = Settings(accounts={"Mail": account})
    engine = ForwardingEngine(member := FleetMember(database, lambda: settings, MemoryVault()))
    logs = Logs(engine, tmp_path)

    def after_work():
        job = AccountJob(member, Lease.take(member, member.entries()["Mail"]))
        job.work(60, threading.Event(), finishing_long_tasks=True)
        return engine.reports.accounts()[0]

    engine.sync()
    after_work()
    with dovecot.connect(user) as server:
        server.select("INBOX")
        server.store("1:*", "+FLAGS.SILENT", r"(\Deleted)")
        server.expunge()
    engine.sync()
    [alarm] = after_work().to_review
    changes = Changes(engine, logs)
    assert [(c.id, c.count, c.needs_review) for c in changes.changes()] == [(alarm.id, 12, True)]

    changes.dismiss_change(alarm.id)
    assert engine.reports.accounts()[0].to_review == ()
    [write] = to_undo(logs, [alarm.id])
    engine.run_job("Mail", write.service, write.errand)
    assert after_work().items == 12


def test_a_worker_imports_into_an_archive_and_verifies_it_but_never_syncs_it(database, tmp_path):
    (tmp_path / "old.eml").write_bytes(b"Subject: Deed\n\ntext\n")
    (tmp_path / "DesktopSync/Old/Mail").mkdir(parents=True)
    settings = Settings(accounts={"Old": ArchiveAccount()})
    engine = ForwardingEngine(member := FleetMember(database, lambda: settings, MemoryVault()))
    assert engine.sync() == []
    for ask in (
        lambda: engine.run_job("Old", "gmail", Errand("import", str(tmp_path / "old.eml"))),
        engine.verify,
    ):
        ask()
        job = AccountJob(member, Lease.take(member, member.entries()["Old"]))
        job.work(0, threading.Event(), finishing_long_tasks=True)
    counts = [task.report.counts for task in engine.reports.history()]
    assert counts == [{"intact": 1}, {"imported": 1}]
