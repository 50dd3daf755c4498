"""Which of an item's sections are on show. A long one comes in pages, each quick to lay out."""

from itertools import groupby

from desktopsync.core.shown import PAGE_WEIGHT
from desktopsync.gui.reader.heading import action
from desktopsync.gui.reader.prepared import Prepared
from desktopsync.text.language import tr

_FOLD_WEIGHT = 150


class Paging:
    def __init__(self, prepared: Prepared) -> None:
        """It starts at the first match, and folds no quote that has one."""
        self._sections = prepared.shown.sections
        numbers = range(len(self._sections))
        self._runs = [[*run] for _, run in groupby(numbers, lambda n: self._sections[n].quoted)]
        self._unfolded = {run[0] for run in self._runs if not prepared.matching.isdisjoint(run)}
        self.page = 0
        self._arrange()
        if prepared.matching:
            self.page = self._page_of[min(prepared.matching)]

    @property
    def html(self) -> str:
        return "".join(self.pages[self.page])

    def toggle(self, quote: int) -> None:
        self._unfolded ^= {quote}
        self._arrange()
        self.page = self._page_of[quote] if quote in self._unfolded else self._fold_page[quote]

    def _arrange(self) -> None:
        self.pages: list[list[str]] = [[]]
        self._page_of: dict[int, int] = {}
        self._fold_page: dict[int, int] = {}
        self._weight = 0
        show, hide = f"▸ {tr('Show quoted text')}", f"▾ {tr('Hide quoted text')}"
        for run in self._runs:
            if self._sections[first := run[0]].quoted:
                link = action(hide if first in self._unfolded else show, "quote", first)
                self._fold_page[first] = self._add(f"<p>{link}</p>", _FOLD_WEIGHT)
                if first not in self._unfolded:
                    continue
            for number in run:
                section = self._sections[number]
                self._page_of[number] = self._add(section.html, section.weight)

    def _add(self, html: str, weight: int) -> int:
        if self._weight > _FOLD_WEIGHT and self._weight + weight > PAGE_WEIGHT:
            self.pages.append([])
            self._weight = 0
        self.pages[-1].append(html)
        self._weight += weight
        return len(self.pages) - 1
