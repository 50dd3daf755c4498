"""How long a first download or a restore will take, in words, before it starts."""

import math
from collections.abc import Iterable

from desktopsync.core.limits import Limits
from desktopsync.core.messages import count, msg, sentences

_DAY_S = 86_400
_TAKEOUT_S = _DAY_S / 2  # about what ordering and fetching one takes
_UPLOADED_PER_DAY = 7_000_000_000  # as users of Got Your Back report
# The last is the sync's, which copies each message again.
_CALLS_PER_UPLOAD = (
    *("messages.list", "getProfile", "messages.insert"),
    *("messages.get/minimal", "messages.get"),
)


def of_download(messages: int, by_bytes_s: float, limits: Limits | None) -> str:
    """`limits` are those that each message's call must keep to, if any."""
    if not messages:
        return ""
    seconds = max(by_bytes_s, _paced_s(messages, ["messages.get"], limits) if limits else 0)
    said = msg(
        "Gmail has {messages}. At their usual size, Google's limits make the first download take "
        "about {time}, if this computer stays on. Recent mail comes first.",
        messages=count(messages, "message"),
        time=_about(seconds),
    )
    takeout = msg(
        "A Takeout is quicker: order your mail at takeout.google.com and import it into this "
        "account. Only what it lacks is then downloaded."
    )
    return sentences(said, takeout) if seconds > _TAKEOUT_S else said


def of_upload(sizes: Iterable[int], limits: Limits) -> str:
    if not (every := list(sizes)):
        return ""
    cap = getattr(limits, "user_upload_bytes_per_day", None) or math.inf
    by_bytes_s = sum(every) / min(cap, _UPLOADED_PER_DAY) * _DAY_S
    seconds = max(by_bytes_s, _paced_s(len(every), _CALLS_PER_UPLOAD, limits))
    said = msg(
        "Uploading {messages} to Gmail takes about {time}.",
        messages=count(len(every), "message"),
        time=_about(seconds),
    )
    rests = msg("If Google asks for a rest it takes longer, and goes on by itself in the app.")
    return sentences(said, rests) if seconds > _DAY_S / 24 else said


def _paced_s(messages: int, calls: Iterable[str], limits: Limits) -> float:
    units = messages * sum(limits.prices.get(call, 1) for call in calls)
    return 60 * units / (limits.user_units_per_minute or math.inf)


def _about(seconds: float) -> str:
    for unit, length_s in (("day", _DAY_S), ("hour", 3600)):
        if seconds >= 1.5 * length_s:
            return count(round(seconds / length_s), unit)
    return count(max(1, round(seconds / 60)), "minute")
