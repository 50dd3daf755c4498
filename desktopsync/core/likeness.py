"""Whether one text is an edit of another, judged by the pairs of words that they share."""

import re
from itertools import pairwise

ALIKE = 0.5
_WORD = re.compile(r"[^\W\u2e80-\ud7ff]+|\w")  # in Chinese, Japanese and Korean, a character

Phrases = frozenset[tuple[str, str]]


def phrases_of(content: bytes) -> Phrases:
    return frozenset(pairwise(["", *_WORD.findall(content.decode(errors="replace"))]))


def likeness(one: Phrases, other: Phrases) -> float:
    return len(one & other) / max(1, len(one), len(other))
