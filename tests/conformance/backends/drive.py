from tests.conformance.backend import SECOND, TRASH
from tests.conformance.google_backend import ADDRESS, GoogleBackend
from tests.drive.backend import files_in
from tests.drive.parts import content_of


class Backend(GoogleBackend):
    service = "drive"
    second_directory = "Drive/My Drive/Work"

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self._store = self.google.drive.stores[ADDRESS]
        self._second = None
        self._folder = self._store.add_folder("Samples")
        self._contents = {}
        self._count = 0

    def add(self):
        content = self._new_content()
        key = self._store.add_file(f"File {self._count}.bin", content, self._folder)
        self._contents[key] = content
        return key

    def change(self, key):
        self._contents[key] = self._new_content()
        self._store.write(key, self._contents[key])

    def delete(self, key):
        del self._contents[key]
        self._store.trash(key)

    def expire(self):
        self.google.drive.expire_tokens()

    def assert_exact(self, account_folder):
        assert files_in(account_folder / "Drive") == {
            f"My Drive/Samples/{self._store.items[key].name}": content
            for key, content in self._contents.items()
        }

    def _new_content(self):
        self._count += 1
        return b"Sample %d \xff\x00\r\n" % self._count

    def store(self, text):
        self._second = self._second or self._store.add_folder("Work")
        return self._store.add_file(f"{text}.txt", f"{text}\n".encode(), self._folder)

    def rewrite(self, key, text):
        self._store.write(key, f"{text}\n".encode())

    def texts(self, place):
        children = self._store.children[self._second if place == SECOND else self._folder]
        ids = [item.id for item in children.values() if item.trashed == (place == TRASH)]
        return [content_of(self._store, id).decode().strip() for id in ids]
