"""The calls about the past, through the whole engine, to the simulator."""

import shutil
from pathlib import Path

import pytest

from desktopsync.core.errors import BadInput
from desktopsync.core.history import Purged
from desktopsync.ipc.conflicts import Row, compare_files
from tests.restore.parts import NEW, OLD, message


@pytest.fixture
def wiped(computer, google):
    """A computer that has seen all 120 messages of its account Work go."""
    box = google.mailboxes[OLD]
    ids = [box.deliver(message(f"bill{n}" if n < 70 else f"note{n}")) for n in range(120)]
    home = computer()
    home.add_google("Work", google, OLD, ["gmail"], allow=False)
    home.sync("Work")
    for id in ids:
        box.delete(id)
    home.sync("Work")
    return home


def allow(home, google, sign_in, address=OLD):
    google.approve(sign_in.url, address)
    home.client.finish_sign_in(sign_in)


def test_a_loss_stands_until_it_is_undone(wiped, google):
    client = wiped.client
    (account,) = client.accounts()
    (alarm,) = account.to_review
    assert alarm.message.startswith("120 messages were deleted from Work ")
    assert (account.recently_deleted, account.only_copies) == (120, 120)
    assert client.only_copies("Work") == 120
    (change,) = client.changes("Work", "1d")
    assert (change.id, change.message, change.needs_review) == (alarm.id, alarm.message, True)
    items = client.change_items(change.id.upper(), 117)
    assert [Path(item.file).is_file() for item in items] == [True] * 3

    with pytest.raises(BadInput, match="may not change Gmail"):
        client.undo([change.id])
    allow(wiped, google, client.begin_allow_undo([change.id]))
    assert client.begin_allow_undo([change.id]) is None
    wiped.reports(client.undo([change.id], items=[item.key for item in items]))
    (account,) = client.accounts()
    assert (account.items, len(account.to_review)) == (3, 1)
    wiped.reports(client.undo([change.id]))
    (account,) = client.accounts()
    assert (account.items, account.to_review) == (120, ())
    assert client.change(change.id).undone


def test_a_dismissal_outlasts_the_state_and_allows_a_purge(wiped):
    client = wiped.client
    (change,) = client.changes()
    with pytest.raises(BadInput, match="dismiss it first"):
        client.purge([change.id])
    client.dismiss_change(change.id)
    assert client.accounts()[0].to_review == ()
    for state in (wiped.home / "Work/.desktopsync").glob("*.db*"):
        state.unlink()
    wiped.sync("Work")
    assert client.accounts()[0].to_review == ()

    planned = client.purge([change.id], dry_run=True)
    assert planned == Purged(120, change.size)
    client.pause("Work")
    with pytest.raises(BadInput, match="paused"):
        client.purge([change.id])
    client.resume("Work")
    assert (client.queue(), client.only_copies("Work")) == ([], 120)
    assert client.purge([change.id]) == planned
    assert client.only_copies("Work") == 0
    with pytest.raises(BadInput, match="was purged"):
        client.undo([change.id])


def test_a_restore_takes_every_hit_of_a_search_also_from_a_plain_folder(wiped, google):
    wiped.add_google("New", google, NEW, ["gmail"])
    folder = shutil.copytree(wiped.home / "Work", wiped.home / "backup")
    for origin in "Work", folder:
        report = wiped.restore(origin, "New", query="from:billing -note70", dry_run=True)
        assert report.counts["new"] == 119
    with pytest.raises(BadInput, match="finds nothing"):
        wiped.client.restore("Work", "New", query="bill")


def test_wrong_requests_are_explained_and_an_erase_takes_the_index(wiped):
    client = wiped.client
    (change,) = client.changes()
    for words, call in {
        "There is no change 'nope'": lambda: client.undo([change.id, "nope"]),
        "not items of that change": lambda: client.undo([change.id], True, [1]),
        "There is no page": lambda: client.change_items(change.id, -1),
        "neither a date": lambda: client.changes(since="lately"),
        "before the log": lambda: client.restore("Work", "Work", as_of="2001-01-01"),
        "in the future": lambda: client.restore("Work", "Work", as_of="2999-01-01"),
        "not in the Removed folder": lambda: client.put_back_all([wiped.home]),
        "has no versions": lambda: client.versions(client.change_items(change.id)[0].file),
        "of any account": lambda: client.versions(wiped.home / "Work/Drive/none.txt"),
    }.items():
        with pytest.raises(BadInput, match=words):
            call()
    assert client.queue() == []
    indexes = client.profile.data_dir / "changes"
    assert list(indexes.glob("*.db"))
    client.remove("Work", erase=True)
    assert list(indexes.iterdir()) == []


def test_versions_follow_a_file_through_renames(computer, google):
    drive = google.drive.stores[OLD]
    folder = drive.add_folder("Plans")
    file = drive.add_file("a.txt", b"one", folder)
    home = computer()
    root = home.add_google("Work", google, OLD, ["drive"]) / "Drive/My Drive"
    home.sync("Work")
    for step in (
        lambda: drive.write(file, b"two"),
        lambda: drive.rename(file, "b.txt"),
        lambda: drive.add_file("a.txt", b"another", folder),
        lambda: drive.write(file, b"three"),
        lambda: drive.rename(folder, "Done"),
    ):
        step()
        home.sync("Work")

    def texts(path):
        return [Path(each.file).read_bytes() for each in home.client.versions(path)]

    now, second, first = home.client.versions(root / "Done/b.txt")
    assert texts(now.file) == texts(first.file) == [b"three", b"two", b"one"]
    assert texts(root / "Done/a.txt") == [b"another"]
    assert (now.current, second.current, first.until) == (True, False, second.at)
    assert compare_files(first.file, now.file).rows == [Row("one", "three")]
    home.put_back(first.file)
    assert (root / "Done/b.txt").read_bytes() == b"one"
    assert texts(now.file)[:2] == [b"one", b"three"]
    assert sorted(path.name for path in (root / "Done").iterdir()) == ["a.txt", "b.txt"]


def test_changes_name_folders_and_labels_as_people_know_them(computer, google):
    box = google.mailboxes[OLD]
    kept = box.deliver(message("kept"), labels=["INBOX", "IMPORTANT"])
    binned = box.deliver(message("binned"), labels=["TRASH"])
    home = computer()
    home.add_google("Work", google, OLD, ["gmail"], allow=False)
    home.sync("Work")
    box.delete(binned)
    box.relabel(kept, remove=["IMPORTANT"])
    home.sync("Work")

    changes = {change.kind: change for change in home.client.changes()}
    assert changes["deleted"].summary == "1 message in Trash was deleted"
    [item] = home.client.change_items(changes["relabelled"].id)
    assert (item.place.casefold(), item.detail) == ("inbox", "Lost: Important.")
