"""The lines of vCalendar 1.0, which old phones and Palm Desktop write, as iCalendar."""

import quopri
import re
from collections.abc import Iterator

from desktopsync.formats.charsets import decoded, label_in
from desktopsync.formats.ical.lines import folded

_SOFT_BREAK = re.compile(rb"=[ \t]*\Z")
_SPELLING = re.compile(r";(CHARSET=[^;]*|(ENCODING=)?(QUOTED-PRINTABLE|[78]BIT))(?=;|\Z)", re.I)
_TEXTS = "SUMMARY", "DESCRIPTION", "LOCATION"
_RULE = re.compile(r"(D|W|MP|MD|YM|YD)(\d+)((?: \S+)*?)(?: #(\d+))?(?: (\d{8}(?:T\d{6}Z?)?))?")
_FREQUENCIES = {"D": "DAILY", "W": "WEEKLY", "M": "MONTHLY", "Y": "YEARLY"}
_LISTS = {"W": "BYDAY", "MP": "BYDAY", "MD": "BYMONTHDAY", "YM": "BYMONTH", "YD": "BYYEARDAY"}
_WORDS = {"TRANSP:0": "TRANSP:OPAQUE", "TRANSP:1": "TRANSP:TRANSPARENT"}


def upgraded(lines: list[bytes]) -> list[bytes]:
    return [folded(new) for line in _joined(lines) for new in _upgraded(line)]


def _joined(lines: list[bytes]) -> Iterator[bytes]:
    parts: list[bytes] = []
    is_quoted = False
    for line in lines:
        if is_quoted and (soft := _SOFT_BREAK.search(parts[-1])):
            parts[-1] = parts[-1][: soft.start()]
            parts.append(line)
        elif parts and line[:1] in b" \t":
            parts.append(line)  # here a fold keeps its space
        else:
            yield from [b"".join(parts)] * bool(parts)
            parts = [line]
            is_quoted = b"QUOTED-PRINTABLE" in line.partition(b":")[0].upper()
    yield b"".join(parts)


def _upgraded(line: bytes) -> list[str]:
    start, _, raw = line.partition(b":")
    head = start.decode(errors="replace")
    if "QUOTED-PRINTABLE" in head.upper():
        raw = quopri.decodestring(raw)
    value = decoded(raw, label_in(head))
    head = _SPELLING.sub("", head)
    name = head.partition(";")[0].upper()
    if name in _TEXTS:
        value = re.sub(r"([\\;,])", r"\\\1", value.replace("\\;", ";"))
    value = re.sub(r"\r\n?|\n", r"\\n", value)
    if name in ("RRULE", "EXRULE"):
        value = _rule(value)
    elif name in ("EXDATE", "RDATE", "CATEGORIES"):
        value = value.strip(";").replace(";", ",")
    elif name in ("AALARM", "DALARM") and (when := value.partition(";")[0]):
        alarm = "ACTION:DISPLAY", "DESCRIPTION:Reminder", f"TRIGGER;VALUE=DATE-TIME:{when}"
        return ["BEGIN:VALARM", *alarm, "END:VALARM"]
    return [_WORDS.get(new := f"{head}:{value}", new)]


def _rule(old: str) -> str:
    """One that is not understood stays as it is, and is refused when it is sent."""
    if not (match := _RULE.fullmatch(" ".join(old.upper().split()))):
        return old
    kind, interval, listed, count, until = match.groups()
    # "2-" is the second from the end, and "LD" the last day.
    words = [re.sub(r"(\d+)([+-])", r"\2\1", w).lstrip("+") for w in listed.split()]
    words = ["-1" if word == "LD" else word for word in words]
    if kind == "MP":
        groups = re.findall(r"((?:-?\d )+)((?:[A-Z]{2} )+)", " ".join([*words, ""]))
        words = [n + day for ns, days in groups for n in ns.split() for day in days.split()]
        if not words:
            return old
    parts = [f"FREQ={_FREQUENCIES[kind[0]]}", f"INTERVAL={interval}"]
    if words and kind in _LISTS:
        parts.append(f"{_LISTS[kind]}={','.join(words)}")
    if until:
        parts.append(f"UNTIL={until}")
    elif count != "0":
        parts.append(f"COUNT={count or 2}")
    return ";".join(parts)
