from datetime import datetime
from itertools import count

import icalendar

from desktopsync.demo.google.calendar_store import at
from tests.conformance.backend import FIRST, SECOND, TRASH
from tests.conformance.google_backend import ADDRESS, GoogleBackend

HOUR = at("2026-03-01T10:00"), at("2026-03-01T11:00")


class Backend(GoogleBackend):
    service = "calendar"
    second_directory = "Calendar/Work"

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self._calendar = self.google.calendar.calendars(ADDRESS)[ADDRESS]
        self._second = None
        self._numbers = count()
        self._summaries = {}

    def add(self):
        summary = f"Event {next(self._numbers)}"
        key = self._calendar.add(summary, *HOUR)
        self._summaries[key] = summary
        return key

    def change(self, key):
        self._summaries[key] = f"Changed {next(self._numbers)}"
        self._calendar.change(key, summary=self._summaries[key])

    def delete(self, key):
        del self._summaries[key]
        self._calendar.delete(key)

    def expire(self):
        self._calendar.expire_tokens()

    def assert_exact(self, account_folder):
        found = []
        for path in (account_folder / "Calendar").rglob("*"):
            if path.is_file():
                (event,) = icalendar.Calendar.from_ical(path.read_bytes()).events
                assert event.start == datetime.fromisoformat("2026-03-01T09:00Z")
                found.append((event["UID"], event["SUMMARY"], path.name))
        assert sorted(found) == sorted(
            (f"{key}@google.com", summary, f"2026-03-01 {summary}.ics")
            for key, summary in self._summaries.items()
        )

    def store(self, text):
        self._second = self._second or self.google.calendar.add_calendar(ADDRESS, "Work")
        return self._calendar.add(text, *HOUR)

    def rewrite(self, key, text):
        self._calendar.change(key, summary=text)

    def texts(self, place):
        if place == TRASH:
            return [event["summary"] for event in self._calendar.trash]
        events = {FIRST: self._calendar, SECOND: self._second}[place].events.values()
        return [event["summary"] for event in events if event["status"] != "cancelled"]
