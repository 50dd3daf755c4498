"""Finds the fonts for an item a few at a time. Qt searches them all for each new script."""

import time
from collections.abc import Iterable

from PySide6.QtGui import QFont, QFontMetrics

_AT_ONCE_S = 0.02
_MOST_SAMPLES = 2000
_found: set[int] = set()


def samples(texts: Iterable[str]) -> list[str]:
    """A letter from each stretch of Unicode that they use, short of Chinese, which is one."""
    letters = {letter for text in texts if not text.isascii() for letter in set(text)}
    return [*{_stretch(letter): letter for letter in letters}.values()][:_MOST_SAMPLES]


def find_some(font: QFont, letters: Iterable[str]) -> bool:
    """True once none is left."""
    metrics, until = QFontMetrics(font), time.monotonic() + _AT_ONCE_S
    for letter in letters:
        if _stretch(letter) not in _found:
            if time.monotonic() > until:
                return False
            _found.add(_stretch(letter))
            metrics.horizontalAdvance(letter, 1)
    return True


def _stretch(letter: str) -> int:
    return -1 if "\u3400" <= letter <= "\u9fff" else ord(letter) // 32
