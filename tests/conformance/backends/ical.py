import itertools
import re

from tests.conformance import backend
from tests.feeds.parts import Calendar, event
from tests.rig.httprelay import Relay, Reply


class Backend(backend.Backend):
    def __init__(self, request, stack):
        super().__init__(request, stack)
        self._relay = stack.enter_context(Relay(tls=False))
        self._calendar = Calendar(self._relay, "Planted")
        self._numbers = itertools.count()

    def add_account(self, client, name, **options):
        return client.finish_sign_in(client.begin_add("ical", name, **options), self._calendar.url)

    def add(self):
        key = f"event{next(self._numbers)}"
        self.change(key)
        return key

    def change(self, key):
        self._calendar.events[key] = event(f"Planted {next(self._numbers)}", uid=key)

    def delete(self, key):
        del self._calendar.events[key]

    def expire(self):
        """It sends no ETag, so a cursor holds nothing of the server's."""

    def cut(self, after):
        self._relay.once(lambda *_: Reply(200, self._calendar.body(), cut_at=after * 300))

    def assert_exact(self, account_folder):
        files = account_folder.glob("Calendar/Planted/*.ics")
        copied = (re.findall(r"(?m)^(?:SUMMARY|DTSTART|UID):.*", f.read_text()) for f in files)
        wanted = (lines for _, lines in self._calendar.events.values())
        assert sorted(map(sorted, copied)) == sorted(map(sorted, wanted))
