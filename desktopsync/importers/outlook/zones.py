"""An appointment's time zone, from Windows' name for it or its rules ([MS-OXOCAL] 2.2.1.39)."""

import struct
from datetime import UTC, tzinfo
from functools import lru_cache

from icalendar import Timezone
from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

from desktopsync.formats.ical.vtimezone import vtimezone
from desktopsync.formats.ical.zones import zone_named
from desktopsync.importers.outlook.properties import APPOINTMENT, Item

WEEKDAYS = "SU", "MO", "TU", "WE", "TH", "FR", "SA"
_RULES, _OF_START, _OF_SERIES = ((APPOINTMENT, key) for key in (0x8233, 0x825E, 0x8260))
_RULE_SIZE = 66


class Zone:
    def __init__(self, id: str, info: tzinfo, definition: bytes = b"") -> None:
        self.id, self.info, self._definition = id, info, definition

    def definition(self, year: int) -> bytes:
        return (self._definition or vtimezone(self.info, year)).rstrip()


def zone_of(item: Item, *, repeats: bool) -> Zone | None:
    rules = item.data(_RULES)
    defined = item.data(_OF_SERIES) if repeats else b""
    if not (defined or (repeats and rules)):
        defined = item.data(_OF_START)
    if defined:
        name = defined[8 : 8 + 2 * int.from_bytes(defined[6:8], "little")].decode("utf-16-le")
        if known := zone_named(WINDOWS_TO_OLSON.get(name, name)):
            return Zone(str(known), known)
        return _from_rules(struct.unpack("<22x3i8H8H", defined[-_RULE_SIZE:]))
    return _from_rules(struct.unpack_from("<3i2x8H2x8H", rules)) if rules else None


@lru_cache(maxsize=64)
def _from_rules(fields: tuple[int, ...]) -> Zone:
    bias, winter_bias, summer_bias = fields[:3]
    winter, summer = _offset(-bias - winter_bias), _offset(-bias - summer_bias)
    changes = {
        "STANDARD": (fields[3:11], summer, winter),
        "DAYLIGHT": (fields[11:], winter, summer),
    }
    if not (fields[4] and fields[12]):
        if winter == "+0000":
            return Zone("UTC", UTC)
        changes = {"STANDARD": ((0,) * 8, winter, winter)}
    months = "".join(f" {when[1]}.{when[3]}" for when, _, _ in changes.values() if when[1])
    lines = ["BEGIN:VTIMEZONE", f"TZID:{(id := f'Outlook {winter}{months}')}"]
    for kind, ((_, month, weekday, week, hour, minute, *_), before, after) in changes.items():
        lines += f"BEGIN:{kind}", f"DTSTART:16010101T{hour:02}{minute:02}00"
        if month:
            day = f"{-1 if week == 5 else week}{WEEKDAYS[weekday]}"
            lines.append(f"RRULE:FREQ=YEARLY;BYMONTH={month};BYDAY={day}")
        lines += f"TZOFFSETFROM:{before}", f"TZOFFSETTO:{after}", f"END:{kind}"
    definition = "\r\n".join([*lines, "END:VTIMEZONE"]).encode()
    parsed = Timezone.from_ical(definition)
    assert isinstance(parsed, Timezone)
    return Zone(id, parsed.to_tz(lookup_tzid=False), definition)


def _offset(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}{abs(minutes) % 60:02}"
