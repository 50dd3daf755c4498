import os

import pytest

from desktopsync.auth.command import run_secret_command
from desktopsync.core.errors import SyncError
from tests.support import eventually


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        ("printf ' pässword \\r\\nuser: me\\n'", " pässword "),
        ("printf one | tr a-z A-Z", "ONE"),
        ("echo first; head -c 1000000 /dev/zero", "first"),
    ],
)
def test_the_first_line_is_the_secret(command, secret):
    assert run_secret_command(command) == secret


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo hunter2; echo hunter2 >&2; exit 3", "failed with exit status 3"),
        ("./hunter2", "was not found"),
        ("echo; echo hunter2", "printed nothing"),
        ("printf 'hunter2\\377'", "not UTF-8"),
        ("head -c 100000 /dev/zero", "over 64,000 bytes"),
    ],
)
def test_a_failure_is_explained_and_leaks_nothing(command, said):
    with pytest.raises(SyncError, match=said) as caught:
        run_secret_command(command)
    assert "hunter2" not in str(caught.value)


def test_a_command_that_hangs_is_ended_with_its_children(tmp_path):
    os.mkfifo(fifo := tmp_path / "held")
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as held:
        with pytest.raises(SyncError, match="did not finish in 1 second"):
            run_secret_command(f"sleep 600 >{fifo} & wait", deadline_s=1)
        eventually(lambda: held.read(1) == b"")  # None for as long as a writer lives


def test_it_runs_in_the_home_folder(tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("at home")
    monkeypatch.chdir("/")
    assert run_secret_command("cat secret") == "at home"
