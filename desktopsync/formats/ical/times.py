"""Dates, times and durations."""

import re
from datetime import UTC, date, datetime, timedelta

from desktopsync.formats.ical.components import Line
from desktopsync.formats.ical.file_zones import FileZones

_STAMP = re.compile(r"\d{8}(T\d{4}(\d\d)?Z?)?", re.ASCII)
# Android leaves out the T, as in "P3600S".
DURATION = re.compile(r"([+-]?)P(?:(\d+)W)?(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?")


def moment(stamp: str) -> date:
    return datetime.fromisoformat(stamp) if "T" in stamp else date.fromisoformat(stamp)


def read_stamp(line: Line, value: str = "") -> date:
    """As it is written: a time has no zone unless it is in UTC."""
    stamp = re.sub("[-:]", "", value or line.word)
    try:
        return moment(stamp if _STAMP.fullmatch(stamp) else "")
    except ValueError as error:
        raise line.invalid() from error


def read_time(line: Line, zones: FileZones, value: str = "") -> date:
    when = read_stamp(line, value)
    if isinstance(when, datetime) and not when.tzinfo:
        name = line.params.get("TZID")
        return when.replace(tzinfo=zones.named(name, when.year) if name else zones.floating)
    return when


def read_duration(line: Line) -> tuple[timedelta, timedelta]:
    """Its days, and the rest."""
    if not (match := DURATION.fullmatch(line.word)):
        raise line.invalid()
    weeks, days, hours, minutes, seconds = (int(match[1] + (n or "0")) for n in match.groups()[1:])
    return timedelta(days + 7 * weeks), timedelta(hours=hours, minutes=minutes, seconds=seconds)


def after(start: date, duration: Line) -> date:
    days, rest = read_duration(duration)
    end = start + days  # a day follows the clock over a change of summer time; hours do not
    if isinstance(end, datetime):
        return (end.astimezone(UTC) + rest).astimezone(end.tzinfo)
    return end + rest
