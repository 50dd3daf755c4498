"""Whole files, read through the workers."""

import os
import random
import subprocess
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from email import message_from_bytes

import pytest

from desktopsync.core.registry import Content
from desktopsync.core.status import Errand
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.saved_mail import Skip
from desktopsync.importers.entries import on_disk
from desktopsync.importers.outlook import calls, single, store, survey
from desktopsync.importers.steps import Reading
from tests.engine.fake import Service
from tests.engine.solo import Solo
from tests.imports.outlook.items import APPOINTMENT, WHEN, file, note, stored_rtf
from tests.imports.outlook.msg_writer import compound_file, msg_file
from tests.imports.outlook.pst_writer import Folder, write_pst
from tests.imports.parts import pack

CONTACT = note("Someone", {0x1A: "IPM.Contact"})
EVENT = note("Plan", {0x1A: "IPM.Appointment", (APPOINTMENT, 0x820D): WHEN})


def notes(count):
    return [note(f"Number {n}", attachments=[file(f"{n}.bin", bytes(n + 1))]) for n in range(count)]


def found(path, content=Content.MAIL, module=store):
    return [each for _, _, each in module.read(on_disk(path), Reading(content)) if each]


def outline(data):
    message = message_from_bytes(data)
    files = (part for part in message.walk() if part.get_filename())
    return message["Subject"], [(p.get_filename(), p.get_payload(decode=True)) for p in files]


def test_it_agrees_with_readpst(tmp_path):
    path = write_pst(tmp_path / "a.pst", Folder("Inbox", notes(500), [Folder("Old", notes(3))]))
    (theirs := tmp_path / "theirs").mkdir()
    subprocess.run(["readpst", "-q", "-j0", "-e", "-o", theirs, path], check=True)
    expected = [(p.parent.name, outline(p.read_bytes())) for p in theirs.rglob("*.eml")]
    assert len(expected) == 503
    assert sorted((m.folder[-1], outline(m.content)) for m in found(path)) == sorted(expected)


def test_folders_and_contents(tmp_path):
    path = write_pst(
        tmp_path / "旧邮件.pst",
        Folder("收件箱", [note("a"), CONTACT], [Folder("A/B", [note("b")])]),
        Folder("Kalender", [EVENT]),
        Folder("Hidden", [note("c")], values={0x10F4: True}),
        Folder("Settings", [note("x", {0x1A: "IPM.Configuration"})], values={0x10F4: True}),
        Folder("Search", [note("d")], is_search=True),
        items=[note("e")],
        deleted=[note("f"), CONTACT],
        top="Oberste Ebene der Outlook-Datendatei",
    )
    assert [event.calendar for event in found(path, Content.EVENTS)] == ["Kalender"]
    folders = [("旧邮件",), ("Deleted Items",), ("收件箱",), ("收件箱", "A/B")]
    hidden, *messages = found(path)
    assert [message.folder for message in messages] == folders
    assert (hidden.label, hidden.where[-7:]) == (saved_mail.BOOKKEEPING, "/Hidden")
    assert hidden.detail == "Outlook hides this folder. Items left out: 1."
    deleted, live = found(path, Content.CONTACTS)
    assert (deleted.label, live.title) == (saved_mail.DELETED_THERE, "Someone")


def test_a_second_import_adds_nothing_even_from_a_zip(tmp_path):
    solo = Solo(tmp_path / "copy", Service())
    path = write_pst(tmp_path / "a.pst", Folder("Inbox", [*notes(3), CONTACT]))
    counts = solo.errand(Errand("import", str(path))).report.counts
    assert (counts["imported"], sum(counts.values())) == (3, 4)
    members = {"a.pst": path.read_bytes(), "Inbox/a.msg": msg_file(notes(1)[0])}
    (packed := tmp_path / "a.zip").write_bytes(pack("zip", members))
    counts = solo.errand(Errand("import", str(packed))).report.counts
    assert (counts[saved_mail.PRESENT], sum(counts.values())) == (4, 5)


def test_it_resumes_after_any_item(tmp_path):
    short = Folder("Short", notes(2), values={0x3602: 5})
    entry = on_disk(write_pst(tmp_path / "a.pst", short, Folder("Inbox", notes(2))))
    steps = list(store.read(entry, Reading(Content.MAIL)))
    assert steps[0][2].detail == "Only 2 of this folder's 5 items can be found."
    for done in 1, 3, 5:
        assert list(store.read(entry, Reading(Content.MAIL, steps[done - 1][0]))) == steps[done:]


def test_large_items_cross_in_several_batches(tmp_path):
    items = [note(str(n), attachments=[file("a", bytes(2_000_000))]) for n in range(5)]
    messages = found(write_pst(tmp_path / "a.pst", items=items))
    assert [outline(m.content) for m in messages] == [
        (str(n), [("a", bytes(2_000_000))]) for n in range(5)
    ]


@pytest.mark.parametrize("kind", ["pst", "msg"])
def test_a_large_message_is_not_held_in_memory(tmp_path, kind):
    item = note("Large", attachments=[file("a", content := random.Random(1).randbytes(6_000_000))])
    if kind == "pst":
        path, module = write_pst(tmp_path / "a.pst", items=[note("a"), item, note("b")]), store
    else:
        (path := tmp_path / "a.msg").write_bytes(msg_file(item))
        module = single
    (large,) = (message for message in found(path, module=module) if message.rest)
    assert len(large.content) < 1000
    assert outline(b"".join(large.chunks())) == ("Large", [("a", content)])
    assert b"".join(large.chunks()) == calls.read_msg(msg_file(item), Content.MAIL).data


