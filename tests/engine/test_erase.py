"""Erasing takes all that was stored, and nothing of the person's own."""

import itertools
import os
import shutil
import subprocess

import pytest

from desktopsync.core.errors import ItemRejected, SyncError
from desktopsync.core.model import Failed
from desktopsync.jobs.erase import erase, erase_marker
from desktopsync.mirror.tree import files_in
from tests.engine.fake import Service, files
from tests.engine.fake_drive import Drive, DriveSolo
from tests.engine.solo import Solo
from tests.engine.test_books import solo as book  # noqa: F401
from tests.engine.test_power_cut import PowerCut


def left_by_erasing(solo):
    erase(solo.folder, [solo.name])
    erase_marker(solo.folder)
    return {os.path.relpath(path, solo.root) for path in files_in(solo.root)}


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("mine")
    return set(names)


def spoil(solo, state):
    if state == "lost":
        solo.state.unlink()
    elif state == "damaged":
        solo.state.write_bytes(b"rubbish" * 1000)


STATES = pytest.mark.parametrize("state", ["sound", "lost", "damaged"])


@STATES
def test_mail(tmp_path, state):
    solo = Solo(tmp_path / "copy", Service(INBOX=3)).sync()
    solo.service.delete("INBOX", "000001")
    solo.sync()
    (trash := solo.root / "Mail/.Trash/cur").mkdir(parents=True)
    shutil.move(files(solo.root / "Mail/INBOX")[0], trash)
    mine = write(solo.root, "notes.txt", "Mail/INBOX/cur/1.host:2,S", "Records/doctor.jsonl")
    spoil(solo, state)
    assert left_by_erasing(solo) == mine


@STATES
def test_files(tmp_path, state):
    drive = Drive()
    home = drive.add("Home")
    gone, *_ = (drive.add(name, name.encode(), home) for name in ("gone", "edited", "a:b"))
    solo = DriveSolo(tmp_path / "copy", drive).sync()
    write(solo.root, "Drive/Home/gone")
    drive.delete(gone)
    solo.sync()
    assert solo.removed()
    mine = write(solo.root, "Drive/Home/mine", "Drive/Home/edited")
    os.utime(solo.root / "Drive/Home/mine", (10**9, 10**9))
    spoil(solo, state)
    assert left_by_erasing(solo) == mine


@STATES
def test_books_lose_their_history_and_the_persons_repository_stays(book, state):  # noqa: F811
    subprocess.run(["git", "init", "-q", book.root / "Yuque/Mine"], check=True)
    mine = write(book.root, "Yuque/Guide/draft.md")
    spoil(book, state)
    assert left_by_erasing(book) == {*mine, "Yuque/Mine/.git"}


def test_an_erase_that_keeps_being_cut_short_ends_and_never_syncs(book, monkeypatch):  # noqa: F811
    unlink, deletions = os.unlink, itertools.count(1)

    def frail(path):
        unlink(path)
        if next(deletions) % 2:
            raise PowerCut

    book.two_way(deletions=True).sync()
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", frail)
        for _ in range(100):
            try:
                erase(book.folder, [book.name])
                break
            except PowerCut:
                with pytest.raises(SyncError, match="partly erased"):
                    book.sync()
    assert next(deletions) > 10
    assert (left_by_erasing(book), book.service.pushed) == (set(), [])


def unpacked(root, name):
    """A private file out of an archive has the marks of a download."""
    names = write(root, name)
    (root / name).chmod(0o600)
    os.utime(root / name, (10**9, 10**9))
    return names


def test_the_folder_of_a_service_that_the_account_lacks_is_the_persons(tmp_path):
    solo = Solo(tmp_path / "copy", Service(INBOX=1)).sync()
    mine = unpacked(solo.root, "Drive/id_rsa")
    assert left_by_erasing(solo) == mine


def test_a_download_that_fails_makes_no_file_of_the_persons_ours(tmp_path):
    drive = Drive()
    drive.add("good", b"good")
    solo = DriveSolo(tmp_path / "copy", drive).sync()
    refused = Failed(drive.add("refused", b"refused"), ItemRejected("No downloads."))
    drive.fetch = lambda *_: (outcome for outcome in [refused])
    mine = unpacked(solo.sync().root, "Drive/id_rsa")
    assert left_by_erasing(solo) == mine
