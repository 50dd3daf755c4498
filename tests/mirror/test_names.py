import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktopsync.core.errors import BadInput
from desktopsync.core.model import FLAGGED, SEEN
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.folder import AccountFolder
from desktopsync.mirror.names import safe_name
from tests.engine.fake import Service, files
from tests.engine.solo import Solo

quick = settings(derandomize=True, deadline=None)
names = st.text() | st.sampled_from(["..", "cur", "NEW", "Work", "work", "é", "e\u0301", "con.txt"])


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("草稿箱", "草稿箱"),
        ("R&D 100%", "R&D 100%"),
        ("a/b", "a%2Fb"),
        ("a%2Fb", "a%252Fb"),
        ("..", "%2E%2E"),
        ("Inc.", "Inc%2E"),
        ("aux", "%61ux"),
        ("Cur", "%43ur"),
        ("\x1b[2J", "%1B[2J"),
    ],
)
def test_safe_names(name, safe):
    assert safe_name(name, maildir.PARTS) == safe


@quick
@given(st.lists(st.lists(names, min_size=1, max_size=3).map(tuple), unique=True, max_size=8))
def test_every_folder_gets_a_directory_of_its_own_that_any_disk_takes(paths):
    folders = maildir.folder_names({})
    directories = [folders.directory(path) for path in paths]
    assert len({unicodedata.normalize("NFD", d).casefold() for d in directories}) == len(paths)
    for part in (part for directory in directories for part in directory.split("/")[1:]):
        assert not re.search(r'[<>:"\\|?*\0-\x1f]|[. ]$|^\.|^$', part)
        assert part.partition(".")[0].strip().upper() not in ("CON", "NUL")
        assert len(part.encode()) < 130
    assert not any(re.search(r"/.*/(cur|new|tmp)(/|$)", d.lower()) for d in directories)
    again = maildir.folder_names(folders.known)
    assert [again.directory(path) for path in reversed(paths)] == directories[::-1]


@quick
@given(st.text(min_size=1, max_size=20), st.sampled_from(":;!"))
def test_a_file_name_gives_back_its_item_and_flags(id, separator):
    stem = maildir.stem(5, 7, id, bytes(32))
    parsed = maildir.parse(
        name := maildir.file_name(stem, frozenset({SEEN, FLAGGED, "x"}), separator)
    )
    assert (parsed.collection, parsed.id, parsed.stem) == (7, id, stem)
    assert maildir.flags(name) == {SEEN, FLAGGED}


def test_a_disk_that_refuses_colons_gets_semicolons(tmp_path, monkeypatch):
    touch = Path.touch

    def fat(path, *args):
        if ":" in path.name:
            raise OSError(22, "Invalid argument")
        touch(path, *args)

    monkeypatch.setattr(Path, "touch", fat)
    service = Service()
    service.deliver(tags=[SEEN])
    Solo(tmp_path / "copy", service).sync()
    assert [path.name[-4:] for path in files(tmp_path)] == [";2,S"]


def test_a_folder_with_another_programs_mail_is_refused(tmp_path):
    (theirs := tmp_path / "Mail" / "INBOX" / "cur").mkdir(parents=True)
    (theirs / "1.host:2,S").touch()
    with pytest.raises(BadInput, match="another program"):
        AccountFolder(tmp_path, "work", "user", Disk()).claim()
