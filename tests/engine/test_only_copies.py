"""What exists only in the copy is on a record that outlasts the state, until a loss is accepted."""

import json
import shutil

import pytest
from msgspec.structs import replace

from desktopsync.core.status import Errand
from tests.engine.fake import Service, files
from tests.engine.fake_drive import DriveSolo
from tests.engine.fake_writes import WritableDrive
from tests.engine.solo import Solo
from tests.engine.test_verify import VERIFY, rot

ACCEPT = Errand("verify", accept_losses=True)


class Keeping(Service):
    def collections(self):
        return [replace(folder, keeps_absent=True) for folder in super().collections()]


def removed(tmp_path):
    solo = Solo(tmp_path / "copy", Service(INBOX=5)).sync()
    for id in "000001", "000002", "000003":
        solo.service.delete("INBOX", id)
    return solo.sync(), files(solo.root / "Removed")


def kept(tmp_path):
    solo = Solo(tmp_path / "copy", Keeping(INBOX=5)).sync()
    for id in "000001", "000002", "000003":
        solo.service.delete("INBOX", id)
    return solo.sync(), files(solo.root / "Mail")[:3]


def imported(tmp_path):
    (saved := tmp_path / "saved/Old/cur").mkdir(parents=True)
    for number in 1, 2, 3:
        (saved / f"170000000{number}.x:2,").write_bytes(b"Subject: %d\r\n\r\nOld\r\n" % number)
    solo = Solo(tmp_path / "copy", Service(INBOX=2)).sync()
    solo.errand(Errand("import", str(tmp_path / "saved")))
    return solo.sync(), files(solo.root / "Mail/Old")


def record(solo):
    return solo.root / f"Records/only-copies.{solo.name}.jsonl"


def losses(solo, errand=VERIFY):
    report = solo.errand(errand).report
    assert report.faults == report.lost == solo.lost == len(report.findings)
    return sorted((f.title.split(" · ")[0], f.detail.split(".")[0]) for f in report.findings)


BOTH = [("1", "Its file is gone"), ("2", "It is not as it was stored")]


@pytest.mark.parametrize("lose", [lambda solo: None, lambda solo: solo.state.unlink()])
@pytest.mark.parametrize("scene", [removed, kept, imported])
def test_a_loss_is_named_by_every_verify_until_it_is_accepted(tmp_path, scene, lose):
    solo, (gone, rotten, _) = scene(tmp_path)
    assert losses(solo) == []
    gone.unlink()
    rotten.write_bytes(rotten.read_bytes() + b"!")
    for _ in range(2):
        lose(solo)
        assert losses(solo.sync(full=True)) == BOTH
    intact = solo.errand(VERIFY).report.counts["intact"]
    assert solo.errand(ACCEPT).report.counts == {"accepted as lost": 2, "intact": intact}
    lose(solo)
    assert losses(solo.sync(full=True)) == []
    assert rotten.exists()


@pytest.mark.parametrize("scene", [removed, kept, imported])
def test_a_file_that_is_put_back_or_only_renamed_is_no_loss(tmp_path, scene):
    solo, (gone, renamed, _) = scene(tmp_path)
    backup = gone.rename(tmp_path / "backup")
    renamed = renamed.rename(renamed.parent.parent / "cur" / f"{renamed.name.split(':')[0]};2,S")
    assert (solo.sync(full=True).lost, losses(solo)) == (1, BOTH[:1])
    backup.rename(gone)
    assert solo.sync().lost == 0
    renamed.unlink()
    assert losses(solo) == [("2", "Its file is gone")]


def test_accepting_leaves_out_what_nobody_has_been_told_of(tmp_path):
    solo, (first, second, _) = removed(tmp_path)
    first.unlink()
    assert len(losses(solo)) == 1
    second.unlink()
    assert losses(solo, ACCEPT) == [("2", "Its file is gone")]


def test_a_sync_notices_that_removed_is_gone(tmp_path):
    solo, _ = removed(tmp_path)
    shutil.rmtree(solo.root / "Removed")
    assert solo.sync().lost == 3


