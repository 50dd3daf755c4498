"""The zones that a file names, as IANA zones where possible."""

import re
import zoneinfo
from collections.abc import Iterable
from datetime import date, datetime, timedelta, tzinfo
from functools import cache, lru_cache

from icalendar import Timezone
from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

from desktopsync.core.messages import msg
from desktopsync.formats.ical.components import Component, Unreadable
from desktopsync.formats.ical.zones import zone_named
from desktopsync.text.quoting import quoted

_FIRST_YEAR = 1970  # the zone database vouches for nothing earlier
_DISPLAY_NAME = re.compile(r"\((?:UTC|GMT) ?(?:([+-])(\d\d?)[:.](\d\d))?\) *(.*)", re.I)
_REGION = re.compile(r"(Pacific|Mountain|Central|Eastern|Atlantic) Time \((US (&|and) )?Canada\)")
_OBSERVANCE = "DTSTART", "TZOFFSETFROM", "TZOFFSETTO", "RRULE", "RDATE"


class FileZones:
    def __init__(self, calendar: Component, usual: tzinfo) -> None:
        self._defined = {zone.text("TZID").strip(): zone for zone in calendar.within("VTIMEZONE")}
        self.floating = _by_name(calendar.text("X-WR-TIMEZONE").strip()) or usual
        """The zone of times that name none."""

    def named(self, name: str, year: int) -> tzinfo:
        """If no IANA zone behaves like the file's own, that one is given."""
        name = name.strip()
        zone, defined = _by_name(name), self._defined.get(name)
        # A bare "EST" is an IANA name too, but files use it for a zone with summer time.
        if zone and (not defined or name.lower() not in _names() or "/" in name or name == "UTC"):
            return zone
        if not defined and (zone := _by_display_name(name)):
            return zone
        if not defined:
            raise Unreadable(msg("it does not define the time zone {name}", name=quoted(name)))
        year = min(max(year, _FIRST_YEAR), _this_year() + 1)
        try:
            return _by_rules(name, _rules(defined), year, str(zone or self.floating))
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise Unreadable(msg("its time zone {name} is not valid", name=quoted(name))) from error


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in sorted(zoneinfo.available_timezones() - {"localtime"})}


@lru_cache(maxsize=256)
def _by_name(name: str) -> tzinfo | None:
    """Thunderbird and Evolution put a path of their own before the name."""
    steps = WINDOWS_TO_OLSON.get(name, name).lower().split("/")[-3:]
    tails = ("/".join(steps[start:]) for start in range(len(steps)))
    return zone_named(next((_names()[tail] for tail in tails if tail in _names()), name))


@lru_cache(maxsize=256)
def _by_display_name(name: str) -> tzinfo | None:
    """As Windows shows it, such as "(UTC+01:00) Amsterdam, Berlin". The offset is the winter's."""
    if region := _REGION.search(name):
        return _by_name(f"{region[1]} Standard Time")
    if not (match := _DISPLAY_NAME.fullmatch(name)):
        return None
    sign, hours, minutes, places = match.groups("0")
    offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
    year = _this_year()

    def fitting(names: Iterable[str]) -> list[tzinfo]:
        zones = filter(None, map(zone_named, names))
        seasons = datetime(year, 1, 15), datetime(year, 7, 15)
        return [z for z in zones if min(z.utcoffset(s) or timedelta() for s in seasons) == offset]

    cities = [city for city in _cities(places) if not city.startswith("Etc/")]
    if named := fitting(cities + ["UTC"] * ("Universal" in places)):
        return named[0]
    zones = fitting(WINDOWS_TO_OLSON.values())
    return zones[0] if zones and all(same_clock(zones[0], z, year) for z in zones) else None


def _cities(text: str) -> list[str]:
    """The zones whose places it names, in its order."""
    places = {n: text.find(n.rpartition("/")[2].replace("_", " ")) for n in _names().values()}
    return sorted((n for n in places if "/" in n and places[n] >= 0), key=places.__getitem__)


def _rules(zone: Component) -> str:
    parts = [Component(part.name, part.all(*_OBSERVANCE)) for part in zone.parts]
    if any("FREQ=YEARLY" not in rule.word for part in parts for rule in part.all("RRULE")):
        raise ValueError("it would take too long to follow")
    begin, *rest = Component("VTIMEZONE", [], parts).sources()
    return "\r\n".join([begin, "TZID:Custom", *map(str.strip, rest)]).upper()


@lru_cache(maxsize=256)
def _by_rules(name: str, rules: str, year: int, usual: str) -> tzinfo:
    defined = Timezone.from_ical(rules.encode())
    assert isinstance(defined, Timezone)
    own: tzinfo = defined.to_tz(lookup_tzid=False)
    known = *WINDOWS_TO_OLSON.values(), *_names().values()
    candidates = dict.fromkeys([*_cities(name), usual, *known])
    # Outlook writes only today's rule, even for a series that began under another.
    then, now = ({noon: own.utcoffset(noon) for noon in _noons(y)} for y in (year, _this_year()))
    for offsets in (then | now, then, now):
        for zone in filter(None, map(zone_named, candidates)):
            if all(zone.utcoffset(noon) == offset for noon, offset in offsets.items()):
                return zone
    return own


def _this_year() -> int:
    return date.today().year


def _noons(year: int) -> list[datetime]:
    return [datetime(year, 1, 1, 12) + timedelta(days=day) for day in range(365)]


def same_clock(one: tzinfo | None, other: tzinfo | None, year: int) -> bool:
    """From that year on. Outlook saves Europe/Zurich under a name that means Europe/Berlin."""
    if one is other or not one or not other:
        return one is other
    years = range(min(max(year, _FIRST_YEAR), _this_year()), _this_year() + 2)
    return all(one.utcoffset(noon) == other.utcoffset(noon) for y in years for noon in _noons(y))
