import os
import subprocess

import pytest

from desktopsync import connect
from tests.cli.conftest import daemon_answers


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["sync"], "no accounts yet"),
        (["sync", "Nobody"], "no account called"),
        (["sync", "--start-over"], "needs the NAME"),
        (["remove", "\x1b[2J"], "no account called '\\x1b[2J'"),
        (["pause", os.fsdecode(b"caf\xe9")], "not valid text"),
        (["cancel"], "Give one of"),
        (["cancel", "7"], "7"),
        (["retry", "nothing"], "nothing"),
    ],
)
def test_wrong_usage_exits_2_with_the_cause(cli, args, said):
    assert said in cli(*args, status=2)


def test_a_broken_config_is_named_and_left_alone(cli, profile):
    daemon = cli.daemon()
    profile.config_file.write_text(broken := "sync:\n  intervall_s: 60\n")
    assert "Did you mean interval_s?" in cli("auto", "off", status=2)
    assert "last good settings" in cli("status")
    daemon.terminate()
    cli.finish(daemon)
    for command in ("status", "daemon"):
        (line,) = cli(command, status=2).splitlines()
        assert f"{profile.config_file}, line 2:" in line
    assert profile.config_file.read_text() == broken


def test_stop_ends_the_daemon_and_starts_none(cli, profile):
    assert cli("stop") == "The engine is not running.\n"
    assert not profile.data_dir.exists()
    daemon = cli.daemon()
    assert cli("stop").startswith("Stopped.")
    assert not daemon_answers()
    cli.finish(daemon)
    with connect():
        assert "another command" in cli("stop", status=1)


def test_with_no_display_the_app_says_what_to_run(cli, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert "desktopsync daemon" in cli(status=1)


def test_the_demo_says_it_is_sample_data_and_leaves_the_profile_alone(cli, tmp_path):
    said = cli("demo", "--headless", "--folder", "mail", umask=0o22)
    assert said.startswith("Sample data")
    assert "sample-work (Gmail): synced 180 items" in said
    assert len(list(tmp_path.glob("mail/sample-work/Mail/*/*/*"))) == 180
    page = tmp_path / "mail/sample-yuque/Yuque/Sample handbook/Sample guides/Sample page.md"
    assert "[another sample](../About%20these%20samples.md)" in page.read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["mail"]
    made = [path for path in tmp_path.rglob("*") if ".git" not in path.parent.parts]
    assert [path for path in made if path.stat().st_mode & 0o077] == []


def test_output_that_cannot_be_written_is_no_crash(cli, imap):
    cli("add", "imap", "邮件", *imap("me"), "--folder", "copy")
    assert "邮件" in cli("status", env=os.environ | {"LC_ALL": "C"})
    assert "\\u90ae" in cli("status", env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    with subprocess.Popen(["true"], stdin=subprocess.PIPE) as reader:
        reader.wait()
        assert cli("status", stdout=reader.stdin, status=1) == ""
    with open("/dev/full", "w") as full:
        assert cli("status", stdout=full, status=1).endswith("No space left on device.\n")


def test_commands_at_the_same_moment_all_get_an_answer(cli):
    for process in [cli.start("status", "--json") for _ in range(5)]:
        assert cli.finish(process) == "[]\n"


def test_an_attached_command_imports_nothing_heavy(cli):
    cli.daemon()
    timings = cli("status", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert "desktopsync.ipc.client" in imported
    assert not imported & {"desktopsync.engine", "apsw", "rich", "ruamel.yaml", "PySide6"}


def test_a_sync_imports_nothing_that_only_adding_an_account_needs(cli, imap):
    cli("add", "imap", "Work", *imap("me"))
    timings = cli("sync", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert "desktopsync.connectors.imap.changes" in imported
    ours = (
        "daemon.accounts",
        "connectors.mail.autoconfig",
        "connectors.mail.microsoft",
        "auth.oauth",
    )
    libraries = {"dns", "defusedxml", "publicsuffixlist", "requests", "webbrowser"}
    assert not imported & ({f"desktopsync.{name}" for name in ours} | libraries)
