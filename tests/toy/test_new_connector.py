"""One folder and one line make a connector: both are put into a copy of the package."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import desktopsync
from desktopsync.config.profile import RESOURCES
from desktopsync.connectors.yuque.settings import YuqueAccount
from desktopsync.core import registry
from desktopsync.engine.dependencies import source_for
from tests.cli.conftest import cli  # noqa: F401
from tests.toy.notebooks import Notebooks

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    package = tmp_path_factory.mktemp("extended") / "desktopsync"
    shutil.copytree(Path(desktopsync.__file__).parent, package)
    shutil.copytree(RESOURCES, package / "resources", dirs_exist_ok=True)
    shutil.copytree(HERE / "notes", package / "connectors/notes")
    file = package / "core/registry.py"
    text, lines = re.subn(r"(?m)^(KINDS = \(.*)\)$", r'\1, "notes")', file.read_text())
    assert lines == 1
    file.write_text(text)
    return package.parent


@pytest.fixture(autouse=True)
def in_use(extended, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(extended))
    monkeypatch.setenv("PYTHONSAFEPATH", "1")


def run_tests(*arguments):
    """The copy is imported first, since pytest puts the checkout at the head of the path."""
    start = "import desktopsync, pytest; raise SystemExit(pytest.main())"
    command = [sys.executable, "-c", start, "-q", "-p", "no:cacheprovider", *map(str, arguments)]
    done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_it_is_added_synced_searched_verified_and_restored(cli, tmp_path):  # noqa: F811
    old = Notebooks(tmp_path / "old", "writer", "Home", "Work")
    old.put("Home", "1", "Soup.txt", "Leeks and potatoes")
    old.put("Work", "2", "Plan.txt", "Ship it")
    new = Notebooks(tmp_path / "new", "successor", "Home", "Work")
    copy = tmp_path / "DesktopSync/mine/Drive"

    assert "Give --directory" in cli("add", "notes", "mine", status=2)
    assert "Added mine (writer)" in cli("add", "notes", "mine", "--directory=old", "--two-way")
    cli("sync")
    assert (copy / "Home/Soup.txt").read_text() == "Leeks and potatoes"
    assert "Soup.txt" in cli("search", "potatoes")

    (copy / "Work/Plan.txt").write_text("Ship it today")
    cli("sync", "--no-index")
    assert ("Work", "Plan.txt", "Ship it today") in old.notes()
    assert "2 intact" in cli("verify")
    assert "for successor" in cli("login", "mine", "--directory=new", status=2)

    cli("add", "notes", "next", "--directory=new")
    cli("restore", "mine", "next", "--yes")
    assert new.notes() == old.notes()

    cli("doctor", "--output", "support.json")
    checks = json.loads((tmp_path / "support.json").read_bytes())["checks"]
    assert [check["area"] for check in checks].count("notes login") == 2


def test_a_source_is_given_the_secret_that_a_command_prints(monkeypatch):
    monkeypatch.setattr(registry, "load", lambda *_: lambda name, account, secret, meter: secret())
    account = YuqueAccount(user="writer", token_command="echo printed")
    assert source_for("mine", account, lambda: "saved", None, "yuque") == "printed"


def test_it_gets_its_tile_and_pages_in_the_window(desktop):
    assert "1 passed" in run_tests(HERE / "wizard_steps.py")


def test_it_passes_the_conformance_suite():
    assert re.search(r"\b\d\d passed", run_tests("tests/conformance", "-k", "notes"))
