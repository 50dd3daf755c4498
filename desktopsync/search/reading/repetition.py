"""An event's rule of repetition, in words."""

import re

from desktopsync.core.messages import msg, series, term

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_BY_CODE = {day[:2].upper(): day for day in _DAYS}
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
)
_PLACES = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", -1: "last"}
_WORDED = {"FREQ", "INTERVAL", "BYDAY", "BYMONTHDAY", "BYMONTH", "COUNT", "UNTIL", "WKST"}


def repetition(rule: str) -> str:
    """A rule that these words would get wrong is given as it is written."""
    try:
        return _in_words(dict(part.split("=") for part in rule[:500].split(";") if part))
    except (LookupError, ValueError):
        return msg("By the rule {rule}", rule=rule[:500])


def _in_words(parts: dict[str, str]) -> str:
    if "BYSETPOS" in parts and parts["BYDAY"] in _BY_CODE:  # as Outlook writes "2TU"
        parts["BYDAY"] = parts.pop("BYSETPOS") + parts["BYDAY"]
    if parts.keys() - _WORDED:
        raise ValueError
    said = [_every(parts["FREQ"], int(parts.get("INTERVAL", 1)))]
    if months := parts.get("BYMONTH"):
        names = (term(dict(enumerate(_MONTHS, 1))[int(month)]) for month in months.split(","))
        said.append(msg("in {months}", months=series(names)))
    if days := parts.get("BYDAY"):
        said.append(msg("on {days}", days=series(map(_weekday, days.split(",")))))
    if days := parts.get("BYMONTHDAY"):
        said.append(msg("on {days}", days=series(map(_day, days.split(",")))))
    if int(parts.get("COUNT", 0)):
        said.append(msg("{number} in all", number=int(parts["COUNT"])))
    if until := re.match(r"(\d{4})(\d\d)(\d\d)", parts.get("UNTIL", "")):
        said.append(msg("until {day}", day="-".join(until.groups())))
    return series(said)


def _every(frequency: str, number: int) -> str:
    one, several = {
        "HOURLY": (msg("Every hour"), msg("Every {number} hours", number=number)),
        "DAILY": (msg("Every day"), msg("Every {number} days", number=number)),
        "WEEKLY": (msg("Every week"), msg("Every {number} weeks", number=number)),
        "MONTHLY": (msg("Every month"), msg("Every {number} months", number=number)),
        "YEARLY": (msg("Every year"), msg("Every {number} years", number=number)),
    }[frequency]
    return one if number == 1 else several


def _weekday(code: str) -> str:
    day = term(_BY_CODE[code[-2:]])
    if not code[:-2]:
        return day
    return msg("the {place} {day}", place=term(_PLACES[int(code[:-2])]), day=day)


def _day(code: str) -> str:
    if (number := int(code)) < -1:
        raise ValueError
    return msg("the last day") if number == -1 else msg("day {number}", number=number)
