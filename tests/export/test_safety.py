"""An export on a bad day."""

import mailbox
import os
import resource
import subprocess
import sys

import pytest
from filelock import FileLock

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.errors import BadInput, DiskError
from desktopsync.daemon.host import Host
from desktopsync.export import target
from desktopsync.ipc.client import Client
from tests.export.parts import INBOX, tree
from tests.search.copies import MARCH_2024, Copies

BOTH = pytest.mark.parametrize("format", ["mbox", "eml"])
KILLED = """
import os, sys
from desktopsync.config.profile import Profile
from desktopsync.daemon.exporting import export_offline
stop = lambda now: not now.indexing and now.done == now.total > 0 and os.kill(os.getpid(), 9)
export_offline(Profile.current(), "kind:mail ", *sys.argv[1:], stop)
"""


@pytest.fixture(params=["nameless", "staged"])
def any_disk(request, monkeypatch):
    if request.param == "staged":
        monkeypatch.setattr(target, "_nameless", lambda _: None)


def once(act, *, at_end=False):
    """As the writing begins, or when all is written."""
    acts = [act]

    def progress(now):
        if not now.indexing and now.total and now.done == now.total * at_end and acts:
            acts.pop()()

    return progress


@BOTH
def test_nothing_is_replaced_even_if_it_appears_meanwhile(format, any_disk, copies, export, out):
    copies.mail(INBOX, "One")
    with pytest.raises(BadInput, match="already exists"):
        export(format, "x", progress=once(lambda: (out / "x").write_text("Mine"), at_end=True))
    with pytest.raises(BadInput, match="already exists"):
        export(format, "x")
    assert (os.listdir(out), tree(out)) == (["x"], {"x": b"Mine"})
    assert export(format, "y").complete
    assert sorted(os.listdir(out)) == ["x", "y"]


def test_a_folder_that_is_there_is_added_to_but_no_link_in_it_is_followed(copies, export, out):
    message = copies.mail(INBOX, "One").read_bytes()
    (out / "work").symlink_to(copies.top / "work")
    export("eml", "")
    assert tree(out / "work (2)") == {"INBOX/2024-03-15 One.eml": message}
    assert sorted(os.listdir(out)) == ["work", "work (2)"]


@BOTH
def test_a_target_inside_a_copy_is_refused(format, copies, export, out):
    copies.mail(INBOX, "One")
    (out / "link").symlink_to(copies.top / "work/Mail")
    with pytest.raises(BadInput, match="inside an account's copy"):
        export(format, "link/x")


@BOTH
def test_a_disk_that_takes_no_more_is_left_as_it_was(format, any_disk, copies, export, out):
    copies.mail(INBOX, "Small")
    copies.mail(INBOX, "Large", "x" * 3_000_000, MARCH_2024 + 1)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    limit = once(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, usual[1])))
    try:
        with pytest.raises(DiskError, match="Nothing was exported"):
            export(format, "x", progress=limit)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert os.listdir(out) == []


@BOTH
def test_a_kill_leaves_nothing_in_sight_and_nothing_for_good(format, copies, export, out):
    copies.mail(INBOX, "One")
    killed = subprocess.run([sys.executable, "-c", KILLED, format, out / "x"], check=False)
    assert killed.returncode == -9
    assert [name for name in os.listdir(out) if name[0] != "."] == []
    export(format, "x")
    assert os.listdir(out) == ["x"]


def test_what_a_sync_renames_is_followed_and_what_has_gone_is_named(copies, export, out):
    read, moved, lost = (copies.mail(INBOX, s) for s in ("Read", "Moved", "Lost"))

    def sync():
        os.renames(read, read.parent.parent / f"cur/{read.name}:2,S")
        os.renames(moved, copies.top / "work/Mail/Trash/new" / moved.name.replace("-1.", "-9."))
        lost.unlink()

    result = export("mbox", "x", progress=once(sync))
    assert ([each.path for each in result.failures], result.complete) == ([str(lost)], False)
    assert result.failures[0].title == "work/INBOX · 2024-03-15"
    box = mailbox.mbox(out / "x")
    assert {m["Subject"]: m["X-Gmail-Labels"] for m in box} == {
        "Read": "INBOX,Opened",
        "Moved": "Trash,Unread",
    }
    box.close()


def test_a_disk_that_is_away_and_a_widened_search_are_told(copies, export, out):
    Copies(copies.profile, "work", "home").mail("home/Mail/INBOX", "Hello")
    copies.mail(INBOX, "Invoice")
    assert export("mbox", "x", "invoices").notes
    (copies.top / "work").rename(copies.top / "away")
    result = export("mbox", "y", "invoice")
    assert (result.skipped, result.path, os.listdir(out)) == (["work"], "", ["x"])
    assert not export("mbox", "some", "hello").complete
    assert export("mbox", "all", "account:Home hello").complete


def test_an_engine_waits_for_its_index_takes_any_selection_and_can_be_stopped(copies, out):
    paths = [copies.mail(INBOX, f"Number {n}", at=MARCH_2024 + n) for n in range(3)]

    def cancel(now):
        raise KeyboardInterrupt

    with Host(copies.profile, vault=MemoryVault(), scheduling=False):
        client = Client()
        with FileLock(copies.profile.data_dir / "index.lock"), pytest.raises(KeyboardInterrupt):
            client.export("number", "eml", out / "cancelled", progress=cancel)
        assert client.export("number", "mbox", out / "all").exported == 3
        assert client.export("", "eml", out / "some", paths[:2] * 5000).exported == 2
        assert client.export("", "eml", out / "none", []).found == 0
        with pytest.raises(BadInput, match="not an item"):
            client.export("", "eml", out / "other", [copies.profile.config_file])
    assert sorted(os.listdir(out)) == ["all", "some"]
