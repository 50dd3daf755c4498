"""Reads a moment that a person has typed."""

import re
from contextlib import suppress
from datetime import datetime

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg

_UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_AGE = re.compile(r"(\d{1,12}(?:\.\d+)?) ?(s|m|min|h|d|w)")
_MONTH = re.compile(r"\d{4}-\d\d")
_CLOCK_SKEW_S = 1


def past_moment(when: float | str, now: float) -> float:
    """Seconds since the epoch, ISO 8601, or an age such as 3d.

    With no offset it is local time, and with no time it is the start of the day.
    """
    at = _parsed(when.strip(), now) if isinstance(when, str) else when
    if at is None:
        raise BadInput(
            msg("{when!r} is neither a date nor an age.", when=str(when)[:80]),
            remedy=msg("Write it as 2026-05-31, as 2026-05-31T14:00, or as 90m, 12h, 3d or 2w."),
        )
    if at > now + _CLOCK_SKEW_S:
        raise BadInput(
            msg("{when} is in the future.", when=when), remedy=msg("Choose an earlier moment.")
        )
    return at


def _parsed(text: str, now: float) -> float | None:
    if age := _AGE.fullmatch(text.lower()):
        return now - float(age[1]) * _UNITS_S[age[2]]
    with suppress(ValueError, OverflowError, OSError):
        whole = f"{text}-01" if _MONTH.fullmatch(text) else text.upper()
        return datetime.fromisoformat(whole).timestamp()
    return None
