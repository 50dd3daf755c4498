"""Brings an event or a series on Google in line with a file, in as few calls as it takes."""

from datetime import UTC

import msgspec

from desktopsync.connectors.google.calendar.bodies import differences, patch
from desktopsync.connectors.google.calendar.events import Events, is_live
from desktopsync.connectors.google.calendar.ics import render
from desktopsync.connectors.google.calendar.pieces import Json
from desktopsync.connectors.google.calendar.reading import Event, Series, read
from desktopsync.connectors.google.calendar.schedule import Key
from desktopsync.core.messages import msg
from desktopsync.formats.ical.components import Unreadable
from desktopsync.formats.ical.rules import key_of
from desktopsync.formats.ical.times import moment


class Outdated(Exception):
    """Google has another version by now."""


class Held:
    """An item as Google had it: its events, and the meaning of the file that we write of them."""

    def __init__(self, facts: bytes) -> None:
        self.events: list[Json] = msgspec.json.decode(facts)
        self._facts = facts
        self.live = [event for event in self.events if is_live(event)]
        self.main = next((event for event in self.live if "recurringEventId" not in event), None)

    @classmethod
    def of(cls, events: list[Json], calendar: Events) -> "Held":
        return cls(b"[%b]" % b",".join(p.facts for p in calendar.pieces(events) if p.facts))

    @property
    def is_series(self) -> bool:
        return not self.main or len(self.events) > 1 or bool(self.main.get("recurrence"))

    def meaning(self) -> Series:
        return read(render(self._facts, "")[0], UTC)[0]

    def exceptions(self) -> dict[Key, Json]:
        times = ((event.get("originalStartTime"), event) for event in self.events)
        return {key_of(moment(t.get("date") or t["dateTime"])): event for t, event in times if t}

    def confirm(self, calendar: Events) -> None:
        """An etag vouches for one event only, and a series is several."""
        if not self.is_series:
            return
        now = calendar.series(self.live[0])
        etags = {event["id"]: event.get("etag") for event in now if is_live(event)}
        off = {event["id"] for event in now if not is_live(event) and "originalStartTime" in event}
        known = {event["id"] for event in self.events}
        if etags != {event["id"]: event["etag"] for event in self.live} or off - known:
            raise Outdated


class EventEdit:
    """Every call is conditional, and sets values that do not depend on the calls before it."""

    def __init__(self, calendar: Events, held: Held, wanted: Series) -> None:
        self._calendar, self._held, self._wanted = calendar, held, wanted
        self._was, self._exceptions = held.meaning(), held.exceptions()
        self.replies: list[Json] = []
        self.strays: list[Key] = []
        """Changed dates that are no dates of the series."""
        was = self._was
        if wanted.main and wanted.main.cancelled:
            raise Unreadable(msg("it marks the event as cancelled, which would delete it"))
        if was.main and not wanted.main:
            raise Unreadable(msg("it holds single dates without their series"))
        if not was.main and (wanted.main or wanted.dates.keys() != was.dates.keys()):
            raise Unreadable(
                msg("dates were added or removed, and you have only some of its series")
            )
        self._retimed = bool(was.main and wanted.main and was.main.schedule != wanted.main.schedule)
        self._patch = self._main_patch()
        keys = was.dates.keys() | was.off | wanted.dates.keys() | wanted.off
        self._keys = sorted(filter(self._has_changed, keys))

    @property
    def is_needed(self) -> bool:
        return bool(self._patch or self._keys)

    def make(self) -> None:
        if self._held.main and self._patch:
            self.replies.append(self._calendar.patch(self._held.main, self._patch))
        for key in self._keys:
            self._date(key)

    def _main_patch(self) -> Json:
        was, wanted = self._was, self._wanted
        if not (self._held.main and was.main and wanted.main):
            return {}
        body, schedule = patch(self._held.main, was.main, wanted.main), wanted.main.schedule
        # Dates are cancelled one by one, as Google Calendar does it, unless the rules go anyway.
        plain = Held(msgspec.json.encode([self._held.main])).meaning() if was.off else was
        if plain.off - wanted.off or not schedule.repeats_like(was.main.schedule):
            body["recurrence"] = schedule.recurrence(wanted.off - self._exceptions.keys())
        return body

    def _has_changed(self, key: Key) -> bool:
        was, wanted = self._was, self._wanted
        if wanted.main and not wanted.main.schedule.rules:
            return key in wanted.dates and key not in was.dates
        if key in self._exceptions and self._retimed:  # Google may reset them
            return True
        if key in wanted.off:
            return key in was.dates or not (key in was.off or "recurrence" in self._patch)
        if key not in was.dates:
            return key in wanted.dates or key in self._exceptions
        return bool(differences(was.dates[key], self._target(key)))

    def _target(self, key: Key) -> Event:
        """Google cannot take an exception back, so a removed one is made equal to its series."""
        if event := self._wanted.dates.get(key):
            return event
        assert self._wanted.main
        return self._wanted.main.on(key)

    def _date(self, key: Key) -> None:
        calendar, main, was = self._calendar, self._held.main, self._was.dates.get(key)
        held = self._exceptions.get(key)
        # A change to a series reaches its dates, and may give them new etags.
        if main and not (held and was and not self.replies):
            repeats = self._wanted.main and self._wanted.main.schedule.rules
            held = calendar.date(main["id"], moment(key).isoformat()) if repeats else None
        if not held:
            event = self._wanted.dates.get(key)
            if event and (not was or differences(was, event)):
                self.strays.append(key)
        elif key in self._wanted.off:
            if is_live(held):
                self.replies.append(calendar.patch(held, {"status": "cancelled"}))
        elif body := self._date_patch(key, held, was):
            self.replies.append(calendar.patch(held, body))

    def _date_patch(self, key: Key, held: Json, was: Event | None) -> Json:
        wanted, main = self._target(key), self._wanted.main
        if not is_live(held):
            if key not in self._was.off:
                raise Outdated
            # A cancelled date need not have its fields, and those that it has are from long ago.
            assert main
            assert self._was.main
            wanted = Event(self._was.main.fields | main.fields | wanted.fields, wanted.source)
            body = patch((self._held.main or {}) | held, None, wanted)
            return {"status": "confirmed"} | body
        (now,) = Held.of([held], self._calendar).meaning().dates.values()
        if was and not self._retimed:
            changed = differences(was, wanted)
            wanted = Event({name: wanted.fields[name] for name in changed}, wanted.source)
            for name in set(differences(now, wanted)) & set(differences(was, now)):
                if not main or now.fields[name] != main.fields.get(name):
                    raise Outdated
        return patch(held, now, wanted)
