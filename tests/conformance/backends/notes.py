"""For the example connector in tests/toy/notes."""

import itertools
import json

from desktopsync.connectors.notes import source

from tests.conformance.backend import FIRST, SECOND, TRASH, TwoWayBackend
from tests.toy.notebooks import Notebooks

DIRECTORIES = {FIRST: "Home", SECOND: "Work", TRASH: source.TRASH}


class Backend(TwoWayBackend):
    second_directory = "Drive/Work"

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self._patch = request.getfixturevalue("monkeypatch")
        root = request.getfixturevalue("tmp_path") / "service"
        self._service = Notebooks(root, "writer", "Home", "Work")
        self._numbers = itertools.count()

    def add_account(self, client, name, **options):
        begun = client.begin_add("notes", name, directory=self._service.root, **options)
        return client.finish_sign_in(begun)

    def add(self):
        return self.store(f"Sample {next(self._numbers)}")

    def change(self, key):
        self.rewrite(key, f"Sample {next(self._numbers)}")

    def delete(self, key):
        (self._service.root / "Home" / f"{key}.json").unlink()

    def expire(self):
        """Its cursors say nothing, so they cannot expire."""

    def cut(self, after):
        read = source._read
        calls = itertools.count()

        def failing_once(file):
            if next(calls) == after * 6:  # the listing takes ten, and the downloads follow
                raise OSError("The disk was unplugged")
            return read(file)

        self._patch.setattr(source, "_read", failing_once)

    def assert_exact(self, account_folder):
        files = account_folder.glob("Drive/*/*")
        copied = sorted((file.parent.name, file.name, file.read_text()) for file in files)
        assert copied == self._service.notes()

    def store(self, text):
        key = f"note{next(self._numbers)}"
        self.rewrite(key, text)
        return key

    def rewrite(self, key, text):
        self._service.put("Home", key, f"{key}.txt", text)

    def texts(self, place):
        files = (self._service.root / DIRECTORIES[place]).glob("*.json")
        return [json.loads(file.read_bytes())["text"].strip() for file in files]
