"""Yuque for the tests: a source driven by hand."""

import time

from desktopsync.connectors.yuque.settings import Yuque, YuqueAccount
from desktopsync.connectors.yuque.source import YuqueSource
from desktopsync.core.model import Part
from desktopsync.core.settings import Services, Settings
from tests.support import FastClock, MemorySink, make_meter

LOGIN = "writer"


def lake(*paragraphs):
    blocks = (f'<p data-lake-id="p{n}">{text}</p>' for n, text in enumerate(paragraphs))
    return "<!doctype lake>" + "".join(blocks)


def is_page(path):
    return ".git" not in path.parts and not path.read_bytes().startswith(b"<!-- Contents")


def pages_in(book_folder):
    found = (path for path in book_folder.rglob("*.md") if is_page(path))
    return {path.relative_to(book_folder).as_posix(): path.read_text() for path in found}


class Text:
    """A local file on its way up."""

    note, modified_at = "", time.time()

    def __init__(self, text):
        self._content = text if isinstance(text, bytes) else text.encode()
        self.size = len(self._content)

    def read(self):
        return self._content


class Reader:
    """Keeps the remote view of the first book, as the engine would."""

    def __init__(self, yuque, **limits):
        assert isinstance(yuque.clock, FastClock)
        self.yuque, self.sink = yuque, MemorySink()
        self.book = yuque.add_book(LOGIN, "Handbook", "handbook")
        self.token = yuque.add_user(LOGIN)
        settings = Settings(services=Services(yuque=Yuque(**limits)))
        self.meter = make_meter("yuque", settings, yuque.clock)
        account = YuqueAccount(user=LOGIN, host=yuque.url)
        self.source = YuqueSource("notes", account, lambda: self.token, self.meter)
        self.entries, self.collection, self.cursor = {}, None, None

    def sync(self, after_s=10):
        """Returns how many calls it took."""
        self.yuque.clock.advance(after_s)
        before, calls = self.collection, len(self.yuque.calls)
        self.collection = self.source.collections()[0]
        if self.cursor is None or before.token != self.collection.token:
            page = self.source.changes(self.collection, self.cursor)
            self.entries = {} if page.part is Part.WHOLE else self.entries
            self.entries |= {entry.id: entry for entry in page.entries}
            self.entries = {id: e for id, e in self.entries.items() if id not in page.removed}
            self.cursor = page.cursor
        return len(self.yuque.calls) - calls

    def __getitem__(self, id):
        return self.entries[str(id)]

    def paths(self):
        def path(file):
            return f"{path(self[file.parent].file)}/{file.title}" if file.parent else file.title

        return {path(e.file) + "/" * e.file.is_folder for e in self.entries.values()} - {
            "assets/",
            ".yuque/",
        }

    def fetch(self, entry):
        (outcome,) = self.source.fetch(self.collection, [entry], self.sink)
        return outcome

    def content(self, fetched):
        return self.sink[fetched.body.path]

    def push(self, change):
        self.source.check(self.collection, change)
        (receipt,) = self.source.push(self.collection, [change])
        return receipt
