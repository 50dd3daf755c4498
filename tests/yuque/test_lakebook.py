# ruff: noqa: F811
import io
import json
import tarfile

import pytest

from desktopsync.core.tasks import State
from tests.support import finished
from tests.yuque.backend import lake, pages_in
from tests.yuque.test_end_to_end import book, computer  # noqa: F401
from tests.yuque.test_source import yuque  # noqa: F401

TOC = """
- {type: META}
- {type: TITLE, title: .., level: 0}
- {type: DOC, title: Gone, url: gone, level: 1, doc_id: 7}
"""


def pack(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, value in files.items():
            member = tarfile.TarInfo(f"../top/{name}")
            member.size = len(content := json.dumps(value).encode())
            archive.addfile(member, io.BytesIO(content))
    return path


@pytest.fixture
def export(book, computer, tmp_path):
    ids = [book.add_doc(title, lake=lake(title)) for title in ("Same", "Newer")]
    (donor := computer("donor")).sync()
    files = {"gone.json": {"doc": {"title": "Gone", "body_asl": lake("Only here")}}, "x.json": []}
    for id in ids:
        data = json.loads((donor.book / f".yuque/{id}.json").read_text())["data"]
        files[f"{data['slug']}.json"] = {"doc": data | {"body_asl": data.pop("body_lake")}}
    book.edit(ids[1], lake=lake("Edited"))
    files["$meta.json"] = {"meta": json.dumps({"book": {"tocYml": TOC}})}
    return pack(tmp_path / "Old.lakebook", files), ids


def test_a_sync_fetches_only_what_the_export_lacks_and_keeps_what_yuque_lacks(
    yuque, export, computer
):
    home, (path, ids) = computer(two_way=True), export
    imported = home.book.parent / "Old (imported)"

    def counts():
        return finished(home.client, [home.client.import_from("notes", path)]).report.counts

    assert counts() == {"imported": 3, "skipped as no document": 1}
    assert pages_in(imported)["Same.md"] == "Same\n"
    yuque.calls.clear()
    home.sync()
    assert [call for call in yuque.calls if "/docs/" in call[1] or call[0] != "GET"] == [
        ("GET", next(path for _, path in yuque.calls if path.endswith(f"/docs/{ids[1]}")))
    ]
    assert pages_in(home.book) == {"Same.md": "Same\n", "Newer.md": "Edited\n"}
    assert pages_in(imported) == {".%2E/Gone.md": "Only here\n"}
    assert (home.book.parents[1] / "Removed/Yuque/Old (imported)/Newer.md").exists()
    assert len(home.log()) == 2
    assert counts() == {"skipped as already in the copy": 3, "skipped as no document": 1}


@pytest.mark.parametrize("content", [b"", b"text", None])
def test_another_file_is_refused(computer, tmp_path, content):
    path, home = pack(tmp_path / "a.lakebook", {"a.json": {}}), computer()
    if content is not None:
        path.write_bytes(content)
    task = finished(home.client, [home.client.import_from("notes", path)])
    assert (task.state, home.client.accounts()[0].error) == (State.FAILED, None)
    assert "no .lakebook" in task.error.message


def test_a_damaged_page_is_not_intact_once_its_loss_is_accepted(export, computer):
    home = computer()
    finished(home.client, [home.client.import_from("notes", export[0])])
    home.sync()

    def counts(**options):
        return finished(home.client, home.client.verify("notes", **options)).report.counts

    intact = counts()["intact"]
    (home.book.parent / "Old (imported)/.%2E/Gone.md").write_bytes(b"")
    assert counts()["intact"] == intact - 1
    assert counts(accept_losses=True) == {"accepted as lost": 1, "intact": intact - 1}
    (home.book.parents[1] / ".desktopsync/yuque.db").unlink()
    home.sync()
    assert counts() == {"intact": intact - 1}
