import json
from datetime import datetime

from desktopsync import connect
from desktopsync.daemon.searching import Library
from tests.rig import mailrig
from tests.search.copies import DAY, MARCH_2024, Copies


def test_search_catches_up_and_takes_words_as_they_are_typed(cli, profile):
    copies, inbox = Copies(profile, "work"), "work/Mail/INBOX"
    path = copies.mail(inbox, "=?utf-8?q?Report_=1B]0;title=07?=", "The annual \x1b[2Jreport.")
    copies.mail("work/Removed/Mail/INBOX", "Plans", "The annual holiday.", MARCH_2024 + DAY)
    copies.mail(inbox, "Longer", "The rent, paid annually.")
    [hit] = json.loads(cli("search", "-holiday", "the", "--json", "+annual"))
    assert (hit["account"], hit["kind"], hit["removed"]) == ("work", "mail", False)
    assert datetime.fromisoformat(hit["date"]).timestamp() == MARCH_2024
    assert hit["path"] == str(path)

    copies.mail(inbox, "Arrived since", "Nothing.")
    shown = cli.on_terminal("search", "annual").finish()
    assert "Indexing" in shown
    assert shown.index("Plans") < shown.index("[Removed]") < shown.index("Report")
    assert "\x1b[1mannual\x1b[0m" in shown
    assert not any(code in shown for code in ("\x1b]", "\x07", "\x1b[2J"))
    assert "Also looked for 'annual' inside longer words." in shown
    [hit] = json.loads(cli("search", "--sort=oldest", "--offset=1", "--json", "rent OR plans"))
    assert hit["title"] == "Plans"
    assert "Try from:" in cli("search", "form:anna", status=2)
    assert "--jsno" in cli("search", "annual", "--jsno", status=2)


def test_search_names_an_account_whose_folder_is_away(cli, profile):
    copies = Copies(profile, "work")
    (copies.top / "work").rename(copies.top / "away")
    assert "the folder of work cannot be read" in cli.on_terminal("search", "annual").finish()


def test_a_sync_indexes_unless_told_not_to(cli, profile, dovecot):
    with connect() as client:
        server = {"host": mailrig.HOST, "port": dovecot.imaps, "ca_file": dovecot.ca_file}
        password = f"echo {mailrig.PASSWORD}"
        client.add_imap("work", user=dovecot.mailbox(3), password_command=password, **server)

    def indexed():
        return sum(account.count for account in Library.of(profile).folders())

    cli("sync", "--no-index")
    assert indexed() == 0
    cli("sync")
    assert indexed() == 3
