"""Mail gets to the disk, and the person stays in control of it."""

import shutil
import subprocess

from PySide6.QtWidgets import QLineEdit

from desktopsync.gui.pages.accounts import PAGE_SIZE
from tests.gui.conftest import CONFIG
from tests.gui.person import ADDRESS, cells, entries, notifications, pick
from tests.rig.mailrig import PASSWORD, verify


def deliver(google, count):
    bodies = [b"Subject: %d\r\n\r\n\xe4\xb8\xad\xff %d\r\n" % (n, n) for n in range(count)]
    return {google.mailboxes[ADDRESS].deliver(body): body for body in bodies}


def mail_files(folder):
    return [path for path in folder.glob("**/Mail/**/*") if path.parent.name in ("cur", "new")]


def stamps(folder):
    return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in mail_files(folder)}


def test_accounts_added_in_the_window_are_copied_exactly_and_once(
    person, google, client_file, dovecot, browser, tmp_path
):
    sent, user, copies = deliver(google, 30), dovecot.mailbox(40, 3), tmp_path / "DesktopSync"
    person.add_google("personal", google, client_file)
    person.add_imap("work", dovecot, user)
    assert [url.startswith(google.url) for url in browser] == [True]

    person.sync()
    on_disk = [path.read_bytes() for path in mail_files(copies / "personal")]
    assert sorted(on_disk) == sorted(sent.values())
    report = verify(dovecot.root, copies / "work", user=user)
    assert (report.exact, report.local) == (True, 40)
    person.sees("70 items from 2 accounts")

    before = stamps(copies)
    person.sync()
    assert stamps(copies) == before
    assert google.downloads == 30
    person.click("History")
    assert [row[3:6] for row in cells(person.window.history.table)[:2]] == 2 * [
        ["Completed", "0", "0 B"]
    ]

    client_file.unlink()
    oauth = google.oauth
    secrets = [PASSWORD, oauth.client_secret, *oauth.refresh_tokens, *oauth.access_tokens]
    assert len(secrets) >= 4
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        content = path.read_bytes()
        assert not [secret for secret in secrets if secret.encode() in content], path


def test_a_failure_is_notified_once_and_stays_in_sight_until_fixed(person, google, client_file):
    card = person.add_google("R&D", google, client_file)
    google.revoke(ADDRESS)
    person.sync()
    [(title, body)] = person.until(lambda: notifications("R&amp;D: "))
    assert title == "1 account cannot sync"
    assert "Google" in body

    person.sync()
    assert len(notifications("R&amp;D: ")) == 1
    assert person.app.tray.toolTip() == "DesktopSync: 1 account cannot sync"
    assert "R&D: signed out, not synced yet" in entries(person.app.tray.menu)
    person.sees("Signed out", card)

    person.click("Sign in again", card)
    person.sign_in_to_google(google)
    person.sync()
    person.sees("Synced\n", card)
    assert "Google no longer" not in person.text(card)


def test_a_notification_closes_when_its_cause_is_fixed(person, configured):
    def on_screen():
        return int(subprocess.check_output(["dunstctl", "count", "displayed"]))

    subprocess.run(["dunstctl", "close-all"], check=True)
    configured.config_file.write_text("sync: {batch_size: few}")
    person.until(on_screen)
    configured.config_file.write_text(CONFIG)
    person.qtbot.waitUntil(lambda: not on_screen(), timeout=8000)  # it would expire after 10 s


