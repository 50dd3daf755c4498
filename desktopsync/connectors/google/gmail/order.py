"""The order of a first download: the last 30 days, then small messages before large ones.

A listing gives nothing but ids, so ages and sizes are learnt from searches.
"""

import math
from itertools import pairwise

from msgspec import Struct

_RECENT_S = 30 * 86_400
_FEW_MESSAGES = 500
_COARSE_SIZES = (100_000, 1_000_000)
_FINE_SIZES = tuple(2_000 * 2**step for step in range(15))  # guesses are off by a few percent


class Search(Struct, frozen=True):
    query: str
    size: int = 0
    """A guess for each message that it finds. 0 if there is none."""
    finds_new_mail: bool = False


def searches(now: float, messages: int) -> list[Search]:
    """Best first. The last has no query: it alone is trusted to find everything."""
    since = int(now - _RECENT_S)
    found = [Search(f"after:{since}", finds_new_mail=True)]
    old = f"before:{since + 1}"  # Google does not say whether bounds are inclusive
    if messages <= _FEW_MESSAGES:
        found += [Search(f"{old} smaller:{size}") for size in _COARSE_SIZES]
    else:
        least, most = _FINE_SIZES[0], _FINE_SIZES[-1]
        found.append(Search(f"{old} smaller:{least}", least * 2 // 3))
        found += [
            Search(f"{old} larger:{low - 1} smaller:{high}", round(math.sqrt(low * high)))
            for low, high in pairwise(_FINE_SIZES)
        ]
        found.append(Search(f"{old} larger:{most - 1}", most))
    return [*found, Search("", finds_new_mail=True)]
