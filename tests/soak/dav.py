"""Calendars and address books on a real server, and a feed, as people change them."""

import functools
import threading

from tests.dav.parts import card, event
from tests.rig.httprelay import Reply
from tests.soak.files import Records, key_in, with_field
from tests.soak.model import HERE, THERE, Found, Kind
from tests.soak.services import CARD, EVENT, words

_AHEAD = "DTSTART:20360301T090000Z", "DURATION:PT1H"


def _event(key, fields):
    return event(fields["SUMMARY"], key, f"LOCATION:{fields['LOCATION']}", *_AHEAD)


def _card(key, fields):
    return card(key, key, *(f"{name}:{text}" for name, text in fields.items()))


class OnServer:
    """A write of the engine's may still be under way while it is frozen."""

    def __init__(self, dav, collection, make, here):
        self._dav, self._collection, self._make, self._here = dav, collection, make, here
        self._get = functools.lru_cache(200)(lambda path, etag: dav.request("GET", path))

    def read(self):
        for path, etag in self._dav.etags(self._collection).items():
            if (reply := self._get(path, etag)).status != 404:
                yield Found(key_in(reply.body, path), self._here.fields(reply.body.decode()), path)

    def add(self, key, fields):
        self._dav.put(self._collection, self._make(key, fields))

    def change(self, found, name, value):
        status = 412
        while status == 412:
            old = self._dav.request("GET", found.handle)
            known = {"If_Match": old.headers["ETag"], "Content_Type": old.headers["Content-Type"]}
            new = with_field(old.body, name, value)
            status = self._dav.request("PUT", found.handle, new, **known).status
        assert status < 300

    def delete(self, found):
        self._dav.delete(found.handle)


class Feed:
    def __init__(self):
        self._events, self._lock = {}, threading.Lock()

    def reply(self, request):
        parts = (_event(key, fields).split(b"\r\n", 3)[3] for key, fields, _ in self.read())
        end = b"END:VCALENDAR\r\n"
        body = b"".join(part.removesuffix(end) for part in parts)
        return Reply(200, b"BEGIN:VCALENDAR\r\nVERSION:2.0\r\nX-WR-CALNAME:Team\r\n" + body + end)

    def read(self):
        with self._lock:
            return [Found(key, dict(fields), key) for key, fields in self._events.items()]

    def add(self, key, fields):
        with self._lock:
            self._events[key] = dict(fields)

    def change(self, found, name, value):
        with self._lock:
            self._events[found.key][name] = value

    def delete(self, found):
        with self._lock:
            del self._events[found.key]


def caldav(copy, dav):
    here = Records(copy / "Calendar/Personal", ".ics", EVENT)
    sides = {HERE: here, THERE: OnServer(dav, dav.calendar, _event, here)}
    values = {"SUMMARY": words, "LOCATION": lambda *given: f"Room {words(*given)}"}
    return Kind("caldav", sides, values, copy / "Removed/Calendar", clashes="LOCATION")


def carddav(copy, dav):
    here = Records(copy / "Contacts/Contacts", ".vcf", CARD)
    sides = {HERE: here, THERE: OnServer(dav, dav.book, _card, here)}
    values = dict.fromkeys(("NOTE", "NICKNAME"), words)
    return Kind("carddav", sides, values, copy / "Removed/Contacts", clashes="NOTE")


def ical(copy, feed):
    sides = {HERE: Records(copy / "Calendar/Team", ".ics", EVENT), THERE: feed}
    values = dict.fromkeys(("SUMMARY", "LOCATION"), words)
    return Kind("ical", sides, values, copy / "Removed/Calendar", two_way=False)
