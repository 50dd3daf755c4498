"""A service of files that names no home folder takes a copy as it is."""

from msgspec.structs import replace

from desktopsync.core import registry
from desktopsync.core.codec import codec_of
from desktopsync.core.status import Errand
from tests.engine.fake_drive import DriveSolo
from tests.engine.fake_writes import WritableDrive


def test_files_keep_their_folders_and_are_sent_once(tmp_path, monkeypatch):
    codec_of("drive")  # it is cached, and must be found from the real declaration
    plain = replace(registry.services()["drive"], home="")
    monkeypatch.setitem(registry.services(), "drive", plain)
    files = {"top.txt": b"one", "Work/Plans/deep.txt": b"two"}
    for name, content in files.items():
        (path := tmp_path / "old/Drive" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    (tmp_path / "old/Drive/Empty").mkdir()
    solo = DriveSolo(tmp_path / "new", WritableDrive())
    restore = Errand("restore", str(tmp_path / "old"))

    assert solo.errand(restore).report.counts == {"new": 2, "new folders or labels": 3}
    assert solo.errand(restore).report.counts == {"already there": 2}
    assert {name: (solo.root / "Drive" / name).read_bytes() for name in files} == files
    assert (solo.root / "Drive/Empty").is_dir()
