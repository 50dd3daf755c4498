"""The order of a first download: the last 30 days, then small messages before large ones.

Small messages take hours to use up a day's bytes, and each later day's come free at the hours at
which the first day's were used. So a download of several days gives half of its first to the
largest messages, which take minutes, and then ends hours sooner.

A listing gives nothing but ids, so ages and sizes are learnt from searches.
"""

import math
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

USUAL_SIZE = 80_000
_LARGE = 1_000_000
_RECENT_S = 30 * 86_400
_FEW_MESSAGES = 500
_COARSE_SIZES = (100_000, 1_000_000)
_FINE_SIZES = tuple(2_000 * 2**step for step in range(15))  # guesses are off by a few percent


class Search(Struct, frozen=True):
    query: str
    size: int = 0
    """A guess for each message that it finds. 0 if there is none."""
    finds_new_mail: bool = False
    early: bool = False
    """What it finds goes before smaller mail, as far as `early_bytes` reach."""


def early_bytes(messages: int, bytes_per_day: float) -> int | None:
    """How much large mail goes before the small. None if the download should take one day."""
    return int(bytes_per_day / 2) if messages * USUAL_SIZE > bytes_per_day else None


def searches(now: float, messages: int, *, large_first: bool = False) -> list[Search]:
    """Best first. The last has no query: it alone is trusted to find everything."""
    since = int(now - _RECENT_S)
    found = [Search(f"after:{since}", finds_new_mail=True)]
    old = f"before:{since + 1}"  # Google does not say whether bounds are inclusive
    if messages <= _FEW_MESSAGES:
        found += [Search(f"{old} smaller:{size}") for size in _COARSE_SIZES]
    else:
        least, most = _FINE_SIZES[0], _FINE_SIZES[-1]
        bands = [Search(f"{old} smaller:{least}", least * 2 // 3)]
        bands += [
            Search(f"{old} larger:{low - 1} smaller:{high}", round(math.sqrt(low * high)))
            for low, high in pairwise(_FINE_SIZES)
        ]
        bands.append(Search(f"{old} larger:{most - 1}", most))
        if large_first:
            found += [replace(band, early=True) for band in bands[::-1] if band.size >= _LARGE]
        found += bands
    return [*found, Search("", finds_new_mail=True)]
