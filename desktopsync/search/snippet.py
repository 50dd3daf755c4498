"""The few words around a match."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate

from desktopsync.search.words import GAP, fold, fold_each

Marks = list[tuple[int, int]]

_LENGTH, _LEAD = 160, 40
_STRIDE, _OVERLAP = 600, 100
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Snippets:
    def __init__(self, words: Iterable[str]) -> None:
        """`words` are those of `Results`."""
        self._patterns = [pattern_of(each) for each in words]

    def of(self, text: str, *others: str) -> tuple[str, Marks]:
        """From the first of these composed texts that matches, or else the start of `text`."""
        for each in (text, *others) if self._patterns else ():
            for start in range(0, len(each), _STRIDE):
                part = each[start : start + _STRIDE + _OVERLAP]
                folded = fold(part).lower()
                if any(pattern.search(folded) for pattern in self._patterns):
                    for at, _ in self.marks(part)[:1]:
                        snippet = _around(each, start + at)
                        if marks := self.marks(snippet):  # not if it was half of a cut word
                            return snippet, marks
        return _around(text, 0), []

    def marks(self, text: str) -> Marks:
        if text.isascii():
            spans = self._spans(text.lower())
        else:
            folded, lengths = fold_each(text)
            ends = list(accumulate(lengths))
            spans = [
                (bisect_right(ends, start), bisect_left(ends, end) + 1)
                for start, end in self._spans(folded)
            ]
        marks: Marks = []
        for start, end in spans:
            if marks and start <= marks[-1][1]:
                marks[-1] = marks[-1][0], max(end, marks[-1][1])
            else:
                marks.append((start, end))
        return marks

    def _spans(self, folded: str) -> Marks:
        return sorted(m.span() for pattern in self._patterns for m in pattern.finditer(folded))


def pattern_of(phrase: str, *, across_gaps: bool = True) -> re.Pattern[str]:
    """Finds it in folded and lowered text, where a number may be written in groups."""
    words = phrase.removesuffix("*").split(" ")
    # Starting with plain letters, and only then looking behind them, is many times faster.
    if across_gaps and len(words) == 1 and words[0].isdecimal() and len(words[0]) > 5:
        pattern = f"[{GAP}]{{0,3}}".join(words[0])
    else:
        first, *rest = map(re.escape, words)
        pattern = f"[{GAP}]+".join([f"{first}(?<![^{GAP}]{first})", *rest])
    return re.compile(pattern + (f"[^{GAP}]*" if phrase.endswith("*") else f"(?![^{GAP}])"))


def _around(text: str, at: int) -> str:
    start = max(0, at - _LEAD)
    if start:
        start = text.find(" ", start, at) + 1 or start
    end = start + _LENGTH
    line = " ".join(_CONTROL.sub(" ", text[start:end]).split())
    return f"{'…' if start else ''}{line}{'…' if end < len(text) else ''}"
