"""An export that has changed a message is reunited with the server's, whichever comes first."""

from contextlib import suppress

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.status import Errand
from desktopsync.daemon.host import Host
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.saved_mail import SavedMessage
from desktopsync.importers.steps import Place
from desktopsync.ipc.client import Client
from desktopsync.jobs import import_mail
from desktopsync.jobs.import_counts import BatchCount
from desktopsync.sync.results import Done
from tests.engine.fake import Service, held
from tests.engine.solo import Solo
from tests.google.conftest import box, client_file, google  # noqa: F401
from tests.imap.helpers import configure, expunge
from tests.imports.parts import WHEN
from tests.imports.test_pairing import add, engine  # noqa: F401
from tests.rig import dovecot  # noqa: F401
from tests.support import finished

LINE = b"From a@example.com Sun Sep 13 12:26:40 2020\n"


def letter(number, text=b"Fromage\r\n>From here\r\n", second=40):
    return (
        b"Message-ID: <%d@example.com>\r\nFrom: Shop <a@example.com>\r\nSubject: An order\r\n"
        b"Received: by a\r\nDate: Sun, 13 Sep 2020 12:26:%d +0000\r\n\r\n%b"
    ) % (number, second, text)


CHANGES = [
    lambda m: m.replace(b"\nFrom", b"\n>From"),
    lambda m: m,  # mboxo leaves a quoted line as it is
    lambda m: b"X-Folder: Old\r\n" + m.replace(b"Received: by a\r\n", b""),
    lambda m: m.replace(b"An order", b"\r\n =?utf-8?q?An_order?=").replace(b"-ID", b"-Id"),
    lambda m: m + b"\r\n\r\n",
]
ON_SERVER = [letter(number) for number in range(len(CHANGES))]
NAMESAKE = letter(0, b"Another text\r\n")


def reunite(client, copy, tmp_path, first):
    changed = [*(change(m) for change, m in zip(CHANGES, ON_SERVER, strict=True)), NAMESAKE]
    path = tmp_path / "Old.mbox"
    path.write_bytes(b"".join(LINE + m.replace(b"\r\n", b"\n") + b"\n" for m in changed))
    for step in ("import", "sync", "import") if first == "import" else ("sync", "import", "sync"):
        tasks = [client.import_from("mail", path)] if step == "import" else client.sync("mail")
        assert finished(client, tasks).error is None
    assert sorted(m[1] for m in held(copy / "Mail")) == sorted([*ON_SERVER, NAMESAKE])


@pytest.mark.parametrize("first", ["import", "sync"])
@pytest.mark.parametrize("kind", ["imap", "pop3"])
def test_with_a_mail_server(dovecot, profile, tmp_path, kind, first):  # noqa: F811
    user = dovecot.mailbox(1, 1)
    expunge(dovecot, user, "1:*")
    with dovecot.connect(user) as server:
        for content in ON_SERVER:
            server.append("INBOX", None, WHEN, content)
    copy = configure(profile, dovecot, user, getattr(dovecot, f"{kind}s"), kind=kind)
    with Host(profile, vault=MemoryVault(), scheduling=False):
        reunite(Client(profile), copy, tmp_path, first)


@pytest.mark.parametrize("first", ["import", "sync"])
def test_with_gmail(box, engine, add, tmp_path, first):  # noqa: F811
    for content in ON_SERVER:
        box.deliver(content, ["INBOX"], WHEN)
    reunite(engine, add("gmail.readonly"), tmp_path, first)


@pytest.mark.parametrize("first", ["import", "sync"])
def test_the_servers_version_wins_over_a_rebuilt_one(tmp_path, monkeypatch, first):
    other_sender = letter(1, second=43).replace(b"a@", b"b@")
    found = [
        SavedMessage(str(n), content, ("Old",), frozenset(), frozenset(), None, rebuilt=True)
        for n, content in enumerate([letter(1, b"From RTF\r\n", 43), other_sender])
    ]
    steps = [(Place(offset=n), 1, each) for n, each in enumerate(found)]
    monkeypatch.setattr(import_mail, "walk", lambda *_, **__: iter(steps))
    solo = Solo(tmp_path / "copy", Service())
    solo.service.deliver(body=letter(1))
    if first == "sync":
        solo.sync()
    solo.errand(Errand("import", str(tmp_path / "a.pst")))
    assert sorted(m[1] for m in solo.sync().mail()) == sorted([letter(1), other_sender])


