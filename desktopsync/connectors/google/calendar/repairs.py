"""A series' rules as Google gives them, which is as any program once sent them, made valid."""

import re
from datetime import date, datetime

from desktopsync.formats.ical.rules import key_of, until_like
from desktopsync.formats.ical.times import moment

_MISNAMED_DATES = re.compile(r"\ARRULE:(?:R?DATE|(EXDATE))(?=[;:])", re.I)
_RULE = re.compile(r"(?:(RRULE|EXRULE)(?:;[^:]*)?:)*([^:]*FREQ=.*)")
_DATES = re.compile(r"(RDATE|EXDATE)((?:;.*?)?):(\d{4}-?\d\d-?\d\d[\dTZ:, -]*)", re.I)


def repaired(line: str, start: date) -> str:
    """Changes only what can mean one thing. May raise one of MALFORMED."""
    line = _MISNAMED_DATES.sub(lambda found: found[1] or "RDATE", line.strip())
    if dates := _DATES.fullmatch(line):
        return _dates(dates[1], dates[2], dates[3], start)
    if rule := _RULE.fullmatch(line.upper().replace(" ", "")):
        return f"{rule[1] or 'RRULE'}:{_rule(rule[2], start)}"
    return line


def _dates(name: str, params: str, listed: str, start: date) -> str:
    values = re.sub("[-:]", "", listed).replace(",", " ").split()
    if not isinstance(start, datetime) and "Z" not in listed:
        params, values = ";VALUE=DATE", [value[:8] for value in values]
    elif "VALUE=" not in params.upper() and "T" not in listed.upper():
        params = ";VALUE=DATE"
    return f"{name}{params}:{','.join(values)}"


def _rule(rule: str, start: date) -> str:
    pairs = [part.split("=") for part in rule.split(";") if part and not part.startswith("X-")]
    parts = {name: value.strip(",") for name, value in pairs if value}
    if parts.get("COUNT", "1").startswith("-") or ("UNTIL" in parts and parts.get("COUNT") == "0"):
        del parts["COUNT"]  # how some programs say that there is none
    if any(int(parts.get(name, "1")) < 1 for name in ("COUNT", "INTERVAL")):
        raise ValueError(rule)
    if "UNTIL" in parts:
        parts["UNTIL"] = key_of(until_like(moment(re.sub("[-:]", "", parts["UNTIL"])), start))
    return ";".join(map("=".join, parts.items()))
