"""What people report of the real Drive."""

import pytest

from desktopsync.connectors.google.api import GoogleApi
from desktopsync.core.errors import Transient
from desktopsync.demo.google import Reply, Wire
from desktopsync.demo.google.drive_store import ROOT
from desktopsync.demo.server import Server
from tests.drive.backend import files_in
from tests.drive.parts import content_of
from tests.drive.test_bodies import LARGE, ZIP, read, rejection
from tests.drive.test_two_way import computer  # noqa: F401
from tests.support import finished

OTHER_MD5 = "0" * 32
# ruff: noqa: F811


@pytest.mark.parametrize("status", [500, 502, 503, 504])
def test_a_sheet_whose_export_fails_comes_by_its_link(store, reader, status):
    sheet = store.add_document("Big", b"cells", "spreadsheet", export_status=status)
    assert read(reader.fetch(sheet)) == ZIP + b"cells"


def test_an_export_and_its_link_may_be_silent_for_longer_than_other_calls(google, store, connect):
    google.clock.speed = 100
    sheet = store.add_document("Big", b"cells", "spreadsheet", export_status=500, silent_s=90)
    assert read(connect(limits={"timeout_s": 0.6}).fetch(sheet)) == ZIP + b"cells"


def test_an_export_that_never_answers_gives_way_to_the_link(google, store, reader):
    google.inject(Wire.LOST, "files.export_media", times=None)
    assert read(reader.fetch(store.add_document("Big", b"x", "spreadsheet"))) == ZIP + b"x"


def test_an_export_is_tried_again_if_its_link_is_refused_too(google, store, reader):
    google.drive.links_ask_to_sign_in = True
    with pytest.raises(Transient, match="503"):
        reader.fetch(store.add_document("Big", b"x", "spreadsheet", export_status=503))


@pytest.mark.parametrize("size", [10, LARGE])
def test_bytes_with_another_checksum_are_kept_once_two_downloads_agree(store, reader, size):
    photo = store.add_file("a.jpg", size, listed_md5=OTHER_MD5)
    assert (read(reader.fetch(photo)), store.downloads[photo]) == (content_of(store, photo), 2)


def test_two_downloads_that_differ_are_not_kept(google, store, reader):
    photo = store.add_file("a.jpg", b"abc", listed_md5=OTHER_MD5)
    google.inject(Reply(200, b"abd"), "files.get_media")
    with pytest.raises(Transient, match="checksum"):
        reader.fetch(photo)
    assert read(reader.fetch(photo)) == b"abc"


def test_a_second_download_that_breaks_off_is_resumed(google, store, reader):
    film = store.add_file("a.mp4", LARGE, listed_md5=OTHER_MD5)
    google.inject(Wire.WHOLE, "files.get_media")
    google.inject(Wire.CUT, "files.get_media")
    with pytest.raises(Transient):
        reader.fetch(film)
    assert (read(reader.fetch(film)), store.downloads[film]) == (content_of(store, film), 3)


def test_such_a_photo_is_intact_and_is_never_sent_back(google, store, computer, tmp_path):
    photo = store.add_file("a.jpg", b"photo", listed_md5=OTHER_MD5)
    one = computer()
    assert finished(one.client, one.client.verify()).report.counts == {"intact": 1}
    (one.mine / "a.jpg").touch()
    finished(one.client, one.client.sync(full=True))
    assert store.downloads[photo] == 2
    for state in (one.copy / ".desktopsync").glob("drive.db*"):
        state.unlink()
    assert one.sync() == {"a.jpg": b"photo"}
    assert store.downloads[photo] == 4
    restore = finished(one.client, one.client.restore("work", "work"))
    assert restore.report.counts == {"already there": 1}
    assert (one.client.problems(), one.client.conflicts(), one.removed()) == ([], [], set())
    assert (list(store.items), store.items[photo].version) == ([ROOT, photo], 1)


