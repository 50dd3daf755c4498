"""What is found in each program's folders, on a disk and packed."""

import email
import gzip
import io
import json
import sqlite3
import tarfile
import tracemalloc
import zipfile
from contextlib import closing
from datetime import datetime

import pytest

from desktopsync.core.model import ANSWERED, FLAGGED, SEEN
from desktopsync.core.registry import Content
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.saved_mail import SavedMessage, Skip
from desktopsync.importers.steps import MISSING_PART, NOT_TAKEN, OTHER_PRODUCT, Place
from desktopsync.importers.walk import contents, walk
from tests.imports.parts import WHEN, emlx, mail, pack, takeout

GUID, OTHER_GUID = "0A1B2C3D-0000-4000-8000-000000000000", "FFFFFFFF-0000-4000-8000-000000000000"
EVENT = b"BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nUID:a\r\nDTSTART:20200101T100000Z\r\nEND:VEVENT\r\n"
TAKEOUT = {
    "Takeout/Archiv.html": b'<h1 data-english-name="DRIVE" data-folder-name="Ablage">',
    "Takeout/Post/Alle.mbox": takeout(1, mail(1)) + takeout(2, mail(2)),
    "Takeout/Kalender/Privat.ics": EVENT + b"END:VCALENDAR\r\n",
    "Takeout/Kontakte/Alle/Alle.vcf": b"BEGIN:VCARD\r\nVERSION:3.0\r\nFN:A\r\nEND:VCARD\r\n",
    "Takeout/Ablage/Alt/.a.eml": mail(3),
    "Takeout/Ablage/b.zip": pack("zip", {"b.eml": mail(4)}),
    **{f"Takeout/Google Fotos/{number}.jpg": b"\xff\xd8" for number in range(5)},
}
ALL = Content.MAIL, Content.EVENTS, Content.CONTACTS, Content.FILES


def write(top, files):
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content)
    return top


@pytest.fixture(params=["folder", "zip", "tgz"])
def saved(request, tmp_path):
    def saved(files):
        if request.param == "folder":
            return write(tmp_path / "saved", files)
        return write(tmp_path, {"saved.x": pack(request.param, files)}) / "saved.x"

    return saved


def found(path, *more, after=None):
    return [item for *_, item in walk(str(path), after or Place(), None, *more) if item]


def told(path):
    return sorted(
        (item.label,)
        if isinstance(item, Skip)
        else ("/".join(item.folder), item.content, sorted(item.flags), sorted(item.labels))
        for item in found(path)
    )


def mbox(*messages):
    line = b"From - Sun Sep 13 12:26:40 2020\r\n"
    return b"".join(line + message + b"\r\n" for message in messages)


def test_apple_mails_newest_folder_with_accounts_apart(saved):
    sent = b"From: Me <me@example.com>\r\n" + mail(3)
    inbox = f"V10/{GUID}/INBOX.mbox"
    path = saved(
        {
            f"V9/{GUID}/INBOX.mbox/{GUID}/Data/Messages/1.emlx": emlx(mail(9)),
            "V10/MailData/Envelope Index": b"SQLite",
            f"{inbox}/Info.plist": b"<plist/>",
            f"{inbox}/{GUID}/Data/1/Messages/1001.emlx": emlx(mail(1), 0b10101),
            f"{inbox}/{GUID}/Data/1/Messages/1001.partial.emlx": emlx(mail(8)),
            f"{inbox}/{GUID}/Data/1/Messages/1002.emlx": emlx(mail(7), 0b11),
            f"{inbox}/2019.mbox/{GUID}/Data/Messages/2.emlx": emlx(mail(2), 0),
            f"V10/{GUID}/Sent Messages.mbox/{GUID}/Data/Messages/3.emlx": emlx(sent),
            f"V10/{OTHER_GUID}/INBOX.mbox/{GUID}/Data/Messages/4.emlx": emlx(mail(4)),
        }
    )
    assert told(path) == [
        ("Account FFFFFFFF/INBOX", mail(4), [SEEN], []),
        ("me@example.com/INBOX", mail(1), [ANSWERED, FLAGGED, SEEN], []),
        ("me@example.com/INBOX/2019", mail(2), [], []),
        ("me@example.com/Sent Messages", sent, [SEEN], []),
        (saved_mail.BOOKKEEPING,),
        (saved_mail.DELETED_THERE,),
    ]


