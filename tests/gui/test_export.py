import threading
from pathlib import Path

import pytest
from filelock import FileLock
from PySide6.QtPrintSupport import QPrintDialog
from PySide6.QtWidgets import QPushButton

from desktopsync.gui.dialogs.export import ExportForm
from desktopsync.gui.dragging import DraggedFiles
from desktopsync.gui.printing import print_items
from tests.export.parts import INBOX, pdf_pages, tree, with_files
from tests.search.copies import MARCH_2024, Copies


@pytest.fixture
def copies(configured):
    return Copies(configured, "work")


@pytest.fixture
def person(copies, launch):
    person = launch()
    person.card("work")
    return person


def test_a_search_is_exported_and_shown_in_its_folder(copies, person, opened, tmp_path):
    copies.message(INBOX, with_files("March", ("invoice.pdf", b"March")), MARCH_2024)
    copies.mail(INBOX, "Nothing enclosed")
    (tmp_path / "Bills").write_text("Mine")
    ExportForm(person.window, person.app.bridge, "kind:mail", name="Bills").open()
    person.click("Contacts (.vcf)")
    person.fill({"Save in": tmp_path})
    person.click("Export")
    person.sees("Left out: 2 messages, which this format cannot hold.")
    person.click("Only the attachments")
    person.click("Export")
    person.sees("Exported 1 attachment from 1 message")
    person.sees("Left out: 1 message with no attachment.")
    person.find(QPushButton, "Close")
    person.click("Show in folder")
    assert person.until(lambda: opened) == [tmp_path / "Bills (2)"]
    assert tree(opened[0]) == {"invoice.pdf": b"March"}


def test_cancel_ends_an_export_that_waits_for_the_index(copies, person, tmp_path):
    def calls():
        return [thread for thread in threading.enumerate() if thread.name == "call"]

    copies.mail(INBOX, "One")
    (out := tmp_path / "out").mkdir()
    with FileLock(copies.profile.data_dir / "index.lock"):
        ExportForm(person.window, person.app.bridge, "kind:mail").open()
        person.fill({"Save in": out})
        person.click("Export")
        person.sees("Waiting for the search index")
        person.click("Cancel")
        person.until(lambda: not calls())
    assert (person.dialog, list(out.iterdir())) == (None, [])


def test_dragged_messages_are_copies_with_their_subjects_for_names(copies, qapp):
    paths = [copies.mail(INBOX, "Re: a/b", body) for body in "12"]
    hits, faults = copies.hits("kind:mail"), []
    data = DraggedFiles(hits, faults.append)
    files = [Path(url.toLocalFile()) for url in data.urls()]
    assert [file.name for file in files] == ["2024-03-15 Re a b.eml", "2024-03-15 Re a b (2).eml"]
    assert {file.read_bytes() for file in files} == {path.read_bytes() for path in paths}
    assert bytes(data.data("text/uri-list")).count(b"file://") == 2
    paths[0].unlink()
    assert not faults
    assert DraggedFiles(hits, faults.append).urls() == []
    assert len(faults) == 1


def test_each_printed_message_starts_a_page(copies, person, tmp_path):
    paths = [str(copies.mail(INBOX, subject)) for subject in ("First", "Second")]
    print_items(person.window, person.app.bridge, paths)
    dialog = person.window.findChild(QPrintDialog)
    dialog.printer().setOutputFileName(str(printed := tmp_path / "printed.pdf"))
    dialog.done(QPrintDialog.DialogCode.Accepted)
    person.until(printed.exists)
    assert [page.split()[0] for page in pdf_pages(printed)] == ["First", "Second"]
