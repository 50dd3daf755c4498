import itertools

from desktopsync.demo.server import Wire
from desktopsync.demo.yuque import YuqueSimulator
from tests.conformance.backend import SECOND, TRASH, TwoWayBackend
from tests.yuque.backend import LOGIN, pages_in


class Backend(TwoWayBackend):
    second_directory = "Yuque/Handbook/Work"

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self._yuque = stack.enter_context(YuqueSimulator(self.clock))
        self._book = self._yuque.add_book(LOGIN, "Handbook")
        self._second = None
        self._count = 0

    def add_account(self, client, name, **options):
        return client.add_yuque(name, self._yuque.add_user(LOGIN), host=self._yuque.url, **options)

    def cut(self, after):
        calls = itertools.count()
        self._yuque.before = lambda *_: next(calls) == 4 * after and self._yuque.inject(Wire.CUT)

    def add(self):
        text = self._new_text()
        return self._book.add_doc(f"Page {self._count}", text)

    def change(self, key):
        self._book.edit(key, self._new_text())

    def delete(self, key):
        self._book.delete(key)

    def expire(self):
        """Yuque has no cursor. The nearest thing is a recycle bin that has been emptied."""
        self._yuque.unverified.deleted_view = "empty"

    def assert_exact(self, account_folder):
        assert pages_in(account_folder / "Yuque" / "Handbook") == {
            f"{doc['title']}.md": doc["body"] for doc in self._book.docs.values()
        }

    def _new_text(self):
        self._count += 1
        return f"Sample {self._count} 示例\n"

    def store(self, text):
        self._second = self._second or self._book.add_group("Work")
        return self._book.add_doc(text, f"{text}\n")

    def rewrite(self, key, text):
        self._book.edit(key, f"{text}\n")

    def texts(self, place):
        if place == TRASH:
            return [doc["body"].strip() for doc in self._book.deleted.values()]
        parent = self._second if place == SECOND else ""
        nodes = [n for n in self._book.toc if n["type"] == "DOC" and n["parent_uuid"] == parent]
        return [self._book.docs[node["doc_id"]]["body"].strip() for node in nodes]
