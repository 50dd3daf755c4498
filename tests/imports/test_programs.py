"""Finding other programs' mail, in made-up home directories."""

import errno
import os

import pytest

from desktopsync.importers.programs import find

PROFILES = """\
[Install4F96D1932A9F858E]
Default=Profiles/a.main

[Profile1]
Name=never used
IsRelative=1
Path=Profiles/b.default

[Profile0]
Name=100% 工作
IsRelative=1
Path=Profiles/a.main
"""


def thunderbird(root, text=PROFILES):
    (root / "Profiles/a.main/ImapMail").mkdir(parents=True)
    (root / "Profiles/b.default").mkdir()
    (root / "profiles.ini").write_bytes(text.encode())
    return str(root / "Profiles/a.main")


def found(home, platform="linux", **environ):
    return [(each.program, each.name, each.path) for each in find(home, environ, platform)]


@pytest.mark.parametrize(
    ("platform", "root"),
    [
        ("linux", ".thunderbird"),
        ("linux", "snap/thunderbird/common/.thunderbird"),
        ("linux", ".var/app/org.mozilla.Thunderbird/.thunderbird"),
        ("darwin", "Library/Thunderbird"),
        ("win32", "AppData/Roaming/Thunderbird"),
    ],
)
def test_thunderbird_profiles_that_hold_mail(tmp_path, platform, root):
    assert found(tmp_path, platform) == []
    profile = thunderbird(tmp_path / root)
    assert found(tmp_path, platform) == [("Thunderbird", "100% 工作", profile)]


@pytest.mark.parametrize(
    "text", ["\ufeff" + PROFILES.replace("\n", "\r\n"), PROFILES + "noise\n", PROFILES * 2]
)
def test_a_profiles_ini_as_it_is_really_saved(tmp_path, text):
    profile = thunderbird(tmp_path / ".thunderbird", text)
    assert found(tmp_path) == [("Thunderbird", "100% 工作", profile)]


def test_a_profile_elsewhere_is_found_once_through_a_link(tmp_path):
    (other := tmp_path / "disk/mail").joinpath("Mail").mkdir(parents=True)
    thunderbird(tmp_path / ".thunderbird", f"[Profile0]\nName=old\nIsRelative=0\nPath={other}\n")
    (tmp_path / ".icedove").symlink_to(".thunderbird")
    assert found(tmp_path) == [("Thunderbird", "old", str(other))]


def test_only_the_newest_folder_of_apple_mail(tmp_path):
    for name in "V2", "V9", "V10", "Bundles":
        (tmp_path / "Library/Mail" / name).mkdir(parents=True)
    assert found(tmp_path, "darwin") == [("Apple Mail", "", str(tmp_path / "Library/Mail/V10"))]


def test_a_refusal_of_macos_names_its_remedy(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(errno.EPERM, "Operation not permitted", path)

    with monkeypatch.context() as patch:  # no file mode keeps root out
        patch.setattr(os, "listdir", refuse)
        [apple] = find(tmp_path, {}, "darwin")
    assert "Full Disk Access" in apple.fault.remedy


def test_outlook_files_in_translated_and_moved_folders(tmp_path):
    files = [
        "Documents/Outlook-Dateien/archive.PST",
        "OneDrive - Firm/Dokumente/Outlook Files/2009.pst",
        "elsewhere/Microsoft/Outlook/me@example.com.ost",
    ]
    for file in *files, "Documents/Outlook-Dateien/notes.txt":
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    seen = found(tmp_path, "win32", LOCALAPPDATA=str(tmp_path / "elsewhere"))
    assert [path for _, _, path in seen] == [str(tmp_path / file) for file in files]
