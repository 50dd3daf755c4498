from tests.conformance.backend import FIRST
from tests.conformance.dav_backend import DavBackend
from tests.dav.parts import card


class Backend(DavBackend):
    service, top, field = "carddav", "Contacts", "NOTE"
    second_directory = "Contacts/Work"

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self.places[FIRST] = self.dav.book

    def content(self, text, uid):
        return card(f"Sample {uid}", uid, f"NOTE:{text}")

    def make_second(self):
        return self.dav.make_book("Work")