def test_a_flagged_file_comes_only_to_an_owner_who_has_asked_for_it(store, connect):
    mine, plain = store.add_file("a.apk", b"app", abusive=True), store.add_file("b", b"b")
    theirs = store.add_file("c.apk", abusive=True, owned=False)
    assert "allow flagged files" in rejection(connect().fetch(mine))
    willing = connect(flagged_files=True)
    assert [read(willing.fetch(id)) for id in (mine, plain)] == [b"app", b"b"]
    assert "malware" in rejection(willing.fetch(theirs))


def test_computers_are_copied_only_if_asked_for_and_apart(store, computer):
    store.add_file("Orphan", b"1", None)
    one = computer()
    store.add_file("Film", b"2", store.add_folder("Videos", store.add_computer("Laptop")))
    one.sync()
    drive = one.copy / "Drive"
    assert files_in(drive) == {"My Drive/Orphan": b"1"}
    assert not (drive / "Computers").exists()
    (told,) = one.client.problems()
    assert (told.collection, told.dismissed) == ("Computers", True)
    assert "turn on Computers" in told.cause
    assert [folder.name for folder in one.client.folders("work", "drive")] == ["My Drive"]

    offered = one.client.choose_folders("work", "drive", computers=True)
    assert "Computers/Laptop/Videos" in [folder.name for folder in offered if folder.selected]
    one.sync()
    everything = {"My Drive/Orphan": b"1", "Computers/Laptop/Videos/Film": b"2"}
    assert (files_in(drive), one.client.problems()) == (everything, [])

    one.client.choose_folders("work", "drive", computers=False)
    store.add_file("Later", b"3", store.add_computer("Desktop"))
    one.sync()
    assert (files_in(drive), one.removed()) == (everything, set())


def test_a_folder_that_turns_out_to_be_a_computer_is_not_deleted_anywhere(store, computer):
    store.add_file("Film", b"2", laptop := store.add_folder("Laptop"))
    one = computer(send_deletions=True)
    store.move(laptop, None)
    one.sync()
    assert (list(files_in(one.copy / "Drive").values()), one.removed()) == ([b"2"], set())
    assert (store.items[laptop].parent, len(store.items), store.is_trashed(laptop)) == (
        None,
        3,
        False,
    )
    assert [problem.collection for problem in one.client.problems()] == ["Computers"]


def test_a_redirected_download_is_followed(google, store, reader):
    google.drive.redirects_downloads = True
    assert read(reader.fetch(store.add_file("a", b"abc"))) == b"abc"


def test_a_redirect_to_another_host_does_not_get_the_token(google, store, reader, monkeypatch):
    seen = []
    other = Server(lambda request: seen.append(request.headers) or Reply(200, b"abc"), google.clock)
    monkeypatch.setattr(GoogleApi, "_may_sign", lambda *_: True)  # as if it were Google's too
    google.inject(Reply(302, headers={"Location": other.url}), "files.get_media")
    outcome = reader.fetch(store.add_file("a", b"abc"))
    other.stop()
    assert (read(outcome), ["authorization" in headers for headers in seen]) == (b"abc", [False])


def test_a_download_that_is_led_away_from_google_fails_alone(google, store, reader):
    requests = []
    other = Server(lambda request: requests.append(request) or Reply(200, b"abc"), google.clock)
    google.inject(Reply(302, headers={"Location": other.url}), "files.get_media")
    outcome = reader.fetch(store.add_file("a", b"abc"))
    other.stop()
    assert ("away from Google" in rejection(outcome), requests) == (True, [])


def test_absurd_dates_hold_up_nothing(store, computer):
    times = ["0000-12-31T00:00:00.000Z", "0001-01-01T00:00:00.000Z", "1601-01-01T00:00:00.000Z"]
    times += ["9999-12-31T23:59:59.999Z", "+30828-09-14T02:48:05.477Z", "-0001-11-30T00:00:00Z"]
    for number, time in enumerate(times):
        store.add_file("a", b"a", store.add_folder(str(number), listed_time=time), listed_time=time)
    drawing = store.add_document("Plan", b"old", "drawing", listed_time=times[0])
    one = computer()
    store.write(drawing, b"new")
    store.update(drawing, listed_time=times[-1])
    assert one.sync() == {f"{n}/a": b"a" for n in range(len(times))} | {"Plan.svg": b"new"}
    assert one.client.problems() == []
