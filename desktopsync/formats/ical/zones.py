"""Time zones by Google's names for them, and their changes of offset."""

import re
import zoneinfo
from bisect import bisect_left
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import NamedTuple

_FIXED = re.compile(r"(?:GMT|UTC)([+-])([01]\d):?([0-5]\d)", re.ASCII)
_DAY_S = 86_400
_known = cache(zoneinfo.available_timezones)


class Shift(NamedTuple):
    before: timedelta
    after: timedelta
    name: str
    is_summer: bool


@lru_cache(maxsize=1024)
def zone_named(name: str) -> tzinfo | None:
    """`str` of the result is its TZID. Imported events have names such as "GMT+05:30"."""
    if name in ("UTC", "Etc/UTC"):
        return UTC
    if fixed := _FIXED.fullmatch(name):
        sign, hours, minutes = fixed.groups()
        offset = timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
        return timezone(offset, f"GMT{sign}{hours}{minutes}")
    return zoneinfo.ZoneInfo(name) if name in _known() else None


def shift_to(when: datetime, before: timedelta | None = None) -> Shift:
    after = when.utcoffset() or timedelta()
    is_summer = (when.dst() or timedelta()) > timedelta()
    return Shift(after if before is None else before, after, when.tzname() or "", is_summer)


@lru_cache(maxsize=8192)
def shifts_in(zone: tzinfo, year: int) -> list[tuple[datetime, Shift]]:
    """Each with the time on the clock just before it is moved, which is how iCalendar dates it."""

    def local(second: int) -> datetime:
        return (start + timedelta(seconds=second)).astimezone(zone)

    def has_moved(second: int) -> bool:
        return local(second).utcoffset() != before

    start, found = datetime(year, 1, 1, tzinfo=UTC), []
    before = shift_to(local(0)).after
    for day in range(1, (start.replace(year=year + 1) - start).days + 1):
        if has_moved(end := day * _DAY_S):
            second = bisect_left(range(end), True, end - _DAY_S, key=has_moved)
            shift = shift_to(local(second), before)
            found.append((start.replace(tzinfo=None) + timedelta(seconds=second) + before, shift))
            before = shift.after
    return found
