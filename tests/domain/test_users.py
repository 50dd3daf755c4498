"""A domain's users come and go, and each keeps a copy of their own."""

import shutil
from collections import Counter

import pytest

from desktopsync.core.errors import BadInput
from desktopsync.core.tasks import State
from desktopsync.daemon.domain import refresh_now, refreshing_users
from desktopsync.daemon.host import Host
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.daemon.searching import search_offline
from desktopsync.demo.google import Reply
from tests.support import eventually, finished

ONE = "user1@example.com"
FIRST_COPIES = {f"user{n}@example.com": [f"for user{n}@example.com"] for n in range(3)}


def sync(client, name=None):
    return [finished(client, [task]).state for task in client.sync(name)]


def copies(home):
    """The subjects in each user's folder."""
    return {
        folder.name: sorted(
            path.read_text().splitlines()[0].removeprefix("Subject: ")
            for path in folder.glob("Mail/**/[cn][ue][rw]/*")
        )
        for folder in (home / "DesktopSync/corp").glob("[!.]*")
    }


def active(client):
    return [account.address for account in client.accounts() if account.status != "disabled"]


def test_a_sync_copies_every_user_of_every_page_with_read_only_scopes(
    client, add, google, tmp_path
):
    client.put_setting(("services", "directory", "page_size"), 2)
    add(services=["gmail", "calendar", "contacts", "drive"])
    assert google.calls["users.list"] == 2
    google.workspace.hire("late@example.com").deliver(b"Subject: welcome\r\n\r\n")

    assert sync(client, "Corp") == [State.COMPLETED] * 16
    assert copies(tmp_path) == FIRST_COPIES | {"late@example.com": ["welcome"]}
    scopes = {scope for grant, _ in google.oauth.access_tokens.values() for scope in grant.scopes}
    assert {scope.rpartition(".")[2] for scope in scopes} == {"readonly", "email"}


def test_leavers_copies_stay_searchable_and_quiet(client, add, google, profile, tmp_path):
    google.workspace.hire("admin@example.com", admin=True)
    add(admin="admin@example.com")
    sync(client)
    google.workspace.users["user0@example.com"].suspended = True
    google.workspace.delete(ONE)
    google.workspace.users["user2@example.com"].archived = True

    assert sync(client) == [State.COMPLETED]
    assert active(client) == ["admin@example.com"]
    assert [account.error for account in client.accounts()] == [None] * 4
    assert copies(tmp_path) == FIRST_COPIES | {"admin@example.com": []}
    assert len(search_offline(profile, "ledger").hits) == 3


def test_a_renamed_user_keeps_their_copy(client, add, google, tmp_path):
    add()
    sync(client)
    google.workspace.rename(ONE, "billing@example.com")
    google.mailboxes["billing@example.com"].deliver(b"Subject: renamed\r\n\r\n")

    assert sync(client) == [State.COMPLETED] * 3
    assert copies(tmp_path) == FIRST_COPIES | {ONE: [f"for {ONE}", "renamed"]}
    assert (client.accounts()[0].name, google.downloads) == ("corp/billing@example.com", 4)


@pytest.mark.parametrize("same_ids", [True, False])
def test_an_heir_to_an_address_never_gets_the_leavers_folder(
    client, add, google, tmp_path, same_ids
):
    google.workspace.shares_ids = same_ids
    add()
    sync(client)
    google.workspace.delete(ONE)
    google.workspace.hire(ONE).deliver(b"Subject: heir\r\n\r\n")

    client.sync(f"corp/{ONE}")  # before the next look at the Directory
    eventually(lambda: [task for task in client.queue() if task.state is State.WAITING])
    assert copies(tmp_path) == FIRST_COPIES
    assert [account.error for account in client.accounts()] == [None] * 3

    assert sync(client) == [State.COMPLETED] * 3
    (heir,) = copies(tmp_path).keys() - FIRST_COPIES.keys()
    assert heir.startswith(f"{ONE} (")
    assert copies(tmp_path) == FIRST_COPIES | {heir: ["heir"]}

    shutil.rmtree(tmp_path / "DesktopSync/corp/.desktopsync-domain")
    assert sync(client) == [State.COMPLETED] * 3
    assert copies(tmp_path) == FIRST_COPIES | {heir: ["heir"]}


def test_a_user_without_a_mailbox_has_their_other_services_copied(client, add, google):
    google.workspace.users[ONE].has_mailbox = False
    add(services=["gmail", "drive"])
    assert [len(account.services) for account in client.accounts()] == [2, 1, 2]


def test_a_failed_listing_drops_nobody(client, add, google):
    add()
    client.pause()
    for reply in (503, Reply.json({}), Reply.json({"users": [{"id": "7"}]})):
        google.inject(reply, "users.list")
        assert len(client.sync()) == 3
        assert "nobody is added or dropped" in client.overview().domain_faults["corp"].message
    client.sync()
    assert client.overview().faults == []


def test_a_listing_that_fails_on_its_second_page_drops_nobody(client, add, google):
    client.put_setting(("services", "directory", "page_size"), 1)
    add()
    google.observer = lambda call, *_: call == "users.list" and google.inject(500, call)
    assert len(client.sync()) == 3
    assert google.calls["users.list"] == 3 + 2


def test_an_address_stays_text_in_the_folders_name(client, add, google, tmp_path):
    google.workspace.hire("../up/o'x@example.com")
    add()
    sync(client)
    assert copies(tmp_path).keys() - FIRST_COPIES.keys() == {"%2E.%2Fup%2Fo'x@example.com"}