def test_detached_attachments_are_put_back_and_missing_ones_named(saved):
    def stub(name, kind, encoding):
        return (
            f"--in\nContent-Type: {kind}; name={name}\nContent-Transfer-Encoding: {encoding}\n"
            "X-Apple-Content-Length: 9\n\n\n"
        )

    message = (
        "Subject: a\nContent-Type: multipart/mixed; boundary=out\n\n--out\n\nText\n"
        "--out\nContent-Type: multipart/mixed; boundary=in\n\n"
        + stub("a.bin", "application/pdf", "base64")
        + stub("b.txt", "text/plain", "quoted-printable")
        + stub("c.bin", "image/png", "binary")
        + stub("gone.doc", "application/msword", "base64")
        + "--in--\n--out--\n"
    )
    files = [bytes(range(256)), b"a=\xe9 b", b"\n\r\0\n"]
    path = saved(
        {"A.mbox/Messages/7.partial.emlx": emlx(message.encode())}
        | {f"A.mbox/Attachments/7/2.{n}/renamed": file for n, file in enumerate(files, 1)}
    )
    [one] = found(path)
    parts = [part for part in email.message_from_bytes(one.content).walk() if part.get_filename()]
    assert [part.get_payload(decode=True) for part in parts[:3]] == files
    assert (one.folder, one.arrived_at, one.rebuilt) == (("A",), WHEN, True)
    assert one.remark.label == saved_mail.INCOMPLETE
    assert one.remark.detail.endswith("attachments: gone.doc.")


def test_a_thunderbird_profile(saved):
    marked = b"X-Mozilla-Status: 0001\r\nX-Mozilla-Keys: $label1 to_pay\r\n"
    prefs = """
        user_pref("mailnews.tags.to_pay.tag", "To \\"pay\\"");
        user_pref("mailnews.tags.$label1.tag", "Wichtig");
        user_pref("mail.server.server2.directory-rel", "[ProfD]ImapMail/imap.example.com");
        user_pref("mail.server.server2.name", "me@example.com");
    """
    files = {
        "prefs.js": prefs.encode(),
        "cache2/entries/1": b"x",
        "Mail/Local Folders/Inbox": mbox(mail(1)),
        "Mail/Local Folders/Inbox.msf": b"// <!-- <mdb",
        "Mail/Local Folders/Bills": b"",
        "Mail/Local Folders/Bills.msf": b"// <!-- <mdb",
        "Mail/Local Folders/Bills.sbd/2019": mbox(marked + mail(2)),
        "ImapMail/imap.example.com/msgFilterRules.dat": b"version=9",
        "ImapMail/imap.example.com/INBOX/cur/1.eml": b"From - \r\n" + marked + mail(3),
        "ImapMail/imap.example.com/INBOX/cur/2": b"X-Mozilla-Status: 0009\r\n" + mail(4),
    }
    path = saved({f"Profiles/x1.default/{name}": content for name, content in files.items()})
    assert told(path) == [
        ("Local Folders/Bills/2019", mail(2), [SEEN], ['To "pay"', "Wichtig"]),
        ("Local Folders/Inbox", mail(1), [], []),
        ("me@example.com/INBOX", mail(3), [SEEN], ['To "pay"', "Wichtig"]),
        (saved_mail.BOOKKEEPING,),
        (saved_mail.DELETED_THERE,),
    ]


