"""Mail that moves on the server, leaves a window, or lies in a folder that is not chosen."""

import unicodedata

import pytest
from msgspec.structs import replace

from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import SEEN, Head
from tests.engine.fake import Service, files, raising
from tests.engine.solo import Solo


class Headed(Service):
    renumbers = True

    def heads(self, collection, entries):
        messages = {entry.id: self.folders[collection.id][entry.id] for entry in entries}
        return [
            Head(id, b"".join(body.partition(b"\r\n\r\n")[:2]), len(body), when)
            for id, (body, _, when) in messages.items()
        ]


class Window(Service):
    def collections(self):
        return [replace(collection, keeps_absent=True) for collection in super().collections()]


def synced(tmp_path, service):
    solo = Solo(tmp_path / "copy", service).sync()
    service.fetched.clear()
    return solo


def mark_read(path):
    path.rename(path.parent.parent / "cur" / f"{path.name}:2,S")


def test_a_renamed_folder_is_not_downloaded_again(tmp_path):
    service = Headed()
    for number in range(10):
        service.deliver("Old", b"Message-ID: <%d@example.com>\r\n\r\nText" % (number // 2), when=5)
    solo = synced(tmp_path, service)
    for id in list(service.folders["Old"]):
        service.move("Old", id, "New")
    del service.folders["Old"]
    solo.sync().assert_exact()
    assert (service.fetched, solo.removed()) == ({}, [])


@pytest.mark.parametrize(
    ("old", "new", "edit"),
    [
        (b"To: a\r\n\r\nYes", b"To: a\r\n\r\nNo!", None),
        (b"Message-ID: <1>\r\n\r\nYes", b"Message-ID: <1>\r\n\r\nLonger", None),
        (
            b"Message-ID: <1>\r\n\r\nYes",
            b"Message-ID: <1>\r\n\r\nYes",
            b"Message-ID: <1>\r\n\r\nNo!",
        ),
    ],
    ids=["no Message-ID", "another size", "edited here"],
)
def test_a_header_that_proves_too_little_spares_no_download(tmp_path, old, new, edit):
    service = Headed()
    id = service.deliver(body=old, when=5)
    solo = synced(tmp_path, service)
    files(solo.root)[0].write_bytes(edit or old)
    service.delete("INBOX", id)
    service.deliver("Archive", new, when=5)
    solo.sync().assert_exact()
    assert [message[1] for message in solo.removed()] == [edit or old]


def test_a_move_between_two_listings_is_no_removal(tmp_path):
    solo = synced(tmp_path, service := Service(INBOX=0, Later=2))

    def move(call, folder):
        if (call, folder) == ("changes", "Later") and "000001" in service.folders["Later"]:
            service.move("Later", "000001", "INBOX")

    service.deliver()
    service.before = move
    solo.sync().assert_exact()
    assert not (solo.root / "Removed").exists()


def test_a_message_read_here_and_moved_there_during_a_download_is_no_removal(tmp_path):
    service = Service(INBOX=60)
    solo = Solo(tmp_path / "copy", service)

    def meddle(call, entry):
        solo.clock.advance(1)
        if call == "fetch" and entry.id == "000030":
            mark_read(files(solo.root)[0])
            service.move("INBOX", "000001", "Archive")

    service.before = meddle
    solo.sync()
    assert (len(solo.mail()), solo.removed()) == (60, [])


@pytest.mark.parametrize("call", ["changes", "fetch"])
def test_a_message_that_turns_up_again_comes_back_from_removed(tmp_path, call):
    solo = synced(tmp_path, service := Service(INBOX=2, Archive=0))
    moved = service.move("INBOX", "000001", "Archive")
    service.before = raising(
        ItemRejected("Not now."), call, moved if call == "fetch" else "Archive"
    )
    assert len(solo.sync().removed()) == 1
    service.before = lambda *_: None
    solo.sync(retry=True).assert_exact()
    assert solo.removed() == []


def test_what_leaves_a_window_stays_in_place_with_its_flags(tmp_path):
    solo = synced(tmp_path, service := Window(INBOX=4))
    mark_read(files(solo.root)[1])
    before = solo.mail()
    service.delete("INBOX", "000001")
    solo.sync()
    service.renumber("INBOX")
    service.folders["INBOX"] = {
        id: (m[0], m[1], 2**31) for id, m in service.folders["INBOX"].items()
    }
    solo.sync()
    solo.state.unlink()
    solo.sync()
    assert (solo.mail(), solo.removed(), solo.items) == (before, [], 4)


def test_a_folder_that_is_no_longer_chosen_keeps_its_mail(tmp_path):
    service = Service(**{"INBOX": 1, "Junk": 1, "Lists/a": 1, "Lists/b": 1, "Listserv": 1})
    solo = Solo(tmp_path / "copy", service)
    solo.account = replace(solo.account, skip_folders=("lists",))
    assert sorted(p.name for p in (solo.sync().root / "Mail").iterdir()) == [
        "INBOX",
        "Junk",
        "Listserv",
    ]
    solo.account = replace(solo.account, only_folders=("INBOX", "Lists/b"))
    service.deliver("Junk")
    assert [message[0] for message in solo.sync().mail()] == [
        "INBOX",
        "Junk",
        "Lists/b",
        "Listserv",
    ]
    solo.account = replace(solo.account, only_folders=(), skip_folders=())
    solo.sync().assert_exact()
    assert set(service.fetched.values()) == {1}


def test_a_copy_whose_names_were_decomposed_is_adopted_whole(tmp_path):
    solo = synced(tmp_path, service := Service(Entwürfe=3))
    service.tag("Entwürfe", "000001", SEEN)
    folder = solo.root / "Mail" / "Entwürfe"
    folder.rename(folder.with_name(unicodedata.normalize("NFD", folder.name)))
    solo.state.unlink()
    solo.sync().assert_exact()
    assert (service.fetched, solo.removed()) == ({}, [])


def rename(service, old, new):
    service.folders[new] = {}
    for id in list(service.folders[old]):
        service.move(old, id, new)
    del service.folders[old]


@pytest.mark.parametrize(
    ("choice", "refusing", "problems"),
    [
        ({"only_folders": ("Work",)}, False, ["Work"]),
        ({"only_folders": ("INBOX",)}, False, []),
        ({}, True, ["Job"]),
    ],
    ids=["the chosen one", "one that is no longer chosen", "to one that is refused"],
)
def test_a_folder_renamed_out_of_sight_keeps_its_mail(tmp_path, choice, refusing, problems):
    solo = synced(tmp_path, service := Service(Work=3))
    before, solo.account = solo.mail(), replace(solo.account, **choice)
    rename(service, "Work", "Job")
    if refusing:
        service.before = raising(ItemRejected("No."), "changes", "Job")
    assert (solo.sync().mail(), solo.removed()) == (before, [])
    assert [problem[0] for problem in solo.problems] == problems
    solo.account, service.before = replace(solo.account, only_folders=()), lambda *_: None
    solo.sync().assert_exact()


def test_a_folder_renamed_behind_a_window_keeps_what_has_left_the_window(tmp_path):
    solo = synced(tmp_path, service := Window(Work=3))
    service.delete("Work", "000001")
    rename(service, "Work", "Job")
    assert [message[0] for message in solo.sync().mail()] == ["Job", "Job", "Work"]
    assert solo.removed() == []


@pytest.mark.parametrize("copy_is_damaged", [False, True])
def test_a_copy_and_a_later_deletion_make_a_move(tmp_path, copy_is_damaged):
    solo = synced(tmp_path, service := Service(INBOX=1))
    service.deliver("Work", *service.folders["INBOX"]["000001"])
    solo.sync()
    if copy_is_damaged:
        files(solo.root / "Mail/Work")[0].write_bytes(b"")
    service.delete("INBOX", "000001")
    assert [message[0] for message in solo.sync().mail()] == ["Work"]
    assert len(solo.removed()) == copy_is_damaged
