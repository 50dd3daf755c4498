import io
import json
import tarfile
import zipfile

from tests.cli.test_errands import run
from tests.daemon.test_archives import MBOX

EVENT = (
    "BEGIN:VCALENDAR\nVERSION:2.0\nX-WR-CALNAME:Home\nBEGIN:VEVENT\nUID:1\n"
    "DTSTART:20010101T100000Z\nSUMMARY:Parsnips\nEND:VEVENT\nEND:VCALENDAR\n"
)


def takeout(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("Takeout/Mail/All mail Including Spam and Trash.mbox", MBOX)
        archive.writestr("Takeout/Calendar/Home.ics", EVENT)
        card = "BEGIN:VCARD\nVERSION:3.0\nFN:Ann Radish\nEND:VCARD\n"
        archive.writestr("Takeout/Contacts/All Contacts/All Contacts.vcf", card)
        archive.writestr("Takeout/Drive/Garden/notes.txt", "Turnips")
    return path


def counted(cli, *args):
    result = json.loads(cli.start("import", *args, "--json").communicate()[0])
    return [result[key] for key in ("found", "imported", "already_there", "skipped")]


def test_a_whole_takeout_and_a_book_need_no_login(cli, tmp_path):
    source = takeout(tmp_path / "takeout.zip")
    with tarfile.open(tmp_path / "Soups.lakebook", "w") as book:
        page = {"doc": {"id": 1, "title": "Swedes", "body": "<p>Peel them</p>"}}
        for name, content in ("$meta.json", b"{}"), ("a.json", json.dumps(page).encode()):
            (member := tarfile.TarInfo(f"book/{name}")).size = len(content)
            book.addfile(member, io.BytesIO(content))
    assert "desktopsync add archive NAME" in cli("import", "old", source, status=2)
    run("add", "archive", "old", "--folder=old")

    said = cli("import", "old", source, "Soups.lakebook")
    assert said.endswith("5 found: 5 imported, 0 already there, 0 skipped.\n")
    assert counted(cli, "old", source, "Soups.lakebook") == [5, 0, 5, 0]
    assert "nothing to sync" in cli("sync")
    assert "is an archive" in cli("sync", "old", status=2)
    found = cli("search", "leeks OR parsnips OR radish OR turnips OR swedes", "--json")
    assert all(
        f"/old/{top}/" in found for top in ("Mail", "Calendar", "Contacts", "Drive", "Yuque")
    )
    assert cli("verify").count(" intact.") == 5
    [account] = cli.json("status")
    assert (account["status"], account["items"], account["only_copies"]) == ("archive", 5, 5)
    assert "the only copy of 5 items" in cli("remove", "old", "--erase")
    assert not (tmp_path / "old").exists()


def test_what_an_account_cannot_take_is_counted_and_remove_suggests_close(
    cli, dovecot, imap, tmp_path
):
    run("add", "imap", "Work", *imap(dovecot.mailbox(2)))
    assert counted(cli, "Work", takeout(tmp_path / "takeout.zip")) == [4, 1, 0, 3]
    assert "Not everything had been copied" in cli("close", "Work")
    assert "It syncs again" in cli("login", "Work")
    assert "desktopsync close" in cli("remove", "Work", "--keep")


def test_the_parts_of_a_takeout_do_not_miss_each_other(cli, tmp_path):
    first, second, fourth = (
        takeout(tmp_path / f"takeout-20260301T090000Z-00{number}.zip") for number in (1, 2, 4)
    )
    run("add", "archive", "old", "--folder=old")
    said = cli("import", "old", first, second, fourth, status=1)
    [missing] = [line for line in said.splitlines() if line.startswith("  missing")]
    assert "-003.zip" in missing


def test_all_the_messages_of_a_folder_are_one_import(cli, tmp_path):
    (folder := tmp_path / "saved").mkdir()
    files = [folder / f"{number}.eml" for number in range(4)]
    for file in files:
        file.write_text(f"From: a@example.com\nSubject: {file.stem}\n\nText\n")
    run("add", "archive", "old", "--folder=old")
    assert counted(cli, "old", *files[:2]) == [2, 2, 0, 0]
    assert cli("import", "old", *files).splitlines() == [
        "old: 2 imported, 2 skipped as already in the copy.",
        "4 found: 2 imported, 2 already there, 0 skipped.",
    ]
