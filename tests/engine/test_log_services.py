"""The log of what only some services do: labels, calendars, books, and mail that comes back."""

import shutil

import pytest

from tests.conformance.test_log import logged
from tests.restore import accounts
from tests.restore.conftest import computer, google  # noqa: F401
from tests.restore.parts import NEW, message
from tests.rig import dovecot, mailrig  # noqa: F401
from tests.support import finished
from tests.yuque.backend import LOGIN
from tests.yuque.test_source import yuque  # noqa: F401


@pytest.fixture
def one(computer):  # noqa: F811
    return computer()


def groups(root, service):
    lines = (line for line in logged(root, service) if line.what not in ("item", "attachment"))
    return [(n.kind, n.what, n.before.folder[-1], n.after and n.after.folder[-1]) for n in lines]


def waiting(one):
    return [(change.kind, change.count) for change in one.client.changes() if change.needs_review]


@pytest.mark.parametrize("state", ["sound", "lost"])
def test_a_deleted_label_is_on_record_with_its_messages(one, google, state):  # noqa: F811
    box = google.mailboxes[NEW]
    label = box.create_label("Taxes")
    for number in range(3):
        box.deliver(message(number), [label] if number else ["INBOX"])
    root = one.add_google("own", google, NEW, ["gmail"], allow=False)
    one.sync("own")
    box.delete_label(label)
    if state == "lost":
        (root / ".desktopsync/gmail.db").unlink()
    one.sync("own")
    one.reports(one.client.sync("own", full=True))
    items = [n for n in logged(root, "gmail") if n.what == "item"]
    assert [(n.before.labels, n.after.labels) for n in items] == [(("Taxes",), ())] * 2
    assert state == "lost" or groups(root, "gmail") == [("relabelled", "label", "Taxes", None)]


@pytest.mark.parametrize("bin", ["TRASH", "SPAM"])
def test_gmail_emptying_a_bin_is_no_new_loss(one, google, bin):  # noqa: F811
    box = google.mailboxes[NEW]
    ids = [box.deliver(message(number)) for number in range(10)]
    old = [box.deliver(message(f"old{number}"), [bin]) for number in range(12)]
    root = one.add_google("own", google, NEW, ["gmail"], allow=False)
    one.sync("own")
    for id in old:
        box.delete(id)
    one.sync("own")
    assert waiting(one) == []
    for id in ids:
        box.relabel(id, add=[bin], remove=["INBOX"])
    one.sync("own")
    for id in ids:
        box.delete(id)
    one.sync("own")
    assert waiting(one) == [("deleted", 10)]
    assert [n.before.folder for n in logged(root, "gmail") if not n.routine] == [("Inbox",)] * 10


def test_a_mass_overwrite_at_drive_is_no_deletion(one, google):  # noqa: F811
    server = accounts.Drive(google)
    ids = [server.add(1, f"{number}.txt", f"text {number}") for number in range(12)]
    one.add_google("own", google, NEW, ["drive"], allow=False)
    one.sync("own")
    for number, id in enumerate(ids):
        server.overwrite(id, f"encrypted {number % 6}")
    one.sync("own")
    (account,) = one.client.accounts()
    assert (waiting(one), account.recently_deleted) == ([("replaced", 12)], 0)


def test_a_calendar_that_is_renamed_and_then_deleted(one, google):  # noqa: F811
    server = accounts.Calendar(google)
    server.add(1, "Meeting", "text")
    root = one.add_google("own", google, NEW, ["calendar"], allow=False)
    one.sync("own")
    server.folders[1].name = "Job"
    one.sync("own")
    del google.calendar.calendars(NEW)[server.folders[1].id]
    one.sync("own")
    assert groups(root, "calendar") == [
        ("moved", "calendar", "Work", "Job"),
        ("deleted", "calendar", "Job", None),
    ]
    (lost,) = [n for n in logged(root, "calendar") if (n.kind, n.what) == ("deleted", "item")]
    assert b"Meeting" in (root / lost.kept).read_bytes()


def test_events_that_move_to_another_calendar_need_no_review(one, google):  # noqa: F811
    server = accounts.Calendar(google)
    ids = [server.add(1, f"Meeting {number}", "text") for number in range(10)]
    one.add_google("own", google, NEW, ["calendar"], allow=False)
    one.sync("own")
    for id in ids:
        server.move(id, 2)
    one.sync("own")
    assert (sum(change.count for change in one.client.changes()), waiting(one)) == (10, [])


def test_a_book_that_is_renamed_and_then_deleted(one, yuque):  # noqa: F811
    book = yuque.add_book(LOGIN, "Handbook", "handbook")
    yuque.add_book(LOGIN, "Other", "other")
    book.add_doc("Pruning", "Cut.\n")
    root = one.home / "own"
    one.client.add_yuque("own", yuque.add_user(LOGIN), host=yuque.url, folder=root)
    one.sync("own")
    book.name = "Manual"
    one.sync("own")
    yuque.books.remove(book)
    one.sync("own")
    assert groups(root, "yuque") == [
        ("moved", "book", "Handbook", "Manual"),
        ("deleted", "book", "Manual", None),
    ]
    (lost,) = [n for n in logged(root, "yuque") if (n.kind, n.what) == ("deleted", "item")]
    assert b"Cut." in (root / lost.kept).read_bytes()


@pytest.mark.parametrize("state", ["sound", "lost"])
def test_imap_mail_that_comes_back_is_moved_back(one, dovecot, tmp_path, state):  # noqa: F811
    user = dovecot.mailbox(20)
    root = one.add_imap("own", dovecot, user)
    one.sync("own")
    there = mailrig.maildir(dovecot.root, user) / "cur"
    shutil.copytree(there, tmp_path / "backup")
    with dovecot.connect(user) as imap:
        imap.select()
        imap.store("1:*", "+FLAGS", r"(\Deleted)")
        imap.expunge()
    one.sync("own")
    assert waiting(one) == [("deleted", 20)]
    if state == "lost":
        (root / ".desktopsync/imap.db").unlink()
    shutil.copytree(tmp_path / "backup", there, dirs_exist_ok=True)
    mailrig._hand_over(there, *there.iterdir())
    there.touch()
    assert finished(one.client, one.client.sync("own")).downloaded_bytes == 0
    assert mailrig.verify(dovecot.root, root, user=user) == mailrig.Report(server=20, local=20)
    assert (waiting(one), list(mailrig.messages(root / "Removed"))) == ([], [])