def test_got_your_back(saved, tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript(rf"""
            CREATE TABLE messages (message_num, message_filename, message_internaldate);
            CREATE TABLE labels (message_num, label);
            INSERT INTO messages
            VALUES (1, '2020\9\13\16950000000000a0.eml', '{datetime.fromtimestamp(WHEN)}');
            INSERT INTO labels VALUES (1, 'INBOX'), (1, 'UNREAD'), (1, 'STARRED'), (1, 'Tax, 2020');
        """)
    files = {"2020/9/13/16950000000000a0.eml": mail(1)}
    path = saved(files | {"msg-db.sqlite": (tmp_path / "db").read_bytes()})
    [one] = found(path)
    assert (one.folder, one.flags, one.labels) == (("Inbox",), {FLAGGED}, {"INBOX", "Tax, 2020"})
    assert (one.arrived_at, one.service_id) == (WHEN, "16950000000000a0")
    path = saved(files | {"msg-db.sqlite": b"rot" * 100})
    assert told(path) == [("Archive", mail(1), [SEEN], []), (saved_mail.UNREADABLE,)]


def test_gmvault(saved):
    meta = {"gm_id": 255, "labels": ["\\Sent", "Entw&APw-rfe", 2020], "flags": [SEEN, ANSWERED]}
    one, two = found(
        saved(
            {
                "db/2020-09/255.eml.gz": gzip.compress(mail(1)),
                "db/2020-09/255.meta": json.dumps(meta | {"internal_date": WHEN}).encode(),
                "db/2020-09/256.eml": mail(2),
                "db/2020-09/256.meta": b"{",
            }
        )
    )
    assert (one.content, one.folder, one.flags) == (mail(1), ("Sent",), {SEEN, ANSWERED})
    assert (one.labels, one.arrived_at) == ({"SENT", "Entwürfe", "2020"}, WHEN)
    assert (one.service_id, two.folder, two.remark.label) == (
        "ff",
        ("Archive",),
        saved_mail.INCOMPLETE,
    )


def test_imap_backup_also_when_its_index_is_behind(saved):
    first, second = mbox(mail(1, b">Fromage\r\n")), mbox(mail(2))
    listed = [
        {"uid": 1, "offset": 0, "length": len(first), "flags": ["Seen", "Tax", "$NotJunk"]},
        {"uid": 2, "offset": len(first), "length": len(second), "flags": []},
    ]

    def backup(listed):
        index = json.dumps({"version": 3, "messages": listed}).encode()
        return saved({"INBOX/Old.mbox": first + second, "INBOX/Old.imap": index})

    assert told(backup(listed)) == [
        ("INBOX/Old", mail(1, b"Fromage\r\n"), [SEEN], ["Tax"]),
        ("INBOX/Old", mail(2), [], []),
    ]
    assert len(found(backup(listed[:1]))) == 2


def test_dovecots_keywords_and_gzipped_messages(saved):
    path = saved(
        {
            "Maildir/dovecot-keywords": b"0 $Junk\n1 Receipts\n",
            "Maildir/subscriptions": b"Sent\n",
            "Maildir/cur/1.host:2,Sab": gzip.compress(mail(1)),
            "Maildir/.Work.2020/cur/2.host:2,Fb": mail(2),
            "Maildir/.Work.2020/cur/3.host:2,ST": mail(3),
            "Maildir/dovecot-users/cur/4.host": mail(4),
            "__MACOSX/Maildir/cur/._1": b"\0\5",
        }
    )
    assert told(path) == [
        ("INBOX", mail(1), [SEEN], ["Receipts"]),
        ("Work/2020", mail(2), [FLAGGED], []),
        ("dovecot-users", mail(4), [], []),
        (saved_mail.DELETED_THERE,),
    ]


def test_each_part_of_a_takeout_is_counted_once(saved):
    path = saved(TAKEOUT)
    assert contents(str(path)) == set(ALL)
    kinds = [
        sorted(getattr(item, "label", type(item).__name__) for item in found(path, content, ALL))
        for content in ALL
    ]
    assert kinds == [
        ["SavedMessage", "SavedMessage", OTHER_PRODUCT],
        ["SavedEvent"],
        ["SavedContact"],
        ["SavedFile", "SavedFile"],
    ]
    assert {file.path for file in found(path, Content.FILES, ALL)} == {
        ("Alt", ".a.eml"),
        ("b.zip",),
    }
    assert told(path).count((NOT_TAKEN,)) == 4


def test_an_import_goes_on_from_any_place(saved):
    path = saved(TAKEOUT | {"a.txt": b"a", "b.mbox.gz": gzip.compress(mbox(mail(5), mail(6)))})
    steps = [(place, item.where) for place, _, item in walk(str(path), Place(), None) if item]
    assert len(steps) == 10
    for number, (place, _) in enumerate(steps, 1):
        rest = [item.where for item in found(path, after=place)]
        assert rest == [where for _, where in steps[number:]]


def test_a_missing_part_is_named(tmp_path):
    part = pack("zip", {"Takeout/Mail/a.mbox": takeout(1, mail(1))})
    write(tmp_path, {f"takeout-2020Z-00{number}.zip": part for number in (1, 4)})
    write(tmp_path, {"All mail-002.mbox": takeout(2, mail(2))})

    def missing(path):
        return [i.where[-7:] for i in found(path) if getattr(i, "label", "") == MISSING_PART]

    assert missing(tmp_path) == ["003.zip"]
    assert missing(tmp_path / "takeout-2020Z-001.zip") == ["003.zip", "004.zip"]


def test_what_is_unsupported_says_what_to_do(tmp_path):
    locked = bytearray(pack("zip", {"a.eml": mail(1)}))
    locked[locked.index(b"PK\1\2") + 8] |= 1
    cases = {
        "a.olm": (pack("zip", {"a.xml": b"<a/>"}), "Apple Mail"),
        "b": (b"7z\xbc\xaf\x27\x1c", "Unpack it"),
        "c.mbox.bz2": (b"BZh91AY&SY", "Unpack it"),
        "d.dbx": (b"\xcf\xad\x12\xfe", "Outlook Express"),
        "e.z01": (b"PK\7\x08", "Join it first"),
        "e.zip": (b"the end", "Join it first"),
        "f.zip": (bytes(locked), "password"),
        "g.zip": (pack("zip", {"in.zip": pack("zip", {"a.eml": mail(1)})}), "inside another"),
    }
    skips = found(write(tmp_path, {name: content for name, (content, _) in cases.items()}))
    for skip, (_, advice) in zip(skips, cases.values(), strict=True):
        assert (skip.label, advice in skip.detail) == (saved_mail.UNSUPPORTED, True), skip


def test_one_damaged_member_of_a_zip_costs_only_itself(tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.eml", mail(1, b"sound"))
        archive.writestr("b.eml", mail(2))
    write(tmp_path, {"a.zip": packed.getvalue().replace(b"sound", b"wrong")})
    assert told(tmp_path) == [("Archive", mail(2), [SEEN], []), (saved_mail.UNREADABLE,)]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_names_that_a_zip_does_not_mark(tmp_path, encoding):
    name = "已发送的邮件和附件"
    stand_in = b"x" * len(name.encode(encoding))
    packed = pack("zip", {f"{stand_in.decode()}\\a.eml": mail(1)})
    write(tmp_path, {"a.zip": packed.replace(stand_in, name.encode(encoding))})
    assert [item.folder for item in found(tmp_path)] == [(name,)]


def test_a_plain_tar_with_a_hard_link_and_one_that_is_cut(tmp_path):
    with tarfile.open(path := tmp_path / "a.tar", "w") as archive:
        file, link = tarfile.TarInfo("A/cur/1"), tarfile.TarInfo("B/cur/1")
        file.size, link.type, link.linkname = len(mail(1)), tarfile.LNKTYPE, file.name
        archive.addfile(file, io.BytesIO(mail(1)))
        archive.addfile(link)
    assert told(path) == [("A", mail(1), [], []), ("B", mail(1), [], [])]
    path.write_bytes(path.read_bytes()[:1024])
    assert told(path) == [(saved_mail.UNREADABLE,)]


def test_a_packed_folder_gives_the_folders_that_it_gives_unpacked(tmp_path):
    files = {"Export/Taxes.mbox/mbox": mbox(mail(1)), "Export/Taxes.mbox/table_of_contents": b"\0"}
    write(tmp_path, files | {"Export.zip": pack("zip", files)})
    for name in "Export", "Export.zip", "Export/Taxes.mbox", "Export/Taxes.mbox/mbox":
        [one] = found(tmp_path / name)
        assert isinstance(one, SavedMessage)
        assert one.folder == ("Taxes",)


@pytest.mark.parametrize("program", ["apple", "imap-backup"])
def test_a_large_message_is_never_held_whole(tmp_path, program):
    data = (b"From " + b"x" * 70 + b"\r\n") * 250_000
    if program == "apple":
        stub = b"Subject: a\nContent-Type: text/plain\nX-Apple-Content-Length: 9\n\n"
        files = {"A.mbox/Messages/7.partial.emlx": emlx(stub), "A.mbox/Attachments/7/1/a": data}
    else:
        saved = mbox(mail(1, data.replace(b"From", b">From")))
        index = {"version": 3.1, "messages": [{"offset": 0, "length": len(saved)}]}
        files = {"A.mbox": saved, "A.imap": json.dumps(index).encode()}
    write(tmp_path, files)
    tracemalloc.start()
    [one] = found(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert b"".join(one.chunks()).endswith(b"\r\n\r\n" + data)
    assert peak < len(data) * 0.75
