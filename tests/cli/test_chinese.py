"""The command line speaks the person's language, and English to other programs."""

import re
import shutil

from desktopsync.config.file import put
from tests.rig import mailrig


def test_help_and_mistakes_follow_the_locale_unless_a_language_is_chosen(cli, profile, monkeypatch):
    monkeypatch.setenv("LC_ALL", "zh_CN.UTF-8")
    monkeypatch.setenv("PYTHONUTF8", "1")
    monkeypatch.delenv("LANGUAGE")
    assert "校验副本是否完好" in cli("verify", "--help")
    assert "错误：没有选项 '--ful'" in cli("sync", "--ful", status=2)
    put(profile.config_file, ("app",), {"language": "en"})
    assert "Error: No such option '--ful'" in cli("sync", "--ful", status=2)


def test_a_saved_error_is_worded_for_whoever_reads_it(cli, dovecot, imap, profile, tmp_path):
    cli("add", "imap", "Open", *imap(dovecot.mailbox(2)), "--folder", "copy")
    put(profile.config_file, ("app",), {"language": "zh_CN"})
    assert "Open：已同步 2 项" in cli("sync")
    shutil.rmtree(tmp_path / "copy")
    said = cli("sync", status=1)
    assert "副本" in said
    assert "desktopsync sync Open --start-over" in said
    error = said.removeprefix("Open：").strip()
    assert error in cli("status")  # by another engine, from the journal
    assert "故障   Open：文件夹。" in cli("doctor", status=1)

    (account,) = cli.json("status")
    assert account["error"]["message"].startswith(f"The copy in {tmp_path / 'copy'} is missing")
    assert account["error"]["action"] == "find copy"
    for log in profile.log_dir.iterdir():
        assert "副本" not in log.read_text("utf-8")


def test_findings_and_losses_are_in_chinese(cli, dovecot, imap, profile, tmp_path):
    cli("add", "imap", "Work", *imap(dovecot.mailbox(2)), "--folder", "copy")
    cli("sync", "--no-index")
    (tmp_path / "old.eml").write_text("Subject: Deed\n\nText\n")
    cli("import", "Work", "old.eml")
    for path in list(mailrig.messages(tmp_path / "copy")):
        path.unlink()
    put(profile.config_file, ("app",), {"language": "zh_CN"})
    for said in cli("verify", status=1), cli("problems"):
        assert re.search("[一-鿿]", said)
        assert not re.search(r"\b(is|the|gone|missing|item)\b", said), said