def test_a_users_file_is_read_as_people_save_it(client, add, tmp_path):
    file = tmp_path / "users.txt"
    file.write_text(f'\ufeff# staff\r\n USER0@Example.com \r\n\r\n"{ONE}",\r\n{ONE} # again\r\n')
    add(users_file=file)
    assert active(client) == ["user0@example.com", ONE]

    for text, said in (("", "names no user"), (f"{ONE}\nuser0\n", "line 2")):
        file.write_text(text)
        assert len(sync(client)) == 2
        assert said in client.overview().domain_faults["corp"].message
    file.write_text("user2@example.com")
    sync(client)
    assert (active(client), copies(tmp_path)) == (["user2@example.com"], FIRST_COPIES)


def test_a_change_from_a_list_to_the_directory_keeps_the_copies(client, add, google, tmp_path):
    add(users=[ONE])
    sync(client)
    client.remove_domain("corp")
    add()
    sync(client)
    assert (copies(tmp_path), google.downloads) == (FIRST_COPIES, 3)


def test_a_running_engine_picks_up_a_new_user(profile, vault, add, google, tmp_path, monkeypatch):
    for module in ("schedule", "domain.refresh"):
        monkeypatch.setattr(f"desktopsync.daemon.{module}._TICK_S", 0.05)
    with Host(profile, vault=vault, clock=google.clock):
        add()
        eventually(lambda: google.calls["users.list"] > 1)
        google.workspace.hire("late@example.com").deliver(b"Subject: welcome\r\n\r\n")
        google.clock.advance(300)
        eventually(lambda: copies(tmp_path).get("late@example.com") == ["welcome"])


def test_workers_share_one_look_and_its_result(client, add, google, profile, vault):
    add()
    google.workspace.hire("late@example.com")
    one, two = LiveConfig(profile.config_file), LiveConfig(profile.config_file)
    with refreshing_users(one, vault), refreshing_users(two, vault):
        eventually(lambda: two.refresh() or len(two().accounts) == 4)
    one.refresh()
    assert (one(), google.calls["users.list"]) == (two(), 2)


def test_users_stay_while_their_disk_is_away(client, add, profile, vault, tmp_path):
    add()
    config = LiveConfig(profile.config_file)
    (tmp_path / "DesktopSync").rename(tmp_path / "away")
    refresh_now(config, vault)
    assert (len(config().accounts), (tmp_path / "DesktopSync").exists()) == (3, False)
    assert "connect it" in config.domain_faults()["corp"].remedy


def test_one_user_cannot_be_changed_or_written_to(client, add):
    add()
    user = f"corp/{ONE}"
    for change in (client.remove, client.begin_login_google, client.begin_allow_restore):
        with pytest.raises(BadInput, match="is a user of the domain corp"):
            change(user)
    client.put_setting(("domains", "corp", "skip"), [ONE.upper()])
    assert active(client) == ["user0@example.com", "user2@example.com"]
    client.set_enabled("corp", False)
    assert active(client) == []


def test_users_share_the_projects_quota_fairly(client, add, google):
    """There are more users than slots, and the first has a far larger mailbox."""
    boxes = google.workspace.populate(6)
    for box in boxes:
        for n in range(500 if box is boxes[0] else 120):
            box.deliver(b"Subject: %d\r\n\r\n" % n)
    client.put_setting(("services", "gmail", "project_units_per_minute"), 360_000)
    client.put_setting(("sync", "max_parallel"), 2)
    client.put_setting(("sync", "slice_s"), 0.05)
    client.put_setting(("sync", "batch_size"), 4)
    add()
    order = []
    google.observer = lambda call, request, _: (
        call == "messages.get"
        and order.append(google.oauth.access_tokens[request.authorization.split()[1]][0].address)
    )
    client.sync()
    eventually(lambda: len(order) >= 220)
    client.cancel()

    shares = Counter(order[70:220])  # after the first second's burst; an even share is 25
    assert len(shares) == 6
    assert min(shares.values()) >= 8, shares
    assert shares["user0@example.com"] <= 50, shares
    (spent,) = {b.used for a in client.accounts()[:1] for b in a.budgets if b.unit == "units"}
    assert spent >= 220 * 60  # everyone's calls are in the one budget


@pytest.mark.parametrize("error", ["invalid_grant", "unauthorized_client", "access_denied", None])
def test_a_suspended_user_raises_no_alarm_however_google_refuses_them(client, add, google, error):
    add()
    google.workspace.refuses_inactive_with = error
    google.workspace.users[ONE].suspended = True
    client.sync(f"corp/{ONE}")  # before the next look at the Directory
    eventually(lambda: [task for task in client.queue() if task.state is State.WAITING])
    assert [account.error for account in client.accounts()] == [None] * 3


def test_a_refusal_of_a_user_who_is_active_is_not_passed_over(client, add, google):
    add()
    google.inject(Reply.json({"error": "invalid_grant"}, 400), "token")
    assert sync(client, f"corp/{ONE}") == [State.FAILED]


def test_a_collection_gets_tasks_only_for_the_users_who_have_it(google, client, add):
    add(services=["gmail", "calendar"])
    google.calendar.add_calendar("user1@example.com", "Team")
    for task in client.sync("corp"):
        finished(client, [task])
    (task,) = client.sync("corp", collection="Team")
    assert (task.service, "user1" in task.account) == ("calendar", True)
    finished(client, [task])
    assert client.stats().failed == 0