def test_a_worker_does_not_hold_a_large_attachment(tmp_path):
    item = note("Large", attachments=[file("a", bytes(20_000_000))])
    path, rest = write_pst(tmp_path / "a.pst", items=[item]), tmp_path / "rest"
    tracemalloc.start()
    try:
        calls.read_items(bytes(path), [(0, 0)], Content.MAIL, bytes(rest))
        assert tracemalloc.get_traced_memory()[1] < 15_000_000 < rest.stat().st_size
    finally:
        tracemalloc.stop()


def test_changed_bytes_are_named(tmp_path):
    items = [note("a", attachments=[file("a", b"abc" * 9000)]), note("b"), note("Typo")]
    data = (path := write_pst(tmp_path / "a.pst", items=items)).read_bytes()
    path.write_bytes(data.replace(b"abcabc", b"abcabd", 1).replace(b"T\0y\0", b"T\0i\0", 1))
    remarks = [message.remark and message.remark.detail for message in found(path)]
    damaged = "Part of it is damaged, and is kept as it was found."
    assert remarks == [damaged, None, damaged]


def test_items_whose_folder_is_gone_are_named(tmp_path):
    path = write_pst(tmp_path / "a.pst", Folder("Gone", notes(2), is_lost=True), items=notes(1))
    *skips, message = found(path)
    assert skips[-1].detail.startswith("Items that have lost their folder: 2.")
    assert outline(message.content)[0] == "Number 0"


def test_other_tasks_open_only_their_own_items(tmp_path):
    entry = on_disk(write_pst(tmp_path / "a.pst", items=[*notes(3), EVENT]))
    mail = store.read(entry, Reading(Content.MAIL))
    next(mail)
    with ThreadPoolExecutor() as threads:
        events = threads.submit(list, store.read(entry, Reading(Content.EVENTS)))
        list(mail)
    assert [each.title for place, _, each in events.result() if place] == ["Plan"]
    assert sum(bool(place) for place, _, _ in store.read(entry, Reading(Content.CONTACTS))) == 0


def test_a_paused_mail_task_holds_up_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_TO_STORE_S", 0.1)
    path = write_pst(tmp_path / "a.pst", items=[*notes(2), EVENT])
    mail = store.read(on_disk(path), Reading(Content.MAIL))
    next(mail)
    assert [event.title for event in found(path, Content.EVENTS)] == ["Plan"]
    mail.close()


def test_a_replaced_file_of_the_same_size_and_time_is_read_afresh(tmp_path):
    path = write_pst(tmp_path / "a.pst", items=[note("Plan", {0x1A: "IPM.Note.Something"})])
    before = path.stat()
    assert len(found(path)) == 1
    data = bytearray(
        write_pst(path, items=[note("Plan", {0x1A: "IPM.Contact.Someon"})]).read_bytes()
    )
    data[600] = 1  # Outlook counts its changes in the header
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert len(found(path, Content.CONTACTS)) == 1


def test_a_damaged_item_costs_only_itself(tmp_path):
    path = write_pst(tmp_path / "a.pst", Folder("Inbox", notes(3)))
    data = bytearray(path.read_bytes())
    heap = data.rindex(b"\xec\xbc", 0, data.index("Number 1".encode("utf-16-le")))
    data[heap - 2 : heap + 6] = b"\xff" * 8
    path.write_bytes(data)
    first, second, third = found(path)
    assert second == Skip(saved_mail.UNREADABLE, f"{path}/Inbox #2", "It is damaged.")
    assert [outline(m.content)[0] for m in (first, third)] == ["Number 0", "Number 2"]


def test_an_item_that_ends_the_worker_costs_only_itself(tmp_path, monkeypatch):
    real = store.Workers
    monkeypatch.setattr(store, "Workers", lambda *a, **k: real(*a, **k, memory=150 << 20))
    greedy = note("Greedy", {0x1009: stored_rtf(rb"{\rtf1\fromhtml1" + b"{" * 8_000_000)})
    items = found(write_pst(tmp_path / "a.pst", items=[note("a"), greedy, note("b")]))
    assert Counter(type(each).__name__ for each in items) == {"SavedMessage": 2, "Skip": 1}
    assert "MB of memory" in items[1].detail


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda data: data[:-600], "cut short"),
        (lambda data: data[:100], "cut short"),
        (lambda data: data[:600] + bytes(len(data)), "is damaged"),
    ],
)
def test_a_damaged_file_is_refused_once(tmp_path, harm, cause):
    path = write_pst(tmp_path / "a.pst", items=notes(2))
    path.write_bytes(harm(path.read_bytes()))
    (skip,) = found(path) + found(path, Content.EVENTS)
    assert cause in skip.detail
    assert "SCANPST" in skip.detail


@pytest.mark.parametrize("limit", ["LARGEST_FILE", "MOST_ITEMS"])
def test_an_oversized_file_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(store, limit, 1)
    (skip,) = found(write_pst(tmp_path / "a.pst", items=notes(2)))
    assert skip.label == saved_mail.TOO_LARGE


def test_msg_files(tmp_path):
    (path := tmp_path / "a.msg").write_bytes(msg_file(CONTACT))
    assert single.holds(on_disk(path), None) == (Content.CONTACTS,)
    assert not found(path, Content.MAIL, single)
    assert found(path, Content.CONTACTS, single)[0].title == "Someone"
    path.write_bytes(msg_file(note("a"))[:1000])
    assert found(path, Content.MAIL, single)[0].detail == "It is damaged."
    path.write_bytes(compound_file({"WordDocument": b"1"}))
    assert found(path, Content.MAIL, single)[0].detail == "It is no Outlook message."
