"""What each kind of saved mail becomes in the copy."""

import codecs
import os

import pytest

from desktopsync.core.errors import BadInput
from desktopsync.core.model import FLAGGED
from desktopsync.core.status import Errand
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.gmail_labels import read_labels
from desktopsync.importers import archives
from desktopsync.jobs import import_mail
from tests.engine.fake import Service, files
from tests.engine.solo import Solo
from tests.imports.parts import WHEN, labels_in, mail, pack, takeout

PRESENT = "skipped as already in the copy"


@pytest.fixture
def solo(tmp_path):
    return Solo(tmp_path / "copy", Service())


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (path := tmp_path / "saved" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return save


def run(solo, path, **options):
    return solo.errand(Errand("import", str(path)), **options).report


def test_takeout_gives_the_original_messages_with_folders_flags_and_labels(solo, save):
    quoted, bare = mail(2, b"From here\r\n>From there\r\n"), b"To: a@example.com\r\n\r\nOld"
    saved = takeout(1, mail(1), 'Inbox,Unread,Starred,"Tax, 2020",\r\n =?UTF-8?B?5Y+R56Wo?=')
    saved += takeout(2, quoted, "Archiviert,Gesendet,Geöffnet") + takeout(3, bare, "Archived")
    path = save("all.mbox", saved + takeout(4, mail(4), "Trash,Inbox", WHEN + 4))
    assert run(solo, path).counts == {"imported": 4}
    assert solo.mail() == [
        ("Archive", bare, "S", WHEN),
        ("INBOX", mail(1), "F", WHEN),
        ("Sent", quoted, "S", WHEN),
        ("Trash", mail(4), "S", WHEN + 4),
    ]
    assert labels_in(solo.root) == [
        ("INBOX", ["INBOX", "Tax, 2020", "发票"]),
        ("Sent", ["SENT"]),
        ("Trash", ["INBOX", "TRASH"]),
    ]


def test_a_label_that_is_another_languages_system_label_stays_a_label():
    assert read_labels("Inbox,Opened,Papierkorb")[::2] == (("Inbox",), {"INBOX", "Papierkorb"})


@pytest.mark.parametrize(
    ("start", "newline"), [(b"", b"\n"), (b"", b"\r\n"), (codecs.BOM_UTF8 + b"\n", b"\n")]
)
def test_only_a_real_separator_splits_an_mbox(solo, save, start, newline):
    first = mail(1, b"Hello\r\n\r\nFrom my side, two remarks\r\nOne: this\r\n" * 200)
    line = b"From billing@example.com Sun Sep 13 12:26:40 2020\r\n"
    saved = line + b"Status: RO\r\nX-Status: A\r\n" + first + b"\r\n" + line + mail(2) + b"\r\n"
    run(solo, save("Old.mbox", start + saved.replace(b"\r\n", newline)))
    assert solo.mail() == [("Old", first, "RS", WHEN), ("Old", mail(2), "", WHEN)]


@pytest.mark.parametrize("kind", ["zip", "tgz"])
def test_parts_are_read_in_place_resumed_and_never_added_twice(solo, save, monkeypatch, kind):
    monkeypatch.setattr(import_mail, "_BATCH", 6)
    solo.yielding = lambda: True
    many = b"".join(takeout(number, mail(number)) for number in range(9))
    save(f"takeout-001.{kind}", pack(kind, {"a.html": b"<p>", "../../out.mbox": many}))
    last = save(f"takeout-002.{kind}", pack(kind, {"Takeout/Mail/b.mbox": takeout(9, mail(9))}))
    report = run(solo, last.parent, restarting=True)
    assert report.counts == {"imported": 10, "skipped as not mail": 1}
    assert run(solo, last.parent).counts == {PRESENT: 10, "skipped as not mail": 1}
    assert [found[1] for found in solo.mail()] == [mail(number) for number in range(10)]
    assert len(os.listdir(last.parent)) == 2
    assert not list(solo.root.parent.rglob("out*"))


@pytest.mark.parametrize("kind", ["zip", "tgz"])
def test_nothing_is_taken_from_a_damaged_or_swollen_archive(solo, save, monkeypatch, kind):
    whole = pack(kind, {"a.mbox": takeout(1, mail(1)) + takeout(2, mail(2, b"x" * 3_000_000))})
    with pytest.raises(BadInput, match="damaged"):
        run(solo, save("cut", whole[:-6]))
    monkeypatch.setattr(archives, "_ALWAYS_ALLOWED", 0)
    with pytest.raises(BadInput, match="over 200 times its size"):
        run(solo, save("swollen", whole))
    assert solo.mail() == []


def test_a_message_past_the_limit_is_named_and_the_rest_imported(solo, save, monkeypatch):
    monkeypatch.setattr(saved_mail, "LARGEST_MESSAGE", 1000)
    path = save("a.mbox", takeout(1, mail(1, b"x" * 9000)) + takeout(2, mail(2)))
    report = run(solo, path)
    assert (report.counts, report.faults) == ({"imported": 1, "skipped as too large": 1}, 1)
    assert report.findings[0].path == f"{path}, byte 0"


def test_what_holds_no_mail_is_refused(solo, save):
    with pytest.raises(BadInput, match="There is no mail in"):
        run(solo, save("notes.txt", b"From now on\nNote: nothing\n"))
    with pytest.raises(BadInput, match="part of this account's copy"):
        run(solo, solo.root)


def test_a_maildir_keeps_its_folders_flags_and_times(solo, save):
    dated = b"Date: Sun, 13 Sep 2020 12:26:40 +0000\r\n" + mail(2)
    marked = mail(1).replace(b"\r\n\r\n", b"\r\nX-TUID: abcdefghijkl\r\n\r\n")
    for name, content, when in [
        ("Inbox/cur/1700000000.1_1.host,U=1:2,FS", marked, WHEN + 1),
        (".Work.Entw&APw-rfe/new/1700000000.1_2.host,U=2", dated, 1_700_000_000),
        ("Inbox/new/empty", b"", WHEN),
        ("Inbox/tmp/half", mail(3), WHEN),
        ("Inbox/.mbsyncstate", b"MaxPulledUid 1", WHEN),
    ]:
        os.utime(path := save(name, content.replace(b"\r\n", b"\n")), (when, when))
    assert run(solo, path.parent.parent).counts == {"imported": 2, "skipped as empty": 1}
    assert solo.mail() == [("INBOX", mail(1), "FS", WHEN + 1), ("Work/Entwürfe", dated, "", WHEN)]


def test_eml_files_keep_their_folders_and_are_dated_by_their_headers(solo, save):
    one, two = (b"Date: Sun, 13 Sep 2020 12:26:40 +0000\r\n" + mail(n) for n in (1, 2))
    save("Tax/Re. 2020.EML", codecs.BOM_UTF8 + two.replace(b"\r\n", b"\n"))
    assert run(solo, save("a.eml", one)).counts == {"imported": 1}
    assert run(solo, save("a.eml", one).parent).counts == {"imported": 1, PRESENT: 1}
    assert solo.mail() == [("Archive", one, "S", WHEN), ("Tax", two, "S", WHEN)]


def test_each_account_gets_its_own_copy(solo, save, tmp_path):
    path, other = save("a.mbox", takeout(1, mail(1))), Solo(tmp_path / "other", Service())
    assert run(solo, path).counts == run(other, path).counts == {"imported": 1}


def test_what_the_server_lacks_outlives_a_move_and_lost_state_with_its_labels(solo, save):
    solo.service.deliver(body=mail(1))
    solo.sync()
    path = save("a.mbox", takeout(1, mail(1)) + takeout(2, mail(2), "Archived,Tax 100%"))
    assert run(solo, path).counts == {"imported": 1, PRESENT: 1}
    (file,) = files(solo.root / "Mail" / "Archive")
    file.rename(solo.root / "Mail" / "INBOX" / "cur" / file.name)
    before = solo.sync(full=True).mail()
    solo.state.unlink()
    assert solo.sync().mail() == before
    assert len(before) == 2
    assert labels_in(solo.root) == [("INBOX", ["Tax 100%"])]
    assert solo.errand(Errand("verify")).report.counts == {"intact": 2}


def test_a_download_replaces_its_import_even_if_their_line_ends_differ(solo, save):
    odd = mail(2, b"Bare\nends\n")
    solo.service.deliver(body=mail(1), tags=[FLAGGED])
    solo.service.deliver(body=odd)
    save("Old/cur/1:2,S", mail(1))
    path = save("Old/cur/2:2,S", odd.replace(b"\r\n", b"\n")).parents[2]
    run(solo, path)
    solo.sync().assert_exact()
    assert run(solo, path).counts == {PRESENT: 2}


def test_importing_again_replaces_a_damaged_message(solo, save):
    path = save("a.mbox", takeout(1, mail(1)))
    run(solo, path)
    files(solo.root / "Mail")[0].write_bytes(b"rot")
    done = solo.errand(Errand("verify"))
    assert (done.report.counts, done.then_sync) == ({"beyond repair": 1}, False)
    assert run(solo, path).counts == {"imported": 1}
    assert ([m[1] for m in solo.mail()], [m[1] for m in solo.removed()]) == ([mail(1)], [b"rot"])
    assert solo.errand(Errand("verify")).report.counts == {"intact": 1}


def test_another_form_of_a_downloaded_message_is_not_added(solo, save):
    held = [mail(1, b"Bare\nends\n"), mail(2, b">From me\r\n"), b"Lines: 1\r\n" + mail(3)]
    for content in held:
        solo.service.deliver(body=content)
    solo.sync()
    line = b"From billing@example.com Sun Sep 13 12:26:40 2020\n"
    saved = (line + m.replace(b"\r\n", b"\n") + b"\n" for m in [*held, mail(3, b"Other\r\n")])
    assert run(solo, save("Old", b"".join(saved))).counts == {PRESENT: 3, "imported": 1}


@pytest.mark.parametrize("batch", [1, 10])
def test_for_gmail_the_other_folders_of_a_message_become_labels(tmp_path, save, monkeypatch, batch):
    monkeypatch.setattr(import_mail, "_BATCH", batch)
    solo = Solo(tmp_path / "copy", Service(), name="gmail")
    for folder in "Clients", "INBOX", "Taxes/2020", "[Gmail]/All Mail":
        save(f"{folder}/cur/1:2,S", mail(1))
    for _ in range(2):
        run(solo, tmp_path / "saved")
        assert labels_in(solo.root) == [("Clients", ["INBOX", "Taxes/2020"])]