class Crash(BaseException):
    pass


def die(*_):
    raise Crash


def test_the_count_adds_up_after_a_crash_at_any_batch(tmp_path, monkeypatch):
    gone, glued = b"X-Mozilla-Status: 0008\r\n" + letter(7), LINE + letter(8)
    path = tmp_path / "Old.mbox"
    saved = [LINE + m + b"\r\n" for m in (*ON_SERVER, gone, ON_SERVER[0])]
    path.write_bytes(glued + b"".join(saved))
    monkeypatch.setattr(import_mail, "_BATCH", 2)
    commit, crashed = import_mail._Batch.commit, set()

    def crashing(batch, progress):
        """Once for each batch, after its files are in the copy and before they are counted."""
        if (before := sum(progress.counts().values())) not in crashed:
            crashed.add(before)
            with monkeypatch.context() as patch:
                patch.setattr(BatchCount, "finish", die)
                commit(batch, progress)
        commit(batch, progress)

    monkeypatch.setattr(import_mail._Batch, "commit", crashing)
    solo = Solo(tmp_path / "copy", Service())
    result = None
    while not isinstance(result, Done):
        with suppress(Crash):
            job = import_mail.ImportMail("run", solo.name, Errand("import", str(path)))
            result = job.run_slice(solo.folder, solo.service, solo)
    counts = result.report.counts
    assert len(crashed) > 3
    assert len(solo.mail()) == 6
    assert counts == {
        saved_mail.ADDED: 5,
        saved_mail.IN_DOUBT: 1,
        saved_mail.DELETED_THERE: 1,
        saved_mail.PRESENT: 1,
    }


def test_a_second_export_of_the_same_folder_adds_only_what_is_new(tmp_path):
    solo, path = Solo(tmp_path / "copy", Service()), tmp_path / "Old.mbox"
    changed = [change(m) for change, m in zip(CHANGES, ON_SERVER, strict=True)]
    for messages in ON_SERVER, [*changed, NAMESAKE]:
        path.write_bytes(b"".join(LINE + m + b"\r\n" for m in messages))
        counts = solo.errand(Errand("import", str(path))).report.counts
    assert counts == {saved_mail.PRESENT: 5, "imported": 1}


@pytest.mark.parametrize(
    ("name", "former"),
    [
        ("Taxes.mbox/mbox", "Taxes.mbox/mbox"),
        ("Mail/Local Folders/Work.sbd/Old", "Mail/Local Folders/Work/Old"),
        ("Maildir/.Work.Old/cur/1.host:2,S", "Maildir/Work/Old"),
        ("Maildir/cur/1.host:2,S", "Maildir"),
    ],
)
@pytest.mark.parametrize("mark", [b"", b"X-Account-Key: 1\r\n"])
def test_mail_imported_under_its_packaging_is_not_added_again(
    tmp_path, monkeypatch, name, former, mark
):
    content = mark + letter(1, b"Text\r\n")
    (path := tmp_path / "saved" / name).parent.mkdir(parents=True)
    path.write_bytes(content if "cur" in name else LINE + content + b"\r\n")
    if name.startswith("Mail/"):
        (tmp_path / "saved" / "prefs.js").touch()
    solo, errand = Solo(tmp_path / "copy", Service()), Errand("import", str(tmp_path / "saved"))
    with monkeypatch.context() as patch:
        old = SavedMessage("old", content, tuple(former.split("/")), frozenset(), frozenset(), None)
        patch.setattr(import_mail, "walk", lambda *_, **__: iter([(Place(), 1, old)]))
        solo.errand(errand)
    assert solo.errand(errand).report.counts[saved_mail.PRESENT] == len(solo.mail()) == 1