def test_mail_that_leaves_the_disk_and_the_server_between_two_syncs_is_lost(tmp_path):
    solo = Solo(tmp_path, Service(INBOX=3, Work=0)).sync()
    for file in files(tmp_path / "Mail")[:2]:
        file.unlink()
    solo.service.delete("INBOX", "000001")
    solo.service.move("INBOX", "000002", "Work")
    assert (solo.sync().lost, losses(solo)) == (1, [("", "Its file is gone")])


def test_mail_that_the_service_has_again_leaves_the_record(tmp_path):
    solo, back = removed(tmp_path)
    for file in back:
        solo.service.deliver(body=file.read_bytes())
    assert losses(solo.sync()) == []
    assert record(solo).read_bytes() == b""


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: b"",
        lambda text: text[:-20],
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"),
        lambda text: text.replace(b"sha256", b"\0\xff\0\0\0\0", 1),
    ],
)
def test_the_state_restores_a_damaged_record(tmp_path, spoil):
    solo, (gone, *_) = removed(tmp_path)
    whole = record(solo).read_bytes()
    record(solo).write_bytes(spoil(whole))
    gone.unlink()
    assert losses(solo.sync()) == BOTH[:1]
    assert record(solo).read_bytes() == whole.replace(b"}\n", b',"harm":"gone"}\n', 1)
    assert json.loads(whole.splitlines()[0])["path"] == gone.relative_to(solo.root).as_posix()


def test_with_neither_state_nor_record_a_name_still_shows_damage(tmp_path):
    solo, (_, rotten, _) = removed(tmp_path)
    rotten.write_bytes(rotten.read_bytes() + b"!")
    solo.state.unlink(), record(solo).unlink()
    assert losses(solo.sync()) == BOTH[1:]


def test_each_old_version_of_a_file_is_on_record_even_under_a_name_used_before(tmp_path):
    drive = WritableDrive()
    plan, edited = drive.add("plan", b"first"), drive.add("edited", b"theirs")
    solo = DriveSolo(tmp_path, drive).sync()
    (tmp_path / "Drive/edited").write_bytes(b"mine")
    drive.set(plan, body=b"second"), drive.set(edited, body=b"theirs again")
    assert losses(solo.sync()) == []
    (tmp_path / "Removed/Drive/plan").unlink()
    rot(tmp_path / "Removed/Drive/edited")
    drive.set(plan, body=b"third")
    solo.sync().state.unlink()
    found = solo.sync().errand(VERIFY).report.findings
    assert [f.path for f in found] == ["Removed/Drive/edited", "Removed/Drive/plan"]


@pytest.mark.parametrize("scene", [removed, kept, imported])
def test_a_loss_stays_on_the_card_when_the_state_is_lost(tmp_path, scene):
    solo, (gone, rotten, unseen) = scene(tmp_path)
    gone.unlink()
    rotten.write_bytes(rotten.read_bytes() + b"!")
    assert losses(solo) == BOTH
    unseen.unlink(), solo.state.unlink()
    assert solo.sync().lost == 3
    assert losses(solo, ACCEPT) == []


def test_a_file_that_is_taken_out_of_removed_or_moved_inside_it_is_no_loss(tmp_path):
    drive = WritableDrive()
    ids = [drive.add(name, name.encode()) for name in ("back", "sorted", "gone")]
    drive.add("same bytes", b"gone")
    solo = DriveSolo(tmp_path, drive).two_way().sync()
    for id in ids:
        drive.set(id, body=b"newer")
    solo.sync()
    for name, folder in ("back", "Drive/Old"), ("sorted", "Removed/Drive/Old"):
        (tmp_path / folder).mkdir()
        (tmp_path / "Removed/Drive" / name).rename(tmp_path / folder / name)
    (tmp_path / "Removed/Drive/gone").unlink()
    solo.sync()
    while any(conflict.choices for conflict in solo.conflicts):
        solo.resolve("local")
    assert [f.path for f in solo.errand(VERIFY).report.findings] == ["Removed/Drive/gone"]


def test_a_name_in_removed_that_is_no_text_is_no_loss(tmp_path):
    solo, (first, *_) = removed(tmp_path)
    first.with_name("caf\udce9").write_bytes(b"Subject: Mine\r\n\r\n")
    assert losses(solo) == []
