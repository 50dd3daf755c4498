"""VTIMEZONE components.

icalendar's own `Timezone.from_tzinfo` starts summer time an hour late, steps over changes that are
undone within two months (Morocco's), and ends at a fixed date.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from icalendar import Component, Timezone, TimezoneDaylight, TimezoneStandard, vRecur

from desktopsync.formats.ical.zones import Shift, shift_to, shifts_in

_HORIZON = 2100
_CYCLE_YEARS = 28  # every date has then fallen on every weekday
_WEEKDAYS = "MO", "TU", "WE", "TH", "FR", "SA", "SU"


@lru_cache(maxsize=2048)
def vtimezone(zone: tzinfo, year: int) -> bytes:
    """Covers `year` and what follows: for ever where a yearly rule fits, or else until 2100."""
    origin = datetime(max(year - 1, 2), 12, 1)
    last = min(max(_HORIZON, year + _CYCLE_YEARS), 9998)
    onsets: defaultdict[Shift, list[datetime]] = defaultdict(list)
    onsets[shift_to(origin.replace(tzinfo=zone))].append(origin)
    for each in range(origin.year, last + 1):
        for onset, shift in shifts_in(zone, each):
            if onset > origin:
                onsets[shift].append(onset)
    component = Timezone()
    component.add("TZID", str(zone))
    for shift, dates in onsets.items():
        ruled, rule = _yearly_tail(dates, last)
        if listed := dates[: len(dates) - ruled]:
            # Some readers skip DTSTART once there is an RDATE, so the first date is given twice.
            more = {"RDATE": listed} if len(listed) > 1 else {}
            component.add_component(_observance(shift, listed[0], **more))
        if ruled:
            component.add_component(_observance(shift, dates[-ruled], RRULE=[rule]))
    return bytes(component.to_ical())


def _observance(shift: Shift, start: datetime, **more: Sequence[object]) -> Component:
    part = TimezoneDaylight() if shift.is_summer else TimezoneStandard()
    part.add("DTSTART", start)
    part.add("TZNAME", shift.name)
    part.add("TZOFFSETFROM", shift.before)
    part.add("TZOFFSETTO", shift.after)
    for name, values in more.items():
        for value in values:
            part.add(name, value)
    return part


def _yearly_tail(dates: list[datetime], last_year: int) -> tuple[int, vRecur | None]:
    """How many of the final dates follow a rule like "the last Sunday of March", and the rule."""
    final = dates[-1]
    for week in (-1, 1, 2, 3, 4):
        count = 0
        for date in reversed(dates):
            is_last = (date + timedelta(days=7)).month != date.month
            if not (
                (date.year, date.month) == (last_year - count, final.month)
                and (date.weekday(), date.time()) == (final.weekday(), final.time())
                and (is_last if week < 0 else (date.day + 6) // 7 == week)
            ):
                break
            count += 1
        if count >= _CYCLE_YEARS:
            day = f"{week}{_WEEKDAYS[final.weekday()]}"
            return count, vRecur(FREQ="YEARLY", BYMONTH=final.month, BYDAY=day)
    return 0, None
