"""`doctor` finds what is wrong, and its support file gives nothing personal away."""

import json
import logging
import os
import shutil
import subprocess
import sys
from email.message import EmailMessage

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.config import logs
from desktopsync.daemon.host import Host
from desktopsync.demo.run import sample_engine
from desktopsync.ipc.client import Client
from tests.rig import mailrig
from tests.support import eventually


def test_faults_are_named_with_remedies_and_the_support_file_names_nothing(
    cli, dovecot, profile, tmp_path
):
    user, vault, client = dovecot.mailbox(1), MemoryVault(), Client()
    message = EmailMessage()
    message["Subject"], message["From"] = "Planted subject", "planted@example.com"
    message.set_content("Planted body")
    with dovecot.connect(user) as imap:
        imap.append("INBOX", "", None, bytes(message))
    server = {"host": mailrig.HOST, "port": dovecot.imaps, "ca_file": dovecot.ca_file}
    with Host(profile, vault=vault, scheduling=False):
        client.add_imap("Planted", user=user, password=mailrig.PASSWORD, **server)
        client.sync()
        eventually(client.history)
        assert [check for check in client.check_up() if check.fault or check.note] == []

        shutil.rmtree(tmp_path / "DesktopSync/Planted/.desktopsync")
        vault.delete(client.account_settings("Planted").id)
        client.sync()
        eventually(lambda: client.accounts()[0].error)
        try:
            raise ValueError("planted.pdf\n2027-01-01 00:00:00,000 INFO desktopsync.planted | x")
        except ValueError:
            logging.getLogger("desktopsync.bug").exception("Token %s", "planted-token")
        said = cli("doctor", status=1)

    assert "FAULT  Planted: folder. The copy in" in said
    assert "desktopsync login Planted" in said
    assert "planted-token" in (profile.log_dir / "engine.log").read_text()
    file = profile.log_dir / "support.json"
    assert file.stat().st_mode & 0o777 == 0o600
    for private in ("planted", "inbox", user, mailrig.PASSWORD, mailrig.HOST, str(tmp_path)):
        assert private.lower() not in file.read_text().lower()
    facts = json.loads(file.read_text())
    assert {"area": "imap login", "account": 1, "fault": "NeedsLogin"} in facts["checks"]
    assert [(a["kind"], a["items"], a["error"]) for a in facts["accounts"]] == [
        ("imap", 2, "CopyMissing")
    ]
    assert "ValueError test_doctor.py:" in facts["engine_log"][-1]


def test_every_kind_of_login_is_tried():
    with sample_engine(None, scheduling=False) as sample:
        checks = Client(sample).check_up()
    passed = {check.area for check in checks if not (check.fault or check.note)}
    assert passed >= {f"{s} login" for s in ("gmail", "calendar", "contacts", "drive", "yuque")}


def test_a_broken_config_is_a_fault_and_the_tray_is_seen_without_qt(cli, desktop, profile):
    profile.create()
    profile.config_file.write_text("planted: true")
    timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    said = cli("doctor", "--output", "help.json", status=1, env=timed)
    assert said.startswith("ok     tray\nFAULT  config. ")
    assert "desktopsync.ipc.support" in said
    assert "PySide6" not in said
    assert "planted" not in (profile.config_dir.parent / "help.json").read_text()


@pytest.mark.parametrize(
    "bug",
    ['sys.excepthook(KeyError, KeyError("planted"), None)', '{}["planted"]'],
    ids=["reported by Qt", "fatal"],
)
def test_a_bug_reaches_a_private_log_without_the_words_that_it_quotes(profile, bug):
    profile.create()
    code = f"""
import sys, desktopsync.__main__, desktopsync.gui.shell.launch as window
window.run = lambda *_, **__: {bug}
desktopsync.__main__.main()
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, umask=0o22)
    log = profile.log_dir / "app.log"
    assert "has a bug (KeyError)" in said.stderr
    assert "planted" not in said.stderr + log.read_text()
    assert log.stat().st_mode & 0o777 == 0o600
    assert [head.split()[4] for head in logs.heads(profile, "app")] == ["KeyError"]


def test_a_log_keeps_to_four_files_of_a_megabyte(profile):
    profile.create()
    with logs.logging_to(profile, "app"):
        for _ in range(60):
            logging.getLogger("desktopsync.gui").info("x" * 100_000)
    sizes = [file.stat().st_size for file in profile.log_dir.iterdir()]
    assert len(sizes) == 4
    assert max(sizes) <= 1_000_000
    assert {file.stat().st_mode & 0o777 for file in profile.log_dir.iterdir()} == {0o600}
