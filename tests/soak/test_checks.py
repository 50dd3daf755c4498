"""The soak's checks notice each kind of harm. The soak itself is a benchmark."""

import shutil
import subprocess
import time

import pytest

from tests.soak import mail
from tests.soak.files import Documents
from tests.soak.model import HERE, THERE, Kind, Model
from tests.soak.run import growth, leftovers, log_faults, repository_faults


def mirrored(model, root):
    shutil.rmtree(root / HERE, ignore_errors=True)
    shutil.copytree(root / THERE, root / HERE)
    assert model.faults() == []
    return model


@pytest.fixture
def documents(tmp_path):
    (tmp_path / THERE).mkdir()
    values = {"text": lambda _, key, n: f"{key} {n}", "path": lambda _, key, n: f"{key} {n}.txt"}
    sides = {side: Documents(tmp_path / side) for side in (HERE, THERE)}
    return mirrored(Model(Kind("drive", sides, values, tmp_path / "Removed"), 1), tmp_path)


@pytest.mark.parametrize("side", [HERE, THERE])
@pytest.mark.parametrize(
    "harm",
    [
        lambda path: path.unlink(),
        lambda path: shutil.copy(path, f"{path} (2)"),
        lambda path: path.write_text(path.read_text() + " "),
        lambda path: path.rename(f"{path}.old"),
        lambda path: path.with_name("stray").touch(),
    ],
    ids=["lost", "doubled", "damaged", "misplaced", "stray"],
)
def test_harm_on_either_side_is_one_fault(documents, tmp_path, side, harm):
    harm(min((tmp_path / side).iterdir()))
    (fault,) = documents.faults()
    assert f"the {side} has" in fault


def test_edits_that_both_sides_have_lost_are_faults(documents, tmp_path):
    before = shutil.copytree(tmp_path / THERE, tmp_path / "before")
    for _ in range(60):
        documents.edit(time.time())
    for side in HERE, THERE:
        shutil.rmtree(tmp_path / side)
        shutil.copytree(before, tmp_path / side)
    faults = "\n".join(documents.faults())
    assert all(text in faults for text in ("the copy has", "the service has", "Removed/ lacks"))


def test_a_wrong_flag_is_a_fault(google, tmp_path):
    model = Model(mail.gmail(tmp_path, google.add_user("me@example.com")), 1)
    copy = model.kind.sides[HERE]
    for folder in "Inbox/cur", "Inbox/tmp", "Archive/cur", "Archive/tmp":
        (tmp_path / "Mail" / folder).mkdir(parents=True)
    for key, item in model.items.items():
        copy.add(key, item.fields)
    assert model.faults() == []
    found = next(copy.read())
    copy.change(found, "seen", not found.fields["seen"])
    assert len(model.faults()) == 1


def test_leftovers_and_uncommitted_pages_are_faults(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    assert leftovers(tmp_path) + repository_faults(tmp_path) == []
    (staging := tmp_path / "work/.desktopsync/imap.tmp").mkdir(parents=True)
    (staging / "1").touch()
    assert (len(leftovers(tmp_path)), len(repository_faults(tmp_path))) == (1, 1)


def test_a_bug_a_traceback_and_a_death_are_faults():
    log = '{"message": "Started"}\n{"message": "Task 1 hit a bug"}\nTraceback\n'
    assert len(log_faults(log, deaths=1)) == 3


def test_a_leak_shows_as_growth_and_a_failing_sources_stopped_watch_does_not():
    def rest(handles):
        return [{"threads": threads, "handles": handles} for threads in (51, 54, 51)]

    work = [{"memory": n, "threads": 32 if n < 45 else 51} for n in range(75)]
    usage = {"rest before": rest(28), "work": work, "rest after": rest(40)}
    assert growth(usage) == {"memory": [12, 62], "threads": [51, 51], "handles": [28, 40]}
