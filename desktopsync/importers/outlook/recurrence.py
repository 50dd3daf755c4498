"""How an appointment repeats, and which of its times differ ([MS-OXOCAL] 2.2.1.44).

Every time here is on the clock of the appointment's zone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from io import BytesIO

from desktopsync.importers.outlook.properties import EPOCH
from desktopsync.importers.outlook.zones import WEEKDAYS

_DAY, _WEEK, _MONTH, _NTH_WEEKDAY, _MONTH_END = range(5)
_YEARLY, _UNTIL, _COUNTED = 0x200D, 0x2021, 0x2022
_GREGORIAN_MONTHS = 0, 1, 2, 3, 4, 5, 7, 9, 10, 11, 12
SUBJECT, REMINDER_MINUTES, REMINDER_SET, LOCATION, BUSY, ALL_DAY = 1, 4, 8, 0x10, 0x20, 0x80
OWN_BODY = 0x200


class OtherCalendar(ValueError):
    """It repeats by lunar months."""


@dataclass
class Change:
    start: datetime
    end: datetime
    original: datetime
    fields: int
    texts: dict[int, str]
    numbers: dict[int, int]


@dataclass
class Series:
    rule: str
    """Without UNTIL."""
    start: datetime
    end: datetime
    last_start: datetime | None
    deleted: list[datetime]
    changes: list[Change]


class _Reader(BytesIO):
    def take(self, size: int) -> bytes:
        if len(data := self.read(size)) < size:
            raise ValueError("cut short")
        return data

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), "little")

    def time(self) -> datetime:
        return EPOCH + timedelta(minutes=self.number())


def series_in(data: bytes, decode: Callable[[bytes], str]) -> Series:
    read = _Reader(data)
    _, frequency, pattern, calendar, _, period, _ = map(read.number, (4, 2, 2, 2, 4, 4, 4))
    if pattern > _MONTH_END or (pattern >= _MONTH and calendar not in _GREGORIAN_MONTHS):
        raise OtherCalendar
    days = read.number() if pattern != _DAY else 0
    nth = read.number() if pattern == _NTH_WEEKDAY else 0
    ending, count, first_weekday = read.number(), read.number(), read.number()
    deleted = [read.time() for _ in range(read.number())]
    read.take(4 * read.number())
    first, last = read.time(), read.time()
    _, version = read.number(), read.number()
    start, end = (timedelta(minutes=read.number()) for _ in range(2))
    changes = [_change(read, decode) for _ in range(read.number(2))]
    read.take(read.number())
    if read.tell() + 4 < len(data):  # old versions write no Unicode
        for change in changes:
            _read_unicode(read, change, version)

    weekdays = ",".join(day for bit, day in enumerate(WEEKDAYS) if days >> bit & 1)
    if pattern == _DAY:
        rule = f"FREQ=DAILY;INTERVAL={period // 1440 or 1}"
    elif pattern == _WEEK:
        rule = f"FREQ=WEEKLY;INTERVAL={period or 1};BYDAY={weekdays};WKST={WEEKDAYS[first_weekday]}"
    else:
        rule = f"FREQ=MONTHLY;INTERVAL={period or 1}"
        if frequency == _YEARLY:
            rule = f"FREQ=YEARLY;INTERVAL={period // 12 or 1};BYMONTH={first.month}"
        if pattern == _NTH_WEEKDAY:
            nth = -1 if nth == 5 else nth
            several = "," in weekdays
            rule += f";BYDAY={weekdays};BYSETPOS={nth}" if several else f";BYDAY={nth}{weekdays}"
        elif pattern == _MONTH_END or days == 31:
            rule += ";BYMONTHDAY=-1"
        elif days > 28 and (frequency != _YEARLY or first.month == 2):
            # In a month without that day, Outlook takes the last.
            rule += f";BYMONTHDAY={','.join(map(str, range(28, days + 1)))};BYSETPOS=-1"
        else:
            rule += f";BYMONTHDAY={days}"
    if ending == _COUNTED:
        rule += f";COUNT={count}"
    moved = {change.original.date() for change in changes}
    gone = [day + start for day in deleted if day.date() not in moved]
    until = last + start if ending == _UNTIL else None
    return Series(rule, first + start, first + end, until, gone, changes)


def _change(read: _Reader, decode: Callable[[bytes], str]) -> Change:
    change = Change(read.time(), read.time(), read.time(), read.number(2), {}, {})
    for field in (1 << bit for bit in range(9) if change.fields >> bit & 1):
        if field in (SUBJECT, LOCATION):
            read.take(2)
            change.texts[field] = decode(read.take(read.number(2)))
        else:
            change.numbers[field] = read.number()
    return change


def _read_unicode(read: _Reader, change: Change, version: int) -> None:
    if version >= 0x3009:
        read.take(read.number())
    read.take(read.number())
    if change.texts:
        read.take(12)
        for field in change.texts:
            change.texts[field] = read.take(2 * read.number(2)).decode("utf-16-le", "replace")
        read.take(read.number())
