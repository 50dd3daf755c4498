from tests.conformance.backend import FIRST
from tests.conformance.dav_backend import DavBackend
from tests.dav.parts import event


class Backend(DavBackend):
    service, top, field = "caldav", "Calendar", "SUMMARY"
    second_directory = "Calendar/Work"

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self.places[FIRST] = self.dav.calendar

    def content(self, text, uid):
        return event(text, uid)

    def make_second(self):
        return self.dav.make_calendar("Work")
