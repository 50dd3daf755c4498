"""Short stories in which a restore has to follow an item through lost state or another restore."""

import pytest

from tests.engine.test_power_cut import disks  # noqa: F401
from tests.restore import model_servers
from tests.restore.model import Model
from tests.restore.test_model import playing

FILES = "Drive", "Yuque"
STORIES = {
    "a file that moved while state was lost is not sent from its old place": (
        (*FILES, "Calendar"),
        "add A, sync, lose_state, rename, sync, restore 1, restore 0",
    ),
    "that file is not taken for a deleted one at the next loss": (
        FILES,
        "add A, sync, lose_state, rename, sync, lose_state, delete, sync, restore 1",
    ),
    "an id in the log joins a file that got another name and text meanwhile": (
        FILES,
        "sync, add A, sync, overwrite, sync, lose_state, rename, overwrite, sync, restore 1, once",
    ),
    "what came back in an earlier form is followed from there": (
        FILES,
        "add A, sync, rename, sync, delete, restore 0, rename, restore 0",
    ),
    "also to a later moment than that form's": (
        (*FILES, "Contacts", "Calendar"),
        "add A, sync, overwrite, rename, sync, delete, restore 0, restore 1",
    ),
    "a folder that a restore made does not stand for its old name": (
        ("Drive",),
        "add A, sync, delete_folder A, restore 0, lose_state, rename_folder A, restore 0",
    ),
    "events that came back under an earlier name of their calendar are not doubled": (
        ("Calendar",),
        "add A, sync, rename_folder A, sync, delete_folder A, restore 0, restore 1",
    ),
    "a renamed book that was deleted comes back as one": (
        ("Yuque",),
        "add Notes, sync, rename_folder Notes, sync, delete_folder Notes, restore 1, books 2",
    ),
    "mail that was put back into Trash is no longer lost": (
        ("Imap",),
        "add Trash, sync, delete, restore 0, lose_state, sync, delete, restore 1",
    ),
    "a move while state was lost is no return of an equal message": (
        ("Imap",),
        "add Trash A, sync, empty_trash, sync, lose_state, move B, sync, restore 0",
    ),
    "a move takes its own file and not that of an equal message": (
        ("Imap",),
        "add A B, sync, lose_state, delete_folder B, sync, rename_folder A, restore 0",
    ),
    "whichever of their folders comes first": (
        ("Imap",),
        "add A B, sync, lose_state, delete_folder A, sync, rename_folder B, restore 0",
    ),
}


class Told(Model):
    """There is one item, or twins."""

    def tell(self, story):
        for step, *words in map(str.split, story.split(", ")):
            self.begin(step, 0)
            match step, words:
                case "add", folders:
                    self._arrivals["0"] = len(folders)
                    for folder in folders:
                        self._server.add(self._path(folder), "Item0", "0 first")
                case "restore", [number]:
                    self.restore(number=int(number))
                case "move", [folder]:
                    self._server.move(self._held[0].id, folder)
                case "once", []:
                    assert len(self._held) == 1
                case "books", [number]:
                    assert len(self._server.simulator.books) == int(number)
                case "delete_folder", [folder]:
                    self._server.delete_folder(folder)
                case "rename_folder", [folder]:
                    self._server.rename_folder(folder, "Other")
                case _:
                    self.take(step)

    def _path(self, folder):
        return "Handbook/A" if (self._server.service, folder) == ("yuque", "A") else folder


@pytest.mark.parametrize(
    ("name", "title"), [(name, title) for title, (names, _) in STORIES.items() for name in names]
)
def test_story(name, title, tmp_path, disks, request):  # noqa: F811
    with playing(getattr(model_servers, name), tmp_path, disks, request) as parts:
        Told(*parts).tell(STORIES[title][1])