def test_the_tray_menu_reports_and_controls(person, dovecot):
    person.add_imap("work", dovecot, dovecot.mailbox(3))
    person.click("Auto-sync")
    person.until(lambda: person.app.bridge.view.overview.auto_sync)
    menu = person.app.tray.menu
    pick(menu, "Sync now")
    person.sees("Everything is synced")
    status, next_sync, account, *actions = entries(menu)
    assert status == "Everything is synced"
    assert account.startswith("work: synced ")
    assert account.endswith((" second ago", " seconds ago"))
    assert next_sync.startswith("Next sync in ")
    assert actions[:6] == ["Sync now", "Pause", "Open", "Search…", "Recent changes", "Problems"]
    assert actions[6:] == ["Snooze notifications", "Settings", "Quit"]
    own = entries(menu)[account].menu()
    assert {"3 items", "Open folder"} < entries(own).keys()
    pick(own, "Pause")
    person.sees("1 account paused")

    pick(menu, "Pause")
    person.sees("Syncing is paused")
    pick(menu, "Resume")
    person.sees("Everything is synced")

    person.window.close()
    assert not person.window.isVisible()
    pick(menu, "Open")
    assert person.window.isVisible()


def test_a_download_can_be_paused_resumed_cancelled_and_retried(
    person, google, client_file, tmp_path
):
    deliver(google, 200)
    card = person.add_google("personal", google, client_file)
    google.delay_s = 0.3
    person.click("Sync now", card)
    person.sees(" of 200", card)
    person.click("Pause", card)
    person.sees("1 account paused")
    person.click("Resume", card)
    person.sees("Syncing 1 account")

    queue, history = person.window.queue.table, person.window.history.table
    person.click("Queue")
    person.select_row(queue)
    person.click("Pause task")
    person.until(lambda: cells(queue)[0][:4] == ["personal", "Manual", "Sync", "Paused"])
    person.click("Resume task")
    person.until(lambda: cells(queue)[0][3] != "Paused")
    person.click("Cancel task")
    person.sees("Nothing in the queue")
    assert len(mail_files(tmp_path)) < 200

    google.delay_s = 0
    person.click("History")
    person.select_row(history)
    assert cells(history)[0][3] == "Cancelled"
    person.click("Retry")
    person.sees("200 items from 1 account")
    person.until(lambda: cells(history)[0][3] == "Completed")
    person.click("Clear")
    person.sees("No finished syncs")


def test_a_refused_item_is_listed_and_can_be_retried(person, google, client_file):
    bad, *_ = deliver(google, 3)
    google.inject(400, "messages.get", item=bad, times=None)
    card = person.add_google("personal", google, client_file)
    person.sync()
    person.sees("1 not copied", card)
    person.click("Problems")
    person.select_row(person.window.problems.table)
    assert [(row[0], row[2]) for row in cells(person.window.problems.table)] == [("personal", bad)]

    google.heal()
    person.click("Retry")
    person.sees("No problems")
    person.sees("3 items from 1 account")


def test_a_lost_copy_comes_back_and_a_copy_is_erased_only_when_asked(person, dovecot, tmp_path):
    copies = tmp_path / "DesktopSync"
    for name in "kept", "erased":
        person.add_imap(name, dovecot, dovecot.mailbox(5))
    person.sync()
    shutil.rmtree(copies / "kept")
    person.sync()
    person.click("Find the copy…", person.card("kept"))
    person.click("Download again…")
    assert not (copies / "kept").exists()
    person.click("Download again")
    person.until(lambda: len(mail_files(copies / "kept")) == 5)

    person.choose("More actions", "Remove…", person.card("kept"))
    person.click("Remove it, and keep the files")
    person.click("Remove")
    person.choose("More actions", "Remove…", person.card("erased"))
    person.click("Erase the copy for good")
    person.click("Remove and erase")
    person.sees("Keep a copy of your mail")
    person.until(lambda: not (copies / "erased").exists())
    assert len(mail_files(copies / "kept")) == 5


def test_a_thousand_accounts_need_only_a_page_of_cards(launch, configured):
    account = "  box{0}: {{kind: imap, user: '<b>{0}</b>', host: localhost}}\n"
    with configured.config_file.open("a") as file:
        file.writelines(["accounts:\n", *map(account.format, range(1000))])
    person = launch()
    person.sees(f"1 to {PAGE_SIZE} of 1,000")
    assert len(person.window.accounts.cards) == PAGE_SIZE
    person.find(QLineEdit, "Find an account").insert("box987")
    assert list(person.window.accounts.cards) == ["box987"]
    person.sees("<b>987</b>")
