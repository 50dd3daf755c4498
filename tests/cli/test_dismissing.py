import time

from tests.cli.test_services import ME, add  # noqa: F401
from tests.imap.conftest import exchange  # noqa: F401


def test_a_dismissed_problem_fails_no_command_and_is_still_told(cli, google, add):  # noqa: F811
    google.drive.stores[ME].add_file("App.apk", b"app", abusive=True)
    add("drive")
    cli("sync", "--no-index", status=1)
    assert "no problem 'p7'" in cli("problems", "--dismiss", "p1", "p7", status=2)
    assert "stays counted" in cli("problems", "--dismiss", "P1")
    assert "1 not copied (1 dismissed)" in cli("sync", "--no-index")
    assert "1 not copied (1 dismissed)" in cli("status")
    assert "still not copied or sent: 1" in cli("problems")
    assert "App.apk" in cli("problems", "--dismissed")
    cli("problems", "--bring-back", "p1")
    assert [problem["dismissed"] for problem in cli.json("problems")] == [False]


def test_a_sync_says_why_a_folder_is_incomplete(cli, exchange, imap):  # noqa: F811
    with exchange.connect(user := exchange.mailbox(1)) as server:
        server.select("INBOX")
        for days in 29, 1:
            server.append("INBOX", None, time.time() - 86_400 * days, b"Subject: %d\r\n\r\n" % days)
        server.store("1", "+FLAGS", "\\Deleted")
        server.expunge()
    cli("add", "imap", "Work", *imap(user, port=exchange.imaps, ca_file=exchange.ca_file))
    assert "only the last 30 days" in cli("sync", "--no-index", status=1)
    cli("problems", "--dismiss", "p1")
    assert "30 days" not in cli("sync", "--no-index")
