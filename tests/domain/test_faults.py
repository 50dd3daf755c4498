"""What an administrator has asked of a domain holds, and its faults are told and get over."""

import pytest

from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.tasks import State
from desktopsync.daemon.host import Host
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.ipc.client import Client
from tests.domain.test_users import FIRST_COPIES, ONE, active, copies, sync
from tests.support import eventually


def test_a_skipped_user_stays_skipped_under_each_new_address(client, add, google):
    with pytest.raises(BadInput, match="not a mail address"):
        add(skip=["user1"])
    add(skip=[ONE.upper()])
    client.pause()
    for old, new in ((ONE, "sales@example.com"), ("sales@example.com", "legal@example.com")):
        google.workspace.rename(old, new)
        client.sync()
        assert active(client) == ["user0@example.com", "user2@example.com"]


def test_an_empty_mount_point_is_left_alone_until_a_start_over(client, add, tmp_path):
    add()
    sync(client, f"corp/{ONE}")
    root = tmp_path / "DesktopSync/corp"
    root.rename(tmp_path / "disk")
    root.mkdir()
    client.sync()
    eventually(lambda: [task.waiting_for for task in client.queue()] == ["disk"] * 3)
    assert list(root.iterdir()) == []
    assert client.overview().domain_faults["corp"].remedy.endswith("sync corp --start-over")

    client.start_over("corp")
    assert sync(client) == [State.COMPLETED] * 3
    assert (copies(tmp_path), client.overview().faults) == (FIRST_COPIES, [])


def test_copies_that_are_away_are_not_said_to_be_erased(profile, vault, add, tmp_path):
    with Host(profile, vault=vault, scheduling=False):
        domain = add()
    (tmp_path / "DesktopSync").rename(tmp_path / "disk")
    with Host(profile, vault=vault, scheduling=False):
        client = Client(profile)
        with pytest.raises(SyncError, match="Nothing was erased or removed"):
            client.remove_domain("corp", erase=True)
        with pytest.raises(SyncError, match="connect it"):
            client.sync("corp")
        assert (list(client.settings().domains), bool(vault.get(domain.id))) == (["corp"], True)


def test_no_fault_hides_another(client, google, key, profile, tmp_path):
    (users := tmp_path / "users.txt").write_text(ONE)
    for name in ("one", "two"):
        client.add_domain(name, key, api_url=google.url, users_file=users)
    users.write_text("oops")
    client.pause()
    client.sync()
    assert client.overview().config_error is None
    profile.config_file.write_text("sync: [")
    assert [f.kind for f in client.overview().faults] == ["BadInput", *["UsersUnknown"] * 2]


def test_a_domains_pause_holds_for_newcomers_and_other_workers(client, add, google, profile):
    add()
    client.pause("Corp")
    google.workspace.hire("late@example.com")
    assert [task.state for task in client.sync()] == [State.PAUSED] * 4
    elsewhere = LiveConfig(profile.config_file)().accounts["corp/late@example.com"]
    assert elsewhere.delegation.paused
    client.resume(f"corp/{ONE}")
    assert [account.address for account in client.accounts() if not account.paused] == [ONE]
    client.resume()
    eventually(lambda: [task.state for task in client.history()] == [State.COMPLETED] * 4)
    assert "paused" not in profile.config_file.read_text()


def test_a_repaired_delegation_is_tried_at_the_next_scheduled_sync(profile, vault, add, google):
    with Host(profile, vault=vault, scheduling=False) as host:
        client = Client(profile)
        add(users=[ONE])
        google.workspace.delegated = set()
        assert sync(client) == [State.FAILED]
        google.workspace.delegated, host.engine.state.scheduling = None, True
        host.engine.sync_if_automatic(f"corp/{ONE}")
        eventually(lambda: client.accounts()[0].items == 1)


def test_the_command_store_is_asked_once_for_all_users(profile, add, google, key, tmp_path):
    with Host(profile, scheduling=False):
        client = Client(profile)
        store = {"get_command": "echo >> runs; cat kept || true", "set_command": "cat > kept"}
        for setting in (store | {"store": "command"}).items():
            client.put_setting(("secrets", setting[0]), setting[1])
        add()
        (tmp_path / "runs").write_text("")
        assert sync(client) == [State.COMPLETED] * 3
        assert (tmp_path / "runs").read_text() == "\n"

        google.workspace.replace_key()
        client.login_domain("corp", google.write_key_file(key))
        assert sync(client) == [State.COMPLETED] * 3
