import itertools
from pathlib import Path

from tests.conformance.backend import FIRST, TRASH
from tests.conformance.google_backend import ADDRESS, GoogleBackend
from tests.contacts.parts import JPEG, Card


class Backend(GoogleBackend):
    service = "contacts"
    second_directory = "Contacts/Work"
    moves = False

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self.google.people.limits.units_per_minute = 10**9
        self._book = self.google.people.books[ADDRESS]
        self._numbers = itertools.count(1)
        self._expected = {}

    def add(self):
        number = next(self._numbers)
        name, photo = f"Sample {number}", JPEG + b"%d" % number if number % 3 == 0 else b""
        key = self._book.add(name, photo=photo, biographies=[{"value": "As added"}])
        self._expected[key] = name, "As added", photo
        return key

    def change(self, key):
        name, _, photo = self._expected[key]
        note = f"Change {next(self._numbers)};\n第二行"
        self._book.update(key, biographies=[{"value": note}])
        self._expected[key] = name, note, photo

    def delete(self, key):
        self._book.delete(key)
        del self._expected[key]

    def expire(self):
        self._book.expire_tokens()

    def assert_exact(self, account_folder):
        found = []
        for path in Path(account_folder, "Contacts").glob("*"):
            card = Card(path.read_bytes())
            assert path.name == f"{card.one('FN')}.vcf"
            found.append((card.one("UID"), (card.one("FN"), card.one("NOTE"), card.photo)))
        assert sorted(found) == sorted(self._expected.items())

    def store(self, text):
        return self._book.add(f"Sample {next(self._numbers)}", biographies=[{"value": text}])

    def rewrite(self, key, text):
        self._book.update(key, biographies=[{"value": text}])

    def texts(self, place):
        people = [p for p in self._book.people.values() if place == (TRASH if p.deleted else FIRST)]
        return [person.fields["biographies"][0]["value"] for person in people]
